//! GStreamer's CUDA library, which is loaded at run time since it may be absent and its interface
//! is not stable.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::sync::{Arc, LazyLock, Mutex};

use gst::glib::translate::from_glib_full;

use crate::backend::cuda::Gpu;
use crate::{Device, locked};

type Object = *mut gst::ffi::GstObject;

struct Library {
    context_new_wrapped: unsafe extern "C" fn(*mut c_void, c_int) -> Object,
    new_gst_context: unsafe extern "C" fn(Object) -> *mut gst::ffi::GstContext,
    _loaded: libloading::Library,
}

static LIBRARY: LazyLock<Option<Library>> = LazyLock::new(|| {
    let (major, minor, ..) = gst::version();
    if major != 1 || !(22..=26).contains(&minor) {
        return None;
    }
    // SAFETY: these are the functions' signatures in those versions, and the library stays loaded.
    unsafe {
        let loaded = libloading::Library::new("libgstcuda-1.0.so.0").ok()?;
        let load_driver =
            *loaded.get::<unsafe extern "C" fn() -> c_int>("gst_cuda_load_library").ok()?;
        (load_driver() != 0).then_some(Library {
            context_new_wrapped: *loaded.get("gst_cuda_context_new_wrapped").ok()?,
            new_gst_context: *loaded.get("gst_context_new_cuda_context").ok()?,
            _loaded: loaded,
        })
    }
});

/// The device's CUDA context, for NVDEC and NVENC to work in. Otherwise each would make its own,
/// which takes a third of a second and half a gigabyte.
pub(super) fn shared_context(device: &Device) -> Option<gst::Context> {
    // Never emptied: GStreamer would destroy the context along with its wrapper.
    static SHARED: Mutex<BTreeMap<usize, (gst::Context, Arc<Gpu>)>> = Mutex::new(BTreeMap::new());
    let (gpu, library, mut shared) = (device.gpu()?, LIBRARY.as_ref()?, locked(&SHARED));
    if let Some((context, _)) = shared.get(&gpu.number()) {
        return Some(context.clone());
    }
    // SAFETY: the table keeps the GPU open, and the reference to the wrapper is never given up.
    let context: gst::Context = unsafe {
        let wrapper =
            (library.context_new_wrapped)(gpu.raw_context().cast(), gpu.number() as c_int);
        from_glib_full((library.new_gst_context)(wrapper.as_mut()?))
    };
    shared.insert(gpu.number(), (context.clone(), gpu.clone()));
    Some(context)
}

/// The GPU that one of NVIDIA's elements works on: 1 for `nvh264device1dec`.
pub(super) fn gpu_of(element: &str) -> Option<usize> {
    let name = element.strip_prefix("nv").filter(|name| !name.starts_with("v4l2"))?;
    let Some((_, rest)) = name.split_once("device") else { return Some(0) };
    rest.trim_end_matches(char::is_alphabetic).parse().ok()
}
