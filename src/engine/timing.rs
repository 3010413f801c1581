//! The stages of a frame's way, and how long each took.

use std::time::{Duration, Instant};

/// A step on a frame's way.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Stage {
    /// Reading and decoding, before the engine.
    Decode,
    /// The copy to the GPU.
    Upload,
    /// Retinex enhancement.
    Enhance,
    /// Light-probe tracking.
    Probe,
    /// Planar-target matching.
    Match,
    /// Drawing the results.
    Overlay,
    /// The copy from the GPU.
    Download,
    /// Encoding and writing, after the engine.
    Encode,
}

impl Stage {
    pub(crate) const ALL: [Self; 8] = [
        Self::Decode,
        Self::Upload,
        Self::Enhance,
        Self::Probe,
        Self::Match,
        Self::Overlay,
        Self::Download,
        Self::Encode,
    ];

    /// Its name in metrics.
    pub fn name(self) -> &'static str {
        ["decode", "upload", "enhance", "probe", "match", "overlay", "download", "encode"]
            [self as usize]
    }
}

/// One frame's time in each stage that ran.
#[derive(Debug, Clone, Copy, Default)]
pub struct StageTimes {
    lengths: [Option<Duration>; Stage::ALL.len()],
    starts: [Option<Instant>; Stage::ALL.len()],
}

impl StageTimes {
    /// The time of one stage, if it ran.
    pub fn get(&self, stage: Stage) -> Option<Duration> {
        self.lengths[stage as usize]
    }

    /// The stages that ran, in order.
    pub fn iter(&self) -> impl Iterator<Item = (Stage, Duration)> {
        Stage::ALL.into_iter().filter_map(|stage| Some((stage, self.get(stage)?)))
    }

    pub(crate) fn start(&self, stage: Stage) -> Option<Instant> {
        self.starts[stage as usize]
    }

    pub(crate) fn set(&mut self, stage: Stage, start: Option<Instant>, length: Duration) {
        (self.starts[stage as usize], self.lengths[stage as usize]) = (start, Some(length));
    }

    /// A running mean, steady enough to read on a panel.
    pub(super) fn follow(&mut self, latest: &Self) {
        for (stage, time) in latest.iter() {
            self.set(stage, None, self.get(stage).map_or(time, |mean| (7 * mean + time) / 8));
        }
    }
}
