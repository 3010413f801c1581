//! Noise reduction on SIMD and threads.

use rayon::prelude::*;

use super::{
    Noise, PASSES, WIDE_RADIUS, in_samples, likeness, sizes, smoothed, tightened, wide_limit,
};
use crate::backend::cpu::{
    self, BAND_HEIGHT, Row, Simd, for_each_row, for_each_row_with, vectorised,
};
use crate::enhance::motion::{CELL, TILE, Vector};
use crate::frame::{Format, Plane, View};
use crate::math::lerp;

pub struct Cpu {
    /// Each component cleaned, at its own resolution.
    pub clean: Vec<Plane<f32>>,
    /// The wide mean of each component's cells.
    pub wide: [Plane<f32>; 3],
    simd: Simd,
    history: Vec<Plane<f32>>,
    scratch: Vec<Plane<f32>>,
    kept: Plane<f32>,
    half_wide: Plane<f32>,
}

impl Cpu {
    pub fn new(simd: Simd, format: &Format) -> Self {
        let planes =
            || sizes(format).into_iter().map(|(width, height)| Plane::new(width, height)).collect();
        let cells = || Plane::new(format.width.div_ceil(CELL), format.height.div_ceil(CELL));
        Self {
            clean: planes(),
            wide: [cells(), cells(), cells()],
            simd,
            history: planes(),
            scratch: planes(),
            kept: Plane::new(format.width, format.height),
            half_wide: cells(),
        }
    }

    pub fn apply(&mut self, input: &View, vectors: &Plane<Vector>, noise: Noise) {
        for component in 0..self.history.len() {
            self.average_over_time(input, vectors, noise, component);
            for pass in 0..PASSES {
                self.smooth(noise, component, pass);
            }
        }
    }

    pub fn widen(&mut self, cells: &[Plane<f32>; 3], steps: [f32; 3]) {
        let simd = self.simd;
        for ((cells, wide), step) in cells.iter().zip(&mut self.wide).zip(steps) {
            let (limit, reach) = (wide_limit(step), WIDE_RADIUS as usize);
            for_each_row_with(&mut self.half_wide, Vec::new, |padded, y, out| {
                pad(cells.row(y), reach, padded);
                wide_row(simd, std::array::from_fn(|at| &padded[at..]), limit, out);
            });
            for_each_row(wide, |y, out| {
                let lines = std::array::from_fn(|at| {
                    self.half_wide.clamped_row((y + at) as isize - WIDE_RADIUS)
                });
                wide_row(simd, lines, limit, out);
            });
        }
    }

    fn average_over_time(
        &mut self,
        input: &View,
        vectors: &Plane<Vector>,
        noise: Noise,
        component: usize,
    ) {
        let (simd, packing) = (self.simd, input.format.packing());
        let (sub_x, sub_y) = if component == 0 { (0, 0) } else { (packing.sub_x, packing.sub_y) };
        let (history, change) = (&mut self.history[component], &mut self.scratch[component]);
        let (width, new_row) = (history.width, || Row::new(input.format.width));
        let load = |y, row: &mut Row| match component {
            0 => cpu::load_luma(simd, input, y, row),
            _ => cpu::load_chroma(simd, input, y, row),
        };
        for_each_row_with(change, new_row, |row, y, out| {
            load(y, row);
            let (now, vectors) =
                ([&row.y, &row.u, &row.v][component], vectors.row((y << sub_y) / TILE));
            change_row(simd, history, vectors, sub_x, sub_y, y, now, out);
        });
        if component == 0 {
            let rows = history.data.par_chunks_mut(width).zip(self.kept.data.par_chunks_mut(width));
            let scratch = || (new_row(), vec![0.0; width + 4]);
            rows.enumerate().with_min_len(BAND_HEIGHT).for_each_init(
                scratch,
                |(row, columns), (y, (out, kept))| {
                    load(y, row);
                    blend_luma(simd, noise, change, y, &row.y, columns, kept, out);
                },
            );
        } else {
            for_each_row_with(history, new_row, |row, y, out| {
                load(y, row);
                let (now, kept) = ([&row.u, &row.v][component - 1], self.kept.row(y << sub_y));
                blend_chroma(simd, noise, change.row(y), now, kept, sub_x, out);
            });
        }
    }

    fn smooth(&mut self, noise: Noise, component: usize, pass: usize) {
        std::mem::swap(&mut self.clean[component], &mut self.scratch[component]);
        let source = if pass == 0 { &self.history[component] } else { &self.scratch[component] };
        let limit = noise.limit(component, pass);
        for_each_row(&mut self.clean[component], |y, out| {
            let kept = (component == 0).then(|| self.kept.row(y));
            smooth_row(self.simd, source, y, 1 << pass, limit, kept, out);
        });
    }
}

fn pad(row: &[f32], reach: usize, padded: &mut Vec<f32>) {
    padded.clear();
    padded.resize(reach, row[0]);
    padded.extend_from_slice(row);
    padded.resize(row.len() + 2 * reach, row[row.len() - 1]);
}

/// `lines` are the nine rows of a 3 × 3 stencil, each shifted into place.
#[inline(always)]
fn smooth_span(lines: [&[f32]; 9], limit: impl Fn(usize) -> f32, out: &mut [f32]) {
    let length = out.len();
    let [a, b, c, d, centre, e, f, g, h] = lines;
    let (a, b, c, d, centre) =
        (&a[..length], &b[..length], &c[..length], &d[..length], &centre[..length]);
    let (e, f, g, h) = (&e[..length], &f[..length], &g[..length], &h[..length]);
    for x in 0..length {
        out[x] = smoothed(centre[x], [a[x], b[x], c[x], d[x], e[x], f[x], g[x], h[x]], limit(x));
    }
}

