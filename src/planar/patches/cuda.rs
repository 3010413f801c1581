//! Patch alignment on CUDA: `kernels/patches.cu`.

use std::sync::Arc;

use super::{LONGEST_REACH, MOST_PATCHES, Patch, SIDE, Shift};
use crate::Result;
use crate::backend::cuda::{Gpu, Kernel, Launch, Mirrored, ptx};
use crate::pyramid::{DevicePyramid, UploadedPyramid};

pub struct Cuda {
    patches: Mirrored<Patch>,
    shifts: Mirrored<Shift>,
    kernel: Kernel,
}

impl Cuda {
    pub fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        let [kernel] = gpu.kernels(ptx!("patches"), [c"align_patches"])?;
        Ok(Self {
            patches: Mirrored::new(gpu, MOST_PATCHES)?,
            shifts: Mirrored::new(gpu, MOST_PATCHES)?,
            kernel,
        })
    }

    /// The levels that the patches name must have two pixels each way.
    pub fn align(
        &mut self,
        frame: &DevicePyramid,
        target: &UploadedPyramid,
        patches: &[Patch],
    ) -> Result<&[Shift]> {
        assert!(patches.iter().all(|patch| patch.reach <= LONGEST_REACH));
        let (stream, shape) = (&frame.stream, Launch::blocks(patches.len(), 1, (SIDE, SIDE)));
        // SAFETY: `fetch` finishes the stream. The arguments follow the kernel's signature, `send`
        // has checked the number of patches, and the kernel clamps every coordinate.
        unsafe {
            self.patches.send(stream, patches)?;
            stream.launch(
                &self.kernel,
                shape,
                &[&frame.levels, &target.levels, &self.patches.device, &self.shifts.device],
            )?;
        }
        self.shifts.fetch(stream, patches.len())
    }
}
