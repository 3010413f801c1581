//! Changes a frame's pixel format, for outputs that cannot hold its own.

use crate::backend::cpu::{self, Row, Simd};
use crate::frame::{Model, View};
use crate::{Format, Frame, Layout, PixelFormat, Result};

pub(super) fn convert(frame: &Frame, pixels: PixelFormat) -> Result<Frame> {
    let (view, simd, source) = (frame.view()?, Simd::detect()?, frame.format());
    let to_yuv = pixels.packing().model == Model::Yuv;
    let full_range = !to_yuv || source.full_range && source.packing().model == Model::Yuv;
    let format = Format { pixels, full_range, ..*source };
    if format == *source {
        return Ok(frame.clone());
    }
    let layout = Layout::standard(&format);
    let mut bytes = vec![0; layout.size(&format)];
    let enlarges_chroma = source.packing().sub_x > format.packing().sub_x;
    cpu::map_frame(
        simd,
        &view,
        &format,
        &mut bytes,
        || Row::new(format.width),
        |neighbour, y, row| {
            if enlarges_chroma {
                interpolate_chroma(simd, &view, y, neighbour, row);
            }
        },
    );
    Frame::new(format, layout, bytes)
}

/// Rows arrive with their chroma repeated; a [1 2 1] filter makes that bilinear.
pub(super) fn interpolate_chroma(
    simd: Simd,
    view: &View,
    y: usize,
    neighbour: &mut Row,
    row: &mut Row,
) {
    let last = view.format.width - 1;
    let other =
        if y.is_multiple_of(2) { y.saturating_sub(1) } else { (y + 1).min(view.format.height - 1) };
    cpu::load_row(simd, view, if view.format.packing().sub_y == 1 { other } else { y }, neighbour);
    for (own, blended) in [(&mut row.u, &mut neighbour.u), (&mut row.v, &mut neighbour.v)] {
        blended.iter_mut().zip(&*own).for_each(|(other, own)| *other = 0.75 * own + 0.25 * *other);
        for (x, own) in own.iter_mut().enumerate() {
            *own = 0.5 * blended[x]
                + 0.25 * (blended[x.saturating_sub(1)] + blended[(x + 1).min(last)]);
        }
    }
}

/// The planar YUV format that loses least of `format`, with chroma halved as given.
pub(super) fn planar(format: &Format, sub_x: u32, sub_y: u32) -> PixelFormat {
    let choices = match (sub_x, sub_y) {
        (1, 1) => [PixelFormat::I420, PixelFormat::I420P10],
        (1, _) => [PixelFormat::I422, PixelFormat::I422P10],
        _ => [PixelFormat::I444, PixelFormat::I444P10],
    };
    choices[usize::from(format.packing().depth > 8)]
}
