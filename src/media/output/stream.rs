//! Outputs through GStreamer: H.264 in a container, and a window.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use crossbeam_channel::Receiver;
use gst::prelude::*;

use super::Sink;
use crate::frame::Model;
use crate::media::bus::{Ending, Pipeline};
use crate::media::convert::{convert, planar};
use crate::media::elements::{self, Need};
use crate::media::{Picture, USUAL_DURATION, buffer};
use crate::{Error, Format, PixelFormat, Result};

/// x264's constant rate factor: nearly transparent.
const QUALITY: u32 = 18;

enum Kind {
    /// Only x264 takes more than 8-bit 4:2:0.
    File {
        path: PathBuf,
        any_format: bool,
    },
    Window {
        linger: bool,
    },
}

pub(super) struct Stream {
    kind: Kind,
    pipeline: Pipeline,
    source: gst_app::AppSrc,
    /// Signals that everything pushed so far has been taken.
    hungry: Receiver<()>,
    info: Option<gst_video::VideoInfo>,
}

impl Stream {
    pub fn file(path: &Path, muxer: &Need) -> Result<Self> {
        let (encoder, file) = (elements::H264_ENCODER.make()?, elements::FILE_SINK.make()?);
        let any_format = encoder.has_property("speed-preset");
        if any_format {
            encoder.set_property_from_str("speed-preset", "veryfast");
            encoder.set_property_from_str("pass", "qual");
            encoder.set_properties(&[
                ("quantizer", &QUALITY),
                ("vbv-buf-capacity", &0_u32),
                ("bframes", &0_u32),
            ]);
        } else {
            encoder.set_property_from_str("rate-control", "off");
            encoder.set_properties(&[("qp-min", &QUALITY), ("qp-max", &(QUALITY + 4))]);
        }
        file.set_property(
            "location",
            path.to_str().ok_or_else(|| Error::writing(path, "its name is not UTF-8"))?,
        );
        let parser = elements::H264_PARSER.make()?;
        keep_durations(&parser);
        Self::new(
            Kind::File { path: path.to_owned(), any_format },
            &[&encoder, &parser, &muxer.make()?, &file],
        )
    }

    pub fn window(linger: bool) -> Result<Self> {
        elements::WINDOW.make()?;
        // autovideosink would fall back to showing nothing, and not say so.
        let opens = |name| {
            let sink = gst::ElementFactory::make(name).build().ok()?;
            let opened = sink.set_state(gst::State::Ready).is_ok();
            sink.set_state(gst::State::Null).ok().filter(|_| opened).map(|_| sink)
        };
        let window = elements::WINDOW.installed().find_map(opens);
        let window = window.ok_or_else(|| {
            Error::Media(
                "cannot open a window: no display answers; set DISPLAY, or write to a file".into(),
            )
        })?;
        // A late picture is still shown.
        window.set_properties(&[("max-lateness", &-1_i64), ("qos", &false)]);
        Self::new(
            Kind::Window { linger },
            &[&elements::CONVERTER.make()?, &elements::SCALER.make()?, &window],
        )
    }

    fn new(kind: Kind, rest: &[&gst::Element]) -> Result<Self> {
        let source: gst_app::AppSrc =
            elements::APP_SOURCE.make()?.downcast().expect("it is an appsrc");
        source.set_format(gst::Format::Time);
        let (signal, hungry) = crossbeam_channel::bounded(1);
        source.set_callbacks(
            gst_app::AppSrcCallbacks::builder()
                .need_data(move |_, _| _ = signal.try_send(()))
                .build(),
        );
        let pipeline = Pipeline::new();
        pipeline.chain(&[&[source.upcast_ref()], rest].concat())?;
        Ok(Self { kind, pipeline, source, hungry, info: None })
    }

    fn pixels_for(&self, format: &Format) -> PixelFormat {
        let packing = format.packing();
        match self.kind {
            Kind::Window { .. } if format.pixels == PixelFormat::Rgb48 => PixelFormat::Rgb,
            Kind::Window { .. } => format.pixels,
            Kind::File { any_format: false, .. } => PixelFormat::I420,
            // H.264 can halve chroma only along an even side.
            Kind::File { .. } if (format.width | format.height) % 2 == 1 => planar(format, 0, 0),
            Kind::File { .. } if format.pixels == PixelFormat::Nv12 => format.pixels,
            Kind::File { .. } if packing.model == Model::Yuv => {
                planar(format, packing.sub_x, packing.sub_y)
            }
            Kind::File { .. } => planar(format, 1, 1),
        }
    }

    /// Whether the stream goes on. A window's only failure in use is that it was closed.
    fn outcome(&self, ending: Ending) -> Result<bool> {
        match (&self.kind, ending) {
            (_, Ok(())) => Ok(true),
            (Kind::Window { .. }, Err(cause)) if cause.contains("closed") => Ok(false),
            (Kind::Window { .. }, Err(cause)) => {
                Err(Error::Media(format!("cannot show the picture: {cause}")))
            }
            (Kind::File { path, .. }, Err(cause)) => Err(Error::writing(path, cause)),
        }
    }

    fn await_hunger(&self) -> Ending {
        crossbeam_channel::select_biased! {
            recv(self.pipeline.endings) -> ending => ending.unwrap_or(Ok(())),
            recv(self.hungry) -> _ => Ok(()),
        }
    }
}

impl Sink for Stream {
    fn write(&mut self, Picture { frame, stamp }: &Picture) -> Result<bool> {
        let frame = convert(frame, self.pixels_for(frame.format()))?;
        let info = buffer::info_of(frame.format(), stamp.tags.as_ref())?;
        if self.info.as_ref() != Some(&info) {
            self.source.set_caps(info.to_caps().ok().as_ref());
            if self.info.replace(info.clone()).is_none() {
                self.outcome(self.pipeline.play().and_then(|()| self.await_hunger()))?;
            }
        }
        let mut buffer = buffer::to_buffer(&frame, &info)?;
        let time = |time: Duration| gst::ClockTime::from_nseconds(time.as_nanos() as u64);
        buffer.make_mut().set_pts(time(stamp.pts));
        buffer.make_mut().set_duration(time(stamp.duration.unwrap_or(USUAL_DURATION)));
        // A refusal has its cause on the bus.
        let _ = self.source.push_buffer(buffer);
        self.outcome(self.await_hunger())
    }

    fn close(self: Box<Self>) -> Result<()> {
        if self.info.is_none() {
            return Ok(());
        }
        if !matches!(self.kind, Kind::Window { linger: true }) {
            let _ = self.source.end_of_stream();
        }
        self.outcome(self.pipeline.endings.recv().unwrap_or(Ok(()))).map(drop)
    }
}

/// At a variable frame rate the parser gives each frame a nanosecond, and MP4 would hide the last.
fn keep_durations(parser: &gst::Element) {
    let incoming = Arc::new(Mutex::new(None));
    for pad in parser.pads() {
        let incoming = incoming.clone();
        pad.add_probe(gst::PadProbeType::BUFFER, move |pad, probe| {
            let mut duration = incoming.lock().unwrap_or_else(PoisonError::into_inner);
            match (pad.direction(), probe.buffer_mut()) {
                (gst::PadDirection::Sink, Some(buffer)) => *duration = buffer.duration(),
                (_, Some(buffer)) => buffer.make_mut().set_duration(*duration),
                (_, None) => {}
            }
            gst::PadProbeReturn::Ok
        });
    }
}
