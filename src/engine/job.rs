//! The settings, and the files that they name.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::enhance::Mask;
use crate::overlay::Pin;
use crate::planar::Target;
use crate::pyramid::Key;
use crate::{Backend, Device, Format, Result, Settings};

pub(super) struct Job {
    pub settings: Arc<Settings>,
    pub mask: Mask,
    pub pin: Option<Pin>,
    pub targets: Arc<[Target]>,
    pub pictures: bool,
    /// Whether stages on a GPU are placed on the host's clock.
    pub traced: bool,
    /// Set once findings are handed in to be drawn: the letters of their names.
    pub given_letters: Option<BTreeSet<char>>,
    /// Whether enhancement has had any strength, so that a fade through zero keeps its history.
    pub has_enhanced: bool,
}

impl Job {
    pub fn new(settings: &Settings, targets: Arc<[Target]>) -> Result<Self> {
        settings.validate()?;
        Ok(Self {
            settings: Arc::new(settings.clone()),
            mask: Mask::open(&settings.enhance.mask)?,
            pin: Pin::open(&settings.overlay.pin)?,
            targets,
            pictures: true,
            traced: false,
            given_letters: None,
            has_enhanced: settings.enhance.strength > 0.0,
        })
    }

    pub fn slots_on(&self, device: &Device) -> usize {
        match (self.settings.engine.slots, device.backend()) {
            (0, Backend::Cuda) => 3,
            (0, _) => 2,
            (slots, _) => slots as usize,
        }
    }

    pub fn enhances(&self) -> bool {
        self.settings.enhance.enabled && self.has_enhanced
    }

    pub fn matches(&self) -> bool {
        !self.targets.is_empty() || self.settings.matching.keypoints
    }

    /// What each of a slot's pyramids holds: luma, and then a flange's key.
    pub fn pyramid_keys(&self, format: &Format) -> impl Iterator<Item = Option<Key>> {
        let key = self.settings.probe.key(format).filter(|_| self.settings.probe.enabled);
        self.tracks().then_some(None).into_iter().chain(key.map(Some))
    }

    pub fn tracks(&self) -> bool {
        self.settings.probe.enabled || self.matches()
    }

    pub fn draws(&self) -> bool {
        let overlay = &self.settings.overlay;
        let has_findings = self.tracks() || self.given_letters.is_some();
        self.pictures && (overlay.latency || overlay.enabled && has_findings)
    }
}
