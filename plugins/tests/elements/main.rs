//! The elements in gstreamer-check's harness.

mod bench;
mod contract;
mod grabcut;
mod retinex;
mod trackers;
