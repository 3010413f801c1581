//! `owlight train`.

use std::path::PathBuf;
use std::time::Instant;

use clap::Args;

use super::options::{SettingFlags, backend_line};
use super::tell;
use crate::media::output::Guard;
use crate::planar::Target;
use crate::{MatchMethod, Result};

#[derive(Args)]
pub struct Train {
    /// The target's picture, face on and cropped to its edges.
    image: PathBuf,
    /// The model to write, which `owlight run --target` then takes.
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    #[command(flatten)]
    settings: SettingFlags,
}

impl Train {
    pub fn execute(self) -> Result<()> {
        let settings =
            self.settings.resolve(|settings| settings.matching.method = MatchMethod::Ferns)?;
        Guard::new([self.image.clone()].into_iter().chain(self.settings.config))
            .claim(&self.output)?;
        let (device, start) = (settings.engine.open_device()?, Instant::now());
        let classes = Target::open(&self.image, &device, &settings.matching)?.save(&self.output)?;
        tell(backend_line(&device));
        tell(format_args!(
            "wrote {} with {classes} classes in {:.2} s",
            self.output.display(),
            start.elapsed().as_secs_f32()
        ));
        Ok(())
    }
}
