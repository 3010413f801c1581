//! The 8-bit luma pyramid that the trackers share. Each level averages 2 × 2 pixels of the last.

mod cpu;
mod cuda;
#[cfg(test)]
pub(crate) mod reference;
mod sampling;

pub(crate) use cuda::{DevicePyramid, UploadedPyramid};
pub(crate) use sampling::add_samples;
#[cfg(test)]
pub(crate) use sampling::sample;

use crate::frame::{Format, Plane};

pub(crate) const LEVELS: usize = 7;

/// Levels that are too small to exist are empty.
#[derive(Clone)]
pub(crate) struct Pyramid {
    pub levels: [Plane<u8>; LEVELS],
}

impl Pyramid {
    /// The coarsest level that can be interpolated.
    pub fn top(&self) -> usize {
        self.levels.iter().rposition(|level| level.width.min(level.height) >= 2).unwrap_or(0)
    }
}

pub(crate) fn level_size(format: &Format, level: usize) -> (usize, usize) {
    (format.width >> level, format.height >> level)
}

/// A frame coordinate on a level; on both, whole numbers are pixel centres.
pub(crate) fn to_level(coordinate: f32, level: usize) -> f32 {
    (coordinate + 0.5) / (1 << level) as f32 - 0.5
}

pub(crate) fn from_level(coordinate: f32, level: usize) -> f32 {
    (coordinate + 0.5) * (1 << level) as f32 - 0.5
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::PixelFormat;
    use crate::harness::{SIZES, agree, dead_leaves, frame_of, padded};

    #[test]
    fn versions_agree() {
        for (&pixels, (width, height)) in PixelFormat::ALL.iter().zip(SIZES.into_iter().cycle()) {
            let (format, scene) =
                (Format::new(pixels, width, height), dead_leaves(width, height, 1));
            let frame = padded(&frame_of(&format, |x, y| scene[(x, y)]));
            let flat = |pyramid: Pyramid| pyramid.levels.map(|level| level.data).concat();
            agree(
                format,
                &flat(reference::build(&frame.view().unwrap())),
                |simd| flat(Pyramid::of(simd, &frame.view().unwrap())),
                |_, stream| Ok(DevicePyramid::of(&frame, stream)?.pixels.to_vec(stream)),
            );
        }
    }
}
