//! Planar targets: finds a picture in each frame, as a homography.

mod homography;
mod kernels;
mod nearest;
mod params;
mod ransac;
mod target;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use homography::{Homography, Point};
pub(crate) use kernels::{CpuKernels, CudaKernels, Kernels};
pub use params::{MatchMethod, MatchParams};
use ransac::Pair;
use serde::Serialize;
pub(crate) use target::Target;

use crate::Result;

/// A target in one frame. Coordinates are pixels from the top left, whole on pixel centres.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Sighting {
    /// The target's file name, without its extension.
    pub name: String,
    /// The width and height of the target's picture.
    pub size: [u32; 2],
    /// Maps the picture's pixels to the frame's, row by row.
    pub homography: [f64; 9],
    /// Where the picture's corner pixels lie, clockwise from the top left.
    pub corners: [[f32; 2]; 4],
    /// The matches that agree with the homography.
    pub inliers: u32,
    /// From 0 to 1: how far the number of inliers is beyond chance.
    pub confidence: f32,
}

pub(crate) struct Matcher<K> {
    kernels: K,
    targets: Arc<[Target]>,
    params: MatchParams,
}

impl<K: Kernels> Matcher<K> {
    pub fn new(kernels: K, targets: Arc<[Target]>, params: &MatchParams) -> Self {
        Self { kernels, targets, params: params.clone() }
    }

    pub fn advance(&mut self, pyramid: &K::Pyramid, frame: u64) -> Result<Vec<Sighting>> {
        let (keypoints, mut neighbours) = self.kernels.neighbours(pyramid)?;
        let mut sightings = Vec::new();
        for target in &*self.targets {
            let own = neighbours.split_off(..target.keypoints.len()).unwrap_or_default();
            let matches = own.iter().zip(&target.keypoints).filter_map(|(neighbours, from)| {
                neighbours
                    .best()
                    .filter(|&(_, ratio)| ratio < self.params.ratio)
                    .map(|(to, ratio)| (ratio, from, to))
            });
            let mut matches: Vec<_> = matches.collect();
            matches.sort_by(|a, b| a.0.total_cmp(&b.0));
            // A keypoint of the frame goes to its clearest match only.
            let mut taken = vec![false; keypoints.len()];
            matches.retain(|&(_, _, to)| !std::mem::replace(&mut taken[to], true));
            let pairs: Vec<_> =
                matches.into_iter().map(|(_, from, to)| Pair::new(from, &keypoints[to])).collect();

            let found = ransac::estimate(&pairs, frame)
                .filter(|&(_, inliers)| inliers >= self.params.min_inliers as usize);
            sightings.extend(found.and_then(|(homography, inliers)| {
                sighting(target, homography * target.to_working, inliers)
            }));
        }
        Ok(sightings)
    }
}

/// Nothing if no camera could see the target so: mirrored, folded behind it, or collapsed.
fn sighting(target: &Target, homography: Homography, inliers: usize) -> Option<Sighting> {
    let [right, bottom] = target.size.map(|side| f64::from(side) - 1.0);
    let corners = [
        Point::new(0.0, 0.0),
        Point::new(right, 0.0),
        Point::new(right, bottom),
        Point::new(0.0, bottom),
    ];
    let seen = corners.map(|corner| homography::apply(&homography, corner));
    let turns_clockwise =
        |at: usize| (seen[(at + 1) % 4] - seen[at]).perp(&(seen[(at + 3) % 4] - seen[at])) > 64.0;
    (0..4).all(turns_clockwise).then(|| Sighting {
        name: target.name.clone(),
        size: target.size,
        homography: std::array::from_fn(|at| homography[(at / 3, at % 3)] / homography.m33),
        corners: seen.map(|corner| [corner.x as f32, corner.y as f32]),
        inliers: inliers as u32,
        // Any four matches agree with some homography.
        confidence: 1.0 - (-(inliers as f32 - 4.0) / 12.0).exp(),
    })
}
