//! Video files, through `filesrc ! decodebin ! videoconvert ! appsink`.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use gst::prelude::*;
use gst_video::{VideoColorRange, VideoColorimetry};

use super::timeline::Timeline;
use super::{Next, READ_AHEAD, Source};
use crate::media::bus::Pipeline;
use crate::media::{Picture, buffer, elements, pinned};
use crate::{Device, Error, Result};

/// When the decoder last had both a packet to work on and room for its picture.
#[derive(Clone)]
struct BusySince(Arc<Mutex<Instant>>);

impl BusySince {
    fn restart(&self) -> Instant {
        std::mem::replace(
            &mut self.0.lock().unwrap_or_else(PoisonError::into_inner),
            Instant::now(),
        )
    }
}

pub(super) struct Decoder {
    // First, so that dropping it frees a decoder that is waiting for room.
    pictures: Receiver<Result<Picture>>,
    pipeline: Pipeline,
    path: PathBuf,
    fps: [u32; 2],
}

impl Decoder {
    pub fn open(path: &Path, device: &Device) -> Result<Self> {
        let [file, decoder, converter, sink] =
            [elements::FILE_SOURCE, elements::DECODE_BIN, elements::CONVERTER, elements::APP_SINK]
                .map(|need| need.make());
        let (file, decoder, converter, sink) = (file?, decoder?, converter?, sink?);
        file.set_property(
            "location",
            path.to_str().ok_or_else(|| Error::reading(path, "its name is not UTF-8"))?,
        );
        let pipeline = Pipeline::new();
        pipeline.chain(&[&file, &decoder])?;
        // The converter passes on untouched every format that the engine takes.
        pipeline.chain(&[&converter, &sink])?;
        link_first_video(&pipeline, &decoder, &converter);

        let busy = BusySince(Arc::new(Mutex::new(Instant::now())));
        watch_packets(&pipeline, busy.clone());
        trust_the_bitstreams_range(&pipeline);
        let (sender, pictures) = crossbeam_channel::bounded(READ_AHEAD);
        deliver(sink.downcast_ref().expect("it is an appsink"), device.clone(), busy, sender);
        let decoder = Self { pictures, pipeline, path: path.to_owned(), fps: [0, 1] };
        decoder.pipeline.play().map_err(|cause| Error::reading(path, cause))?;
        Ok(decoder)
    }
}

impl Source for Decoder {
    fn next(&mut self, patience: Duration) -> Result<Next> {
        // Pictures that were decoded before the end, or before a failure, come first.
        crossbeam_channel::select_biased! {
            recv(self.pictures) -> picture => {
                let Ok(picture) = picture else { return Ok(Next::End) };
                let picture = picture.map_err(|cause| Error::reading(&self.path, cause))?;
                self.fps = picture.frame.format().fps;
                Ok(Next::Picture(picture.into()))
            }
            recv(self.pipeline.endings) -> ending => match ending {
                Ok(Err(cause)) => Err(Error::reading(&self.path, cause)),
                _ => Ok(Next::End),
            },
            default(patience) => Ok(Next::NotYet),
        }
    }

    fn length(&self) -> Option<u64> {
        let seconds = self.pipeline.bin.query_duration::<gst::ClockTime>()?.seconds_f64();
        Some((seconds * f64::from(self.fps[0]) / f64::from(self.fps[1])).round() as u64)
            .filter(|&frames| frames > 0)
    }
}

fn media_type(caps: &gst::Caps) -> &str {
    caps.structure(0).map_or("", |structure| structure.name())
}

fn link_first_video(pipeline: &Pipeline, decoder: &gst::Element, converter: &gst::Element) {
    let input = converter.static_pad("sink").expect("a converter has a sink pad");
    // Sound is left undecoded, so it needs no decoder; only a container for it is opened.
    decoder.connect("autoplug-continue", false, |arguments| {
        let is_sound = arguments[2]
            .get::<gst::Caps>()
            .is_ok_and(|caps| media_type(&caps).starts_with("audio/"));
        Some((!is_sound).to_value())
    });
    let end = pipeline.end.clone();
    decoder.connect("unknown-type", false, move |arguments| {
        let caps = arguments[2]
            .get::<gst::Caps>()
            .ok()
            .filter(|caps| media_type(caps).starts_with("video/"))?;
        let _ = end.send(Err(format!(
            "nothing here decodes this {}; `owlight doctor` says what to install",
            media_type(&caps)
        )));
        None
    });
    let free = input.clone();
    decoder.connect_pad_added(move |_, pad| {
        if !free.is_linked()
            && pad.current_caps().is_some_and(|caps| media_type(&caps) == "video/x-raw")
        {
            let _ = pad.link(&free);
        }
    });
    let end = pipeline.end.clone();
    decoder.connect_no_more_pads(move |_| {
        if !input.is_linked() {
            let _ = end.send(Err("it holds no video".into()));
        }
    });
}

