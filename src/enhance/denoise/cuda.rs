//! Noise reduction on CUDA: `kernels/denoise.cu`.

use std::sync::Arc;

use super::{CHROMA_LIMITS, LUMA_LIMITS, Noise, PASSES, sizes, wide_limit};
use crate::Result;
use crate::backend::cuda::{DeviceBuffer, DeviceFrame, Gpu, GraphBuilder, Kernel, Launch, ptx};
use crate::enhance::motion::{CELL, Vector};
use crate::frame::Format;

/// Rows that one thread of `smooth` takes.
const RUN: usize = 4;

/// Buffers hold their components one after another.
pub struct Cuda {
    pub clean: DeviceBuffer<f32>,
    pub wide: DeviceBuffer<f32>,
    format: Format,
    components: usize,
    /// This frame's and the previous one's, which is scratch once it has been read.
    history: [DeviceBuffer<f32>; 2],
    kept: DeviceBuffer<f32>,
    kernels: [Kernel; 3],
}

impl Cuda {
    pub fn new(gpu: &Arc<Gpu>, format: &Format) -> Result<Self> {
        let sizes = sizes(format);
        let planes =
            || DeviceBuffer::new(gpu, sizes.iter().map(|(width, height)| width * height).sum());
        Ok(Self {
            clean: planes()?,
            wide: DeviceBuffer::new(
                gpu,
                3 * format.width.div_ceil(CELL) * format.height.div_ceil(CELL),
            )?,
            format: *format,
            components: sizes.len(),
            history: [planes()?, planes()?],
            kept: DeviceBuffer::new(gpu, format.width * format.height)?,
            kernels: gpu.kernels(ptx!("denoise"), [c"average_over_time", c"smooth", c"widen"])?,
        })
    }

    /// `input` and `vectors` must have been made for this format.
    pub fn record(
        &self,
        graph: &mut GraphBuilder,
        input: &DeviceFrame,
        vectors: &DeviceBuffer<Vector>,
        noise: &DeviceBuffer<Noise>,
        phase: usize,
    ) -> Result<()> {
        let Self { clean, format, kept, kernels: [average, smooth, _], .. } = self;
        let (history, past) = (&self.history[phase], &self.history[1 - phase]);
        let tiles = Launch::blocks(format.width.div_ceil(64), format.height.div_ceil(32), (32, 8));
        // SAFETY: the arguments follow the kernel's signature, and the format sized the buffers.
        unsafe {
            graph.then(average, tiles, &[&input.picture, vectors, noise, past, history, kept])
        }?;

        let sizes = [(format.width, format.height), format.chroma_size()];
        let block_rows = sizes.map(|(_, height)| height.div_ceil(8 * RUN));
        // Chroma's blocks follow luma's down the grid.
        let rows = block_rows[0] + (self.components - 1) * block_rows[1];
        let shape = Launch::blocks(format.width.div_ceil(32), rows, (32, 8));
        let sizes = sizes.map(|(width, height)| [width as i32, height as i32]);
        let passes: [_; PASSES] = [(history, clean), (clean, past), (past, clean)];
        for (pass, (source, target)) in passes.into_iter().enumerate() {
            let (gap, limits) = (1_i32 << pass, [LUMA_LIMITS[pass], CHROMA_LIMITS[pass]]);
            // SAFETY: as above.
            unsafe {
                graph.then(smooth, shape, &[source, kept, noise, &sizes, &gap, &limits, target])
            }?;
        }
        Ok(())
    }

    /// `cells` holds three components' cell means for this format.
    pub fn widen(
        &self,
        graph: &mut GraphBuilder,
        cells: &DeviceBuffer<f32>,
        steps: [f32; 3],
    ) -> Result<()> {
        let (width, height) = (self.format.width.div_ceil(CELL), self.format.height.div_ceil(CELL));
        let shape = Launch::blocks(width.div_ceil(32), height.div_ceil(32), (32, 8)).layers(3);
        let (size, limit) = ([width as i32, height as i32], steps.map(wide_limit));
        // SAFETY: the arguments follow the kernel's signature, and the format sized the buffers.
        unsafe { graph.then(&self.kernels[2], shape, &[cells, &size, &limit, &self.wide]) }
    }
}
