//! SURF on SIMD and threads. Only the look-ups in the integral image go one by one.

use rayon::prelude::*;

use super::{
    DISC, Descriptor, GRID, TABLES, Tables, WINDOWS, corner, dominant, normalised, turned,
    weighted, window_edge,
};
use crate::backend::cpu::{Simd, vectorised};
use crate::features::Keypoint;
use crate::features::hessian::Integral;
use crate::math::round;

/// Orients the keypoints, and replaces `descriptors` with theirs.
pub fn describe(
    simd: Simd,
    integrals: &[Integral],
    keypoints: &mut [Keypoint],
    descriptors: &mut Vec<Descriptor>,
) {
    let each = |keypoint: &mut Keypoint| {
        describe_one(simd, &TABLES, &integrals[keypoint.level()], keypoint)
    };
    keypoints.par_iter_mut().with_min_len(16).map(each).collect_into_vec(descriptors);
}

/// Replaces each corner by the Haar gradient there.
#[inline(always)]
fn look_up(integral: &Integral, half: i32, across: &mut [i32], down: &mut [i32]) {
    let (half, width) = (half as usize, integral.width);
    let (columns, rows) =
        (width.saturating_sub(2 * half), integral.height.saturating_sub(2 * half));
    for (x, y) in across.iter_mut().zip(down) {
        let (left, top) = ((*x as usize).wrapping_sub(half), (*y as usize).wrapping_sub(half));
        if left >= columns || top >= rows {
            (*x, *y) = (0, 0);
            continue;
        }
        let block = &integral.data[top * width + left..][..=2 * half * (width + 1)];
        let at = |i: usize, j: usize| std::num::Wrapping(block[j * half * width + i * half]);
        let (rising, falling) = (at(2, 2) - at(0, 0), at(0, 2) - at(2, 0));
        let (vertical, horizontal) = (at(1, 2) - at(1, 0), at(2, 1) - at(0, 1));
        *x = (rising + falling - vertical - vertical).0 as i32;
        *y = (rising - falling - horizontal - horizontal).0 as i32;
    }
}

vectorised! {
    fn describe_one(tables: &Tables, integral: &Integral, keypoint: &mut Keypoint) -> Descriptor {
        let (mut xs, mut ys, mut edges) = ([0; DISC], [0; DISC], [0.0; DISC]);
        for at in 0..DISC {
            [xs[at], ys[at]] = corner(keypoint, [1.0, 0.0], [tables.disc[0][at], tables.disc[1][at]]);
        }
        look_up(integral, round(2.0 * keypoint.sigma), &mut xs, &mut ys);
        for at in 0..DISC {
            [xs[at], ys[at]] = weighted([xs[at], ys[at]], tables.disc[2][at]);
            edges[at] = window_edge([xs[at], ys[at]]);
        }
        let mut windows = [[0; 2]; WINDOWS];
        for (window, (cos, sin)) in windows.iter_mut().zip(tables.windows[0].iter().zip(tables.windows[1])) {
            for at in 0..DISC {
                let inside = -i32::from(xs[at] as f32 * cos + ys[at] as f32 * sin > edges[at]);
                *window = [window[0] + (xs[at] & inside), window[1] + (ys[at] & inside)];
            }
        }
        let direction = dominant(windows.into_iter());
        keypoint.direction = direction;

        let (mut xs, mut ys) = ([0; GRID * GRID], [0; GRID * GRID]);
        for at in 0..(GRID * GRID) as i32 {
            let offset = [(at % GRID as i32) as f32 - 9.5, (at / GRID as i32) as f32 - 9.5];
            [xs[at as usize], ys[at as usize]] = corner(keypoint, direction, offset);
        }
        look_up(integral, round(keypoint.sigma), &mut xs, &mut ys);
        let mut columns = [[[0; GRID]; 4]; 4];
        for (j, (xs, ys)) in xs.as_chunks::<GRID>().0.iter().zip(ys.as_chunks::<GRID>().0).enumerate() {
            let [along, across, along_size, across_size] = &mut columns[j / 5];
            for i in 0..GRID {
                let [x, y] = turned([xs[i], ys[i]], direction, tables.falloff[i] * tables.falloff[j]);
                (along[i], across[i]) = (along[i] + x, across[i] + y);
                (along_size[i], across_size[i]) = (along_size[i] + x.abs(), across_size[i] + y.abs());
            }
        }
        normalised(&std::array::from_fn(|at| columns[at / 16][at % 4][at / 4 % 4 * 5..][..5].iter().sum()))
    }
}
