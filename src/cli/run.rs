//! `owlight run`.

use std::path::PathBuf;

use clap::Args;

use super::options::{OutputFlags, SettingFlags};
use super::probes::ProbeFlags;
use super::pump::Route;
use crate::media::input;
use crate::{Engine, Result};

#[derive(Args)]
pub struct Run {
    /// A video file, a still, or numbered stills (plate.%04d.exr, plate.####.dpx).
    input: PathBuf,
    /// Brighten dark pictures and clear hazy ones. This is the default if no stage is named.
    #[arg(long)]
    enhance: bool,
    /// Track chrome and grey balls.
    #[arg(long)]
    probe: bool,
    /// A picture to look for, or a model from `owlight train`. May be repeated.
    #[arg(long = "target", value_name = "IMAGE_OR_MODEL")]
    targets: Vec<String>,
    #[command(flatten)]
    outputs: OutputFlags,
    #[command(flatten)]
    probes: ProbeFlags,
    #[command(flatten)]
    settings: SettingFlags,
}

impl Run {
    pub fn execute(self) -> Result<()> {
        let mut settings = self.settings.resolve(|settings| {
            settings.enhance.enabled |= self.enhance;
            settings.probe.enabled |= self.probe;
            if !self.targets.is_empty() {
                settings.matching.targets.clone_from(&self.targets);
            }
            self.outputs.apply(settings);
            self.probes.apply(settings);
        })?;
        settings.default_to_enhancing();
        let inputs = input::files(&self.input).into_iter().chain(self.settings.config.clone());
        let route = Route::check(&self.outputs, &self.probes, &settings, inputs)?;
        let engine = Engine::new(&settings)?;
        let source = input::open(&self.input, engine.device(), &settings.input)?;
        route.pump(&self.input, source, engine)
    }
}
