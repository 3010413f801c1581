//! Changes a frame's pixel format or size, for outputs that cannot hold its own.

use gst_video::{VideoConverter, VideoConverterConfig, VideoFrame};

use super::buffer;
use crate::backend::cpu::{self, Row, Simd};
use crate::frame::{Model, View};
use crate::{Error, Format, Frame, Layout, PixelFormat, Result};

/// What [`convert`] makes of a format.
pub(super) fn format_with(source: &Format, pixels: PixelFormat) -> Format {
    let to_yuv = pixels.packing().model == Model::Yuv;
    let full_range = !to_yuv || source.full_range && source.packing().model == Model::Yuv;
    Format { pixels, full_range, ..*source }
}

/// GStreamer has every pixel format but one.
pub(super) fn for_gstreamer(frame: &Frame) -> Result<Frame> {
    match frame.format().pixels {
        PixelFormat::Rgb48 => convert(frame, PixelFormat::Rgba64),
        _ => Ok(frame.clone()),
    }
}

pub(super) fn convert(frame: &Frame, pixels: PixelFormat) -> Result<Frame> {
    let (view, simd, source) = (frame.view()?, Simd::detect()?, frame.format());
    let format = format_with(source, pixels);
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

/// The frame in any other format, as large as fits with its shape kept, between black bars.
pub(crate) fn fit(frame: &Frame, format: &Format) -> Result<Frame> {
    let own = frame.format();
    if (Format { fps: format.fps, ..*own }) == *format {
        return Ok(frame.clone().retimed(format.pixel_aspect, format.fps));
    }
    super::elements::init()?;
    let frame = for_gstreamer(frame)?;
    let [from, to] = [frame.format(), format]
        .map(|format| buffer::info_of(&Format { fps: [0, 1], ..*format }, None));
    let (from, to) = (from?, to?);
    let shape = |format: &Format| format.width as f32 * format.aspect() / format.height as f32;
    let inner = |side: usize, share: f32| (side as f32 * share.min(1.0)).round().max(1.0) as i32;
    let width = inner(format.width, shape(own) / shape(format));
    let height = inner(format.height, shape(format) / shape(own));
    let mut config = VideoConverterConfig::new();
    config.set_resampler_method(gst_video::VideoResamplerMethod::Linear);
    config.set_dest_x((format.width as i32 - width) / 4 * 2);
    config.set_dest_y((format.height as i32 - height) / 4 * 2);
    config.set_dest_width(Some(width));
    config.set_dest_height(Some(height));

    let source = VideoFrame::from_buffer_readable(buffer::to_buffer(&frame, &from)?, &from).ok();
    let canvas =
        VideoFrame::from_buffer_writable(gst::Buffer::from_mut_slice(vec![0; to.size()]), &to).ok();
    let converter = VideoConverter::new(&from, &to, Some(config)).ok();
    let ((source, mut canvas), converter) = (source.zip(canvas).zip(converter))
        .ok_or_else(|| Error::Media("GStreamer cannot scale the picture".into()))?;
    converter.frame(&source, &mut canvas);
    Ok(buffer::to_frame(canvas.into_buffer(), &to)?.retimed(format.pixel_aspect, format.fps))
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
