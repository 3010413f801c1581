//! SURF, with each wavelet summed pixel by pixel.

use super::{
    DISC, Descriptor, GRID, TABLES, WINDOWS, corner, dominant, normalised, turned, weighted,
    window_edge,
};
use crate::features::Keypoint;
use crate::frame::Plane;
use crate::math::round;
use crate::pyramid::Pyramid;

pub fn describe(pyramid: &Pyramid, keypoint: &mut Keypoint) -> Descriptor {
    let (pixels, [across, down, weights]) = (&pyramid.levels[keypoint.level()], &TABLES.disc);
    let gradients: [_; DISC] = std::array::from_fn(|at| {
        let place = corner(keypoint, [1.0, 0.0], [across[at], down[at]]);
        weighted(haar(pixels, place, round(2.0 * keypoint.sigma)), weights[at])
    });
    keypoint.direction = dominant((0..WINDOWS).map(|at| {
        let [cos, sin] = TABLES.windows.map(|part| part[at]);
        let inside = gradients
            .iter()
            .filter(|&&[x, y]| x as f32 * cos + y as f32 * sin > window_edge([x, y]));
        inside.fold([0, 0], |sum, gradient| [sum[0] + gradient[0], sum[1] + gradient[1]])
    }));

    let mut sums = [0; 64];
    for (i, j) in Plane::<()>::new(GRID, GRID).places() {
        let place = corner(keypoint, keypoint.direction, [i as f32 - 9.5, j as f32 - 9.5]);
        let gradient = haar(pixels, place, round(keypoint.sigma));
        let [x, y] = turned(gradient, keypoint.direction, TABLES.falloff[i] * TABLES.falloff[j]);
        let region = &mut sums[4 * (j / 5 * 4 + i / 5)..];
        region.iter_mut().zip([x, y, x.abs(), y.abs()]).for_each(|(sum, part)| *sum += part);
    }
    normalised(&sums)
}

/// Nothing, unless the whole wavelet is inside the picture.
fn haar(pixels: &Plane<u8>, [x, y]: [i32; 2], half: i32) -> [i32; 2] {
    let mut offsets = (-half..half).flat_map(|j| (-half..half).map(move |i| (i, j)));
    let sums = offsets.try_fold([0, 0], |[across, down], (i, j)| {
        let value = i32::from(pixels.get((x + i) as isize, (y + j) as isize)?);
        Some([
            across + if i < 0 { -value } else { value },
            down + if j < 0 { -value } else { value },
        ])
    });
    sums.unwrap_or_default()
}
