//! The default mode on CUDA: `kernels/exposure.cu` and `kernels/tone.cu`.

use std::sync::Arc;

use super::Plan;
use super::exposure::Exposure;
use super::light::{BINS, Histogram};
use super::survey::Tile;
use crate::Result;
use crate::backend::cuda::{DeviceBuffer, DeviceFrame, Gpu, Kernel, Launch, Stream, ptx};
use crate::enhance::denoise::{self, Noise};
use crate::enhance::motion::{self, CELL, DeviceSnapshot};
use crate::enhance::{CudaEnhancer, EnhanceParams, Mask};
use crate::frame::Format;

pub struct Cuda {
    plan: Plan,
    masked: DeviceBuffer<u8>,
    cells: DeviceBuffer<f32>,
    tiles: DeviceBuffer<Tile>,
    previous_means: DeviceBuffer<u32>,
    exposure: DeviceBuffer<Exposure>,
    noise: DeviceBuffer<Noise>,
    veil: DeviceBuffer<f32>,
    local_veil: DeviceBuffer<f32>,
    histograms: DeviceBuffer<Histogram>,
    light: DeviceBuffer<f32>,
    /// This frame's and the previous one's.
    snapshots: [DeviceSnapshot; 2],
    motion: motion::Cuda,
    denoiser: Option<denoise::Cuda>,
    metering: [Kernel; 2],
    toning: [Kernel; 3],
}

impl Cuda {
    pub fn new(
        gpu: &Arc<Gpu>,
        format: &Format,
        params: &EnhanceParams,
        mask: &Mask,
    ) -> Result<Self> {
        let plan = Plan::new(format, params);
        let [cells, tiles] =
            [plan.cells, plan.tiles].map(|[columns, rows]| (columns * rows) as usize);
        Ok(Self {
            plan,
            masked: DeviceBuffer::from_slice(gpu, &mask.cells(format, CELL).data)?,
            cells: DeviceBuffer::new(gpu, 3 * cells)?,
            tiles: DeviceBuffer::new(gpu, tiles)?,
            previous_means: DeviceBuffer::new(gpu, tiles)?,
            exposure: DeviceBuffer::new(gpu, 1)?,
            noise: DeviceBuffer::new(gpu, 1)?,
            veil: DeviceBuffer::new(gpu, tiles)?,
            local_veil: DeviceBuffer::new(gpu, tiles)?,
            histograms: DeviceBuffer::new(gpu, tiles)?,
            light: DeviceBuffer::new(gpu, tiles * BINS)?,
            snapshots: [DeviceSnapshot::new(gpu, format)?, DeviceSnapshot::new(gpu, format)?],
            motion: motion::Cuda::new(gpu, format)?,
            denoiser: (params.denoise > 0.0)
                .then(|| denoise::Cuda::new(gpu, format))
                .transpose()?,
            metering: gpu.kernels(ptx!("exposure"), [c"survey", c"meter"])?,
            toning: gpu.kernels(ptx!("tone"), [c"count_cells", c"spread_light", c"map_tones"])?,
        })
    }
}

impl CudaEnhancer for Cuda {
    fn queue(&mut self, stream: &Stream, input: &DeviceFrame, output: &DeviceFrame) -> Result<()> {
        self.snapshots.swap(0, 1);
        let Self {
            plan,
            masked,
            cells,
            tiles,
            previous_means,
            exposure,
            noise,
            veil,
            local_veil,
            histograms,
            light,
            ..
        } = self;
        let ([survey, meter], [count_cells, spread_light, map_tones]) =
            (&self.metering, &self.toning);
        let [now, before] = &self.snapshots;
        let per_tile =
            |threads| Launch::blocks(plan.tiles[0] as usize, plan.tiles[1] as usize, threads);
        let per_cell =
            per_tile(((plan.tile_cells.pow(2) as usize).next_multiple_of(32).min(256), 1));
        let one_block = Launch::blocks(1, 1, (super::MAX_TILES, 1));
        let coding = input.format.coding();
        // SAFETY: the arguments follow the kernels' signatures, and the plan sized the buffers.
        unsafe {
            stream.launch(
                survey,
                per_cell,
                &[&input.picture, plan, masked, cells, &now.pixels, &now.cells, tiles],
            )?;
            stream.launch(
                meter,
                one_block,
                &[plan, &coding, tiles, previous_means, exposure, noise, local_veil, veil],
            )?;
            stream.launch(count_cells, per_cell, &[plan, exposure, veil, cells, histograms])?;
            stream.launch(spread_light, per_tile((BINS, 8)), &[plan, histograms, light])?;
        }
        let (mut clean, mut wide) = (0, 0);
        if let Some(denoiser) = &mut self.denoiser {
            if plan.memory > 0.0 {
                self.motion.queue(stream, now, before)?;
            }
            denoiser.queue(stream, input, &self.motion.vectors, noise)?;
            denoiser.widen(stream, cells, plan.component_steps())?;
            (clean, wide) = (denoiser.clean.address(), denoiser.wide.address());
        }
        // SAFETY: as above; the kernel takes null for the planes of an absent denoiser.
        unsafe {
            stream.launch(
                map_tones,
                input.quads(),
                &[&input.picture, &output.picture, plan, exposure, veil, light, &clean, &wide],
            )
        }
    }
}
