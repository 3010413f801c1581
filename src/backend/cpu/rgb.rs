//! Rows of 8-bit RGB, whose three components are best read and written in one pass.

use super::{Row, vectorised};
use crate::frame::{Coding, Model, Packing, Yuv};

pub(super) fn is_rgb8(packing: &Packing) -> bool {
    packing.model == Model::Rgb && packing.depth == 8
}

#[inline(always)]
fn read<const STEP: usize>(
    coding: &Coding,
    bytes: &[u8],
    row: &mut Row,
    codes: impl Fn([u8; STEP]) -> [u32; 3],
) {
    let pixels = &bytes.as_chunks::<STEP>().0[..row.y.len()];
    row.update(
        #[inline(always)]
        |x, _| {
            let [red, green, blue] = codes(pixels[x]);
            coding.yuv([coding.value(0, red), coding.value(1, green), coding.value(2, blue)])
        },
    );
}

#[inline(always)]
fn write<const STEP: usize>(
    coding: &Coding,
    row: &Row,
    bytes: &mut [u8],
    merge: impl Fn([u8; STEP], [u32; 3]) -> [u8; STEP],
) {
    let pixels = row.y.iter().zip(&row.u).zip(&row.v);
    for (bytes, ((&y, &u), &v)) in bytes.as_chunks_mut::<STEP>().0.iter_mut().zip(pixels) {
        let [red, green, blue] = coding.rgb(Yuv { y, u, v });
        *bytes = merge(*bytes, [coding.code(0, red), coding.code(1, green), coding.code(2, blue)]);
    }
}

vectorised! {
    pub(super) fn load(packing: &Packing, coding: Coding, bytes: &[u8], row: &mut Row) {
        let [red, green, blue] = packing.fields.map(|field| field.bit);
        match (packing.fields[0].step, red) {
            (3, 0) => read(&coding, bytes, row, |[r, g, b]| [r.into(), g.into(), b.into()]),
            (3, _) => read(&coding, bytes, row, |[b, g, r]| [r.into(), g.into(), b.into()]),
            _ => read(&coding, bytes, row, |pixel| {
                let word = u32::from_le_bytes(pixel);
                [word >> red & 255, word >> green & 255, word >> blue & 255]
            }),
        }
    }

    /// A fourth byte is kept.
    pub(super) fn store(packing: &Packing, coding: Coding, row: &Row, bytes: &mut [u8]) {
        let [red, green, blue] = packing.fields.map(|field| field.bit);
        let kept = !(255 << red | 255 << green | 255 << blue);
        match (packing.fields[0].step, red) {
            (3, 0) => write(&coding, row, bytes, |_, [r, g, b]| [r as u8, g as u8, b as u8]),
            (3, _) => write(&coding, row, bytes, |_, [r, g, b]| [b as u8, g as u8, r as u8]),
            _ => write(&coding, row, bytes, |old, [r, g, b]| {
                (u32::from_le_bytes(old) & kept | r << red | g << green | b << blue).to_le_bytes()
            }),
        }
    }
}
