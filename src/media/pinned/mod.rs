//! Offers upstream elements pinned memory, so that a decoder writes where the GPU can read.

mod allocator;

use allocator::PinnedAllocator;
use gst::prelude::*;

use crate::{Backend, Device};

/// Answers an allocation query. Any strides will do, and on CUDA there is a pool of pinned buffers.
pub fn propose(query: &mut gst::query::Allocation, device: &Device) {
    query.add_allocation_meta::<gst_video::VideoMeta>(None);
    let (Some(caps), _) = query.get_owned() else { return };
    let Ok(info) = gst_video::VideoInfo::from_caps(&caps) else { return };
    if device.backend() != Backend::Cuda {
        return;
    }
    let allocator = PinnedAllocator::new(device);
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
