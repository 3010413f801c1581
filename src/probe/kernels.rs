//! The dense work of the probe tracker, on each backend.

use std::sync::Arc;

use super::edges::{self, Edges, Ring};
use super::ellipse::Ellipse;
use super::params::MOST_BALLS;
use super::{ProbeParams, hough};
use crate::Result;
use crate::backend::cpu::Simd;
use crate::backend::cuda::Gpu;
use crate::frame::Format;
use crate::pyramid::{DevicePyramid, LEVELS, Pyramid};

/// Circles of each octave that are examined beyond the number of balls wanted.
const SPARE_CANDIDATES: usize = 2;

pub(crate) trait Kernels: Send {
    type Pyramid;

    /// Likely circles anywhere in the frame, for up to `balls` balls.
    fn search(&mut self, pyramid: &Self::Pyramid, balls: usize) -> Result<Vec<Ellipse>>;

    fn edges(&mut self, pyramid: &Self::Pyramid, rings: &[Ring]) -> Result<&[Edges]>;
}

pub(crate) struct CpuKernels {
    simd: Simd,
    plan: hough::Plan,
    hough: hough::Cpu,
    edges: Vec<Edges>,
}

impl CpuKernels {
    pub fn new(simd: Simd, format: &Format, params: &ProbeParams) -> Self {
        let plan = hough::Plan::new(format, params.radii(format));
        Self { simd, hough: hough::Cpu::new(simd, &plan), plan, edges: Vec::new() }
    }
}

impl Kernels for CpuKernels {
    type Pyramid = Pyramid;

    fn search(&mut self, pyramid: &Pyramid, balls: usize) -> Result<Vec<Ellipse>> {
        Ok(self.plan.candidates(self.hough.search(&self.plan, pyramid), balls + SPARE_CANDIDATES))
    }

    fn edges(&mut self, pyramid: &Pyramid, rings: &[Ring]) -> Result<&[Edges]> {
        edges::find(self.simd, pyramid, rings, &mut self.edges);
        Ok(&self.edges)
    }
}

pub(crate) struct CudaKernels {
    plan: hough::Plan,
    hough: hough::Cuda,
    edges: edges::Cuda,
}

impl CudaKernels {
    pub fn new(gpu: &Arc<Gpu>, format: &Format, params: &ProbeParams) -> Result<Self> {
        let plan = hough::Plan::new(format, params.radii(format));
        let most_rings = LEVELS * (MOST_BALLS as usize + SPARE_CANDIDATES);
        Ok(Self {
            hough: hough::Cuda::new(gpu, &plan)?,
            plan,
            edges: edges::Cuda::new(gpu, most_rings)?,
        })
    }
}

impl Kernels for CudaKernels {
    type Pyramid = DevicePyramid;

    fn search(&mut self, pyramid: &DevicePyramid, balls: usize) -> Result<Vec<Ellipse>> {
        Ok(self.plan.candidates(self.hough.search(&self.plan, pyramid)?, balls + SPARE_CANDIDATES))
    }

    fn edges(&mut self, pyramid: &DevicePyramid, rings: &[Ring]) -> Result<&[Edges]> {
        self.edges.find(pyramid, rings)
    }
}
