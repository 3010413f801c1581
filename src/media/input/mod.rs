//! Sources. Each decodes on a thread of its own, a few frames ahead of the engine.

mod decoder;
mod y4m;

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError};

use super::Picture;
use crate::{Device, Error, Frame, Result};

/// Frames that may wait between a source and the engine.
const READ_AHEAD: usize = 2;

pub(crate) enum Next {
    Picture(Box<Picture>),
    NotYet,
    End,
}

pub(crate) trait Source {
    fn next(&mut self, patience: Duration) -> Result<Next>;

    /// The number of frames, if that is known by now. It may be an estimate.
    fn length(&self) -> Option<u64>;

    fn is_still(&self) -> bool {
        false
    }
}

/// Opens a video or a still, which is told by its content and not by its name.
pub(crate) fn open(path: &Path, device: &Device) -> Result<Box<dyn Source>> {
    let unreadable = |cause| Error::reading(path, cause);
    let mut file = BufReader::new(File::open(path).map_err(unreadable)?);
    let start = file.fill_buf().map_err(unreadable)?;
    if start.is_empty() {
        return Err(Error::reading(path, "the file is empty"));
    }
    if start.starts_with(super::y4m::MAGIC.as_bytes()) {
        return Ok(Box::new(y4m::open(path, file, device)?));
    }
    let is_motion_jpeg = matches!(&*super::extension(path), "mjpg" | "mjpeg");
    if !is_motion_jpeg && image::guess_format(start).is_ok_and(|format| format.reading_enabled()) {
        let arrival = Instant::now();
        return Ok(Box::new(Still(Some(Picture::numbered(Frame::open(path)?, 0, arrival)))));
    }
    Ok(Box::new(decoder::Decoder::open(path, device)?))
}

struct Still(Option<Picture>);

impl Source for Still {
    fn next(&mut self, _: Duration) -> Result<Next> {
        Ok(self.0.take().map_or(Next::End, |picture| Next::Picture(picture.into())))
    }

    fn length(&self) -> Option<u64> {
        Some(1)
    }

    fn is_still(&self) -> bool {
        true
    }
}

/// A source whose pictures come from an iterator.
pub(crate) struct Producer {
    pictures: Receiver<Result<Picture>>,
    length: Option<u64>,
}

impl Producer {
    pub fn start(
        length: Option<u64>,
        mut pictures: impl Iterator<Item = Result<Picture>> + Send + 'static,
    ) -> Self {
        let (sender, receiver) = crossbeam_channel::bounded(READ_AHEAD);
        std::thread::spawn(move || pictures.all(|picture| sender.send(picture).is_ok()));
        Self { pictures: receiver, length }
    }
}

impl Source for Producer {
    fn next(&mut self, patience: Duration) -> Result<Next> {
        match self.pictures.recv_timeout(patience) {
            Ok(picture) => Ok(Next::Picture(picture?.into())),
            Err(RecvTimeoutError::Timeout) => Ok(Next::NotYet),
            Err(RecvTimeoutError::Disconnected) => Ok(Next::End),
        }
    }

    fn length(&self) -> Option<u64> {
        self.length
    }
}
