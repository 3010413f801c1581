//! Light probes: finds chrome and grey balls, fits their outlines and follows them.

mod edges;
mod ellipse;
mod fit;
mod hough;
mod kernels;
mod params;
#[cfg(test)]
mod tests;
mod tracker;

pub(crate) use kernels::{CpuKernels, CudaKernels, Kernels};
pub use params::ProbeParams;
use serde::Serialize;
pub(crate) use tracker::Tracker;

/// A ball in one frame. Coordinates are pixels from the top left, whole on pixel centres.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Probe {
    /// The same for one ball from frame to frame.
    pub id: u32,
    /// The centre of the outline, across.
    pub x: f32,
    /// The centre of the outline, down.
    pub y: f32,
    /// The geometric mean of the semi-axes.
    pub radius: f32,
    /// The semi-axes, major first.
    pub axes: [f32; 2],
    /// The major axis, in degrees clockwise from +x.
    pub angle: f32,
    /// From 0 to 1: the share of the outline that was seen, beyond what clutter would explain.
    pub confidence: f32,
}
