//! Edges along rays on the CPU. A thread takes a ring, and samples only its span.

use bytemuck::Zeroable;
use rayon::prelude::*;

use super::{DEPTH, Edges, RAYS, Ring, SAMPLES, Sample, edge_at};
use crate::backend::cpu::{Simd, vectorised};
use crate::frame::Plane;
use crate::pyramid::{Pyramid, sample};

pub fn find(simd: Simd, pyramid: &Pyramid, rings: &[Ring], edges: &mut Vec<Edges>) {
    rings
        .par_iter()
        .map(|ring| find_in_ring(simd, &pyramid.levels[ring.level as usize], ring))
        .collect_into_vec(edges);
}

vectorised! {
    fn find_in_ring(level: &Plane<u8>, ring: &Ring) -> Edges {
        let mut edges = Edges::zeroed();
        let [first, last] = ring.span.map(|at| at as usize);
        let mut samples = [Sample { sum: 0.0, across: 0.0 }; SAMPLES];
        for ray in 0..RAYS {
            for (at, own) in samples.iter_mut().enumerate().take(last + 4).skip(first - 3) {
                let strand = |side| {
                    let [x, y] = ring.point(ray, at, side);
                    sample(level, x, y)
                };
                *own = Sample::of([strand(-1.0), strand(0.0), strand(1.0)]);
            }
            edges.visible[ray] = f32::from(!samples[SAMPLES / 2].sum.is_nan());
            let mut best = [(0.0, 0.0_f32); DEPTH];
            for edge in (first..=last).filter_map(|at| edge_at(at, &samples[at - 3..])) {
                if let Some(rank) = best.iter().position(|kept| edge.1.abs() > kept.1.abs()) {
                    best[rank..].rotate_right(1);
                    best[rank] = edge;
                }
            }
            for (rank, edge) in best.into_iter().enumerate() {
                (edges.offsets[rank][ray], edges.strengths[rank][ray]) = edge;
            }
        }
        edges
    }
}
