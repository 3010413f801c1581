//! Slots on the CPU, where each step is done by the time it returns.

use std::time::Instant;

use super::slot::{Outcome, Parts, Slot};
use super::{Job, Stage};
use crate::backend::cpu::Simd;
use crate::backend::{Lease, Pool, Processor};
use crate::enhance::{self, CpuEnhancer, measure};
use crate::frame::View;
use crate::overlay::{self, Shape};
use crate::probe::Pyramids;
use crate::pyramid::{Key, Pyramid};
use crate::{EnhanceMode, EnhanceParams, Format, Frame, Layout, Result, planar, probe};

pub(super) struct CpuSlot {
    simd: Simd,
    format: Format,
    pool: Pool,
    pictures: bool,
    measure: bool,
    input: Option<Frame>,
    /// The picture, once a step has changed it. Until then the input stands for it.
    changed: Option<Lease>,
    pyramids: Vec<(Pyramid, Option<Key>)>,
    marked: Instant,
    outcome: Outcome,
}

/// Roughly what the stages and the frames in flight take.
pub(super) fn bytes_needed(format: &Format, job: &Job) -> usize {
    let has_history = job.enhances() && job.settings.enhance.mode == EnhanceMode::Auto;
    format.width * format.height * if has_history { 32 } else { 8 }
}

pub(super) fn parts(simd: Simd, format: &Format, job: &Job, slots: usize) -> Parts<CpuSlot> {
    let (settings, pool) =
        (&job.settings, Pool::new(Processor::Cpu(simd), Layout::standard(format).size(format)));
    let slot = |_| CpuSlot {
        simd,
        format: *format,
        pool: pool.clone(),
        pictures: job.pictures,
        measure: settings.enhance.measure,
        input: None,
        changed: None,
        pyramids: job.pyramid_keys(format).map(|key| (Pyramid::new(format), key)).collect(),
        marked: Instant::now(),
        outcome: Outcome::default(),
    };
    Parts {
        slots: (0..slots).map(slot).collect(),
        enhancer: job
            .enhances()
            .then(|| enhance::on_cpu(simd, format, &settings.enhance, &job.mask)),
        probe: settings
            .probe
            .enabled
            .then(|| probe::CpuKernels::new(simd, format, &settings.probe)),
        matcher: job
            .matches()
            .then(|| planar::CpuKernels::new(simd, format, &settings.matching, &job.targets)),
    }
}

fn current<'a>(input: &'a Option<Frame>, changed: Option<&'a Lease>) -> Result<View<'a>> {
    let input = input.as_ref().expect("a slot is loaded before its other steps");
    match changed {
        Some(bytes) => {
            Ok(View::new(input.format(), Layout::standard(input.format()), bytes.as_ref()))
        }
        None => input.view(),
    }
}

impl Slot for CpuSlot {
    type Enhancer = Box<dyn CpuEnhancer>;
    type Pyramid = Pyramid;
    type ProbeKernels = probe::CpuKernels;
    type MatchKernels = planar::CpuKernels;

    fn load(&mut self, frame: Frame, _: Option<Frame>) -> Result<()> {
        frame.view()?;
        self.input = Some(frame);
        Ok(())
    }

    fn retune(enhancer: &mut Self::Enhancer, format: &Format, params: &EnhanceParams) {
        enhancer.retune(format, params);
    }

    fn enhance(&mut self, enhancer: &mut Self::Enhancer) -> Result<()> {
        self.mark(None)?;
        let (input, output) = (current(&self.input, None)?, self.changed.insert(self.pool.lease()));
        // From inside the thread pool, each of the many passes forks without a sleep and a wake-up.
        rayon::scope(|_| enhancer.apply(&input, output.as_mut()));
        if self.measure {
            let views = [input, current(&self.input, self.changed.as_ref())?];
            self.outcome.histograms = Some(views.map(|view| measure::on_cpu(self.simd, &view)));
        }
        self.mark(Some(Stage::Enhance))
    }

    fn build_pyramids(&mut self) -> Result<()> {
        let view = current(&self.input, self.changed.as_ref())?;
        rayon::scope(|_| {
            self.pyramids
                .iter_mut()
                .for_each(|(pyramid, key)| pyramid.build(self.simd, &view, *key))
        });
        Ok(())
    }

    fn pyramids(&self) -> Pyramids<'_, Self::Pyramid> {
        Pyramids {
            luma: &self.pyramids[0].0,
            key: self.pyramids.get(1).map(|(pyramid, _)| pyramid),
        }
    }

    fn draw(&mut self, shapes: &[Shape], atlas: &[u8]) -> Result<()> {
        let bytes = match &mut self.changed {
            Some(bytes) => bytes,
            None => {
                let copy = self.changed.insert(self.pool.lease());
                current(&self.input, None)?.copy_to(Layout::standard(&self.format), copy.as_mut());
                copy
            }
        };
        overlay::draw(self.simd, &self.format, bytes.as_mut(), shapes, atlas);
        Ok(())
    }

    fn unload(&mut self) -> Result<()> {
        let changed = self
            .changed
            .take()
            .map(|bytes| Frame::new(self.format, Layout::standard(&self.format), bytes));
        self.outcome.picture = changed.transpose()?.or(self.input.take()).filter(|_| self.pictures);
        Ok(())
    }

    fn mark(&mut self, stage: Option<Stage>) -> Result<()> {
        let previous = std::mem::replace(&mut self.marked, Instant::now());
        if let Some(stage) = stage {
            self.outcome.times.set(stage, Some(previous), self.marked - previous);
        }
        Ok(())
    }

    fn is_done(&self) -> Result<bool> {
        Ok(true)
    }

    fn collect(&mut self) -> Result<Outcome> {
        Ok(std::mem::take(&mut self.outcome))
    }
}
