//! The published modes on SIMD and threads.

use rayon::prelude::*;

use super::{LEVELS, Moments, Plan, Signal, Stretch, is_cut};
use crate::backend::cpu::{
    self, Row, Simd, Upsampler, for_each_row, for_each_row_with, vectorised,
};
use crate::enhance::{Common, CpuEnhancer, EnhanceParams, Mask};
use crate::frame::{Coding, Format, Plane, View, Yuv};
use crate::math::log2;

struct Channel {
    sums: Vec<Plane<f32>>,
    /// For each scale: blurred across, and the logarithm of that blurred down.
    blurred: Vec<[Plane<f32>; 2]>,
    surround: Plane<f32>,
}

pub struct Cpu {
    simd: Simd,
    plan: Plan,
    channels: Vec<Channel>,
    stretch: Stretch,
    previous: Vec<u32>,
}

impl Cpu {
    pub fn new(simd: Simd, format: &Format, params: &EnhanceParams, mask: &Mask) -> Self {
        let plan = Plan::new(format, params, mask);
        let plane = |level, across, down| {
            Plane::new(plan.size(level).0 + across, plan.size(level).1 + down)
        };
        let channel = |_| Channel {
            sums: (0..LEVELS).map(|level| plane(level, 0, 0)).collect(),
            blurred: plan
                .scales
                .iter()
                .map(|scale| [0, 2].map(|down| plane(scale.level, 2, down)))
                .collect(),
            surround: plane(0, 2, 2),
        };
        let channels: Vec<_> = (0..plan.signal.channels()).map(channel).collect();
        let previous = vec![0; channels[0].sums[LEVELS - 1].data.len()];
        Self { simd, plan, channels, stretch: Stretch::default(), previous }
    }

    fn moments(&self) -> Moments {
        let three = [0, 1, 2].map(|at| &self.channels[at % self.channels.len()]);
        let rows = (0..self.plan.masked.height).into_par_iter().map(|y| {
            let sums = three.map(|channel| channel.sums[0].row(y));
            row_moments(
                self.simd,
                &self.plan,
                y,
                sums,
                three.map(|channel| &channel.surround.row(y + 1)[1..]),
            )
        });
        rows.reduce(Moments::default, Moments::plus)
    }
}

impl CpuEnhancer for Cpu {
    fn retune(&mut self, format: &Format, params: &EnhanceParams) {
        self.plan.retune(format, params);
    }

    fn apply(&mut self, input: &View, output: &mut [u8]) {
        let (simd, plan) = (self.simd, &self.plan);
        for (index, channel) in self.channels.iter_mut().enumerate() {
            channel.sum_cells(simd, plan, input, index);
            channel.blur(simd, plan);
        }
        let cut = is_cut(plan, &self.channels[0].sums[LEVELS - 1].data, &mut self.previous);
        self.stretch.update(self.moments(), plan, cut);

        let scratch = || [0; 3].map(|_| Upsampler::new(plan.format.width));
        cpu::map_frame(simd, input, input.format, output, scratch, |surrounds, y, row| {
            for (surround, channel) in surrounds.iter_mut().zip(&self.channels) {
                surround.load(simd, &channel.surround, plan.step, plan.step, y);
            }
            let [first, second, third] = surrounds.each_mut().map(|surround| &mut surround.row[..]);
            map_row(
                simd,
                plan.signal,
                plan.common,
                self.stretch,
                input.coding,
                first,
                second,
                third,
                row,
            );
        });
    }
}

