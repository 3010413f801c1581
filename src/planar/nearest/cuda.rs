//! Nearest neighbours on CUDA: `kernels/nearest.cu`.

use std::sync::Arc;

use super::Neighbours;
use crate::Result;
use crate::backend::cuda::{DeviceBuffer, Gpu, Kernel, Launch, Mirrored, Stream, ptx};
use crate::features::surf::Descriptor;

const QUERIES_IN_BLOCK: usize = 8;

pub struct Cuda {
    queries: DeviceBuffer<Descriptor>,
    length: usize,
    found: Mirrored<Neighbours>,
    kernel: Kernel,
}

impl Cuda {
    pub fn new(gpu: &Arc<Gpu>, queries: &[Descriptor]) -> Result<Self> {
        let [kernel] = gpu.kernels(ptx!("nearest"), [c"find_nearest"])?;
        Ok(Self {
            queries: DeviceBuffer::from_slice(gpu, queries)?,
            length: queries.len(),
            found: Mirrored::new(gpu, queries.len())?,
            kernel,
        })
    }

    /// Waits for the stream. `count` must hold no more than the length of `candidates`.
    pub fn find(
        &mut self,
        stream: &Stream,
        candidates: &DeviceBuffer<Descriptor>,
        count: &DeviceBuffer<u32>,
    ) -> Result<&[Neighbours]> {
        let shape =
            Launch::blocks(self.length.div_ceil(QUERIES_IN_BLOCK), 1, (32, QUERIES_IN_BLOCK));
        // SAFETY: the arguments follow the kernel's signature, and both counts fit their buffers.
        unsafe {
            stream.launch(
                &self.kernel,
                shape,
                &[&self.queries, &(self.length as u32), candidates, count, &self.found.device],
            )
        }?;
        self.found.fetch(stream, self.length)
    }
}
