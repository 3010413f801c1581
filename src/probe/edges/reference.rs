//! Edges along rays, sample by sample.

use bytemuck::Zeroable;

use super::{DEPTH, Edges, RAYS, Ring, SAMPLES, Sample, edge_at};
use crate::pyramid::{Pyramid, sample};

pub fn find(pyramid: &Pyramid, ring: &Ring) -> Edges {
    let mut edges = Edges::zeroed();
    for ray in 0..RAYS {
        let samples: [_; SAMPLES] = std::array::from_fn(|at| {
            Sample::of([-1.0, 0.0, 1.0].map(|side| {
                let [x, y] = ring.point(ray, at, side);
                sample(&pyramid.levels[ring.level as usize], x, y)
            }))
        });
        edges.visible[ray] = f32::from(!samples[SAMPLES / 2].sum.is_nan());
        let span = ring.span[0] as usize..=ring.span[1] as usize;
        let mut found: Vec<_> = span.filter_map(|at| edge_at(at, &samples[at - 3..])).collect();
        found.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        for (rank, edge) in found.into_iter().take(DEPTH).enumerate() {
            (edges.offsets[rank][ray], edges.strengths[rank][ray]) = edge;
        }
    }
    edges
}
