//! Chooses the keypoints by which a target is recognised.

use std::f32::consts::PI;

use rayon::prelude::*;

use super::views::View;
use crate::backend::cpu::Simd;
use crate::features::Landmark;
#[cfg(feature = "surf")]
use crate::features::surf::{self, Variant};
use crate::ferns;
use crate::pyramid::Pyramid;

pub const FACE_ON: [f32; 3] = [1.0, 1.0, 0.0];
const TRIAL_VIEWS: usize = 40;

/// The `count` keypoints that are detected again most often from other distances and sides.
pub fn most_repeatable(simd: Simd, picture: &Pyramid, count: usize) -> Vec<Landmark> {
    let View { pyramid, detector, .. } = View::new(simd, picture, FACE_ON, (4 * count).max(1500));
    let candidates: Vec<_> = detector
        .keypoints
        .iter()
        .map(|keypoint| ferns::direction_in(simd, &pyramid, keypoint))
        .collect();
    let scales: Vec<_> = candidates.iter().map(Landmark::scale).collect();
    let trial = |number: usize| {
        // Multiples of irrational numbers cover the three ranges evenly.
        let [distance, tilt, angle] = [0.819_172_5, 0.671_043_6, 0.549_700_5]
            .map(|step: f32| (0.5 + step * number as f32).fract());
        let (scale, tilt) = ((-1.8 * distance).exp2(), 1.0 + 1.2 * tilt * tilt);
        let view = View::new(
            simd,
            picture,
            [scale, tilt, PI * angle],
            (1.5 * count as f32 * scale) as usize + 1,
        );
        let same = |seen: Landmark| {
            let scale = seen.scale();
            candidates.iter().zip(&scales).position(|(own, &own_scale)| {
                let [x, y] = [0, 1].map(|axis| own.place[axis] - seen.place[axis]);
                x * x + y * y < 0.5 * scale * scale && (0.75..1.33).contains(&(own_scale / scale))
            })
        };
        view.detector
            .keypoints
            .iter()
            .filter_map(|keypoint| same(view.in_picture(keypoint.landmark())))
            .collect::<Vec<_>>()
    };
    let mut ranked: Vec<_> = candidates.iter().map(|&candidate| (0, candidate)).collect();
    let repeats: Vec<_> = (0..TRIAL_VIEWS).into_par_iter().flat_map_iter(trial).collect();
    repeats.into_iter().for_each(|at| ranked[at].0 -= 1);
    ranked.sort_by_key(|&(misses, _)| misses);
    ranked.into_iter().take(count).map(|(_, candidate)| candidate).collect()
}

/// Keypoints and their descriptors, face on and, for each of `tilts`, from all round.
#[cfg(feature = "surf")]
pub fn described(
    simd: Simd,
    picture: &Pyramid,
    variant: Variant,
    tilts: &[f32],
) -> (Vec<Landmark>, Vec<i8>) {
    const FACE_ON_POINTS: f32 = 1000.0;
    // The steeper a view, the sooner it differs from its neighbour, and the fewer points it keeps.
    let tilted = tilts.iter().flat_map(|&tilt| {
        let sides = (2.2 * tilt).round();
        (0..sides as u32)
            .map(move |side| ([1.0, tilt, PI * side as f32 / sides], FACE_ON_POINTS / (2.0 * tilt)))
    });
    let (mut landmarks, mut all, mut descriptors) = (Vec::new(), Vec::new(), Vec::new());
    for (pose, most) in [(FACE_ON, FACE_ON_POINTS)].into_iter().chain(tilted) {
        let mut view = View::new(simd, picture, pose, most as usize);
        surf::describe(
            simd,
            variant,
            &view.detector.integrals,
            &mut view.detector.keypoints,
            &mut descriptors,
        );
        landmarks.extend(
            view.detector.keypoints.iter().map(|keypoint| view.in_picture(keypoint.landmark())),
        );
        all.append(&mut descriptors);
    }
    (landmarks, all)
}
