//! Offers upstream elements pinned memory, so that a decoder writes where the GPU can read.

mod allocator;

use allocator::PinnedAllocator;
use gst::prelude::*;

use super::gst_cuda;
use crate::{Backend, Device};

/// Answers an allocation query. Any strides will do, and on CUDA there is a pool of pinned buffers.
pub fn propose(query: &mut gst::query::Allocation, device: &Device) {
    query.add_allocation_meta::<gst_video::VideoMeta>(None);
    offer_pool(query, device, 0);
}

/// Says that `held` buffers will be kept at once. On CUDA it offers a pool, unless there is one.
pub fn offer_pool(query: &mut gst::query::Allocation, device: &Device, held: u32) {
    let (Some(caps), _) = query.get_owned() else { return };
    let Ok(info) = gst_video::VideoInfo::from_caps(&caps) else { return };
    let size = info.size() as u32;
    let offered = query.allocation_pools().next();
    let (pool, size, least, most) = match offered.unwrap_or((None, size, 0, 0)) {
        // A decoder that stays on the GPU makes its own pool there.
        (None, size, least, most)
            if device.backend() == Backend::Cuda && !gst_cuda::is_on_gpu(&caps) =>
        {
            let allocator = PinnedAllocator::new(device);
            query.add_allocation_param(Some(&allocator), gst::AllocationParams::default());
            (pool_of(&allocator, &caps, size), size, least, most)
        }
        offered => offered,
    };
    let most = if most == 0 { 0 } else { most + held };
    match query.allocation_pools().len() {
        0 if pool.is_none() && held == 0 => {}
        0 => query.add_allocation_pool(pool.as_ref(), size, held, 0),
        _ => query.set_nth_allocation_pool(0, pool.as_ref(), size, least + held, most),
    }
}

/// Decoders keep reference frames, so it has no upper limit.
fn pool_of(allocator: &PinnedAllocator, caps: &gst::Caps, size: u32) -> Option<gst::BufferPool> {
    let pool = gst_video::VideoBufferPool::new();
    let mut config = pool.config();
    config.set_params(Some(caps), size, 0, 0);
    config.set_allocator(Some(allocator), None);
    pool.set_config(config).ok().map(|()| pool.upcast())
}
