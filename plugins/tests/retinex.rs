//! `owlretinex` in a harness, and as a loaded plugin under gst-launch-1.0.

use std::process::Command;

use gst::prelude::*;
use gst_check::Harness;
use gst_video::{VideoFormat, VideoInfo};
use owlight::media::buffer;
use owlight::{Engine, Settings};

fn harness() -> Harness {
    static REGISTERED: std::sync::Once = std::sync::Once::new();
    REGISTERED.call_once(|| {
        gst::init().unwrap();
        gstowlight::plugin_register_static().unwrap();
    });
    Harness::new("owlretinex")
}

fn dark_buffer(info: &VideoInfo, number: u64) -> gst::Buffer {
    let bytes: Vec<_> =
        (0..info.size()).map(|at| (at % 2 == 0) as u8 * (18 + at % 23) as u8).collect();
    let mut buffer = gst::Buffer::from_mut_slice(bytes);
    buffer.make_mut().set_pts(gst::ClockTime::from_mseconds(40 * number));
    buffer
}

#[test]
fn every_format_gives_the_engines_pixels_and_keeps_its_time() {
    let mut harness = harness();
    let mut settings = Settings::default();
    settings.enhance.enabled = true;
    let formats = buffer::caps().structure(0).unwrap().get::<gst::List>("format").unwrap();
    for (number, name) in (0..).zip(formats.iter()) {
        let format = VideoFormat::from_string(name.get().unwrap());
        let info = VideoInfo::builder(format, 51, 37).fps((25, 1)).build().unwrap();
        let input = dark_buffer(&info, number);
        harness.set_src_caps(info.to_caps().unwrap());
        let output = harness.push_and_pull(input.clone()).unwrap();
        assert_eq!(output.pts(), input.pts());

        let mut engine = Engine::new(&settings).unwrap();
        engine.submit(buffer::to_frame(input, &info).unwrap(), 0).unwrap();
        let expected = engine.take().unwrap().unwrap().picture.unwrap();
        let expected = buffer::to_buffer(&expected, &info).unwrap();
        assert!(*output.map_readable().unwrap() == *expected.map_readable().unwrap(), "{format}");
    }
}

#[test]
fn properties_change_while_playing() {
    let mut harness = harness();
    let element = harness.element().unwrap();
    let info = VideoInfo::builder(VideoFormat::Gray8, 64, 48).build().unwrap();
    harness.set_src_caps(info.to_caps().unwrap());
    let mut changes_pixels = || {
        let output = harness.push_and_pull(dark_buffer(&info, 0)).unwrap();
        *output.map_readable().unwrap() != *dark_buffer(&info, 0).map_readable().unwrap()
    };
    element.set_property_from_str("mode", "msr");
    element.set_property("sigmas", "5 20");
    assert!(changes_pixels());
    element.set_property("strength", 0.0_f32);
    assert!(!changes_pixels());
    assert_eq!(element.property::<String>("sigmas"), "5, 20");
}

#[test]
fn gst_launch_loads_the_plugin() {
    // Cargo builds the shared library beside the test program.
    let folder = std::env::current_exe().unwrap().with_file_name("");
    let launch = |filter: &str| {
        let source = "videotestsrc num-buffers=3 pattern=solid-color foreground-color=0xff101010";
        let line = format!("-q {source} ! video/x-raw,format=GRAY8 ! {filter} ! fdsink");
        Command::new("gst-launch-1.0")
            .arg(format!("--gst-plugin-load={}", folder.join("libgstowlight.so").display()))
            .args(line.split(' '))
            .output()
            .unwrap()
    };
    let (plain, enhanced) = (launch("identity").stdout, launch("owlretinex backend=cpu").stdout);
    assert_eq!((plain.len(), enhanced.len()), (3 * 320 * 240, plain.len()));
    assert!(enhanced.iter().zip(plain).all(|(&after, before)| after > 2 * before));

    let failed = launch("owlretinex mask=absent.png");
    assert!(!failed.status.success());
    assert!(String::from_utf8_lossy(&failed.stderr).contains("cannot read absent.png"));
}
