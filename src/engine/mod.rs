//! The engine: a ring of frames in flight, and the order of the stages. It knows no GStreamer.

mod cpu;
mod cuda;
mod media_params;
mod ring;
mod settings;
mod slot;
mod tail;
#[cfg(test)]
mod tests;
mod timing;

use std::collections::VecDeque;
use std::sync::Arc;

pub(crate) use media_params::{Codecs, InputParams, LiveParams, OutputParams};
use ring::AnyRing;
pub use settings::{EngineParams, Settings};
pub use timing::{Stage, StageTimes};

use crate::enhance::Mask;
use crate::overlay::Pin;
use crate::planar::Target;
use crate::pyramid::Key;
use crate::{Backend, Device, Feature, Format, Frame, Measures, Probe, Result, Sighting};

/// A frame that has been through every stage.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Finished {
    /// The number that it was submitted with.
    pub number: u64,
    /// The picture, in the input's format and in host memory, unless pictures are off.
    pub picture: Option<Frame>,
    /// The balls that were found.
    pub probes: Vec<Probe>,
    /// The targets that were found.
    pub targets: Vec<Sighting>,
    /// The frame's keypoints, if `match.keypoints` is on.
    pub keypoints: Vec<Feature>,
    /// The exhaustive search's best sum for each centre, if `probe.accumulator` is on.
    pub accumulator: Option<Frame>,
    /// How long each stage took.
    pub times: StageTimes,
    /// Luma's statistics before and after enhancement, if `enhance.measure` is on.
    pub measures: Option<[Measures; 2]>,
}

/// The settings, and the files that they name.
struct Job {
    settings: Settings,
    mask: Mask,
    pin: Option<Pin>,
    targets: Arc<[Target]>,
    pictures: bool,
    /// Whether stages on a GPU are placed on the host's clock.
    traced: bool,
    slots: usize,
}

impl Job {
    fn enhances(&self) -> bool {
        self.settings.enhance.enabled && self.settings.enhance.strength > 0.0
    }

    fn matches(&self) -> bool {
        !self.targets.is_empty() || self.settings.matching.keypoints
    }

    /// What each of a slot's pyramids holds: luma, and then a flange's key.
    fn pyramid_keys(&self, format: &Format) -> impl Iterator<Item = Option<Key>> {
        let key = self.settings.probe.key(format).filter(|_| self.settings.probe.enabled);
        self.tracks().then_some(None).into_iter().chain(key.map(Some))
    }

    fn tracks(&self) -> bool {
        self.settings.probe.enabled || self.matches()
    }
}

/// Processes the frames of one stream.
///
/// Frames come out in the order in which they went in, and the results do not depend on the
/// backend, the thread count or the number of slots. An error discards the frames in flight; the
/// next frame then starts afresh.
pub struct Engine {
    job: Job,
    ring: Option<(Format, Box<dyn AnyRing>)>,
    /// Frames that were finished to make room, and wait to be taken.
    ready: VecDeque<Finished>,
    device: Device,
    bypassed: bool,
}

impl Engine {
    /// An engine on the backend that the settings name.
    pub fn new(settings: &Settings) -> Result<Self> {
        settings.validate()?;
        Self::on(&settings.engine.open_device()?, settings)
    }

    /// An engine on a device that is already open.
    pub fn on(device: &Device, settings: &Settings) -> Result<Self> {
        settings.validate()?;
        Self::with_targets(device, settings, Target::open_all(device, &settings.matching)?.into())
    }

    /// Looks for `targets` in place of those that the settings name.
    pub(crate) fn with_targets(
        device: &Device,
        settings: &Settings,
        targets: Arc<[Target]>,
    ) -> Result<Self> {
        settings.validate()?;
        let slots = match (settings.engine.slots, device.backend()) {
            (0, Backend::Cuda) => 3,
            (0, _) => 2,
            (slots, _) => slots as usize,
        };
        let mask = Mask::open(&settings.enhance.mask)?;
        let job = Job {
            settings: settings.clone(),
            mask,
            pin: Pin::open(&settings.overlay.pin)?,
            targets,
            pictures: true,
            traced: false,
            slots,
        };
        Ok(Self {
            job,
            ring: None,
            ready: VecDeque::new(),
            device: device.clone(),
            bypassed: false,
        })
    }

    /// Returns results only, which spares the overlay and the copy back from the GPU. Call it
    /// before the first frame.
    #[must_use]
    pub fn without_pictures(mut self) -> Self {
        (self.job.pictures, self.ring) = (false, None);
        self
    }

    /// Also notes when each stage began. Call it before the first frame.
    pub(crate) fn traced(mut self) -> Self {
        (self.job.traced, self.ring) = (true, None);
        self
    }

    /// Lets later frames pass enhancement untouched, or ends that.
    pub(crate) fn bypass_enhancement(&mut self, bypassed: bool) {
        self.bypassed = bypassed;
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Allocates all memory for a format now, and not with its first frame. A change of format
    /// finishes the frames in flight and forgets their history.
    pub fn prepare(&mut self, format: &Format) -> Result<()> {
        if self.ring.as_ref().is_none_or(|(current, _)| current != format) {
            format.check()?;
            while let Some(finished) = self.on_ring(|ring| ring.take(true))? {
                self.ready.push_back(finished);
            }
            // The old memory goes before the new is asked for.
            self.ring = None;
            self.ring = Some((*format, ring::build(&self.device, format, &self.job)?));
        }
        Ok(())
    }

    /// Starts a frame, and holds it until it has been read. `number` is the frame's place in its
    /// stream, on which search schedules and random choices depend.
    ///
    /// If every slot is busy this first waits for the oldest frame, which stays there to be taken.
    pub fn submit(&mut self, frame: Frame, number: u64) -> Result<()> {
        self.prepare(frame.format())?;
        if self.ring.as_ref().is_some_and(|(_, ring)| ring.in_flight() == self.job.slots) {
            let oldest = self.on_ring(|ring| ring.take(true))?;
            self.ready.extend(oldest);
        }
        let enhance = !self.bypassed;
        self.on_ring(|ring| ring.submit(frame, number, enhance))
    }

    /// Waits for the oldest frame, and for no later one. Returns `None` if all have been taken.
    pub fn take(&mut self) -> Result<Option<Finished>> {
        self.ready
            .pop_front()
            .map_or_else(|| self.on_ring(|ring| ring.take(true)), |ready| Ok(Some(ready)))
    }

    /// The oldest frame, if it is already finished.
    pub fn try_take(&mut self) -> Result<Option<Finished>> {
        self.ready
            .pop_front()
            .map_or_else(|| self.on_ring(|ring| ring.take(false)), |ready| Ok(Some(ready)))
    }

    /// Frames that were submitted and not yet taken.
    pub fn pending(&self) -> usize {
        self.ready.len() + self.ring.as_ref().map_or(0, |(_, ring)| ring.in_flight())
    }

    /// Whether a frame should be taken before the next is submitted.
    pub fn is_full(&self) -> bool {
        self.pending() >= self.job.slots
    }

    fn on_ring<T: Default>(
        &mut self,
        call: impl FnOnce(&mut dyn AnyRing) -> Result<T>,
    ) -> Result<T> {
        let Some((_, ring)) = &mut self.ring else { return Ok(T::default()) };
        call(ring.as_mut()).inspect_err(|_| self.ring = None)
    }
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter
            .debug_struct("Engine")
            .field("device", &self.device)
            .field("pending", &self.pending())
            .finish_non_exhaustive()
    }
}
