//! The `[probe]` settings.

use crate::frame::Format;
use crate::parameter::{Kind, parameters};

pub(super) const MOST_BALLS: u32 = 16;

parameters! {
    /// Settings of the light-probe tracker.
    pub struct ProbeParams {
        /// Whether the stage runs.
        enabled: bool = false, Kind::Switch;
        /// The smallest ball, as a radius in pixels; 0 means 3% of the frame's shorter side, and
        /// at least 12. Each halving makes the search four times as slow.
        min_radius: f32 = 0.0, Kind::Number(0.0, 8192.0);
        /// The largest ball, as a radius in pixels; 0 means one that fills the frame.
        max_radius: f32 = 0.0, Kind::Number(0.0, 8192.0);
        /// The most balls to follow at once.
        max_count: u32 = 4, Kind::Count(1, MOST_BALLS);
    }
}

impl ProbeParams {
    /// The smallest and largest radius for frames of a format.
    pub(super) fn radii(&self, format: &Format) -> [f32; 2] {
        let side = format.width.min(format.height) as f32;
        let largest = if self.max_radius > 0.0 {
            self.max_radius
        } else {
            (0.55 * side).max(self.min_radius)
        };
        let smallest = if self.min_radius > 0.0 {
            self.min_radius
        } else {
            (0.03 * side).max(12.0).min(largest / 2.0)
        };
        [smallest.max(5.0), largest.max(5.0)]
    }

    pub(crate) fn conflict(&self) -> Option<String> {
        let Self { min_radius, max_radius, .. } = self;
        (*max_radius > 0.0 && min_radius > max_radius).then(|| {
            format!("probe.min_radius ({min_radius}) is above probe.max_radius ({max_radius})")
        })
    }
}
