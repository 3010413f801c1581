//! The elements in gstreamer-check's harness.

mod bench;
mod contract;
mod retinex;
mod trackers;
