//! Slots on CUDA. Each has its own stream, so one frame computes while others cross the bus.

use std::sync::Arc;

use super::slot::{Outcome, Parts, Slot};
use super::{Job, Stage, StageTimes};
use crate::backend::cuda::{DeviceFrame, Event, Gpu, Stream};
use crate::backend::{Lease, Pool, Processor};
use crate::enhance::{self, CudaEnhancer, measure};
use crate::overlay::{self, Shape};
use crate::pyramid::DevicePyramid;
use crate::{Format, Frame, Layout, Result, planar, probe};

/// Enough for the start and end of every stage.
const MOST_MARKS: usize = 12;

pub(super) struct OrderedEnhancer {
    enhancer: Box<dyn CudaEnhancer>,
    /// Fires when the latest frame is done with the enhancer's history.
    free: Event,
}

pub(super) struct CudaSlot {
    stream: Stream,
    source: DeviceFrame,
    enhanced: Option<DeviceFrame>,
    pyramid: Option<DevicePyramid>,
    painter: Option<overlay::Cuda>,
    meters: Option<[measure::Cuda; 2]>,
    pool: Option<Pool>,
    /// Host memory that queued copies still use.
    input: Option<Frame>,
    output: Option<Lease>,
    events: Vec<Event>,
    marks: Vec<Option<Stage>>,
}

pub(super) fn parts(
    gpu: &Arc<Gpu>,
    format: &Format,
    job: &Job,
    atlas: Option<&[u8]>,
) -> Result<Parts<CudaSlot>> {
    let settings = &job.settings;
    let pool = job
        .pictures
        .then(|| Pool::new(Processor::Cuda(gpu.clone()), Layout::standard(format).size(format)));
    let slot = |_| {
        let (stream, meter) = (Stream::new(gpu)?, || measure::Cuda::new(gpu));
        Ok(CudaSlot {
            source: DeviceFrame::new(gpu, format)?,
            enhanced: job.enhances().then(|| DeviceFrame::new(gpu, format)).transpose()?,
            pyramid: job.tracks().then(|| DevicePyramid::new(gpu, format, &stream)).transpose()?,
            painter: atlas.map(|atlas| overlay::Cuda::new(gpu, atlas)).transpose()?,
            meters: if job.enhances() && settings.enhance.measure {
                Some([meter()?, meter()?])
            } else {
                None
            },
            pool: pool.clone(),
            input: None,
            output: None,
            events: (0..MOST_MARKS).map(|_| Event::timed(gpu)).collect::<Result<_>>()?,
            marks: Vec::with_capacity(MOST_MARKS),
            stream,
        })
    };
    let enhancer = || -> Result<_> {
        Ok(OrderedEnhancer {
            enhancer: enhance::on_cuda(gpu, format, &settings.enhance, &job.mask)?,
            free: Event::new(gpu)?,
        })
    };
    Ok(Parts {
        slots: (0..job.slots).map(slot).collect::<Result<_>>()?,
        enhancer: job.enhances().then(enhancer).transpose()?,
        probe: settings
            .probe
            .enabled
            .then(|| probe::CudaKernels::new(gpu, format, &settings.probe))
            .transpose()?,
        matcher: job
            .matches()
            .then(|| planar::CudaKernels::new(gpu, format, &settings.matching, &job.targets))
            .transpose()?,
    })
}

impl CudaSlot {
    fn picture(&self) -> &DeviceFrame {
        self.enhanced.as_ref().unwrap_or(&self.source)
    }
}

impl Slot for CudaSlot {
    type Enhancer = OrderedEnhancer;
    type Pyramid = DevicePyramid;
    type ProbeKernels = probe::CudaKernels;
    type MatchKernels = planar::CudaKernels;

    fn load(&mut self, frame: Frame) -> Result<()> {
        self.mark(None)?;
        // SAFETY: the frame stays in `input` until `collect` or `drop` has finished the stream.
        unsafe { self.source.upload(&self.stream, self.input.insert(frame)) }?;
        self.mark(Some(Stage::Upload))
    }

    fn enhance(&mut self, OrderedEnhancer { enhancer, free }: &mut OrderedEnhancer) -> Result<()> {
        self.stream.wait_for(free)?;
        self.mark(None)?;
        enhancer.queue(&self.stream, &self.source, self.picture())?;
        self.stream.record(free)?;
        let frames = [&self.source].into_iter().chain(&self.enhanced);
        for (meter, frame) in self.meters.iter_mut().flatten().zip(frames) {
            // SAFETY: the meter is next used in `collect`, after the stream has finished.
            unsafe { meter.queue(&self.stream, frame) }?;
        }
        self.mark(Some(Stage::Enhance))
    }

    fn build_pyramid(&mut self) -> Result<()> {
        self.pyramid().build(self.picture())
    }

    fn pyramid(&self) -> &DevicePyramid {
        self.pyramid.as_ref().expect("a job that tracks has pyramids")
    }

    fn draw(&mut self, shapes: &[Shape], _: &[u8]) -> Result<()> {
        let painter = self.painter.as_mut().expect("a job that draws has painters");
        // SAFETY: the painter holds the ring's atlas, and is next used after `collect`.
        unsafe {
            painter.queue(&self.stream, self.enhanced.as_ref().unwrap_or(&self.source), shapes)
        }
    }

    fn unload(&mut self) -> Result<()> {
        let Some(pool) = &self.pool else { return Ok(()) };
        let (picture, output) =
            (self.enhanced.as_ref().unwrap_or(&self.source), self.output.insert(pool.lease()?));
        // SAFETY: the buffer stays in `output` until `collect` or `drop` has finished the stream.
        unsafe { picture.bytes.download(&self.stream, output.as_mut()) }?;
        self.mark(Some(Stage::Download))
    }

    fn mark(&mut self, stage: Option<Stage>) -> Result<()> {
        self.stream.record(&self.events[self.marks.len()])?;
        self.marks.push(stage);
        Ok(())
    }

    fn is_done(&self) -> Result<bool> {
        self.events[self.marks.len() - 1].has_fired()
    }

    fn collect(&mut self) -> Result<Outcome> {
        self.stream.finish()?;
        self.input = None;
        let mut times = StageTimes::default();
        for (stage, events) in self.marks.drain(..).skip(1).zip(self.events.windows(2)) {
            if let Some(stage) = stage {
                times.set(stage, events[1].since(&events[0])?);
            }
        }
        let format = self.source.format;
        Ok(Outcome {
            picture: self
                .output
                .take()
                .map(|bytes| Frame::new(format, Layout::standard(&format), bytes))
                .transpose()?,
            times,
            histograms: self
                .meters
                .as_ref()
                .map(|meters| meters.each_ref().map(|meter| *meter.histogram())),
        })
    }
}

impl Drop for CudaSlot {
    fn drop(&mut self) {
        // It fails only if the device is lost, and then nothing is still copying.
        let _ = self.stream.finish();
    }
}
