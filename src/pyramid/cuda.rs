//! The pyramid on CUDA: `kernels/pyramid.cu`.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::{LEVELS, level_size};
use crate::Result;
use crate::backend::cuda::{DeviceBuffer, DeviceFrame, Gpu, Kernel, Launch, Stream, ptx};
use crate::frame::Format;

/// `Level` of `kernels/pyramid.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Level {
    address: u64,
    width: u32,
    height: u32,
}

/// A pyramid, with the stream on which it is built and read.
pub(crate) struct DevicePyramid {
    pub stream: Stream,
    pub levels: [Level; LEVELS],
    #[cfg_attr(not(test), expect(dead_code, reason = "it owns what `levels` points to"))]
    pub pixels: DeviceBuffer<u8>,
    kernel: Kernel,
}

impl DevicePyramid {
    pub fn new(gpu: &Arc<Gpu>, format: &Format, stream: &Stream) -> Result<Self> {
        let sizes: [_; LEVELS] = std::array::from_fn(|level| level_size(format, level));
        let pixels =
            DeviceBuffer::new(gpu, sizes.iter().map(|(width, height)| width * height).sum())?;
        let mut next = pixels.address();
        let levels = sizes.map(|(width, height)| {
            let address = next;
            next += (width * height) as u64;
            Level { address, width: width as u32, height: height as u32 }
        });
        let [kernel] = gpu.kernels(ptx!("pyramid"), [c"build_pyramid"])?;
        Ok(Self { stream: stream.clone(), levels, pixels, kernel })
    }

    pub fn build(&self, frame: &DeviceFrame) -> Result<()> {
        let Format { width, height, .. } = frame.format;
        assert_eq!((width as u32, height as u32), (self.levels[0].width, self.levels[0].height));
        let shape = Launch::blocks(width.div_ceil(64), height.div_ceil(64), (32, 8));
        // SAFETY: the arguments follow the kernel's signature, and the sizes are checked above.
        unsafe { self.stream.launch(&self.kernel, shape, &[&frame.picture, &self.levels]) }
    }

    #[cfg(test)]
    pub fn of(frame: &crate::Frame, stream: &Stream) -> Result<Self> {
        let pyramid = Self::new(crate::harness::gpu(), frame.format(), stream)?;
        pyramid.build(&crate::harness::uploaded(stream, frame)?)?;
        Ok(pyramid)
    }
}
