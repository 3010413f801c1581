//! Pictures to H.264, in hardware where that works.

#[cfg(test)]
mod tests;
mod tuning;

use std::time::Duration;

use crossbeam_channel::Receiver;
use gst::prelude::*;
use tuning::Kind;

use super::feeder::Feeder;
use crate::engine::Codecs;
use crate::media::bus::{Ending, Failure};
use crate::media::convert::{convert, fit};
use crate::media::packet::{Packet, Track};
use crate::media::timeline::Timeline;
use crate::media::{Picture, Setup, Stamp, elements};
use crate::{Format, Frame, Result};

/// How long a viewer who joins waits for a picture, and how much a power cut may cost.
const KEYFRAME_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// A file from a file: the best picture, however long it takes.
    Archive,
    /// A file from a live source.
    Recording,
    /// A network: 8-bit 4:2:0 at a steady rate.
    Link,
}

pub(super) struct Encoder {
    purpose: Purpose,
    setup: Setup,
    /// Whether later pictures are fitted to the first one's format, and not followed.
    keeps_format: bool,
    running: Option<Running>,
    timeline: Timeline,
    last_pts: Option<Duration>,
    /// Why hardware is not used, once that is known.
    obstacle: Option<String>,
}

struct Running {
    feeder: Feeder,
    packets: Receiver<Packet>,
    /// Of the first picture, and what it was converted to.
    source: Format,
    target: Format,
    tags: Option<gst_video::VideoInfo>,
}

impl Encoder {
    pub fn new(purpose: Purpose, keeps_format: bool, setup: &Setup) -> Result<Self> {
        match setup.output.encoder {
            Codecs::Hardware => drop(Kind::Nvenc.make(setup).map_err(|cause| {
                crate::Error::Media(format!(
                    "cannot encode in hardware: {cause}; set output.encoder=auto"
                ))
            })?),
            _ => drop(elements::H264_ENCODER.make()?),
        }
        let (setup, timeline) = (setup.clone(), Timeline::default());
        Ok(Self {
            purpose,
            setup,
            keeps_format,
            running: None,
            timeline,
            last_pts: None,
            obstacle: None,
        })
    }

    /// Returns the packets that are ready, which for a live purpose include this picture's.
    pub fn encode(&mut self, Picture { frame, stamp }: &Picture) -> Result<Vec<Packet>, Failure> {
        let stamp =
            Stamp { pts: self.timeline.place(Some(stamp.pts), stamp.duration), ..stamp.clone() };
        let is_due = self.keyframe_is_due(stamp.pts);
        let mut packets = Vec::new();
        let has_changed = self.running.as_ref().is_some_and(|now| now.source != *frame.format());
        // An encoder that looks ahead ignores a request for a keyframe while another is on its way.
        if has_changed && !self.keeps_format || is_due && self.purpose == Purpose::Archive {
            packets = self.finish()?;
        }
        let running = match &mut self.running {
            Some(running) => running.push(frame, &stamp, is_due).map(|()| running)?,
            None => {
                let started = self.start(frame, &stamp)?;
                self.running.insert(started)
            }
        };
        // A hardware encoder answers on a thread of its own.
        let patience =
            if self.purpose == Purpose::Link { Duration::from_millis(30) } else { Duration::ZERO };
        packets.extend(running.packets.recv_timeout(patience));
        packets.extend(running.packets.try_iter());
        Ok(packets)
    }

    /// Returns the last packets. A later picture starts it again.
    pub fn finish(&mut self) -> Result<Vec<Packet>, Failure> {
        let Some(running) = self.running.take() else { return Ok(Vec::new()) };
        running.feeder.finish().map(|()| running.packets.try_iter().collect())
    }

    /// Keyframes go by time and not by count, since frames may be dropped and rates vary.
    fn keyframe_is_due(&mut self, pts: Duration) -> bool {
        let Some(last) = self.last_pts.replace(pts) else { return false };
        let regular = (self.purpose != Purpose::Archive).then_some(KEYFRAME_INTERVAL);
        let split = self.setup.output.split().filter(|_| self.purpose != Purpose::Link);
        regular
            .into_iter()
            .chain(split)
            .any(|interval| super::period(pts, interval) != super::period(last, interval))
    }

    /// Only encoding a picture proves that hardware works.
    fn start(&mut self, frame: &Frame, stamp: &Stamp) -> Result<Running, Failure> {
        let attempt = |kind| Running::start(kind, self.purpose, &self.setup, frame, stamp);
        match self.setup.output.encoder {
            Codecs::Hardware => return attempt(Kind::Nvenc),
            Codecs::Software => return attempt(Kind::software()),
            Codecs::Auto if self.obstacle.is_some() => {}
            Codecs::Auto => match attempt(Kind::Nvenc) {
                Ok(running) => return Ok(running),
                Err(failure) => self.obstacle = Some(failure.cause),
            },
        }
        let running = attempt(Kind::software())?;
        if let Some(obstacle) = &self.obstacle {
            self.setup.say_once(format!("encoder: software, since {obstacle}"));
        }
        Ok(running)
    }
}

impl Running {
    fn start(
        kind: Kind,
        purpose: Purpose,
        setup: &Setup,
        frame: &Frame,
        stamp: &Stamp,
    ) -> Result<Self, Failure> {
        let (encoder, source) = (kind.make(setup)?, *frame.format());
        let target = kind.format_for(&source, purpose)?;
        kind.tune(&encoder, purpose, &target, setup);
        let sink: gst_app::AppSink =
            elements::APP_SINK.make()?.downcast().expect("it is an appsink");
        sink.set_properties(&[("sync", &false), ("async", &false), ("enable-last-sample", &false)]);
        sink.set_caps(Some(
            &gst::Caps::builder("video/x-h264").field("stream-format", "byte-stream").build(),
        ));
        let packets = collect(&sink);
        let feeder = Feeder::new(&[&encoder, sink.upcast_ref()])?;
        setup.share_gpu_with(&feeder.pipeline);
        let mut running = Self { feeder, packets, source, target, tags: stamp.tags.clone() };
        running
            .push(frame, stamp, false)
            .map_err(|cause| format!("{} does not work: {cause}", kind.name()))?;
        Ok(running)
    }

    fn push(&mut self, frame: &Frame, stamp: &Stamp, as_keyframe: bool) -> Ending {
        let converted = convert(frame, self.target.pixels)?;
        if as_keyframe {
            self.feeder.source.send_event(
                gst_video::DownstreamForceKeyUnitEvent::builder().all_headers(true).build(),
            );
        }
        self.feeder.push(
            &fit(&converted, &self.target)?,
            &Stamp { tags: self.tags.clone(), ..stamp.clone() },
        )
    }
}

fn collect(sink: &gst_app::AppSink) -> Receiver<Packet> {
    let (sender, packets) = crossbeam_channel::unbounded();
    let on_sample = move |sink: &gst_app::AppSink| {
        let sample = sink.pull_sample().map_err(|_| gst::FlowError::Eos)?;
        let (caps, buffer) =
            sample.caps_owned().zip(sample.buffer_owned()).ok_or(gst::FlowError::Error)?;
        let packet = Packet::new(Track::Video, caps, buffer, sample.segment(), 0);
        sender.send(packet).map(|()| gst::FlowSuccess::Ok).map_err(|_| gst::FlowError::Flushing)
    };
    sink.set_callbacks(gst_app::AppSinkCallbacks::builder().new_sample(on_sample).build());
    packets
}
