//! Edges along rays on CUDA: `kernels/rim_edges.cu`.

use std::sync::Arc;

use super::{DIRECTIONS, Edges, RAYS, Ring, SAMPLES};
use crate::Result;
use crate::backend::cuda::{DeviceBuffer, Gpu, Kernel, Launch, Mirrored, ptx};
use crate::pyramid::DevicePyramid;

const RAYS_IN_BLOCK: usize = 4;

pub struct Cuda {
    directions: DeviceBuffer<[f32; RAYS]>,
    rings: Mirrored<Ring>,
    edges: Mirrored<Edges>,
    kernel: Kernel,
}

impl Cuda {
    pub fn new(gpu: &Arc<Gpu>, most_rings: usize) -> Result<Self> {
        let [kernel] = gpu.kernels(ptx!("rim_edges"), [c"find_edges"])?;
        Ok(Self {
            directions: DeviceBuffer::from_slice(gpu, &*DIRECTIONS)?,
            rings: Mirrored::new(gpu, most_rings)?,
            edges: Mirrored::new(gpu, most_rings)?,
            kernel,
        })
    }

    pub fn find(&mut self, pyramid: &DevicePyramid, rings: &[Ring]) -> Result<&[Edges]> {
        let (stream, shape) = (
            &pyramid.stream,
            Launch::blocks(RAYS / RAYS_IN_BLOCK, rings.len(), (SAMPLES, RAYS_IN_BLOCK)),
        );
        // SAFETY: `fetch` finishes the stream. The arguments follow the kernel's signature, and
        // `send` has checked the number of rings.
        unsafe {
            self.rings.send(stream, rings)?;
            stream.launch(
                &self.kernel,
                shape,
                &[&pyramid.levels, &self.rings.device, &self.directions, &self.edges.device],
            )?;
        }
        self.edges.fetch(stream, rings.len())
    }
}
