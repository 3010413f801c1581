//! What a run makes of its balls: maps, crops, measurements, and the search's accumulator.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use clap::Args;

use super::tell;
use crate::frame::{Plane, Radiance, Rgb};
use crate::lighting::{LightingParams, Map, Mirror, Reading};
use crate::media::output::{Series, still};
use crate::media::pattern::ranges;
use crate::media::{Picture, exr, extension};
use crate::{Error, Finished, Probe, ProbeSearch, Result, Settings};

#[derive(Args, Default)]
pub struct ProbeFlags {
    /// Write the chrome ball's light as a lat-long map; map.%04d.exr writes one for each frame.
    #[arg(long, value_name = "FILE.exr")]
    pub envmap: Option<PathBuf>,
    /// Write that ball as a stabilised square, in linear EXR or as an ordinary still.
    #[arg(long, value_name = "FILE")]
    crop: Option<PathBuf>,
    /// Run the paper's exhaustive search, and write its best sum for each centre as a still.
    #[arg(long, value_name = "FILE.png")]
    accumulator: Option<PathBuf>,
    /// Whether other frames of the shot are run elsewhere, so that these may well show no ball.
    #[arg(skip)]
    pub is_chunk: bool,
}

impl ProbeFlags {
    pub fn apply(&self, settings: &mut Settings) {
        settings.probe.enabled |=
            self.envmap.is_some() || self.crop.is_some() || self.accumulator.is_some();
        if self.accumulator.is_some() {
            (settings.probe.search, settings.probe.accumulator) = (ProbeSearch::Exhaustive, true);
        }
    }
}

/// Chooses the ball to map, and keeps to it.
pub struct Studio {
    params: LightingParams,
    focal_px: f32,
    chosen: Option<u32>,
}

impl Studio {
    pub fn new(settings: &Settings) -> Self {
        let params = settings.lighting.clone();
        Self {
            chosen: (params.ball >= 0.0).then_some(params.ball as u32),
            params,
            focal_px: settings.probe.focal_px,
        }
    }

    pub fn mirror(&self, source: &Picture, probe: &Probe) -> Result<Mirror> {
        let light = source.radiance([probe.x, probe.y], Mirror::reach(probe))?;
        Ok(Mirror::new(light, probe, source.frame.format(), self.focal_px, &self.params))
    }

    /// The ball that was chosen before; else the surest chrome one. A ball that looks grey is taken
    /// only if it is alone and none was ever chosen.
    pub fn choose(&mut self, source: &Picture, probes: &[Probe]) -> Result<Option<Mirror>> {
        let held = probes.iter().find(|probe| Some(probe.id) == self.chosen);
        let mut ranked: Vec<_> = probes.iter().filter(|_| self.params.ball < 0.0).collect();
        ranked.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
        for probe in held.into_iter().chain(ranked) {
            let mirror = self.mirror(source, probe)?;
            if held.is_some() || mirror.is_chrome() {
                self.chosen = Some(probe.id);
                return Ok(Some(mirror));
            }
            if self.chosen.is_none() && probes.len() == 1 {
                return Ok(Some(mirror));
            }
        }
        Ok(None)
    }
}

pub struct ProbeOutputs {
    studio: Studio,
    maps: Option<Series>,
    crops: Option<Series>,
    accumulators: Option<Series>,
    /// Whether the run has failed, if it ends before a ball is unwrapped.
    needs_ball: bool,
    /// The frames that had no ball to map.
    gaps: Vec<RangeInclusive<u64>>,
}