fn watch_packets(pipeline: &Pipeline, busy: BusySince) {
    pipeline.bin.connect_deep_element_added(move |_, _, element| {
        let Some(pad) =
            element.static_pad("sink").filter(|_| element.is::<gst_video::VideoDecoder>())
        else {
            return;
        };
        let busy = busy.clone();
        pad.add_probe(gst::PadProbeType::BUFFER, move |_, _| {
            busy.restart();
            gst::PadProbeReturn::Ok
        });
    });
}

/// The MP4 demuxer of GStreamer 1.22 misreads the full-range flag, and decoders believe it. Where
/// it states no range, they take the bitstream's.
fn trust_the_bitstreams_range(pipeline: &Pipeline) {
    let without_range = |event: &gst::Event| {
        let gst::EventView::Caps(event) = event.view() else { return None };
        let mut caps = event.caps_owned();
        let stated: VideoColorimetry =
            caps.structure(0)?.get::<&str>("colorimetry").ok()?.parse().ok()?;
        let open = VideoColorimetry::new(
            VideoColorRange::Unknown,
            stated.matrix(),
            stated.transfer(),
            stated.primaries(),
        );
        caps.make_mut().set("colorimetry", open.to_string());
        (stated.range() == VideoColorRange::Range16_235).then(|| gst::event::Caps::new(&caps))
    };
    pipeline.bin.connect_deep_element_added(move |_, _, element| {
        let is_ffmpeg =
            element.factory().is_some_and(|factory| factory.name().starts_with("avdec_h26"));
        let Some(pad) = element.static_pad("sink").filter(|_| is_ffmpeg) else { return };
        pad.add_probe(gst::PadProbeType::EVENT_DOWNSTREAM, move |_, probe| {
            if let Some(event) = probe.event_mut()
                && let Some(changed) = without_range(event)
            {
                *event = changed;
            }
            gst::PadProbeReturn::Ok
        });
    });
}

fn deliver(
    sink: &gst_app::AppSink,
    device: Device,
    busy: BusySince,
    pictures: Sender<Result<Picture>>,
) {
    sink.set_caps(Some(&buffer::caps()));
    sink.set_sync(false);
    sink.set_enable_last_sample(false);
    let pad = sink.static_pad("sink").expect("a sink has a sink pad");
    pad.add_probe(gst::PadProbeType::QUERY_DOWNSTREAM, move |_, probe| {
        match probe.query_mut().map(gst::QueryRef::view_mut) {
            Some(gst::QueryViewMut::Allocation(query)) => {
                pinned::propose(query, &device);
                gst::PadProbeReturn::Handled
            }
            _ => gst::PadProbeReturn::Ok,
        }
    });

    let (mut number, mut timeline) = (0, Timeline::default());
    let on_sample = move |sink: &gst_app::AppSink| {
        let sample = sink.pull_sample().map_err(|_| gst::FlowError::Eos)?;
        let picture = picture_of(&sample, number, &mut timeline, busy.restart());
        number += 1;
        pictures.send(picture).map_err(|_| gst::FlowError::Flushing)?;
        busy.restart();
        Ok(gst::FlowSuccess::Ok)
    };
    sink.set_callbacks(gst_app::AppSinkCallbacks::builder().new_sample(on_sample).build());
}

fn picture_of(
    sample: &gst::Sample,
    number: u64,
    timeline: &mut Timeline,
    arrival: Instant,
) -> Result<Picture> {
    let info = sample.caps().and_then(buffer::info_of_caps);
    let (info, buffer) = info
        .zip(sample.buffer_owned())
        .ok_or_else(|| Error::Media("the decoder gave no picture".into()))?;
    let segment = sample.segment().and_then(|segment| segment.downcast_ref::<gst::ClockTime>());
    let (pts, duration) =
        (segment.and_then(|segment| segment.to_running_time(buffer.pts())), buffer.duration());
    let mut picture = Picture::numbered(buffer::to_frame(buffer, &info)?, number, arrival);
    picture.stamp.duration = duration.map(Duration::from).or(picture.stamp.duration);
    picture.stamp.pts = timeline.place(pts.map(Duration::from), picture.stamp.duration);
    picture.stamp.tags = Some(info);
    Ok(picture)
}
