//! Sources and sinks of frames. What is public here serves the GStreamer plugin alone.

pub mod buffer;
mod bus;
mod convert;
pub(crate) mod elements;
pub(crate) mod input;
pub(crate) mod output;
mod pattern;
pub mod pinned;
mod y4m;

use std::path::Path;
use std::time::{Duration, Instant};

use crate::Frame;

/// What travels with a frame from its source to its sinks.
#[derive(Debug, Clone)]
pub(crate) struct Stamp {
    pub number: u64,
    pub pts: Duration,
    pub duration: Option<Duration>,
    /// The source's description, for the colour tags that the engine has no use for.
    pub tags: Option<gst_video::VideoInfo>,
    /// When decoding began, and how long it took.
    pub arrival: Instant,
    pub decoding: Duration,
}

#[derive(Debug, Clone)]
pub(crate) struct Picture {
    pub frame: Frame,
    pub stamp: Stamp,
}

impl Picture {
    /// A frame of a constant-rate stream, whose decoding began at `arrival` and has just ended.
    pub fn numbered(frame: Frame, number: u64, arrival: Instant) -> Self {
        let [frames, seconds] = frame.format().fps.map(u128::from);
        let time = |number: u64| {
            (u128::from(number) * seconds * 1_000_000_000)
                .checked_div(frames)
                .map(|nanos| Duration::from_nanos(nanos as u64))
        };
        let pts = time(number).unwrap_or_default();
        let duration = time(number + 1).map(|next| next - pts);
        Self {
            frame,
            stamp: Stamp {
                number,
                pts,
                duration,
                tags: None,
                arrival,
                decoding: arrival.elapsed(),
            },
        }
    }
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}
