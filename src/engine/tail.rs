//! The later stages of a frame, in which the host must wait for the device and decide.

use std::sync::{Arc, Mutex};

use super::slot::Slot;
use super::{Findings, Stage, StageTimes};
use crate::overlay::Designer;
use crate::planar::Matcher;
use crate::probe::Tracker;
use crate::{Feature, Frame, Probe, Result, Settings, Sighting};

#[derive(Default)]
pub(super) struct Found {
    pub probes: Vec<Probe>,
    pub targets: Vec<Sighting>,
    pub keypoints: Vec<Feature>,
    pub accumulator: Option<Frame>,
}

/// What a frame brings beside its slot.
pub(super) struct Errand {
    pub number: u64,
    pub drawing: Option<(Findings, StageTimes)>,
    pub new_settings: Option<Arc<Settings>>,
}

pub(super) struct Tail<S: Slot> {
    pub tracker: Option<Tracker<S::ProbeKernels>>,
    pub matcher: Option<Matcher<S::MatchKernels>>,
    pub designer: Option<Designer>,
    /// Whether results are drawn, and the recent times for the panel if that is.
    pub draws_results: bool,
    pub panel: Option<Arc<Mutex<StageTimes>>>,
}

impl<S: Slot> Tail<S> {
    /// Frames must come in order: each starts from the tracks that the last one left.
    pub fn run(&mut self, slot: &mut S, errand: Errand) -> Result<Found> {
        let Errand { number, drawing, new_settings } = errand;
        if let Some(settings) = new_settings {
            self.tracker.iter_mut().for_each(|tracker| tracker.retune(&settings.probe));
            self.matcher.iter_mut().for_each(|matcher| matcher.retune(&settings.matching));
        }
        let mut found = Found::default();
        if self.tracker.is_some() || self.matcher.is_some() || self.designer.is_some() {
            slot.mark(None)?;
        }
        if self.tracker.is_some() || self.matcher.is_some() {
            slot.build_pyramids()?;
        }
        if let Some(tracker) = &mut self.tracker {
            found.probes = tracker.advance(&slot.pyramids(), number)?;
            found.accumulator = tracker.accumulator()?;
            slot.mark(Some(Stage::Probe))?;
        }
        if let Some(matcher) = &mut self.matcher {
            (found.targets, found.keypoints) = matcher.advance(slot.pyramids().luma, number)?;
            slot.mark(Some(Stage::Match))?;
        }
        if let Some(designer) = &mut self.designer {
            let given = drawing.map(|(Findings { probes, targets, keypoints, .. }, times)| {
                found = Found { probes, targets, keypoints, accumulator: None };
                times
            });
            let recent = self.panel.as_ref().map(|panel| {
                let mut recent = crate::locked(panel);
                given.iter().for_each(|times| recent.follow(times));
                *recent
            });
            let times: Vec<_> = recent
                .unwrap_or_default()
                .iter()
                .map(|(stage, time)| (stage.name(), time))
                .collect();
            let shown = if self.draws_results { &found } else { &Found::default() };
            let (shapes, atlas) =
                designer.lay_out(&shown.probes, &shown.targets, &shown.keypoints, &times);
            if !shapes.is_empty() {
                slot.draw(shapes, atlas)?;
            }
            slot.mark(Some(Stage::Overlay))?;
        }
        slot.unload()?;
        Ok(found)
    }
}
