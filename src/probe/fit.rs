//! Fits an outline to the edges around a guess.
//!
//! Near the guess an ellipse is five Fourier terms of the offset along each ray: growth, a shift
//! and an elongation. Circles through three edges propose outlines, and reweighted least squares
//! refines the best. A mirror ball reflects strong edges just inside its faint rim, so whole
//! outlines are scored, strength counts little, and the outermost one that is supported wins.

use std::sync::LazyLock;

use fastrand::Rng;
use nalgebra::{Matrix2, Matrix3, Matrix5, Vector2, Vector3, Vector5};

use super::edges::{DEPTH, DIRECTIONS, Edges, RAYS, Ring};
use super::ellipse::Ellipse;
use crate::math::max;

type Terms = Vector5<f32>;
type PerRay = [f32; RAYS];

const PROPOSALS: usize = 160;
const FINALISTS: usize = 4;
/// How far an edge may lie from an outline and still support it, in the ring's pixels.
const TOLERANCE: f32 = 1.1;
/// An edge of this strength counts half.
const WEAK: f32 = 1.2;

static BASIS: LazyLock<[PerRay; 5]> = LazyLock::new(|| {
    let [cos, sin] = *DIRECTIONS;
    let double = |term: fn(f32, f32) -> f32| std::array::from_fn(|ray| term(cos[ray], sin[ray]));
    [[1.0; RAYS], cos, sin, double(|c, s| c * c - s * s), double(|c, s| 2.0 * c * s)]
});

#[derive(Debug, Clone, Copy)]
pub(super) struct Fit {
    pub outline: Ellipse,
    /// The share of the visible outline that has an edge, beyond what chance would give.
    pub support: f32,
}

/// What is known of the ball's shape beforehand.
#[derive(Clone, Copy)]
pub(super) struct Prior {
    /// The largest elongation to propose, as the last two terms over the radius.
    pub elongation: [f32; 2],
    /// How many rays' worth of evidence holds the guess's shape.
    pub stiffness: f32,
}

pub(super) struct Evidence<'a> {
    guess: &'a Ellipse,
    ring: &'a Ring,
    offsets: &'a [PerRay; DEPTH],
    weights: [PerRay; DEPTH],
    visible: f32,
}

impl<'a> Evidence<'a> {
    pub fn new(guess: &'a Ellipse, ring: &'a Ring, edges: &'a Edges) -> Self {
        let weights = edges.strengths.map(|row| {
            row.map(|strength| strength * strength / (strength * strength + WEAK * WEAK))
        });
        // A ball that is mostly out of the frame cannot be told from an arc.
        let visible = edges.visible.iter().sum::<f32>().max(0.6 * RAYS as f32);
        Self { guess, ring, offsets: &edges.offsets, weights, visible }
    }

    /// Finds the outline anywhere in the ring.
    pub fn search(&self, prior: Prior) -> Option<Fit> {
        let mut rng = Rng::with_seed(1);
        let proposals = (0..PROPOSALS).filter_map(|_| self.propose(&mut rng, prior));
        let mut ranked: Vec<_> = proposals
            .chain([Terms::zeros()])
            .map(|terms| (self.score(&terms, 1.6 * TOLERANCE), terms))
            .collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut finalists: Vec<Terms> = Vec::new();
        for (_, terms) in ranked {
            if finalists.len() < FINALISTS
                && finalists.iter().all(|other| (other - terms).abs().sum() > 2.0 * TOLERANCE)
            {
                finalists.push(terms);
            }
        }
        let fits: Vec<_> = finalists
            .into_iter()
            .filter_map(|terms| self.refine(terms, prior, &[2.0, 1.6, 1.3, 1.0, 1.0]))
            .collect();
        let best = fits.iter().map(|fit| fit.support).fold(0.0, max);
        fits.into_iter()
            .filter(|fit| fit.support >= 0.8 * best)
            .max_by(|a, b| a.outline.radius().total_cmp(&b.outline.radius()))
    }

    /// Settles a guess that is already within a pixel or two.
    pub fn polish(&self, prior: Prior) -> Option<Fit> {
        self.refine(Terms::zeros(), prior, &[2.0, 1.6, 1.3, 1.0, 1.0])
    }

