//! The picture that stands in for a lost signal.

use std::time::Duration;

use super::font::Font;
use super::shape::Paint;
use crate::backend::cpu::Simd;
use crate::frame::paint;
use crate::{Format, Frame, Layout, Result};

/// It shows nothing of the last picture, which a pilot could take for a live one.
pub fn no_signal(format: &Format, silence: Duration) -> Result<Frame> {
    let (coding, [width, height]) =
        (format.coding(), [format.width, format.height].map(|side| side as f32));
    let mut bytes = paint(format, |_, _| coding.yuv([0.08, 0.09, 0.12]));
    let font = Font::new((width / 12.0).min(height / 5.0).max(6.0).round(), std::iter::empty());
    let seconds = silence.as_secs();
    let lines = [
        ("NO SIGNAL".to_owned(), [1.0, 0.8, 0.15]),
        (format!("{}:{:02}", seconds / 60, seconds % 60), [0.7; 3]),
    ];
    let mut shapes = Vec::new();
    for ((text, colour), row) in lines.into_iter().zip([-1.0, 0.0]) {
        let corner = [(width - font.width(&text)) / 2.0, height / 2.0 + row * font.height];
        font.write(&text, corner, Paint { colour: coding.yuv(colour), opacity: 1.0 }, &mut shapes);
    }
    super::draw(Simd::detect()?, format, &mut bytes, &shapes, &font.atlas);
    Frame::new(*format, Layout::standard(format), bytes)
}
