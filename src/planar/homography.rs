//! Plane-to-plane maps, and their fit to point pairs.

use nalgebra::{Matrix2, Matrix3, SMatrix, SVector, Vector2};

pub type Homography = Matrix3<f64>;
pub type Point = Vector2<f64>;

pub fn apply(homography: &Homography, point: Point) -> Point {
    let mapped = homography * point.push(1.0);
    mapped.xy() / mapped.z
}

/// The linear map that the homography is near a point.
pub fn jacobian(homography: &Homography, point: Point) -> Matrix2<f64> {
    let mapped = homography * point.push(1.0);
    let tilt = (mapped.xy() / mapped.z) * homography.fixed_view::<1, 2>(2, 0);
    (homography.fixed_view::<2, 2>(0, 0) - tilt) / mapped.z
}

/// Least squares over (from, to, weight). Both sides are first centred and scaled, which keeps the
/// equations well conditioned.
pub fn fit(pairs: impl Iterator<Item = (Point, Point, f64)> + Clone) -> Option<Homography> {
    let source = conditioner(pairs.clone().map(|pair| pair.0))?;
    let target = conditioner(pairs.clone().map(|pair| pair.1))?;
    // Both equations of a pair share its source terms, so four 3 × 3 sums hold all of them.
    let mut sums = [Matrix3::zeros(); 4];
    for (from, to, weight) in pairs {
        let (from, to) = (source * from.push(1.0), target * to.push(1.0));
        let outer = from * from.transpose() * weight;
        for (sum, factor) in sums.iter_mut().zip([1.0, -to.x, -to.y, to.xy().norm_squared()]) {
            *sum += outer * factor;
        }
    }
    let mut normal = SMatrix::<f64, 9, 9>::zeros();
    for (row, column, sum) in [(0, 0, 0), (3, 3, 0), (6, 0, 1), (6, 3, 2), (6, 6, 3)] {
        normal.fixed_view_mut::<3, 3>(row, column).copy_from(&sums[sum]);
    }
    let known: SVector<f64, 8> = -normal.fixed_view::<1, 8>(8, 0).transpose();
    let solved = normal.fixed_view::<8, 8>(0, 0).into_owned().cholesky()?.solve(&known);
    Some(
        target.try_inverse()?
            * Matrix3::from_row_iterator(solved.iter().copied().chain([1.0]))
            * source,
    )
}

fn conditioner(points: impl Iterator<Item = Point>) -> Option<Homography> {
    let (count, sum, squares) = points
        .fold((0.0, Point::zeros(), 0.0), |(count, sum, squares), point| {
            (count + 1.0, sum + point, squares + point.norm_squared())
        });
    let mean = sum / count;
    let scale = (squares / count - mean.norm_squared()).sqrt().recip();
    scale.is_finite().then(|| {
        Matrix3::new(scale, 0.0, -scale * mean.x, 0.0, scale, -scale * mean.y, 0.0, 0.0, 1.0)
    })
}
