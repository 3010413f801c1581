//! The light that a ball saw: its lat-long map, its crop, and what can be measured in them.
//!
//! This runs on the host for either backend. It reads only the ball's own pixels, from the source
//! picture, and takes less time than compressing the result.

mod brackets;
mod mirror;
mod reading;
#[cfg(test)]
mod tests;

pub(crate) use brackets::merge;
pub(crate) use mirror::Mirror;
pub(crate) use reading::Reading;

use crate::frame::{Plane, Rgb};
use crate::parameter::{Kind, parameters};

/// Linear red, green and blue, and alpha.
pub(crate) type Map = Plane<[f32; 4]>;

parameters! {
    /// Settings of maps, crops and measurements of light.
    pub struct LightingParams {
        /// The width of a lat-long map, in pixels; its height is half.
        map_width: u32 = 1024, Kind::Count(16, 16_384);
        /// The side of a crop, in pixels.
        crop_size: u32 = 512, Kind::Count(16, 8192);
        /// The id of the ball to map and crop; -1 means the first chrome ball that is found.
        ball: f32 = -1.0, Kind::Number(-1.0, 1e6);
        /// The share of light that the chrome ball reflects face on, as one number or as red, green
        /// and blue. It is divided out, and rises to 1 at the rim.
        reflectance: Vec<f32> = vec![1.0], Kind::Numbers(0.01, 1.0);
        /// Whether the results tell of each ball's kind, mean colour, clipping and lights.
        report: bool = false, Kind::Switch;
        /// The most lights to report.
        lights: u32 = 3, Kind::Count(0, 32);
    }
}

impl LightingParams {
    pub(crate) fn conflict(&self) -> Option<String> {
        Some(if !matches!(self.reflectance.len(), 1 | 3) {
            "lighting.reflectance: expected one number, or three for red, green and blue".into()
        } else if self.ball.fract() != 0.0 {
            "lighting.ball: expected a ball's id, or -1".into()
        } else {
            return None;
        })
    }
}

fn luminance(colour: &Rgb) -> f32 {
    colour.dot(&Rgb::new(0.2126, 0.7152, 0.0722))
}

fn colour_of([red, green, blue, _]: [f32; 4]) -> Rgb {
    Rgb::new(red, green, blue)
}
