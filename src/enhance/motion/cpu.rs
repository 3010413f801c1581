//! Block matching on SIMD and threads.

use rayon::prelude::*;

use super::{
    COARSE, FINE, Snapshot, TILE, TILE_CELLS, Vector, camera_place, coarse_offset, refined,
};
use crate::backend::cpu::{Simd, vectorised};
use crate::frame::Plane;

pub fn estimate(simd: Simd, now: &Snapshot, before: &Snapshot, vectors: &mut Plane<Vector>) {
    let columns = vectors.width;
    let corner =
        |tile: usize, side: usize| [tile % columns, tile / columns].map(|at| (at * side) as isize);
    let coarse: Vec<_> = (0..vectors.data.len())
        .into_par_iter()
        .map(|tile| coarse_costs(simd, &now.cells, &before.cells, corner(tile, TILE_CELLS)))
        .collect();
    let camera = camera_place(&coarse);
    vectors.data.par_iter_mut().zip(&coarse).enumerate().for_each(|(tile, (vector, costs))| {
        let offset = coarse_offset(costs, camera);
        *vector = refined(
            offset,
            &fine_costs(simd, &now.pixels, &before.pixels, corner(tile, TILE), offset),
        );
    });
}

/// A square of the plane, its edge repeated where the square leaves it.
#[inline(always)]
fn window<const SIDE: usize>(plane: &Plane<u16>, left: isize, top: isize) -> [[u16; SIDE]; SIDE] {
    let mut rows = [[0; SIDE]; SIDE];
    for (y, row) in (top..).zip(&mut rows) {
        match plane.clamped_row(y).get(left as usize..).and_then(<[u16]>::first_chunk) {
            Some(inside) => *row = *inside,
            None => (left..).zip(row).for_each(|(x, value)| *value = plane.clamped(x, y)),
        }
    }
    rows
}

/// Each horizontal offset is copied out once, so that every cost is one long, contiguous sum.
#[inline(always)]
fn fill_costs<const SIDE: usize, const WIDER: usize, const SKIP: usize>(
    now: &[[u16; SIDE]; SIDE],
    before: &[[u16; WIDER]; WIDER],
    costs: &mut [u32],
) {
    let (search, rows) = (WIDER - SIDE + 1, SIDE / SKIP);
    let mut used = [[0; SIDE]; SIDE];
    (0..rows).for_each(|y| used[y] = now[SKIP * y]);
    // Rows that are `SKIP` apart become neighbours.
    let (mut shifted, place) =
        ([[0; SIDE]; WIDER], |y: usize| y % SKIP * (WIDER / SKIP) + y / SKIP);
    for dx in 0..search {
        for (y, row) in before.iter().enumerate() {
            shifted[place(y)].copy_from_slice(&row[dx..][..SIDE]);
        }
        for dy in 0..search {
            let pairs = used[..rows].as_flattened().iter().zip(shifted[place(dy)..].as_flattened());
            costs[dy * search + dx] = pairs.map(|(a, &b)| u32::from(a.abs_diff(b))).sum();
        }
    }
}

vectorised! {
    fn coarse_costs(now: &Plane<u16>, before: &Plane<u16>, corner: [isize; 2]) -> [u32; COARSE * COARSE] {
        let ([left, top], reach) = (corner, COARSE as isize / 2);
        let around = window::<{ TILE_CELLS + COARSE - 1 }>(before, left - reach, top - reach);
        let mut costs = [0; COARSE * COARSE];
        fill_costs::<_, _, 1>(&window::<TILE_CELLS>(now, left, top), &around, &mut costs);
        costs
    }

    fn fine_costs(now: &Plane<u16>, before: &Plane<u16>, corner: [isize; 2], offset: Vector) -> [u32; FINE * FINE] {
        let ([left, top], reach) = (corner, FINE as isize / 2);
        let (x, y) = (left + offset.x as isize - reach, top + offset.y as isize - reach);
        let around = window::<{ TILE + FINE - 1 }>(before, x, y);
        let mut costs = [0; FINE * FINE];
        fill_costs::<_, _, 2>(&window::<TILE>(now, left, top), &around, &mut costs);
        costs
    }
}