impl Channel {
    fn sum_cells(&mut self, simd: Simd, plan: &Plan, input: &View, channel: usize) {
        let Format { width, height, .. } = plan.format;
        let scratch =
            || ([0; 4].map(|_| Row::new(width)), [0; 2].map(|_| vec![0.0; width.div_ceil(2)]));
        for_each_row_with(&mut self.sums[0], scratch, |(rows, [upper, lower]), cell_y, sums| {
            for (y, row) in (cell_y * plan.step..).zip(&mut rows[..plan.step]) {
                match plan.signal {
                    _ if y >= height => row.y.fill(0.0),
                    Signal::Luma => cpu::load_luma(simd, input, y, row),
                    _ => cpu::load_row(simd, input, y, row),
                }
                if y < height {
                    read_signal(simd, plan.signal, input.coding, channel, row);
                }
            }
            match plan.step {
                1 => sums.copy_from_slice(&rows[0].y),
                2 => halve(simd, &rows[0].y, &rows[1].y, sums),
                _ => {
                    halve(simd, &rows[0].y, &rows[1].y, upper);
                    halve(simd, &rows[2].y, &rows[3].y, lower);
                    halve(simd, upper, lower, sums);
                }
            }
        });
        for level in 1..LEVELS {
            let (done, rest) = self.sums.split_at_mut(level);
            let finer = &done[level - 1];
            let zeros = vec![0.0; finer.width];
            for_each_row(&mut rest[0], |y, sums| {
                let lower = if 2 * y + 1 < finer.height { finer.row(2 * y + 1) } else { &zeros };
                halve(simd, finer.row(2 * y), lower, sums);
            });
        }
    }

    fn blur(&mut self, simd: Simd, plan: &Plan) {
        for (scale, [across, logs]) in plan.scales.iter().zip(&mut self.blurred) {
            let sums = &self.sums[scale.level];
            let margin = scale.taps.len() / 2 + 1;
            let padded = || vec![0.0; sums.width + 2 * margin];
            for_each_row_with(across, padded, |padded, y, out| {
                padded[margin..margin + sums.width].copy_from_slice(sums.row(y));
                blur_across(simd, padded, &scale.taps, &scale.norms[0], out);
            });
            for_each_row(logs, |y, out| {
                log_of_blur_down(
                    simd,
                    across,
                    y,
                    &scale.taps,
                    scale.norms[1][y],
                    plan.signal.floor(),
                    out,
                )
            });
        }
        let width = self.surround.width;
        for_each_row_with(
            &mut self.surround,
            || Upsampler::new(width),
            |enlarged, y, out| {
                out.fill(0.0);
                for (scale, [_, logs]) in plan.scales.iter().zip(&self.blurred) {
                    let step = 1 << scale.level;
                    add_weighted(
                        simd,
                        enlarged.load(simd, logs, step, step - 1, y),
                        scale.weight,
                        out,
                    );
                }
            },
        );
    }
}

#[inline(always)]
fn accumulate(values: &[f32], weight: f32, sums: &mut [f32]) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum += weight * value;
    }
}

/// Repeats `$work` for each signal, which is then a constant inside its loops.
macro_rules! for_signal {
    ($signal:ident => $work:expr) => {
        match $signal {
            Signal::Luma => {
                let $signal = Signal::Luma;
                $work
            }
            Signal::Intensity => {
                let $signal = Signal::Intensity;
                $work
            }
            Signal::Rgb => {
                let $signal = Signal::Rgb;
                $work
            }
            Signal::PlainRgb => {
                let $signal = Signal::PlainRgb;
                $work
            }
        }
    };
}

