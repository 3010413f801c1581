//! The `[match]` settings.

use super::nearest::MOST_POINTS;
use crate::parameter::{Kind, choices, parameters};

choices! {
    /// How a target's keypoints are recognised.
    pub enum MatchMethod {
        /// SURF descriptors and a ratio test.
        #[default]
        Surf = "surf",
    }
}

parameters! {
    /// Settings of the planar-target matcher, which runs when there is a target.
    pub struct MatchParams {
        /// Pictures of the targets to look for.
        targets: Vec<String> = Vec::new(), Kind::Paths;
        /// The method.
        method: MatchMethod = MatchMethod::Surf, MatchMethod::KIND;
        /// The most keypoints in a frame. More find smaller targets in clutter, and take longer.
        max_points: u32 = 2000, Kind::Count(50, MOST_POINTS);
        /// A match's distance over the next best one's, above which it is dropped as ambiguous.
        ratio: f32 = 0.85, Kind::Number(0.1, 1.0);
        /// The fewest matches that must agree for a target to be reported.
        min_inliers: u32 = 10, Kind::Count(6, 1000);
    }
}
