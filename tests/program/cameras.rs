//! Files as cameras and phones write them read as a player shows them.

use crate::workshop::{UNTOUCHED, Workshop, mean_difference, succeed};

/// Every frame has FFmpeg's size and, but for rounding, its luma. Returns what Owlight said.
#[track_caller]
pub fn assert_shown_alike(shop: &Workshop, name: &str) -> String {
    let said = shop.owlight(&format!("run {name} {UNTOUCHED} -o own.y4m"));
    shop.ffmpeg(&format!("-i {name} -vsync passthrough -strict -1 peer.y4m"));
    let [own, peer] = ["own.y4m", "peer.y4m"]
        .map(|name| shop.inspect(name, "stream=width,height,nb_read_frames"));
    assert_eq!(own, peer, "{name}");
    let difference =
        mean_difference(&shop.pixels("own.y4m", "gray"), &shop.pixels("peer.y4m", "gray"));
    assert!(difference < 0.5, "{name} differs by {difference}");
    said
}

/// Gives a MOV or MP4 file's first track another display matrix.
fn set_matrix(shop: &Workshop, name: &str, [a, b, c, d]: [i32; 4]) {
    let mut bytes = shop.read(name);
    let matrix = bytes.windows(4).rposition(|kind| kind == b"tkhd").unwrap() + 44;
    let words = [a, b, 0, c, d].map(|entry| (entry << 16).to_be_bytes());
    bytes[matrix..][..20].copy_from_slice(words.as_flattened());
    shop.write(name, bytes);
}

#[test]
fn a_turned_or_mirrored_clip_is_upright() {
    let shop = Workshop::new();
    shop.clip("phone.MP4", 2, "-vf setsar=2");
    for matrix in [[0, 1, -1, 0], [-1, 0, 0, -1], [-1, 0, 0, 1], [0, 1, 1, 0], [0, -1, 1, 0]] {
        set_matrix(&shop, "phone.MP4", matrix);
        assert_shown_alike(&shop, "phone.MP4");
    }
    assert_eq!(shop.inspect("own.y4m", "stream=width,sample_aspect_ratio"), ["120", "1:2"]);
    // Here the turn comes from GStreamer's tag, as it does without the film feature.
    let turned = shop.read("own.y4m");
    succeed(
        shop.command(&format!("run {UNTOUCHED} -o own.y4m")).arg("gst:filesrc location=phone.MP4"),
    );
    assert!(shop.read("own.y4m") == turned);
    shop.owlight("run phone.MP4 --set input.rotation=0 --results r.jsonl");
    assert_eq!(shop.records("r.jsonl")[0]["width"], 160);

    shop.clip("prores.mov", 2, "-c:v prores_ks -pix_fmt yuv422p10");
    set_matrix(&shop, "prores.mov", [0, 1, -1, 0]);
    assert_shown_alike(&shop, "prores.mov");
}

#[test]
fn interlaced_video_shows_the_moment_of_its_first_field() {
    let shop = Workshop::new();
    let pan = "-f lavfi -i testsrc2=400x128:50,gblur=sigma=1,crop=160:128:n*6:0";
    shop.ffmpeg(&format!("{pan} -frames:v 12 fields.y4m"));
    let truth = shop.ffmpeg("-i fields.y4m -vf framestep=2 -pix_fmt gray -f rawvideo -");
    for (name, scan, codec) in [
        ("avchd.ts", "tff", "-c:v libx264 -qp 4 -flags +ildct+ilme"),
        ("mpeg2.mkv", "bff", "-c:v mpeg2video -q 1 -flags +ildct+ilme -top 0"),
        ("prores.mov", "tff", "-c:v prores_ks -pix_fmt yuv422p10 -flags +ildct"),
        ("raw.y4m", "bff", "-field_order bb"),
    ] {
        shop.ffmpeg(&format!("-i fields.y4m -vf interlace=scan={scan}:lowpass=0 {codec} {name}"));
        let miss = |setting: &str| {
            shop.owlight(&format!(
                "run {name} {UNTOUCHED} --set input.fields={setting} -o out.y4m"
            ));
            mean_difference(&shop.pixels("out.y4m", "gray"), &truth)
        };
        let (own, combed) = (miss("auto"), miss("progressive"));
        assert!(own < combed / 4.0, "{name}: {own} against {combed}");
    }
}

#[test]
fn a_transport_stream_that_starts_between_keyframes_begins_with_the_next() {
    let shop = Workshop::new();
    shop.clip("whole.ts", 40, "-c:v libx264 -g 10 -sc_threshold 0");
    let whole = shop.read("whole.ts");
    for start in [whole.len() / 3 / 188 * 188, whole.len() / 3 / 188 * 188 + 77] {
        shop.write("late.ts", &whole[start..]);
        assert!(!assert_shown_alike(&shop, "late.ts").contains("warning"));
        assert_eq!(shop.frame_count("own.y4m"), 20);
    }
}

#[test]
fn a_recording_that_was_cut_short_gives_what_it_has_and_a_warning() {
    let shop = Workshop::new();
    for (name, options) in [
        ("a.mp4", "-movflags faststart"),
        ("fragments.mp4", "-g 5 -movflags frag_keyframe+empty_moov"),
        ("a.mkv", ""),
        ("unfinished.mkv", "-live 1 -cluster_time_limit 200"),
        ("a.ts", "-c:v libx264"),
        ("a.avi", "-c:v mjpeg"),
        ("a.y4m", ""),
        ("prores.mov", "-c:v prores_ks -movflags faststart"),
        ("a.mxf", "-c:v dnxhd -profile:v dnxhr_lb -s 256x120 -pix_fmt yuv422p"),
    ] {
        shop.clip(name, 40, &format!("-bf 0 {options}"));
        assert!(!shop.owlight(&format!("run {name}")).contains("warning"), "{name}");
        let whole = shop.read(name);
        shop.write(name, &whole[..whole.len() * 7 / 10 / 188 * 188 + 51]);
        let said = shop.owlight(&format!("run {name} -o out.mkv"));
        let (own, peer) = (shop.frame_count("out.mkv"), shop.frame_count(name));
        // The frame that was cut may be shown as far as it goes, or not at all.
        assert!(own > 15 && own.abs_diff(peer) <= 1, "{name}: {own} frames of {peer}");
        assert!(said.contains(&format!("{name} is cut short after frame {}", own - 1)), "{said}");
    }
}

#[test]
fn stills_are_turned_by_their_exif_and_palettes_are_looked_up() {
    let shop = Workshop::new();
    shop.clip("plain.jpg", 1, "-q 2");
    let (plain, exif) = (
        shop.read("plain.jpg"),
        b"\xff\xe1\0\x22Exif\0\0MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0",
    );
    shop.write("PHOTO.JPG", [&plain[..2], exif, &plain[2..]].concat());
    shop.owlight(&format!("run PHOTO.JPG {UNTOUCHED} -o 100%done.PNG"));
    std::fs::rename(shop.path("100%done.PNG"), shop.path("out.png")).unwrap();
    let turned = shop.ffmpeg("-i plain.jpg -vf transpose=clock -pix_fmt gray -f rawvideo -");
    assert!(mean_difference(&shop.pixels("out.png", "gray"), &turned) < 2.0);

    for name in ["palette.png", "palette.bmp", "palette.tif"] {
        shop.clip(name, 1, "-pix_fmt pal8");
        shop.write("nameless", shop.read(name));
        shop.owlight(&format!("run nameless {UNTOUCHED} -o out.png"));
        assert!(shop.pixels("out.png", "rgb24") == shop.pixels(name, "rgb24"), "{name}");
    }
}
