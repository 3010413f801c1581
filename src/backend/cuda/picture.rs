//! A frame in device memory, and its description for kernels.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use cudarc::driver::result;
use cudarc::driver::sys::{self, CUmemorytype};

use super::{DeviceBuffer, Gpu, Launch, Stream};
use crate::Result;
use crate::frame::{Coding, Field, Format, Frame, Layout, Memory};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Channel {
    address: u64,
    stride: i32,
    step: i32,
}

/// `Picture` of `kernels/picture.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Picture {
    channels: [Channel; 3],
    spare: Channel,
    coding: Coding,
    width: i32,
    height: i32,
    sub_x: u32,
    sub_y: u32,
    model: i32,
    wide: i32,
    shift: u32,
    mask: u32,
}

/// A frame of the standard layout.
pub(crate) struct DeviceFrame {
    pub format: Format,
    pub picture: Picture,
    pub bytes: DeviceBuffer<u8>,
    layout: Layout,
}

impl DeviceFrame {
    pub fn new(gpu: &Arc<Gpu>, format: &Format) -> Result<Self> {
        let (layout, packing) = (Layout::standard(format), format.packing());
        let bytes = DeviceBuffer::new(gpu, layout.size(format))?;
        let channel = |field: Field| Channel {
            address: bytes.address
                + (layout.offsets[field.plane] + packing.byte_and_shift(field).0) as u64,
            stride: layout.strides[field.plane] as i32,
            step: field.step as i32,
        };
        let picture = Picture {
            channels: packing.fields.map(channel),
            spare: packing.spare.map_or_else(Channel::zeroed, channel),
            coding: format.coding(),
            width: format.width as i32,
            height: format.height as i32,
            sub_x: packing.sub_x,
            sub_y: packing.sub_y,
            model: packing.model as i32,
            wide: i32::from(packing.depth > 8),
            shift: packing.byte_and_shift(packing.fields[0]).1,
            mask: packing.max_code(),
        };
        Ok(Self { format: *format, picture, bytes, layout })
    }

    /// One thread for each 2 × 2 pixels, as `map_quad` expects.
    pub fn quads(&self) -> Launch {
        Launch::over(self.format.width.div_ceil(2), self.format.height.div_ceil(2))
    }

    /// Queues a copy of `frame`, which has this format, straight from where it lies.
    ///
    /// # Safety
    ///
    /// A clone of `frame` must be kept until the stream has passed this point.
    pub unsafe fn upload(&self, stream: &Stream, frame: &Frame) -> Result<()> {
        assert_eq!(frame.format(), &self.format);
        let (layout, size) = (frame.layout(), self.layout.size(&self.format));

        let (kind, start, length) = match frame.memory() {
            Memory::Host(bytes) => {
                let bytes = (**bytes).as_ref();
                (
                    CUmemorytype::CU_MEMORYTYPE_HOST,
                    bytes.as_ptr().expose_provenance() as u64,
                    bytes.len(),
                )
            }
            &Memory::Device { address, length, .. } => {
                (CUmemorytype::CU_MEMORYTYPE_DEVICE, address, length)
            }
        };
        if layout == self.layout && length >= size {
            // SAFETY: both sides hold `size` bytes, and the caller keeps the frame.
            return unsafe {
                match frame.bytes() {
                    Some(bytes) => self.bytes.upload(stream, &bytes[..size]),
                    None => Ok(result::memcpy_dtod_async(
                        self.bytes.address,
                        start,
                        size,
                        stream.raw()?,
                    )?),
                }
            };
        }
        for plane in 0..self.format.packing().planes() {
            let (bytes, rows) = self.format.plane_size(plane);
            let source = start + layout.offsets[plane] as u64;
            let copy = sys::CUDA_MEMCPY2D {
                srcXInBytes: 0,
                srcY: 0,
                srcMemoryType: kind,
                srcHost: std::ptr::with_exposed_provenance(source as usize),
                srcDevice: source,
                srcArray: std::ptr::null_mut(),
                srcPitch: layout.strides[plane],
                dstXInBytes: 0,
                dstY: 0,
                dstMemoryType: CUmemorytype::CU_MEMORYTYPE_DEVICE,
                dstHost: std::ptr::null_mut(),
                dstDevice: self.bytes.address + self.layout.offsets[plane] as u64,
                dstArray: std::ptr::null_mut(),
                dstPitch: self.layout.strides[plane],
                WidthInBytes: bytes,
                Height: rows,
            };
            // SAFETY: a frame's layout is checked against its memory, and the caller keeps the frame.
            unsafe { sys::cuMemcpy2DAsync_v2(&raw const copy, stream.raw()?) }.result()?;
        }
        Ok(())
    }
}
