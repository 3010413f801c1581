//! SURF on CUDA: `kernels/surf.cu`.

use std::sync::Arc;

use super::{Descriptor, TABLES, Tables};
use crate::Result;
use crate::backend::cuda::{DeviceBuffer, Gpu, Kernel, Launch, Stream, ptx};
use crate::features::hessian;

const KEYPOINTS_IN_BLOCK: usize = 4;

pub struct Cuda {
    pub descriptors: DeviceBuffer<Descriptor>,
    tables: DeviceBuffer<Tables>,
    kernel: Kernel,
}

impl Cuda {
    pub fn new(gpu: &Arc<Gpu>, detector: &hessian::Cuda) -> Result<Self> {
        let [kernel] = gpu.kernels(ptx!("surf"), [c"describe"])?;
        Ok(Self {
            descriptors: DeviceBuffer::new(gpu, detector.most)?,
            tables: DeviceBuffer::from_slice(gpu, &[*TABLES])?,
            kernel,
        })
    }

    /// Orients and describes the keypoints of the detector that this was made for.
    pub fn queue(&self, stream: &Stream, detector: &hessian::Cuda) -> Result<()> {
        let hessian::Cuda { integrals, keypoints, count, most, .. } = detector;
        let shape = Launch::blocks(most.div_ceil(KEYPOINTS_IN_BLOCK), 1, (32, KEYPOINTS_IN_BLOCK));
        // SAFETY: the arguments follow the kernel's signature, and the count is at most `most`.
        unsafe {
            stream.launch(
                &self.kernel,
                shape,
                &[integrals, &self.tables, &count.device, &keypoints.device, &self.descriptors],
            )
        }
    }
}
