//! Keypoints and their descriptors.

pub(crate) mod hessian;
pub(crate) mod surf;
#[cfg(test)]
mod tests;

use bytemuck::{Pod, Zeroable};

use crate::pyramid::from_level;

/// A blob, in the pixels of the pyramid level on which it was found.
#[derive(Debug, Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Keypoint {
    pub x: f32,
    pub y: f32,
    /// The blob's Gaussian scale.
    pub sigma: f32,
    /// The determinant of the Hessian.
    pub strength: f32,
    /// The level, layer, row and column of its sample, packed; unique within a frame.
    pub origin: u32,
    /// The unit vector of its orientation, which describing it fills in.
    pub direction: [f32; 2],
}

impl Keypoint {
    #[inline(always)]
    pub fn level(&self) -> usize {
        (self.origin >> 28) as usize
    }

    /// Its place in frame pixels.
    pub fn position(&self) -> [f32; 2] {
        [self.x, self.y].map(|at| from_level(at, self.level()))
    }

    /// Its scale in frame pixels.
    pub fn scale(&self) -> f32 {
        self.sigma * (1 << self.level()) as f32
    }

    /// Keypoints are listed by this, largest first, so their order is the same on every run.
    fn rank(&self) -> u64 {
        u64::from(self.strength.to_bits()) << 32 | u64::from(self.origin)
    }
}
