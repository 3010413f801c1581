//! Strokes: voxels whose side the user has decided.

use rayon::prelude::*;

use crate::frame::Volume;

/// `kernels/cut.cu` mirrors the numbers, which are also those of a label file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, bytemuck::NoUninit)]
#[repr(u8)]
pub(crate) enum Mark {
    Free = 0,
    Object = 1,
    Background = 2,
}

/// Reads labels, or pure green and red, which may be painted over a copy of the picture.
pub(crate) fn marks_of(labels: &Volume) -> Result<Vec<Mark>, String> {
    let of_colour = |colour: [u8; 3]| match colour {
        [0..=15, 240..=255, 0..=15] | [1, 1, 1] => Ok(Mark::Object),
        [240..=255, 0..=15, 0..=15] | [2, 2, 2] => Ok(Mark::Background),
        _ => Ok(Mark::Free),
    };
    let of_label = |label: f64| match label {
        0.0 => Ok(Mark::Free),
        1.0 => Ok(Mark::Object),
        2.0 => Ok(Mark::Background),
        _ => Err(format!("it holds the label {label}; mark the object 1 and the background 2")),
    };
    let of_piece = |piece| match labels.extent.is_colour {
        true => labels.colours(piece).map(of_colour).collect::<Result<Vec<_>, _>>(),
        false => labels.intensities(piece).into_iter().map(of_label).collect(),
    };
    let pieces: Vec<_> = labels.pieces().map(of_piece).collect();
    Ok(pieces.into_iter().collect::<Result<Vec<_>, _>>()?.concat())
}
