//! Sub-pixel edges along rays across a guessed outline: all that the host needs to fit one.

mod cpu;
mod cuda;
#[cfg(test)]
pub(super) mod reference;

use std::f32::consts::TAU;
use std::sync::LazyLock;

use bytemuck::{Pod, Zeroable};
pub(super) use cpu::find;
pub(super) use cuda::Cuda;

use super::ellipse::Ellipse;
use crate::pyramid::to_level;

pub(super) const RAYS: usize = 128;
/// The strongest edges that are kept on each ray.
pub(super) const DEPTH: usize = 6;
const SAMPLES: usize = 64;
/// Pixels between samples along a ray, and between its three strands.
pub(super) const SPACING: f32 = 0.7;
const STRAND_GAP: f32 = 1.2;
/// The faintest edge, in levels a pixel.
const FAINTEST: f32 = 0.5;

/// The cosine and sine of each ray's angle.
pub(super) static DIRECTIONS: LazyLock<[[f32; RAYS]; 2]> = LazyLock::new(|| {
    [f32::cos, f32::sin].map(|part| std::array::from_fn(|ray| part(TAU * ray as f32 / RAYS as f32)))
});

/// A band around an outline, in the pixels of one pyramid level.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Ring {
    centre: [f32; 2],
    /// The outline's shape divided by its radius, row by row.
    shape: [f32; 4],
    pub radius: f32,
    pub level: u32,
    /// The first and last sample that may hold an edge.
    span: [u32; 2],
}

impl Ring {
    /// `inward` and `outward` are shares of the radius, and are cut to the length of a ray.
    pub fn around(outline: &Ellipse, level: usize, inward: f32, outward: f32) -> Self {
        let radius = outline.radius() / (1 << level) as f32;
        let shape = outline.shape / outline.radius();
        let samples = |share: f32| {
            ((share * radius / SPACING).ceil() as u32).clamp(3, SAMPLES as u32 / 2 - 4)
        };
        Self {
            centre: [outline.centre.x, outline.centre.y].map(|at| to_level(at, level)),
            shape: [shape.m11, shape.m12, shape.m21, shape.m22],
            radius,
            level: level as u32,
            span: [SAMPLES as u32 / 2 - samples(inward), SAMPLES as u32 / 2 + samples(outward)],
        }
    }

    /// The band's width in pixels.
    pub fn width(&self) -> f32 {
        (self.span[1] - self.span[0] + 1) as f32 * SPACING
    }

    /// The strand that runs `side` gaps beside a ray.
    #[inline(always)]
    fn course(&self, ray: usize, side: f32) -> Course {
        Course {
            ring: *self,
            cos: DIRECTIONS[0][ray],
            sin: DIRECTIONS[1][ray],
            aside: side * STRAND_GAP,
        }
    }
}

#[derive(Clone, Copy)]
struct Course {
    ring: Ring,
    cos: f32,
    sin: f32,
    aside: f32,
}

impl Course {
    #[inline(always)]
    fn point(self, sample: usize) -> [f32; 2] {
        let Self { ring: Ring { centre, shape, radius, .. }, cos, sin, aside } = self;
        let along = radius + offset_of(sample);
        let (x, y) = (along * cos - aside * sin, along * sin + aside * cos);
        [centre[0] + (shape[0] * x + shape[1] * y), centre[1] + (shape[2] * x + shape[3] * y)]
    }
}

#[inline(always)]
fn offset_of(sample: usize) -> f32 {
    (sample as i32 - SAMPLES as i32 / 2) as f32 * SPACING
}

/// Each ray's edges, strongest first; an absent one has no strength.
#[derive(Debug, Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Edges {
    /// Pixels outward from the outline.
    pub offsets: [[f32; RAYS]; DEPTH],
    /// Levels a pixel, positive where the outside is brighter.
    pub strengths: [[f32; RAYS]; DEPTH],
    /// 1 where the ray meets the outline inside the frame.
    pub visible: [f32; RAYS],
}

/// The offset and strength of an edge that peaks at a sample and runs along the outline; no
/// strength if there is none. It is given the sums of the three strands and the differences across
/// them, which are NaN outside the frame and then pass no comparison.
#[inline(always)]
fn edge_at(at: usize, sums: &[f32; SAMPLES], across: &[f32; SAMPLES]) -> (f32, f32) {
    let slope = |at: usize| {
        (2.0 * (sums[at + 1] - sums[at - 1]) + (sums[at + 2] - sums[at - 2]))
            * (1.0 / (24.0 * SPACING))
    };
    let (before, here, after) = (slope(at - 1).abs(), slope(at).abs(), slope(at + 1).abs());
    let tilt = (across[at - 1] + across[at] + across[at + 1]).abs() * (1.0 / (6.0 * STRAND_GAP));
    let is_edge = (here > FAINTEST) & (here > before) & (here >= after) & (tilt < 0.4 * here);
    let offset = offset_of(at) + 0.5 * SPACING * (after - before) / (2.0 * here - before - after);
    (offset, if is_edge { slope(at) } else { 0.0 })
}
