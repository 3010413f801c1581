//! All settings, by section, from a TOML file or from `section.key=value`.

mod file;

use std::path::Path;

use super::{InputParams, LiveParams, OutputParams};
use crate::lighting::LightingParams;
use crate::parameter::{Kind, Section, Spec, Value, parameters};
use crate::segment::SegmentParams;
use crate::toml_file::normalised;
use crate::{
    Backend, Device, EnhanceMode, EnhanceParams, Error, MatchParams, OverlayParams, ProbeParams,
    Result, probe,
};

parameters! {
    /// Settings of the engine itself.
    pub struct EngineParams {
        /// The processor to run on.
        backend: Backend = Backend::Auto, Backend::KIND;
        /// Which of the visible GPUs to run on, counted from 0.
        gpu: u32 = 0, Kind::Count(0, 63);
        /// Frames in flight: 1 has the least delay, 2 is double buffering, and 3 also overlaps the
        /// download. 0 means 3 on CUDA and 2 on the CPU.
        slots: u32 = 0, Kind::Count(0, 16);
    }
}

impl EngineParams {
    #[doc(hidden)]
    pub fn open_device(&self) -> Result<Device> {
        Device::open_numbered(self.backend, self.gpu as usize)
    }
}

/// Everything that an [`Engine`](crate::Engine) can be told. By default no stage is enabled.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// The `[engine]` section.
    pub engine: EngineParams,
    /// The `[enhance]` section.
    pub enhance: EnhanceParams,
    /// The `[probe]` section.
    pub probe: ProbeParams,
    /// The `[match]` section.
    pub matching: MatchParams,
    /// The `[overlay]` section.
    pub overlay: OverlayParams,
    /// Sections that only the program reads.
    pub(crate) input: InputParams,
    pub(crate) live: LiveParams,
    pub(crate) output: OutputParams,
    pub(crate) lighting: LightingParams,
    #[doc(hidden)]
    pub segment: SegmentParams,
    /// Whether enhancement was switched off in so many words.
    enhance_declined: bool,
    /// Whether its mode was chosen in so many words.
    mode_is_named: bool,
    /// Whether the GPU was.
    pub(crate) gpu_is_named: bool,
}

impl Settings {
    /// The keys that can change from frame to frame without a stage starting afresh.
    #[doc(hidden)]
    pub const DIALS: [&str; 17] = [
        "enhance.strength",
        "enhance.split",
        "enhance.max_gain",
        "enhance.brightness",
        "enhance.dehaze",
        "enhance.denoise",
        "enhance.gain",
        "enhance.offset",
        "probe.tracking",
        "probe.focal_px",
        "probe.flange_mirrored",
        "match.tracking",
        "match.min_inliers",
        "match.focal_px",
        "match.target_width",
        "match.distortion",
        "match.principal_point",
    ];

