//! The dense work of the matcher, on each backend.

use std::sync::Arc;

use super::nearest::{self, Neighbours};
use super::{MatchParams, Target};
use crate::Result;
use crate::backend::cpu::Simd;
use crate::backend::cuda::Gpu;
use crate::features::surf::{self, Descriptor};
use crate::features::{Keypoint, hessian};
use crate::frame::Format;
use crate::pyramid::{DevicePyramid, Pyramid};

pub(crate) trait Kernels: Send {
    type Pyramid;

    /// The frame's keypoints, and the neighbours among them of each keypoint of each target.
    fn neighbours(&mut self, pyramid: &Self::Pyramid) -> Result<(&[Keypoint], &[Neighbours])>;
}

fn all_descriptors(targets: &[Target]) -> Vec<Descriptor> {
    targets.iter().flat_map(|target| target.descriptors.iter().copied()).collect()
}

pub(crate) struct CpuKernels {
    simd: Simd,
    detector: hessian::Cpu,
    queries: Vec<Descriptor>,
    descriptors: Vec<Descriptor>,
    neighbours: Vec<Neighbours>,
}

impl CpuKernels {
    pub fn new(simd: Simd, format: &Format, params: &MatchParams, targets: &[Target]) -> Self {
        let detector = hessian::Cpu::new(simd, format, params.max_points as usize);
        Self {
            simd,
            detector,
            queries: all_descriptors(targets),
            descriptors: Vec::new(),
            neighbours: Vec::new(),
        }
    }
}

impl Kernels for CpuKernels {
    type Pyramid = Pyramid;

    fn neighbours(&mut self, pyramid: &Pyramid) -> Result<(&[Keypoint], &[Neighbours])> {
        self.detector.detect(pyramid);
        surf::describe(
            self.simd,
            &self.detector.integrals,
            &mut self.detector.keypoints,
            &mut self.descriptors,
        );
        nearest::find(self.simd, &self.queries, &self.descriptors, &mut self.neighbours);
        Ok((&self.detector.keypoints, &self.neighbours))
    }
}

pub(crate) struct CudaKernels {
    detector: hessian::Cuda,
    surf: surf::Cuda,
    nearest: nearest::Cuda,
}

impl CudaKernels {
    pub fn new(
        gpu: &Arc<Gpu>,
        format: &Format,
        params: &MatchParams,
        targets: &[Target],
    ) -> Result<Self> {
        let detector = hessian::Cuda::new(gpu, format, params.max_points as usize)?;
        Ok(Self {
            surf: surf::Cuda::new(gpu, &detector)?,
            detector,
            nearest: nearest::Cuda::new(gpu, &all_descriptors(targets))?,
        })
    }
}

impl Kernels for CudaKernels {
    type Pyramid = DevicePyramid;

    fn neighbours(&mut self, pyramid: &DevicePyramid) -> Result<(&[Keypoint], &[Neighbours])> {
        let (stream, detector) = (&pyramid.stream, &mut self.detector);
        detector.queue(pyramid)?;
        self.surf.queue(stream, detector)?;
        // SAFETY: `find` finishes the stream, so all three tables arrive in one wait.
        unsafe {
            detector.count.request(stream, 1)?;
            detector.keypoints.request(stream, detector.most)?;
        }
        let neighbours =
            self.nearest.find(stream, &self.surf.descriptors, &detector.count.device)?;
        Ok((&detector.keypoints.received()[..detector.count.received()[0] as usize], neighbours))
    }
}
