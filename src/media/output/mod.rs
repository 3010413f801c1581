//! Sinks. Each runs on a thread of its own, and touches no file before its first picture.

mod guard;
mod series;
pub(crate) mod still;
mod stream;
mod y4m;

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
pub(crate) use guard::Guard;
pub(crate) use series::Series;

use super::{Picture, elements, extension};
use crate::{Error, Result};

/// Pictures that may wait for each sink.
const WRITE_BEHIND: usize = 3;

trait Sink: Send {
    /// Returns false when the viewer has closed it, which ends the run without an error.
    fn write(&mut self, picture: &Picture) -> Result<bool>;

    fn close(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

/// Where `-o` sends pictures.
#[derive(Debug, Clone)]
pub(crate) enum Destination {
    Null,
    /// `linger` keeps the last picture up until the window is closed.
    Display {
        linger: bool,
    },
    Y4m(PathBuf),
    Video(PathBuf),
    Stills(Series),
}

impl Destination {
    pub fn parse(path: &Path) -> Result<Self> {
        Ok(match (path.to_str(), &*extension(path)) {
            (Some("null"), _) => Self::Null,
            (Some("display"), _) => Self::Display { linger: false },
            (Some("-"), _) | (_, "y4m") => Self::Y4m(path.to_owned()),
            (_, "mp4" | "mkv" | "mov" | "ts") => Self::Video(path.to_owned()),
            _ if still::can_write(path) => Self::Stills(Series::parse(path)),
            _ => {
                return Err(Error::Usage(format!(
                    "cannot tell what kind of output {} is; end it in .mp4, .mkv, .mov, .ts, .y4m, \
                     .png, .jpg, .tif, .bmp or .webp, or say display or null",
                    path.display()
                )));
            }
        })
    }

    pub fn check(&self, guard: &mut Guard) -> Result<()> {
        match self {
            Self::Null | Self::Display { .. } => Ok(()),
            Self::Y4m(path) | Self::Video(path) => guard.claim(path),
            Self::Stills(series) => series.check(guard),
        }
    }

    fn sink(&self) -> Result<Option<Box<dyn Sink>>> {
        Ok(Some(match self.clone() {
            Self::Null => return Ok(None),
            Self::Display { linger } => Box::new(stream::Stream::window(linger)?),
            Self::Y4m(path) => Box::new(y4m::Writer::new(path)),
            Self::Video(path) => {
                let muxer = match &*extension(&path) {
                    "mp4" => elements::MP4_MUXER,
                    "mov" => elements::MOV_MUXER,
                    "mkv" => elements::MKV_MUXER,
                    _ => elements::TS_MUXER,
                };
                Box::new(stream::Stream::file(&path, &muxer)?)
            }
            Self::Stills(series) => Box::new(series),
        }))
    }
}

/// Creates or replaces a file; `-` is standard output.
pub(crate) fn create(path: &Path) -> io::Result<Box<dyn Write + Send>> {
    Ok(if path == Path::new("-") { Box::new(io::stdout()) } else { Box::new(File::create(path)?) })
}

/// All of a run's sinks. A file that is slower than the engine holds it back, and loses nothing.
pub(crate) struct Outputs {
    queues: Vec<Sender<Picture>>,
    threads: Vec<JoinHandle<Result<()>>>,
    /// How long each write took.
    pub write_times: Receiver<Duration>,
}

impl Outputs {
    pub fn open(destinations: &[Destination]) -> Result<Self> {
        let (times, write_times) = crossbeam_channel::unbounded();
        let (mut queues, mut threads) = (Vec::new(), Vec::new());
        for destination in destinations {
            let Some(mut sink) = destination.sink()? else { continue };
            // A window waits for each picture's time, which is not work.
            let times =
                (!matches!(destination, Destination::Display { .. })).then(|| times.clone());
            let (queue, pictures) = crossbeam_channel::bounded::<Picture>(WRITE_BEHIND);
            queues.push(queue);
            threads.push(std::thread::spawn(move || {
                for picture in pictures {
                    let start = Instant::now();
                    if !sink.write(&picture)? {
                        return Ok(());
                    }
                    let _ = times.as_ref().map(|times| times.send(start.elapsed()));
                }
                sink.close()
            }));
        }
        Ok(Self { queues, threads, write_times })
    }

    /// Returns false once any sink has stopped; `close` then says why.
    pub fn write(&self, picture: &Picture) -> bool {
        self.queues.iter().filter(|queue| queue.send(picture.clone()).is_err()).count() == 0
    }

    /// Finishes every sink, and returns the first failure.
    pub fn close(&mut self) -> Result<()> {
        self.queues.clear();
        let crashed = |_| {
            Err(Error::Media("an output stopped unexpectedly; please report this as a bug".into()))
        };
        let endings: Vec<_> =
            self.threads.drain(..).map(|thread| thread.join().unwrap_or_else(crashed)).collect();
        endings.into_iter().collect()
    }
}
