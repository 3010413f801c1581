//! `owlight bench`: the demo scene as NV12, from the device's fastest host memory and back.

mod papers;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use clap::Args;
use serde::Serialize;

use super::options::{SettingFlags, backend_line};
use super::{print, tell};
use crate::report::{Metrics, Summary};
use crate::scene::{self, Scene, Size};
use crate::{Backend, Device, Engine, EnhanceMode, Error, Frame, Result, Settings, Stage};

/// Frames that are rendered, and then played forwards and backwards.
const CLIP: u64 = 16;
const WARM_UP: u64 = 8;

#[derive(Clone, Copy)]
struct Case {
    name: &'static str,
    enhance: Option<EnhanceMode>,
    probe: bool,
    target: bool,
}

const COPY: Case = Case { name: "copy", enhance: None, probe: false, target: false };
const CASES: [Case; 6] = [
    COPY,
    Case { name: "msr", enhance: Some(EnhanceMode::Msr), ..COPY },
    Case { name: "auto", enhance: Some(EnhanceMode::Auto), ..COPY },
    Case { name: "probe", probe: true, ..COPY },
    Case { name: "match", target: true, ..COPY },
    Case { name: "all", enhance: Some(EnhanceMode::Auto), probe: true, target: true },
];

#[derive(Args)]
pub struct Bench {
    /// The cases to run; all of them by default. `copy` runs no stage, and is the bus's ceiling.
    #[arg(value_parser = CASES.map(|case| case.name))]
    cases: Vec<String>,
    /// The picture's size: WIDTHxHEIGHT, or a height such as 2160p. May be repeated.
    #[arg(long = "size", value_name = "SIZE", default_value = "1080p")]
    sizes: Vec<Size>,
    /// How long to time each row.
    #[arg(long, default_value_t = 1.0)]
    seconds: f64,
    /// Time single methods on their papers' loads, in place of the pipeline.
    #[arg(long, conflicts_with = "cases")]
    papers: bool,
    /// Print one JSON object for each row.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    settings: SettingFlags,
}

#[derive(Serialize)]
struct Row {
    case: &'static str,
    size: [usize; 2],
    slots: u32,
    /// The share of frames in which all that was looked for was found.
    found: Option<f64>,
    #[serde(flatten)]
    summary: Summary,
}

impl Bench {
    pub fn execute(self) -> Result<()> {
        let settings = self.settings.resolve(|_| {})?;
        let duration = Duration::try_from_secs_f64(self.seconds)
            .map_err(|_| Error::Usage("--seconds: expected a number from 0 up".into()))?;
        let device = settings.engine.open_device()?;
        tell(backend_line(&device));
        if self.papers {
            return papers::time(&device, duration, self.json);
        }
        let on_gpu = device.backend() == Backend::Cuda;
        let slot_counts = match settings.engine.slots {
            0 => 1..=if on_gpu { 3 } else { 2 },
            slots => slots..=slots,
        };
        let chosen = |case: &&Case| {
            if self.cases.is_empty() {
                on_gpu || case.name != COPY.name
            } else {
                self.cases.iter().any(|name| name == case.name)
            }
        };
        if !self.json {
            print(
                "size       case   slots  frames/s  latency p50    p99   found   median ms of each stage",
            )?;
        }
        for &size in &self.sizes {
            let scene = Scene::new(size);
            let clip: Vec<_> =
                (0..CLIP).map(|number| scene.frame(number, &device)).collect::<Result<_>>()?;
            for (case, slots) in CASES
                .iter()
                .filter(chosen)
                .flat_map(|case| slot_counts.clone().map(move |slots| (case, slots)))
            {
                let row = case.time(&device, settings.clone(), slots, &clip, duration)?;
                print(if self.json {
                    serde_json::json!(row).to_string()
                } else {
                    row.to_string()
                })?;
            }
        }
        Ok(())
    }
}

impl Case {
    fn time(
        &self,
        device: &Device,
        mut settings: Settings,
        slots: u32,
        clip: &[Frame],
        duration: Duration,
    ) -> Result<Row> {
        (settings.engine.slots, settings.probe.enabled) = (slots, self.probe);
        (settings.enhance.enabled, settings.enhance.mode) =
            (self.enhance.is_some(), self.enhance.unwrap_or_default());
        let mut engine = Engine::with_targets(
            device,
            &settings,
            self.target
                .then(|| scene::target(device, &settings.matching))
                .transpose()?
                .into_iter()
                .collect(),
        )?;

        let (mut metrics, mut found, mut start) = (Metrics::default(), 0, Instant::now());
        let mut submitted = VecDeque::new();
        for number in 0.. {
            let phase = number % (2 * CLIP - 2);
            submitted.push_back(Instant::now());
            engine.submit(clip[phase.min(2 * CLIP - 2 - phase) as usize].clone(), number)?;
            let Some(finished) = (if engine.is_full() { engine.take()? } else { None }) else {
                continue;
            };
            let latency = submitted.pop_front().map_or(Duration::ZERO, |then| then.elapsed());
            if finished.number < WARM_UP {
                start = Instant::now();
                continue;
            }
            metrics.frames_in += 1;
            metrics.record_frame(&finished, latency);
            found += u32::from(
                self.probe != finished.probes.is_empty()
                    && self.target != finished.targets.is_empty(),
            );
            if start.elapsed() >= duration {
                break;
            }
        }
        Ok(Row {
            case: self.name,
            size: [clip[0].format().width, clip[0].format().height],
            slots,
            found: (self.probe || self.target)
                .then(|| f64::from(found) / metrics.frames_out as f64),
            summary: metrics.summary(device, start.elapsed()),
        })
    }
}

impl std::fmt::Display for Row {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self {
            case,
            size: [width, height],
            slots,
            found,
            summary: Summary { fps, latency, stages, .. },
        } = self;
        let (size, found) = (
            format!("{width}x{height}"),
            found.map_or("-".into(), |share| format!("{:.0}%", share * 100.0)),
        );
        write!(
            out,
            "{size:<11}{case:<7}{slots:>5}{fps:>10.1}{:>13.3}{:>7.2}{found:>8} ",
            latency.p50_ms, latency.p99_ms
        )?;
        stages.iter().try_for_each(|(&stage, times)| {
            write!(out, "  {} {:.3}", Stage::name(stage), times.p50_ms)
        })
    }
}
