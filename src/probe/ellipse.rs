//! A ball's outline.

use nalgebra::{Matrix2, Vector2};

/// The unit circle, mapped by `shape` and moved to `centre`, in frame pixels.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Ellipse {
    pub centre: Vector2<f32>,
    pub shape: Matrix2<f32>,
}

impl Ellipse {
    /// A ball on the lens axis, seen through pixels that are `aspect` times as wide as high.
    pub fn ball(centre: [f32; 2], radius: f32, aspect: f32) -> Self {
        let squeeze = aspect.sqrt();
        Self {
            centre: centre.into(),
            shape: Matrix2::new(radius / squeeze, 0.0, 0.0, radius * squeeze),
        }
    }

    /// The geometric mean of the semi-axes.
    pub fn radius(&self) -> f32 {
        self.shape.determinant().abs().sqrt()
    }

    /// The semi-axes, major first, and the major one's angle in degrees clockwise from +x.
    pub fn axes(&self) -> ([f32; 2], f32) {
        let form = self.shape * self.shape.transpose();
        let (mean, half_difference) = (form.trace() / 2.0, (form.m11 - form.m22) / 2.0);
        let spread = half_difference.hypot(form.m12);
        let angle = form.m12.atan2(half_difference).to_degrees() / 2.0;
        ([(mean + spread).sqrt(), (mean - spread).max(0.0).sqrt()], angle.rem_euclid(180.0))
    }

    /// How far out a point lies: 1 on the outline.
    pub fn reach(&self, point: Vector2<f32>) -> f32 {
        self.shape
            .try_inverse()
            .map_or(f32::INFINITY, |inverse| (inverse * (point - self.centre)).norm())
    }

    /// Whether centres and radii each differ by less than a share of the radius.
    pub fn resembles(&self, other: &Self, share: f32) -> bool {
        self.reach(other.centre) < share && (other.radius() / self.radius() - 1.0).abs() < share
    }

    /// Whether either holds the other's centre, as a ball holds what it reflects.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.reach(other.centre).min(other.reach(self.centre)) < 1.0
    }
}
