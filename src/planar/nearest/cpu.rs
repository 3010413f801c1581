//! Nearest neighbours on SIMD and threads.

use rayon::prelude::*;

use super::{INDEX_BITS, Neighbours};
use crate::backend::cpu::{Simd, vectorised};
use crate::features::surf::Descriptor;

/// Queries that run side by side, one to a lane, so that no sum crosses lanes.
const LANES: usize = 64;

pub fn find(
    simd: Simd,
    queries: &[Descriptor],
    candidates: &[Descriptor],
    found: &mut Vec<Neighbours>,
) {
    // Products of bytes and their sums are exact in floats, which every level multiplies quickly.
    let candidates: Vec<_> = candidates
        .iter()
        .map(|descriptor| (descriptor.map(f32::from), squared_length(descriptor)))
        .collect();
    found.resize(queries.len(), Neighbours::NONE);
    found
        .par_chunks_mut(LANES)
        .zip(queries.par_chunks(LANES))
        .for_each(|(found, queries)| find_some(simd, queries, &candidates, found));
}

fn squared_length(descriptor: &Descriptor) -> f32 {
    descriptor.iter().map(|&value| i32::from(value).pow(2)).sum::<i32>() as f32
}

vectorised! {
    fn find_some(queries: &[Descriptor], candidates: &[([f32; 64], f32)], found: &mut [Neighbours]) {
        let (mut columns, mut lengths) = ([[0.0; LANES]; 64], [0.0; LANES]);
        for (lane, query) in queries.iter().enumerate() {
            lengths[lane] = squared_length(query);
            columns.iter_mut().zip(query).for_each(|(column, &value)| column[lane] = -2.0 * f32::from(value));
        }
        let (mut firsts, mut seconds) = ([u32::MAX; LANES], [u32::MAX; LANES]);
        for ((candidate, length), index) in candidates.iter().zip(0..) {
            let mut distances = lengths;
            for (column, value) in columns.iter().zip(candidate) {
                (0..LANES).for_each(|lane| distances[lane] += column[lane] * value);
            }
            for lane in 0..LANES {
                let key = (crate::math::round(distances[lane] + length) as u32) << INDEX_BITS | index;
                Neighbours([firsts[lane], seconds[lane]]) = Neighbours([firsts[lane], seconds[lane]]).with(key);
            }
        }
        found.iter_mut().enumerate().for_each(|(lane, found)| *found = Neighbours([firsts[lane], seconds[lane]]));
    }
}
