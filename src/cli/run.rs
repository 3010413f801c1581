//! `owlight run`.

use std::path::PathBuf;

use clap::Args;

use super::audience::{Gallery, WatchFlags};
use super::options::{OutputFlags, SettingFlags};
use super::probes::ProbeFlags;
use super::route::Route;
use super::tell;
use crate::media::input;
use crate::media::output::Guard;
use crate::{Engine, Result};

#[derive(Args)]
pub struct Run {
    /// A video file, a still, numbered stills (plate.%04d.exr, plate.####.dpx), udp://HOST:PORT,
    /// rtsp://, srt://, an SDP file, camera:0 or gst:PIPELINE.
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
    watch: WatchFlags,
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
        let mut guard = Guard::new(inputs.chain(settings.inputs().map(PathBuf::from)));
        let route = Route::check(&self.outputs, &self.probes, &settings, &mut guard)?;
        let gallery = Gallery::open(&self.watch, &mut guard)?;
        let audience = gallery.audience(&self.input.to_string_lossy(), None);
        let engine = Engine::new(&settings)?;
        let setup = route.setup(&audience, engine.device(), &settings);
        let summary =
            route.pump(&self.input, input::open(&self.input, &setup)?, engine, &setup, &audience);
        let closed = gallery.close();
        summary.map(tell).and(closed)
    }
}
