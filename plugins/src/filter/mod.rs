//! The base class of the video elements: an engine between two pads.

mod imp;
mod session;

use gst::glib;
use gst::subclass::prelude::*;
use gst_base::subclass::prelude::*;

use crate::role::Role;

glib::wrapper! {
    pub struct Filter(ObjectSubclass<imp::Filter>) @extends gst_base::BaseTransform, gst::Element, gst::Object;
}

pub trait FilterImpl: BaseTransformImpl {
    fn role() -> &'static Role;
}

// SAFETY: the class adds a field and no virtual method, and the field is filled here.
unsafe impl<T: FilterImpl> IsSubclassable<T> for Filter {
    fn class_init(class: &mut glib::Class<Self>) {
        Self::parent_class_init::<T>(class);
        class.as_mut().role = Some(T::role());
    }
}
