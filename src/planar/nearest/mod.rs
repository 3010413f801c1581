//! For each of a target's descriptors, the two nearest among a frame's.

mod cpu;
mod cuda;
#[cfg(test)]
pub(super) mod reference;

use bytemuck::{Pod, Zeroable};
pub(super) use cpu::find;
pub(super) use cuda::Cuda;

const INDEX_BITS: u32 = 13;
/// The most keypoints in a frame; a squared distance fits the bits that their index leaves.
pub(super) const MOST_POINTS: u32 = 1 << INDEX_BITS;

/// The nearest and the next, each as its squared distance above its index.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Neighbours([u32; 2]);

impl Neighbours {
    const NONE: Self = Self([u32::MAX; 2]);

    #[inline(always)]
    fn with(self, key: u32) -> Self {
        let Self([first, second]) = self;
        Self([first.min(key), second.min(first.max(key))])
    }

    /// The nearest's index, and its distance over the next one's.
    pub fn best(self) -> Option<(usize, f32)> {
        let [first, second] = self.0.map(|key| (key >> INDEX_BITS) as f32);
        (self.0[1] != u32::MAX)
            .then(|| ((self.0[0] % MOST_POINTS) as usize, ((first + 1.0) / (second + 1.0)).sqrt()))
    }
}
