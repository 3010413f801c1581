//! The `[input]` settings.

use super::{Primaries, Transfer};
use crate::parameter::{Kind, parameters};

parameters! {
    /// What a file does not say of itself, or says wrongly.
    pub struct InputParams {
        /// How stored values stand for light, for maps and measurements.
        transfer: Transfer = Transfer::Auto, Transfer::KIND;
        /// The primaries that are written into maps. Values are never converted.
        primaries: Primaries = Primaries::Auto, Primaries::KIND;
        /// A pixel's width over its height, such as 2 for an anamorphic lens; 0 means the file's.
        pixel_aspect: f32 = 0.0, Kind::Number(0.0, 4.0);
        /// Frames a second of a numbered sequence; 0 means the files' own, or 24.
        fps: f32 = 0.0, Kind::Number(0.0, 1000.0);
    }
}

impl InputParams {
    pub(crate) fn conflict(&self) -> Option<String> {
        (self.pixel_aspect > 0.0 && self.pixel_aspect < 0.25)
            .then(|| "input.pixel_aspect: expected 0, or a number from 0.25 to 4".into())
    }
}
