//! Sources that do not wait for their reader, and that come and go.
//!
//! A [`Link`] knows one way to connect. The supervisor's thread calls it again and again, each time
//! with a new pipeline, and [`Live`] hands out the newest of what they bring.

#[cfg(feature = "camera")]
pub(crate) mod camera;
mod connection;
mod pipelines;
pub(crate) mod sniff;
mod supervisor;
#[cfg(test)]
mod tests;
mod udp;

use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use connection::Connection;
pub(super) use pipelines::{Custom, Rtsp, Sdp, Srt};
pub(super) use udp::Udp;

use super::{Reception, Source};
use crate::media::bus::Failure;
use crate::media::mailbox::{Mailbox, Next, WhenFull};
use crate::media::timeline::Timeline;
use crate::media::{Setup, USUAL_DURATION};
use crate::{Error, Result, locked};

/// Enough for a burst after a hiccup. An engine that is too slow never sees so many.
const MOST_PICTURES: usize = 32;
/// A peer that does not answer a goodbye does not hold up the end of a run.
const PARTING: Duration = Duration::from_secs(2);

/// Why a connection is over.
pub(super) enum Parting {
    /// The source is at its end, or is no longer wanted.
    Finished,
    /// Another stream is waiting, which needs another pipeline.
    Changed,
    Lost(Failure),
    /// Another attempt would fare no better.
    Hopeless(Error),
}

impl From<Failure> for Parting {
    fn from(failure: Failure) -> Self {
        Self::Lost(failure)
    }
}

impl From<Error> for Parting {
    fn from(error: Error) -> Self {
        Self::Hopeless(error)
    }
}

pub(super) trait Link: Send + 'static {
    /// Feeds the connection for as long as it lasts.
    fn run(&mut self, connection: &Connection) -> Result<std::convert::Infallible, Parting>;
}

/// What the supervisor tells the reader.
#[derive(Default)]
struct News {
    attempts: u64,
    /// Why there is no picture, as far as is known.
    trouble: Option<String>,
    failure: Option<Error>,
    /// When the stream's first frame came, which is time zero, and when its latest did.
    epoch: Option<Instant>,
    last_picture: Option<(Instant, Duration)>,
    reconnects: u64,
    /// Frames that a slow decoder had to pass over.
    skipped: u64,
}

pub(super) struct Live {
    name: String,
    setup: Setup,
    mailbox: Arc<Mailbox>,
    news: Arc<Mutex<News>>,
    supervisor: JoinHandle<()>,
    opened: Instant,
    timeline: Timeline,
    taken: u64,
    pace: Pace,
    /// The causes that were named in this outage, if there is one.
    outage: Option<Vec<String>>,
}

impl Live {
    pub fn open(name: String, link: impl Link, setup: &Setup) -> Result<Self> {
        let (mailbox, news) = (Mailbox::new(MOST_PICTURES, WhenFull::DropOldest), Arc::default());
        let supervisor =
            supervisor::start(link, setup.clone(), mailbox.clone(), Arc::clone(&news))?;
        Ok(Self {
            name,
            setup: setup.clone(),
            mailbox,
            news,
            supervisor,
            opened: Instant::now(),
            timeline: Timeline::default(),
            taken: 0,
            pace: Pace::default(),
            outage: None,
        })
    }

    /// An outage gets one line for its start and one for each new cause, up to a few.
    fn report_silence(&mut self) {
        const MOST_CAUSES: usize = 3;
        let trouble = locked(&self.news).trouble.clone();
        let is_silent = self.reception().is_some_and(|now| now.is_lost);
        let Some(cause) = trouble.or_else(|| is_silent.then(|| "nothing arrives".into())) else {
            return;
        };
        let named = self.outage.get_or_insert_default();
        if named.len() < MOST_CAUSES && !named.contains(&cause) {
            self.setup.say(format_args!("no signal from {} ({cause}); waiting for it", self.name));
            named.push(cause);
        }
    }
}

impl Source for Live {
    fn next(&mut self, patience: Duration) -> Result<Next> {
        self.mailbox.keep_newest(self.pace.frames_within(self.setup.live.buffer()));
        let asked = Instant::now();
        let mut next = self.mailbox.take(patience);
        self.pace.idle += asked.elapsed();
        match &mut next {
            Next::Picture(picture) => {
                let stamp = &mut picture.stamp;
                stamp.duration = stamp.duration.or(Some(USUAL_DURATION));
                (stamp.number, stamp.pts) =
                    (self.taken, self.timeline.place(Some(stamp.pts), stamp.duration));
                self.taken += 1;
                self.pace.lap();
                if locked(&self.news).trouble.is_none() && self.outage.take().is_some() {
                    let format = picture.frame.format();
                    self.setup.say(format_args!(
                        "signal from {}: {}x{}",
                        self.name, format.width, format.height
                    ));
                }
            }
            Next::End => return locked(&self.news).failure.take().map_or(Ok(next), Err),
            Next::NotYet if !patience.is_zero() => self.report_silence(),
            _ => {}
        }
        Ok(next)
    }

    fn length(&self) -> Option<u64> {
        None
    }

    fn reception(&self) -> Option<Reception> {
        let news = locked(&self.news);
        let silence = news.last_picture.map_or(self.opened, |(when, _)| when).elapsed();
        Some(Reception {
            silence,
            is_lost: silence > self.setup.live.timeout(),
            dropped: self.mailbox.dropped() + news.skipped,
            attempts: news.attempts,
            reconnects: news.reconnects,
        })
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        self.mailbox.close();
        crate::finishes_within(&self.supervisor, PARTING);
    }
}

/// How long the reader is busy with each picture. That tells a burst, which it will soon have worked
/// off, from an overload.
#[derive(Default)]
struct Pace {
    last: Option<Instant>,
    idle: Duration,
    laps: [Duration; 3],
}

impl Pace {
    fn lap(&mut self) {
        let (last, idle) = (self.last.replace(Instant::now()), std::mem::take(&mut self.idle));
        self.laps.rotate_left(1);
        self.laps[2] = last.map_or(Duration::ZERO, |last| last.elapsed().saturating_sub(idle));
    }

    /// How many pictures can queue before the last would wait longer than `time`. The median
    /// ignores one slow frame, such as the first of a format.
    fn frames_within(&self, time: Duration) -> usize {
        let mut laps = self.laps;
        laps.sort_unstable();
        1 + (time.as_micros() / laps[1].as_micros().max(1)) as usize
    }
}