vectorised! {
    /// History moved into this frame's place, less the frame.
    fn change_row(history: &Plane<f32>, vectors: &[Vector], sub_x: u32, sub_y: u32, y: usize, now: &[f32], out: &mut [f32]) {
        let span = TILE >> sub_x;
        let mut column = [0.0; TILE + 1];
        for (tile, (out, now)) in out.chunks_mut(span).zip(now.chunks(span)).enumerate() {
            let [(dx, across), (dy, down)] = in_samples(vectors[tile], sub_x, sub_y);
            let (upper, lower) = (history.clamped_row(y as isize + dy), history.clamped_row(y as isize + dy + 1));
            let (left, column) = ((tile * span) as isize + dx, &mut column[..=out.len()]);
            if left >= 0 && left as usize + column.len() <= history.width {
                let pairs = upper[left as usize..].iter().zip(&lower[left as usize..]);
                column.iter_mut().zip(pairs).for_each(|(value, (&a, &b))| *value = lerp(a, b, down));
            } else {
                for (x, value) in (left..).zip(column.iter_mut()) {
                    let x = x.clamp(0, history.width as isize - 1) as usize;
                    *value = lerp(upper[x], lower[x], down);
                }
            }
            for ((out, now), (&a, &b)) in out.iter_mut().zip(now).zip(column.iter().zip(&column[1..])) {
                *out = lerp(a, b, across) - now;
            }
        }
    }

    fn blend_luma(noise: Noise, change: &Plane<f32>, y: usize, now: &[f32], columns: &mut [f32], kept: &mut [f32], out: &mut [f32]) {
        let width = out.len();
        let line = |dy: isize| &change.clamped_row(y as isize + dy)[..width];
        let (a, b, own, d, e) = (line(-2), line(-1), line(0), line(1), line(2));
        for (x, column) in columns[2..][..width].iter_mut().enumerate() {
            *column = a[x] + b[x] + own[x] + d[x] + e[x];
        }
        let (first, last) = (columns[2], columns[width + 1]);
        columns[..2].fill(first);
        columns[width + 2..].fill(last);
        let shifted = |dx: usize| &columns[dx..][..width];
        let (a, b, c, d, e) = (shifted(0), shifted(1), shifted(2), shifted(3), shifted(4));
        let (now, kept) = (&now[..width], &mut kept[..width]);
        for x in 0..width {
            kept[x] = noise.kept(own[x], a[x] + b[x] + c[x] + d[x] + e[x]);
            out[x] = now[x] + kept[x] * own[x];
        }
    }

    fn blend_chroma(noise: Noise, change: &[f32], now: &[f32], kept: &[f32], sub_x: u32, out: &mut [f32]) {
        if sub_x == 0 {
            out.copy_from_slice(kept);
        } else {
            out[out.len() - 1] = kept[kept.len() - 1];
            out.iter_mut().zip(kept.as_chunks::<2>().0).for_each(|(out, pair)| *out = pair[0]);
        }
        for (out, (&change, now)) in out.iter_mut().zip(change.iter().zip(now)) {
            *out = now + noise.kept_chroma(change, *out) * change;
        }
    }

    fn smooth_row(source: &Plane<f32>, y: usize, gap: usize, limit: f32, kept: Option<&[f32]>, out: &mut [f32]) {
        let width = out.len();
        let [above, own, below] = [-1, 0, 1].map(|dy| source.clamped_row(y as isize + dy * gap as isize));
        if width > 2 * gap {
            let lines = std::array::from_fn(|at| &[above, own, below][at / 3][at % 3 * gap..]);
            let inner = &mut out[gap..width - gap];
            match kept.map(|kept| &kept[gap..][..inner.len()]) {
                Some(kept) => smooth_span(lines, #[inline(always)] |x| tightened(limit, kept[x]), inner),
                None => smooth_span(lines, |_| limit, inner),
            }
        }
        for x in (0..gap.min(width)).chain(width.saturating_sub(gap)..width) {
            let (left, right) = (x.saturating_sub(gap), (x + gap).min(width - 1));
            let neighbours = [above[left], above[x], above[right], own[left], own[right], below[left], below[x], below[right]];
            out[x] = smoothed(own[x], neighbours, tightened(limit, kept.map_or(0.0, |kept| kept[x])));
        }
    }

    fn wide_row(lines: [&[f32]; 2 * WIDE_RADIUS as usize + 1], limit: f32, out: &mut [f32]) {
        const RUN: usize = 128;
        for (start, out) in (0..).step_by(RUN).zip(out.chunks_mut(RUN)) {
            let centres = &lines[WIDE_RADIUS as usize][start..][..out.len()];
            let (mut sums, mut totals) = ([0.0; RUN], [0.0; RUN]);
            for line in lines {
                for ((sum, total), (value, centre)) in sums.iter_mut().zip(&mut totals).zip(line[start..].iter().zip(centres)) {
                    let weight = likeness(value - centre, limit);
                    *sum += weight * (value - centre);
                    *total += weight;
                }
            }
            for ((out, centre), (sum, total)) in out.iter_mut().zip(centres).zip(sums.iter().zip(&totals)) {
                *out = centre + sum / total;
            }
        }
    }
}
