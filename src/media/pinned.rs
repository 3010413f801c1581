//! Offers upstream elements pinned memory, so that a decoder writes where the GPU can read.

use std::sync::OnceLock;

use gst::glib;
use gst::glib::translate::IntoGlibPtr;
use gst::prelude::*;
use gst::subclass::prelude::*;

use crate::{Backend, Device};

/// Answers an allocation query. Any strides will do, and on CUDA there is a pool of pinned buffers.
pub fn propose(query: &mut gst::query::Allocation, device: &Device) {
    query.add_allocation_meta::<gst_video::VideoMeta>(None);
    let (Some(caps), _) = query.get_owned() else { return };
    let Ok(info) = gst_video::VideoInfo::from_caps(&caps) else { return };
    if device.backend() != Backend::Cuda {
        return;
    }
    let allocator: PinnedAllocator = glib::Object::new();
    allocator.imp().device.get_or_init(|| device.clone());
    // Decoders keep reference frames, so the pool has no upper limit.
    let (pool, size) = (gst_video::VideoBufferPool::new(), info.size() as u32);
    let mut config = pool.config();
    config.set_params(Some(&caps), size, 0, 0);
    config.set_allocator(Some(&allocator), None);
    if pool.set_config(config).is_ok() {
        query.add_allocation_pool(Some(&pool), size, 0, 0);
    }
    query.add_allocation_param(Some(&allocator), gst::AllocationParams::default());
}

mod imp {
    use super::*;

    #[derive(Default)]
    pub struct PinnedAllocator {
        pub device: OnceLock<Device>,
    }

    #[glib::object_subclass]
    impl ObjectSubclass for PinnedAllocator {
        const NAME: &'static str = "OwlightPinnedAllocator";
        // The program and the plugin each hold a copy of this library.
        const ALLOW_NAME_CONFLICT: bool = true;
        type Type = super::PinnedAllocator;
        type ParentType = gst::Allocator;
    }

    impl ObjectImpl for PinnedAllocator {}
    impl GstObjectImpl for PinnedAllocator {}

    // SAFETY: `alloc` returns null or a memory of the size asked for. That memory belongs to
    // gstreamer-rs's own wrapper, which frees it, so `free` is never called on this allocator.
    unsafe impl AllocatorImpl for PinnedAllocator {
        unsafe fn alloc(
            &self,
            size: usize,
            params: &gst::AllocationParams,
        ) -> *mut gst::ffi::GstMemory {
            // Pinned blocks are aligned beyond what any element asks for, and come zeroed.
            let total = params.prefix() + size + params.padding();
            let Some(Ok(block)) = self.device.get().map(|device| device.host_memory(total)) else {
                return std::ptr::null_mut();
            };
            let mut memory = gst::Memory::from_mut_slice(block);
            memory.make_mut().resize(params.prefix()..params.prefix() + size);
            memory.into_glib_ptr()
        }
    }
}

glib::wrapper! {
    /// Allocates page-locked host memory.
    pub struct PinnedAllocator(ObjectSubclass<imp::PinnedAllocator>) @extends gst::Allocator, gst::Object;
}
