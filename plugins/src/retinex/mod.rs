//! `owlretinex`: Retinex enhancement of raw video, in its own pixel format.

mod imp;

use gst::glib;
use gst::prelude::*;

glib::wrapper! {
    pub struct Retinex(ObjectSubclass<imp::Retinex>) @extends gst_base::BaseTransform, gst::Element, gst::Object;
}

pub fn register(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    gst::Element::register(Some(plugin), "owlretinex", gst::Rank::NONE, Retinex::static_type())
}
