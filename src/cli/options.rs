//! Flags that several subcommands share.

use std::path::PathBuf;

use clap::Args;

use super::tell;
use crate::{Backend, Device, Error, Result, Settings};

#[derive(Args)]
#[command(next_help_heading = "Settings")]
pub struct SettingFlags {
    /// A TOML file of settings; flags override it.
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// One setting, such as enhance.strength=0.7. May be repeated.
    #[arg(long = "set", value_name = "SECTION.KEY=VALUE")]
    assignments: Vec<String>,
    /// Where to run: auto takes CUDA if it works, and otherwise the CPU.
    #[arg(long, value_name = "auto|cuda|cpu")]
    backend: Option<Backend>,
}

impl SettingFlags {
    /// The file's settings, then the subcommand's own flags, then `--set`.
    pub fn resolve(&self, own_flags: impl FnOnce(&mut Settings)) -> Result<Settings> {
        let mut settings =
            self.config.as_ref().map(Settings::from_file).transpose()?.unwrap_or_default();
        own_flags(&mut settings);
        for assignment in &self.assignments {
            let malformed =
                || Error::Usage(format!("--set {assignment}: expected SECTION.KEY=VALUE"));
            let (key, value) = assignment.split_once('=').ok_or_else(malformed)?;
            settings.set(key, value)?;
        }
        settings.engine.backend = self.backend.unwrap_or(settings.engine.backend);
        settings.validate().map(|()| settings)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Outputs")]
pub struct OutputFlags {
    /// A video (.mp4 .mkv .mov .ts .y4m), a still, numbered stills (out.%04d.png), display, null,
    /// or - for Y4M on standard output. May be repeated.
    #[arg(short, long = "output", value_name = "OUTPUT")]
    pub outputs: Vec<PathBuf>,
    /// Write one JSON record for each frame; - is standard output.
    #[arg(long, value_name = "FILE.jsonl")]
    pub results: Option<PathBuf>,
    /// Write the run's latency figures; - is standard output.
    #[arg(long, value_name = "FILE.json")]
    pub metrics: Option<PathBuf>,
    /// Draw nothing over the picture.
    #[arg(long)]
    no_overlay: bool,
    /// Stop after this many frames.
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub frames: Option<u64>,
}

impl OutputFlags {
    pub fn apply(&self, settings: &mut Settings) {
        if self.no_overlay {
            (settings.overlay.enabled, settings.overlay.latency) = (false, false);
        }
    }
}

/// Says in one line which backend runs, and why if it is the second choice.
pub fn announce(device: &Device) {
    let reason =
        device.fallback_reason().map(|reason| format!(", since {reason}")).unwrap_or_default();
    tell(format_args!("backend: {device:?}{reason}"));
}