vectorised! {
    /// Leaves one channel of the signal in `row.y`.
    fn read_signal(signal: Signal, coding: Coding, channel: usize, row: &mut Row) {
        if signal == Signal::Luma {
            // Compared as integers, the store is unconditional; masked ones are slow on AMD processors.
            let bits: &mut [i32] = bytemuck::cast_slice_mut(&mut row.y);
            for bits in bits.iter_mut() {
                *bits = (*bits).max(0);
            }
            return;
        }
        for_signal!(signal => row.update(#[inline(always)] |_, pixel| {
            let [first, second, third] = signal.read(&coding, pixel);
            Yuv { y: if channel == 0 { first } else if channel == 1 { second } else { third }, ..pixel }
        }));
    }

    fn halve(upper: &[f32], lower: &[f32], sums: &mut [f32]) {
        sums[sums.len() - 1] = upper[upper.len() - 1] + lower[lower.len() - 1];
        let blocks = upper.as_chunks::<2>().0.iter().zip(lower.as_chunks::<2>().0);
        for (sum, ([a, b], [c, d])) in sums.iter_mut().zip(blocks) {
            *sum = (a + c) + (b + d);
        }
    }

    fn add_weighted(values: &[f32], weight: f32, sums: &mut [f32]) {
        accumulate(values, weight, sums);
    }

    fn blur_across(padded: &[f32], taps: &[f32], norms: &[f32], out: &mut [f32]) {
        out.fill(0.0);
        for (at, &tap) in taps.iter().enumerate() {
            accumulate(&padded[at..], tap, out);
        }
        for (sum, norm) in out.iter_mut().zip(norms) {
            *sum *= norm;
        }
    }

    fn log_of_blur_down(across: &Plane<f32>, y: usize, taps: &[f32], norm: f32, floor: f32, out: &mut [f32]) {
        out.fill(0.0);
        for (at, &tap) in taps.iter().enumerate() {
            let row = (y + at).wrapping_sub(taps.len() / 2 + 1);
            if row < across.height {
                accumulate(across.row(row), tap, out);
            }
        }
        for sum in out.iter_mut() {
            *sum = log2(*sum * norm + floor);
        }
    }

    fn row_moments(plan: &Plan, y: usize, sums: [&[f32]; 3], surrounds: [&[f32]; 3]) -> Moments {
        let (signal, masked) = (plan.signal, plan.masked.row(y));
        let [a, b, c] = sums.map(|row| &row[..masked.len()]);
        let [p, q, r] = surrounds.map(|row| &row[..masked.len()]);
        let (height, common) = (plan.extent(y, plan.format.height), plan.common);
        let (whole, last) = (masked.len() - 1, plan.extent(masked.len() - 1, plan.format.width));
        let runs = (0..whole).step_by(Moments::RUN).map(|x| (x..whole.min(x + Moments::RUN), plan.step as f32));
        let mut total = Moments::default();
        for (run, width) in runs.chain([(whole..whole + 1, last)]) {
            let mut sums = [0; 3];
            for_signal!(signal => for x in run.start..run.end.min(masked.len()) {
                // An endless area makes a masked cell black, which does not count.
                let area = if masked[x] == 0 { width * height } else { f32::MAX };
                let first = a[x] / area;
                let means = if signal.channels() == 3 { [first, b[x] / area, c[x] / area] } else { [first; 3] };
                let own = Moments::of_cell(signal, &common, means, [p[x], q[x], r[x]]);
                sums = [sums[0] + own[0], sums[1] + own[1], sums[2] + own[2]];
            });
            total = total.plus(Moments::of(sums));
        }
        total
    }

    /// Spoils the surrounds. Two short loops run faster than one long one.
    fn map_row(
        signal: Signal, common: Common, stretch: Stretch, coding: Coding,
        first: &mut [f32], second: &mut [f32], third: &mut [f32], row: &mut Row,
    ) {
        let width = row.y.len();
        let (first, second, third) = (&mut first[..width], &mut second[..width], &mut third[..width]);
        let (luma, u, v) = (&row.y[..width], &row.u[..width], &row.v[..width]);
        for_signal!(signal => for x in 0..width {
            let pixel = Yuv { y: luma[x], u: u[x], v: v[x] };
            let shown = stretch.shown(signal, &coding, pixel, [first[x], second[x], third[x]]);
            first[x] = shown[0];
            if signal.channels() == 3 {
                [_, second[x], third[x]] = shown;
            }
        });
        for_signal!(signal => row.update(#[inline(always)] |x, pixel| {
            let shown = [first[x], second[x], third[x]];
            common.blend(x, pixel, stretch.coloured(signal, &coding, pixel, shown))
        }));
    }
}
