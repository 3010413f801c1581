//! One attempt to receive: its pipeline, its watchdog, and its place on the run's timeline.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::{News, Parting};
use crate::media::bus::Pipeline;
use crate::media::input::intake::{Flow, Intake, Receiver};
use crate::media::mailbox::Mailbox;
use crate::media::packet::{Packet, Track, nanos};
use crate::media::{Picture, Setup, USUAL_DURATION};
use crate::{Result, locked};

/// How often a connection looks whether it is still wanted.
pub(super) const GLANCE: Duration = Duration::from_millis(50);
/// How long data may flow without a frame in it: longer than any keyframe interval.
const KEYFRAME_PATIENCE: Duration = Duration::from_secs(30);

const MOST_EARLY: usize = 256;

pub(in crate::media::input) struct Connection {
    pub(super) pipeline: Pipeline,
    pub(super) intake: Intake,
    pub(super) setup: Setup,
    relay: Arc<Relay>,
    began: Instant,
}

#[derive(Default, Clone, Copy)]
struct Pulse {
    first_data: Option<Instant>,
    last_data: Option<Instant>,
    last_frame: Option<Instant>,
    has_pictures: bool,
    /// From the stream's times to the run's, in nanoseconds.
    shift: Option<i64>,
}

struct Relay {
    mailbox: Arc<Mailbox>,
    news: Arc<Mutex<News>>,
    pulse: Mutex<Pulse>,
    /// Sound and KLV that came before the first frame, which fixes the shift.
    early: Mutex<VecDeque<Packet>>,
    timeout: Duration,
}

impl Connection {
    pub(super) fn new(
        setup: &Setup,
        mailbox: &Arc<Mailbox>,
        news: &Arc<Mutex<News>>,
    ) -> Result<Self> {
        let relay = Arc::new(Relay {
            mailbox: mailbox.clone(),
            news: news.clone(),
            pulse: Mutex::default(),
            early: Mutex::default(),
            timeout: setup.live.timeout(),
        });
        let pipeline = Pipeline::new()?;
        let intake = Intake::new(&pipeline, setup, Flow::Live, relay.clone());
        Ok(Self { pipeline, intake, setup: setup.clone(), relay, began: Instant::now() })
    }

    pub(super) fn has_pictures(&self) -> bool {
        locked(&self.relay.pulse).has_pictures
    }

    /// Says why there is no picture, though the connection stands.
    pub(super) fn note(&self, trouble: &str) {
        locked(&self.relay.news).trouble = Some(trouble.into());
    }

    /// Fails if the connection has ended within `wait`, or is no longer wanted.
    pub(super) fn check(&self, wait: Duration) -> Result<(), Parting> {
        match self.pipeline.endings.recv_timeout(wait) {
            _ if self.relay.mailbox.is_closed() => Err(Parting::Finished),
            Ok(Ok(())) => Err(Parting::Lost(STREAM_ENDED.into())),
            Ok(Err(failure)) => Err(failure.into()),
            Err(_) => Ok(()),
        }
    }

    /// Plays until the stream ends, fails or stalls. Its first data may take as long as `greeting`.
    pub(super) fn watch(&self, greeting: Duration) -> Result<Infallible, Parting> {
        self.pipeline.play()?;
        loop {
            self.check(GLANCE)?;
            let pulse = *locked(&self.relay.pulse);
            let past =
                |since: Option<Instant>, limit| since.is_some_and(|since| since.elapsed() > limit);
            let cause = match pulse.last_frame.or(pulse.last_data) {
                None if self.began.elapsed() > greeting => "nothing arrives",
                latest if past(latest, self.relay.timeout) => "nothing arrives",
                _ if pulse.last_frame.is_none() && past(pulse.first_data, KEYFRAME_PATIENCE) => {
                    "it holds no video"
                }
                _ => continue,
            };
            return Err(Parting::Lost(cause.into()));
        }
    }
}

pub(super) const STREAM_ENDED: &str = "the sender has stopped";

impl Relay {
    /// A frame came at the stream's time `pts`. The first is placed where the wall clock stands,
    /// so that an outage is a gap of its true length.
    fn frame(&self, pts: i64) -> i64 {
        let mut pulse = locked(&self.pulse);
        pulse.last_frame = Some(Instant::now());
        *pulse.shift.get_or_insert_with(|| {
            let mut news = locked(&self.news);
            let now = match news.last_picture {
                Some((when, pts)) => pts + when.elapsed().max(USUAL_DURATION),
                None => news.epoch.map_or(Duration::ZERO, |epoch| epoch.elapsed()),
            };
            news.epoch.get_or_insert_with(Instant::now);
            nanos(now) - pts
        })
    }
}

impl Receiver for Relay {
    fn picture(&self, mut picture: Picture) -> bool {
        let pts = nanos(picture.stamp.pts);
        picture.stamp.pts = Duration::from_nanos((pts + self.frame(pts)).max(0) as u64);
        let is_first = !std::mem::replace(&mut locked(&self.pulse).has_pictures, true);
        let mut news = locked(&self.news);
        let before = news.last_picture.replace((Instant::now(), picture.stamp.pts));
        news.reconnects +=
            u64::from(before.is_some_and(|(when, _)| is_first || when.elapsed() > self.timeout));
        news.trouble = None;
        drop(news);
        self.mailbox.put_picture(picture)
    }

    fn packet(&self, packet: Packet) {
        let shift = match packet.track {
            Track::Video => Some(self.frame(packet.pts)),
            _ => locked(&self.pulse).shift,
        };
        let mut early = locked(&self.early);
        if early.len() == MOST_EARLY {
            early.pop_front();
        }
        early.push_back(packet);
        let Some(shift) = shift else { return };
        for packet in early.drain(..) {
            self.mailbox.put_packet(Packet {
                pts: packet.pts + shift,
                dts: packet.dts + shift,
                ..packet
            });
        }
    }

    fn data(&self) {
        let mut pulse = locked(&self.pulse);
        pulse.last_data = Some(Instant::now());
        pulse.first_data = pulse.first_data.or(pulse.last_data);
    }

    fn skipped(&self) {
        locked(&self.news).skipped += 1;
    }
}