    fn propose(&self, rng: &mut Rng, prior: Prior) -> Option<Terms> {
        let stretch = rng.f32() * self.ring.radius;
        let [along, across] = prior.elongation.map(|term| term * stretch);
        let first = rng.usize(..RAYS);
        let (mut rows, mut offsets) = (Matrix3::zeros(), Vector3::zeros());
        for at in 0..3 {
            let pick = |_| {
                let ray = (first + at * RAYS / 3 + rng.usize(..RAYS / 5)) % RAYS;
                let rank = rng.usize(..DEPTH).min(rng.usize(..DEPTH));
                (rng.f32() < self.weights[rank][ray]).then_some((ray, rank))
            };
            let (ray, rank) = (0..12).find_map(pick)?;
            rows.set_row(at, &[1.0, BASIS[1][ray], BASIS[2][ray]].into());
            offsets[at] = self.offsets[rank][ray] - along * BASIS[3][ray] - across * BASIS[4][ray];
        }
        let circle = rows.try_inverse()? * offsets;
        Some(Terms::new(circle.x, circle.y, circle.z, along, across))
    }

    /// For each ray: the weight of the edge that best supports the outline, and its offset.
    #[inline(always)]
    fn nearest(&self, terms: &Terms, tolerance: f32) -> (PerRay, PerRay) {
        let basis = &*BASIS;
        let outline: PerRay =
            std::array::from_fn(|ray| (0..5).map(|term| terms[term] * basis[term][ray]).sum());
        let (mut best, mut chosen, sharpness) = ([0.0; RAYS], [0.0; RAYS], tolerance.powi(-2));
        for (offsets, weights) in self.offsets.iter().zip(&self.weights) {
            for ray in 0..RAYS {
                let miss = offsets[ray] - outline[ray];
                let weight = weights[ray] * max(1.0 - miss * miss * sharpness, 0.0);
                chosen[ray] = if weight > best[ray] { offsets[ray] } else { chosen[ray] };
                best[ray] = max(weight, best[ray]);
            }
        }
        (best, chosen)
    }

    fn score(&self, terms: &Terms, tolerance: f32) -> f32 {
        dot(&self.nearest(terms, tolerance).0, &BASIS[0]) / self.visible
    }

    fn refine(&self, mut terms: Terms, prior: Prior, schedule: &[f32]) -> Option<Fit> {
        for widening in schedule {
            let (weights, offsets) = self.nearest(&terms, widening * TOLERANCE);
            let weighted =
                BASIS.each_ref().map(|term| std::array::from_fn(|ray| term[ray] * weights[ray]));
            let mut normal = Matrix5::from_fn(|row, column| {
                if column <= row { dot(&weighted[row], &BASIS[column]) } else { 0.0 }
            });
            normal.m44 += prior.stiffness;
            normal.m55 += prior.stiffness;
            terms =
                normal.cholesky()?.solve(&Terms::from_fn(|row, _| dot(&weighted[row], &offsets)));
        }
        let density = self.weights.iter().map(|row| dot(row, &BASIS[0])).sum::<f32>()
            / self.visible
            / self.ring.width();
        let chance = (density * TOLERANCE * 4.0 / 3.0).min(0.9);
        let support = (self.score(&terms, TOLERANCE) - chance) / (1.0 - chance);
        let [grow, x, y, along, across] = (terms / self.ring.radius).into();
        let change = Matrix2::new(1.0 + grow + along, across, across, 1.0 + grow - along);
        let outline = Ellipse {
            centre: self.guess.centre + self.guess.shape * Vector2::new(x, y),
            shape: self.guess.shape * change,
        };
        (terms.amax() < 0.5 * self.ring.radius).then_some(Fit { outline, support })
    }
}

/// In eight running sums, which vectorises.
#[inline(always)]
fn dot(a: &PerRay, b: &PerRay) -> f32 {
    let mut sums = [0.0; 8];
    for (a, b) in a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0) {
        (0..8).for_each(|lane| sums[lane] += a[lane] * b[lane]);
    }
    sums.iter().sum()
}
