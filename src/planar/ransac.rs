//! The homography that most matches agree with, by seeded RANSAC with local optimisation.

use fastrand::Rng;

use super::homography::{self, Homography, Point};
use crate::features::Keypoint;

const MOST_SAMPLES: usize = 2000;
/// The accepted risk of stopping before a sample of four inliers has been drawn.
const RISK: f64 = 1e-3;

#[derive(Clone, Copy)]
pub struct Pair {
    from: Point,
    to: Point,
    /// Each keypoint's orientation, as long as its scale.
    arrows: [Point; 2],
    /// The squared error up to which it is an inlier; large blobs are placed less exactly.
    limit: f64,
}

impl Pair {
    pub fn new(from: &Keypoint, to: &Keypoint) -> Self {
        let point = |keypoint: &Keypoint| Point::from(keypoint.position().map(f64::from));
        let arrow = |keypoint: &Keypoint| {
            Point::from(keypoint.direction.map(|part| f64::from(part * keypoint.scale())))
        };
        let limit = (2.0 + 0.4 * f64::from(to.scale())).powi(2);
        Self { from: point(from), to: point(to), arrows: [arrow(from), arrow(to)], limit }
    }

    /// From 1 for a perfect match down to 0 at `slack` times the limit.
    fn agreement(&self, homography: &Homography, slack: f64) -> f64 {
        (1.0 - (homography::apply(homography, self.from) - self.to).norm_squared()
            / (slack * self.limit))
            .max(0.0)
    }

    /// Whether the keypoints also turn and grow as the homography does. Chance matches do not.
    fn is_consistent(&self, homography: &Homography) -> bool {
        let local = homography::jacobian(homography, self.from);
        let growth =
            self.arrows[1].norm_squared() / (self.arrows[0].norm_squared() * local.determinant());
        let turned = (local * self.arrows[0]).normalize();
        (0.25..4.0).contains(&growth) && turned.dot(&self.arrows[1].normalize()) > 0.7
    }
}

/// `pairs` come best first. Returns the homography and its number of inliers.
pub fn estimate(pairs: &[Pair], seed: u64) -> Option<(Homography, usize)> {
    if pairs.len() < 4 {
        return None;
    }
    let score = |homography: &Homography| {
        pairs.iter().map(|pair| pair.agreement(homography, 1.0)).sum::<f64>()
    };
    let mut rng = Rng::with_seed(seed);
    let (mut best, mut best_score, mut needed) = (None, 0.0, MOST_SAMPLES);
    for drawn in 0..MOST_SAMPLES {
        if drawn >= needed {
            break;
        }
        // The pool starts with the clearest matches and grows to all of them.
        let pool = pairs.len().min(12 + drawn / 2);
        let sample = [0; 4].map(|_| &pairs[rng.usize(..pool)]);
        let Some(guess) = through(sample).filter(|guess| score(guess) > 0.6 * best_score) else {
            continue;
        };
        let refined = [4.0, 2.0, 1.0]
            .into_iter()
            .try_fold(guess, |homography, slack| refit(pairs, &homography, slack));
        if let Some((homography, score)) = refined
            .map(|refined| (refined, score(&refined)))
            .filter(|&(_, score)| score > best_score)
        {
            (best, best_score) = (Some(homography), score);
            needed = (RISK.ln() / (1.0 - (score / pairs.len() as f64).powi(4)).ln()).abs() as usize;
        }
    }
    let best = (0..2).try_fold(best?, |homography, _| refit(pairs, &homography, 1.0))?;
    Some((
        best,
        pairs
            .iter()
            .filter(|pair| pair.agreement(&best, 1.0) > 0.0 && pair.is_consistent(&best))
            .count(),
    ))
}

fn through(sample: [&Pair; 4]) -> Option<Homography> {
    // No view mirrors a triangle, and a flat one fixes nothing.
    let keeps_its_side = |at: usize| {
        let [a, b, c] = [at, at + 1, at + 2].map(|at| sample[at % 4]);
        (b.from - a.from).perp(&(c.from - a.from)) * (b.to - a.to).perp(&(c.to - a.to)) > 100.0
    };
    if !(0..4).all(keeps_its_side) {
        return None;
    }
    let homography = homography::fit(sample.iter().map(|pair| (pair.from, pair.to, 1.0)))?;
    sample.iter().all(|pair| pair.is_consistent(&homography)).then_some(homography)
}

fn refit(pairs: &[Pair], homography: &Homography, slack: f64) -> Option<Homography> {
    let weighted = pairs
        .iter()
        .map(|pair| (pair.from, pair.to, pair.agreement(homography, slack).powi(2) / pair.limit));
    let inliers: Vec<_> = weighted.filter(|&(_, _, weight)| weight > 0.0).collect();
    homography::fit(inliers.iter().copied())
}
