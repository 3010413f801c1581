//! The last, exact fit of an outline.
//!
//! A mirror ball's rim is crowded from inside by what it reflects, while outside lies the plain
//! backdrop. So this fits the *onsets* of the outermost edges, and then takes their common width
//! off the radius. Motion blur moves onsets outward along the path, which is a term of its own.

use nalgebra::{Matrix2, Matrix6, Vector2, Vector6};

use super::edges::{DEPTH, Edges, RAYS, Ring};
use super::ellipse::Ellipse;
use super::fit::{BASIS, PerRay, weighted_sums};
use crate::backend::cpu::{Simd, vectorised};

/// Growth, shift, elongation and blur, in the ring's pixels.
type Terms = Vector6<f32>;

/// The limit of the robust weights in each round, in pixels.
const TOLERANCES: [f32; 9] = [2.5, 2.0, 1.5, 1.1, 0.8, 0.6, 0.5, 0.45, 0.45];
/// A prior with a deviation of one pixel is worth this many rays, whose errors go together.
const RAYS_PER_PIXEL: f32 = 3.6;

/// What is expected of the ball, in shares of its radius.
#[derive(Clone, Copy)]
pub(super) struct Expectation {
    /// The elongation that perspective gives it, and the share of that which is in doubt.
    pub elongation: Vector2<f32>,
    pub doubt: f32,
    /// Pixels that it moves in a frame, and the share of that by which it smears to either side.
    pub velocity: Vector2<f32>,
    pub smear: f32,
}

pub(super) struct Rim {
    pub outline: Ellipse,
    /// The share of the rays whose onset lies on it.
    pub support: f32,
    pub smear: f32,
}

struct Onsets<'a> {
    basis: [PerRay; 6],
    edges: &'a Edges,
    weights: [PerRay; DEPTH],
}

pub(super) fn fit(
    simd: Simd,
    guess: &Ellipse,
    aspect: f32,
    ring: &Ring,
    edges: &Edges,
    expected: &Expectation,
) -> Option<Rim> {
    // What counts as an edge follows the picture's contrast, so exposure does not matter.
    let mut strongest = edges.strengths[0].map(f32::abs);
    let least =
        (0.2 * *strongest.select_nth_unstable_by(RAYS / 2, f32::total_cmp).1).clamp(0.7, 4.0);
    let weight = |strength: f32| {
        f32::from(strength.abs() > least) * strength * strength
            / (strength * strength + 2.25 * least * least)
    };
    let path = guess.shape.try_inverse()? * expected.velocity * ring.radius;
    let (speed, heading) = (path.norm(), path.try_normalize(1e-3).unwrap_or_default());
    let blur =
        std::array::from_fn(|ray| (heading.x * BASIS[1][ray] + heading.y * BASIS[2][ray]).abs());
    let basis = [BASIS[0], BASIS[1], BASIS[2], BASIS[3], BASIS[4], blur];
    let onsets = Onsets { basis, edges, weights: edges.strengths.map(|row| row.map(weight)) };

    let settle = |shape: Vector2<f32>, shape_stiffness: Matrix2<f32>| {
        let start = Terms::new(1.0, 0.0, 0.0, shape.x, shape.y, expected.smear * speed);
        let mut stiffness = Matrix6::from_diagonal(&Terms::new(
            0.01,
            0.01,
            0.01,
            0.0,
            0.0,
            RAYS_PER_PIXEL / (0.05 * speed + 0.01).powi(2),
        ));
        stiffness.fixed_view_mut::<2, 2>(3, 3).copy_from(&shape_stiffness);
        let (mut terms, mut support) = (start, 0.0);
        for tolerance in TOLERANCES {
            let (normal, known) = normal_equations(simd, &onsets, &terms, tolerance);
            (terms, support) = (
                (normal + stiffness).cholesky()?.solve(&(known + stiffness * start)),
                normal.m11 / RAYS as f32,
            );
            terms[5] = terms[5].clamp(0.0, 0.5 * speed);
        }
        Some((terms, support))
    };

    // A sphere is stretched away from the lens axis, and in no other way.
    let wanted = expected.elongation * ring.radius;
    let radial = wanted.try_normalize(1e-6).unwrap_or_default();
    let [loose, tight] =
        [expected.doubt, 0.05].map(|doubt| RAYS_PER_PIXEL / (doubt * wanted.norm() + 0.06).powi(2));
    let stiffness = Matrix2::identity() * tight + radial * radial.transpose() * (loose - tight);
    let sphere = settle(wanted - guess.elongation(aspect) * ring.radius, stiffness)?;
    // Unless the picture was cropped or squeezed, which a far better fit then shows.
    let free =
        (sphere.1 < 0.4).then(|| settle(Vector2::zeros(), Matrix2::identity() * 3.0)).flatten();
    let (terms, support) = free.filter(|free| free.1 > 1.5 * sphere.1).unwrap_or(sphere);

    let (weights, ends, peaks) = chosen(&onsets, &terms, 0.5);
    let mut widths: Vec<_> =
        (0..RAYS).filter(|&ray| weights[ray] > 0.2).map(|ray| ends[ray] - peaks[ray]).collect();
    let middle = widths.len().checked_sub(8).map(|_| widths.len() * 2 / 5)?;
    let width = *widths.select_nth_unstable_by(middle, f32::total_cmp).1;
    let outline = guess.changed(
        [terms[0] - width, terms[1], terms[2], terms[3], terms[4]].map(|term| term / ring.radius),
    );
    Some(Rim {
        outline,
        support,
        smear: if speed > 4.0 { terms[5] / speed } else { expected.smear },
    })
}

/// For each ray's outermost edge near the outline: its robust weight, its onset and its peak.
#[inline(always)]
fn chosen(
    Onsets { basis, edges, weights }: &Onsets,
    terms: &Terms,
    tolerance: f32,
) -> (PerRay, PerRay, PerRay) {
    let (mut robust, mut onsets, mut peaks, terms) =
        ([0.0; RAYS], [-1e3; RAYS], [0.0; RAYS], <[f32; 6]>::from(*terms));
    for ray in 0..RAYS {
        let (mut outline, mut weight) = (0.0, 0.0);
        for term in 0..6 {
            outline += terms[term] * basis[term][ray];
        }
        for rank in 0..DEPTH {
            let onset = edges.onsets[rank][ray];
            let is_outermost = (weights[rank][ray] > 0.0)
                & (onset < outline + 1.8 + 0.5 * tolerance)
                & (onset > onsets[ray]);
            weight = if is_outermost { weights[rank][ray] } else { weight };
            peaks[ray] = if is_outermost { edges.offsets[rank][ray] } else { peaks[ray] };
            onsets[ray] = if is_outermost { onset } else { onsets[ray] };
        }
        let miss = (onsets[ray] - outline) / tolerance;
        let falloff = 1.0 + miss * miss;
        robust[ray] = weight / (falloff * falloff);
    }
    (robust, onsets, peaks)
}

vectorised! {

    fn normal_equations(onsets: &Onsets, terms: &Terms, tolerance: f32) -> (Matrix6<f32>, Terms) {
        let (weights, offsets, _) = chosen(onsets, terms, tolerance);
        weighted_sums(&onsets.basis, &weights, &offsets)
    }
}
