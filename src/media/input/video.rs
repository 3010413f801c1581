//! Video that can wait for its reader, and so loses no frame: a file, or a pipeline that is not live.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use gst::prelude::*;

use super::intake::{Intake, Receiver};
use super::{READ_AHEAD, Source, clock_gaps};
use crate::media::bus::Pipeline;
use crate::media::mailbox::{Mailbox, Next, WhenFull};
use crate::media::{Packet, Picture, Setup, elements};
use crate::{Error, Result};

/// Makes the element that the stream comes from. It is called again if the first decoder fails.
type Head = Box<dyn Fn() -> Result<gst::Element>>;

pub(super) struct Video {
    name: PathBuf,
    head: Head,
    setup: Setup,
    playback: Playback,
    fps: [u32; 2],
}

struct Playback {
    mailbox: Arc<Mailbox>,
    intake: Intake,
    pipeline: Pipeline,
}

impl Video {
    /// `start` is the file's first bytes.
    pub fn file(path: &Path, start: &[u8], setup: &Setup) -> Result<Self> {
        let location =
            path.to_str().ok_or_else(|| Error::reading(path, "its name is not UTF-8"))?;
        let (location, is_transport_stream) =
            (location.to_owned(), clock_gaps::is_transport_stream(start));
        let head = move || {
            let file = elements::FILE_SOURCE.make()?;
            file.set_property("location", &location);
            if is_transport_stream { clock_gaps::bridge(file) } else { Ok(file) }
        };
        Self::open(path, Box::new(head), setup)
    }

    pub fn open(name: &Path, head: Head, setup: &Setup) -> Result<Self> {
        let playback = Playback::start(name, &head()?, setup)?;
        Ok(Self { name: name.to_owned(), head, setup: setup.clone(), playback, fps: [0, 1] })
    }
}

impl Playback {
    fn start(name: &Path, head: &gst::Element, setup: &Setup) -> Result<Self> {
        let mailbox = Mailbox::new(READ_AHEAD, WhenFull::Wait);
        let closer = mailbox.clone();
        let pipeline = Pipeline::waking(move || closer.close())?;
        let intake = Intake::new(&pipeline, setup, false, mailbox.clone());
        pipeline.chain(&[head])?;
        intake.attach_whole(head)?;
        let playback = Self { mailbox, intake, pipeline };
        playback.pipeline.play().map_err(|cause| Error::reading(name, cause))?;
        Ok(playback)
    }
}

impl Drop for Playback {
    /// Frees a decoder that is waiting for room, so that the pipeline can stop.
    fn drop(&mut self) {
        self.mailbox.close();
    }
}

impl Receiver for Mailbox {
    fn picture(&self, picture: Picture) -> bool {
        self.put_picture(picture)
    }

    fn packet(&self, packet: Packet) {
        self.put_packet(packet);
    }
}

impl Source for Video {
    fn next(&mut self, patience: Duration) -> Result<Next> {
        let Playback { mailbox, intake, pipeline } = &self.playback;
        let next = mailbox.take(patience);
        if let Next::Picture(picture) = &next {
            self.fps = picture.frame.format().fps;
        }
        match matches!(next, Next::End).then(|| pipeline.check()) {
            Some(Err(failure)) if intake.fall_back(&failure, &mut self.setup) => {
                self.playback = Playback::start(&self.name, &(self.head)()?, &self.setup)?;
                Ok(Next::NotYet)
            }
            Some(Err(failure)) => Err(Error::reading(&self.name, failure)),
            _ => Ok(next),
        }
    }

    fn length(&self) -> Option<u64> {
        let seconds = self.playback.pipeline.bin.query_duration::<gst::ClockTime>()?.seconds_f64();
        Some((seconds * f64::from(self.fps[0]) / f64::from(self.fps[1])).round() as u64)
            .filter(|&frames| frames > 0)
    }
}