    /// Sets `section.key` from text, as `--set` does.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        self.assign(key, |kind| kind.parse(value))
    }

    /// Sets `section.key` to a value.
    #[doc(hidden)]
    pub fn put(&mut self, key: &str, value: Value) -> Result<()> {
        self.assign(key, |kind| {
            if kind.admits(&value) { Ok(value) } else { Err(format!("expected {kind}")) }
        })
    }

    /// The value of `section.key`.
    #[doc(hidden)]
    pub fn get(&self, key: &str) -> Option<Value> {
        let (section, key) = key.split_once('.')?;
        self.sections().into_iter().find(|(name, _)| *name == section)?.1.get(key)
    }

    pub(super) fn differs_only_in_dials(&self, other: &Self) -> bool {
        let mut turned = self.clone();
        let is_copied = Self::DIALS
            .iter()
            .all(|key| other.get(key).is_some_and(|value| turned.put(key, value).is_ok()));
        (turned.enhance.mode, turned.mode_is_named) = (self.enhance.mode, other.mode_is_named);
        turned.gpu_is_named = other.gpu_is_named;
        // A denoiser has memory of its own.
        is_copied
            && turned == *other
            && (self.enhance.denoise > 0.0) == (other.enhance.denoise > 0.0)
    }

    /// Enhances if nothing else is asked for.
    #[doc(hidden)]
    pub fn default_to_enhancing(&mut self) {
        self.enhance.enabled |= !self.enhance_declined
            && !self.probe.enabled
            && self.matching.targets.is_empty()
            && !self.matching.keypoints;
    }

    /// How many earlier frames can bear on a frame's results.
    pub(crate) fn memory(&self) -> u64 {
        /// By then the enhancement's history has faded to within one level.
        const FADING: u64 = 64;
        match self.probe.enabled {
            // A place is one in the first frame, and an id counts from there.
            true if !self.probe.start.is_empty() || self.lighting.ball >= 0.0 => u64::MAX,
            true => probe::MEMORY.max(FADING),
            false => FADING,
        }
    }

    /// The files that are read.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = &Path> {
        let others = [&self.enhance.mask, &self.overlay.pin, &self.segment.transfer];
        self.matching.targets.iter().chain(others).map(Path::new)
    }

    #[doc(hidden)]
    pub fn sections(&self) -> [(&'static str, &dyn Section); 10] {
        [
            ("engine", &self.engine),
            ("enhance", &self.enhance),
            ("probe", &self.probe),
            ("match", &self.matching),
            ("overlay", &self.overlay),
            ("input", &self.input),
            ("live", &self.live),
            ("output", &self.output),
            ("lighting", &self.lighting),
            ("segment", &self.segment),
        ]
    }

    /// Fields are public, so their limits are checked again here.
    pub(crate) fn validate(&self) -> Result<()> {
        for (name, section) in self.sections() {
            for Spec { name: key, kind, .. } in section.specs() {
                if let Some(value) = section.get(key).filter(|value| !kind.admits(value)) {
                    return Err(Error::Usage(format!(
                        "{name}.{key}: expected {kind}, not \"{value}\""
                    )));
                }
            }
        }
        self.enhance
            .conflict()
            .or_else(|| self.probe.conflict())
            .or_else(|| self.matching.conflict())
            .or_else(|| self.input.conflict())
            .or_else(|| self.lighting.conflict())
            .or_else(|| self.segment.conflict())
            .map_or(Ok(()), |conflict| Err(Error::Usage(conflict)))
    }

    fn assign(
        &mut self,
        key: &str,
        read: impl FnOnce(Kind) -> Result<Value, String>,
    ) -> Result<()> {
        let tidy = normalised(key);
        let (name, field) = tidy.split_once('.').unwrap_or_default();
        let section: &mut dyn Section = match name {
            "engine" => &mut self.engine,
            "enhance" => &mut self.enhance,
            "probe" => &mut self.probe,
            "match" => &mut self.matching,
            "overlay" => &mut self.overlay,
            "input" => &mut self.input,
            "live" => &mut self.live,
            "output" => &mut self.output,
            "lighting" => &mut self.lighting,
            "segment" => &mut self.segment,
            _ => return Err(self.unknown(key)),
        };
        let Some(spec) = section.specs().iter().find(|spec| spec.name == field) else {
            return Err(self.unknown(key));
        };
        section
            .put(field, read(spec.kind).map_err(|cause| Error::Usage(format!("{tidy}: {cause}")))?);
        match (name, field) {
            ("enhance", "enabled") => self.enhance_declined = !self.enhance.enabled,
            ("engine", "gpu") => self.gpu_is_named = true,
            ("enhance", "mode") => self.mode_is_named = true,
            ("enhance", key) if EnhanceParams::STOCK_KEYS.contains(&key) && !self.mode_is_named => {
                self.enhance.mode = EnhanceMode::Stock
            }
            _ => {}
        }
        Ok(())
    }

    fn unknown(&self, key: &str) -> Error {
        // Seeking the nearest to a whole file of text would take seconds.
        let key = &key[..key.floor_char_boundary(60)];
        let tidy = normalised(key);
        let field = tidy.rsplit('.').next().unwrap_or_default();
        let known = self
            .sections()
            .into_iter()
            .flat_map(|(name, section)| section.specs().iter().map(move |spec| (name, spec.name)));
        // The right key in the wrong section, or in none, is as near as a slip of the pen.
        let distance = |(name, own): &(&str, &str)| {
            let whole = strsim::damerau_levenshtein(&tidy, &format!("{name}.{own}"));
            let longer = if own.contains(field) && tidy.starts_with(name) { 3 } else { usize::MAX };
            whole
                .min(longer)
                .min(2 + 2 * strsim::damerau_levenshtein(field, own))
                .min(2 + strsim::damerau_levenshtein(&tidy, name))
        };
        let (name, own) = known.min_by_key(distance).unwrap_or_default();
        Error::Usage(format!("unknown setting {key}; did you mean {name}.{own}?"))
    }
}

#[cfg(test)]
mod tests {
    use std::fmt::Write;

    use super::*;

    /// With `OWLIGHT_BLESS=1` it rewrites the page's tables.
    #[test]
    fn the_settings_page_matches_the_declarations() {
        let page = include_str!("../../../docs/settings.md");
        let mut fresh = page.split("\n## ").next().unwrap().to_owned();
        for (name, section) in Settings::default().sections() {
            write!(
                fresh,
                "\n## {name}\n\n| Key | Default | Takes | Meaning |\n| --- | --- | --- | --- |\n"
            )
            .unwrap();
            for Spec { name: key, about, kind } in section.specs() {
                writeln!(fresh, "| `{key}` | {} | {kind} | {about} |", section.get(key).unwrap())
                    .unwrap();
            }
        }
        if std::env::var_os("OWLIGHT_BLESS").is_some() {
            return std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/settings.md"), fresh)
                .unwrap();
        }
        assert!(page == fresh, "docs/settings.md is stale; run this test with OWLIGHT_BLESS=1");
    }
}