impl ProbeOutputs {
    pub fn new(flags: &ProbeFlags, settings: &Settings) -> Result<Self> {
        let series = |path: &Option<PathBuf>, takes_exr: bool, takes_stills: bool, advice: &str| {
            match path {
                Some(path)
                    if takes_exr && extension(path) == "exr"
                        || takes_stills && still::can_write(path) =>
                {
                    Ok(Some(Series::parse(path)))
                }
                Some(path) => Err(Error::Usage(format!(
                    "cannot write {}: end it in {advice}",
                    path.display()
                ))),
                None => Ok(None),
            }
        };
        Ok(Self {
            studio: Studio::new(settings),
            maps: series(&flags.envmap, true, false, ".exr, which holds light above white")?,
            crops: series(&flags.crop, true, true, ".exr, .png, .jpg or .tif")?,
            accumulators: series(&flags.accumulator, false, true, ".png, .jpg or .tif")?,
            needs_ball: !flags.is_chunk,
            gaps: Vec::new(),
        })
    }

    pub fn files(&self) -> impl Iterator<Item = &Series> {
        self.maps.iter().chain(&self.crops).chain(&self.accumulators)
    }

    /// Whether source pictures must be kept until their frames are finished.
    pub fn reads_sources(&self) -> bool {
        self.unwraps() || self.studio.params.report
    }

    fn unwraps(&self) -> bool {
        self.maps.is_some() || self.crops.is_some()
    }

    /// Writes a frame's files, and returns a reading for each ball if they are wanted.
    pub fn write(&mut self, finished: &Finished, source: Option<&Picture>) -> Result<Vec<Reading>> {
        let (number, probes) = (finished.number, &finished.probes);
        if let Some((series, picture)) =
            self.accumulators.as_ref().zip(finished.accumulator.as_ref())
        {
            still::save(picture, &series.path(number))?;
        }
        let Some(source) = source else { return Ok(Vec::new()) };
        if self.unwraps() {
            match self.studio.choose(source, probes)? {
                Some(mirror) => self.unwrap(&mirror, source, number)?,
                None => self.note_gap(number),
            }
        }
        let read =
            |probe| Ok(self.studio.mirror(source, probe)?.read(self.studio.params.lights as usize));
        probes.iter().filter(|_| self.studio.params.report).map(read).collect()
    }

    fn unwrap(&mut self, mirror: &Mirror, source: &Picture, number: u64) -> Result<()> {
        let params = &self.studio.params;
        if let Some(series) = &self.maps {
            exr::write(
                &series.path(number),
                &mirror.map(params.map_width as usize),
                source.chromaticities(),
            )?;
        }
        if let Some(series) = &self.crops {
            save(&series.path(number), &mirror.crop(params.crop_size as usize), source)?;
        }
        self.needs_ball = false;
        Ok(())
    }

    fn note_gap(&mut self, number: u64) {
        // An earlier run's file must not pass for this frame's.
        for series in self
            .maps
            .iter()
            .chain(&self.crops)
            .filter(|series| matches!(series, Series::Numbered(_)))
        {
            let _ = std::fs::remove_file(series.path(number));
        }
        match self.gaps.last_mut().filter(|gap| gap.end() + 1 == number) {
            Some(gap) => *gap = *gap.start()..=number,
            None => self.gaps.push(number..=number),
        }
    }

    pub fn close(&self, input: &Path) -> Result<()> {
        if self.needs_ball && !self.gaps.is_empty() {
            return Err(no_ball(input));
        }
        if !self.gaps.is_empty() {
            tell(format_args!("warning: no ball, and so no file, for {}", ranges(&self.gaps)));
        }
        Ok(())
    }
}

pub fn no_ball(input: &Path) -> Error {
    Error::Media(format!(
        "no ball to unwrap was found in {}; point at it with --set probe.start=X,Y",
        input.display()
    ))
}

fn save(path: &Path, crop: &Map, source: &Picture) -> Result<()> {
    if extension(path) == "exr" {
        return exr::write(path, crop, source.chromaticities());
    }
    let pixels =
        Plane::from_fn(crop.width, crop.height, |x, y| Rgb::from_column_slice(&crop[(x, y)][..3]));
    still::save(&Radiance { pixels, origin: [0; 2], white: 1.0 }.developed()?, path)
}
