//! Nearest neighbours, pair by pair.

use super::{INDEX_BITS, Neighbours};
use crate::features::surf::Descriptor;

pub fn find(queries: &[Descriptor], candidates: &[Descriptor]) -> Vec<Neighbours> {
    let distance = |a: &Descriptor, b: &Descriptor| {
        a.iter().zip(b).map(|(a, b)| u32::from(a.abs_diff(*b)).pow(2)).sum::<u32>()
    };
    let neighbours = |query| {
        let keys = candidates
            .iter()
            .zip(0..)
            .map(|(candidate, index)| distance(query, candidate) << INDEX_BITS | index);
        keys.fold(Neighbours::NONE, Neighbours::with)
    };
    queries.iter().map(neighbours).collect()
}
