//! Motion between consecutive frames, for each tile of 64 × 64 pixels, in integers.
//!
//! A search on cells of 4 × 4 pixels finds the camera's motion and each tile's own; a search on
//! pixels refines that to a quarter pixel. Both compare unfiltered frames, so no error is carried
//! from one frame to the next.

mod cpu;
mod cuda;
#[cfg(test)]
pub(super) mod reference;

use bytemuck::{Pod, Zeroable};
pub(super) use cpu::estimate;
pub(super) use cuda::{Cuda, DeviceSnapshot};

use crate::frame::{Format, Plane};

pub(super) const CELL: usize = 4;
pub(super) const TILE: usize = 64;
const TILE_CELLS: usize = TILE / CELL;
/// Offsets across the coarse search, in cells, and across the fine one, in pixels.
const COARSE: usize = 15;
const FINE: usize = 5;

/// Where a tile's content was in the previous frame, in quarter pixels.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Vector {
    pub x: i32,
    pub y: i32,
}

/// A frame's luma as 16-bit codes, by pixel and by cell.
pub(super) struct Snapshot {
    pub pixels: Plane<u16>,
    pub cells: Plane<u16>,
}

impl Snapshot {
    pub fn new(&Format { width, height, .. }: &Format) -> Self {
        Self {
            pixels: Plane::new(width, height),
            cells: Plane::new(width.div_ceil(CELL), height.div_ceil(CELL)),
        }
    }
}

pub(super) fn tiles(format: &Format) -> (usize, usize) {
    (format.width.div_ceil(TILE), format.height.div_ceil(TILE))
}

/// The place of the least cost in a square search. Of equals, the nearest to the middle wins, so
/// that a flat picture stands still.
fn cheapest(side: usize, cost: impl Fn(usize) -> u64) -> usize {
    let reach = |at: usize| (at % side).abs_diff(side / 2) + (at / side).abs_diff(side / 2);
    (0..side * side).min_by_key(|&at| (cost(at), reach(at))).unwrap_or(0)
}

/// The offset of place `at` from the middle, in quarter steps, by a parabola through its neighbours.
fn quarter_steps(costs: &[u32], side: usize, at: usize) -> Vector {
    let along = |place: usize, stride: usize| {
        let whole = 4 * (place as i32 - side as i32 / 2);
        if place == 0 || place == side - 1 {
            return whole;
        }
        let [before, here, after] = [at - stride, at, at + stride].map(|at| costs[at] as i32);
        let (slope, curve) = (before - after, (before + after - 2 * here).max(1));
        whole + slope.signum() * ((4 * slope.abs() + curve) / (2 * curve)).min(2)
    };
    Vector { x: along(at % side, 1), y: along(at / side, side) }
}

/// The whole-pixel offset around which to refine. A tile leaves the camera's motion only for a
/// match that is an eighth better, which noise alone does not give.
fn coarse_offset(costs: &[u32], camera: usize) -> Vector {
    let best =
        cheapest(COARSE, |at| u64::from(costs[at] + if at == camera { 0 } else { costs[at] / 8 }));
    quarter_steps(costs, COARSE, best)
}

fn refined(offset: Vector, costs: &[u32]) -> Vector {
    let rest = quarter_steps(costs, FINE, cheapest(FINE, |at| costs[at].into()));
    Vector { x: 4 * offset.x + rest.x, y: 4 * offset.y + rest.y }
}

fn camera_place(costs: &[[u32; COARSE * COARSE]]) -> usize {
    let mut totals = [0; COARSE * COARSE];
    for tile in costs {
        totals.iter_mut().zip(tile).for_each(|(total, &cost)| *total += u64::from(cost));
    }
    cheapest(COARSE, |at| totals[at])
}
