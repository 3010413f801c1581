//! GStreamer elements over the Owlight engine.

#![allow(missing_docs, reason = "`plugin_define!` makes public items without any")]

mod properties;
mod retinex;

fn plugin_init(plugin: &gst::Plugin) -> Result<(), gst::glib::BoolError> {
    retinex::register(plugin)
}

// GStreamer knows licences by name, and "MIT/X11" is its name for one of our two.
gst::plugin_define!(
    owlight,
    env!("CARGO_PKG_DESCRIPTION"),
    plugin_init,
    env!("CARGO_PKG_VERSION"),
    "MIT/X11",
    "owlight",
    "Owlight",
    "Owlight"
);
