//! All settings, by section, from a TOML file or from `section.key=value`.

use std::io::Read;
use std::path::Path;

use crate::frame::InputParams;
use crate::lighting::LightingParams;
use crate::parameter::{Kind, Section, Spec, Value, parameters};
use crate::{Backend, EnhanceParams, Error, MatchParams, OverlayParams, ProbeParams, Result};

const LARGEST_FILE: u64 = 1 << 20;

parameters! {
    /// Settings of the engine itself.
    pub struct EngineParams {
        /// The processor to run on.
        backend: Backend = Backend::Auto, Backend::KIND;
        /// Frames in flight: 1 has the least delay, 2 is double buffering, and 3 also overlaps the
        /// download. 0 means 3 on CUDA and 2 on the CPU.
        slots: u32 = 0, Kind::Count(0, 16);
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
    pub(crate) lighting: LightingParams,
    /// Whether enhancement was switched off in so many words.
    enhance_declined: bool,
}

impl Settings {
    /// Reads a TOML file. A stage's section enables it, unless it says `enabled = false`; paths in
    /// the file are relative to its folder.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let named =
            |cause: &dyn std::fmt::Display| Error::Usage(format!("{}: {cause}", path.display()));
        let mut bytes = Vec::new();
        let read = std::fs::File::open(path)
            .and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes));
        read.map_err(|cause| Error::Usage(Error::reading(path, cause).to_string()))?;
        if bytes.len() as u64 > LARGEST_FILE {
            return Err(named(&"a settings file may be 1 MiB at most"));
        }
        let text = std::str::from_utf8(&bytes)
            .map_err(|_| named(&"it is not UTF-8 text; save it as UTF-8"))?;
        Self::from_toml(text.trim_start_matches('\u{feff}'), path.parent().unwrap_or(Path::new("")))
            .map_err(|cause| named(&cause))
    }

    fn from_toml(text: &str, folder: &Path) -> Result<Self> {
        let table: toml::Table = text.parse().map_err(|error| syntax_error(text, &error))?;
        let mut settings = Self::default();
        for (section, entries) in &table {
            let Some(entries) = entries.as_table() else {
                return Err(settings.unknown(section));
            };
            match &*normalised(section) {
                "enhance" => settings.enhance.enabled = true,
                "probe" => settings.probe.enabled = true,
                name if entries.is_empty()
                    && !settings.sections().iter().any(|(known, _)| *known == name) =>
                {
                    return Err(settings.unknown(section));
                }
                _ => {}
            }
            for (key, value) in entries {
                settings.assign(&format!("{section}.{key}"), |kind| {
                    from_toml_value(kind, value, folder)
                })?;
            }
        }
        Ok(settings)
    }

    /// Sets `section.key` from text, as `--set` does.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        self.assign(key, |kind| kind.parse(value))
    }

    /// Enhances if nothing else is asked for.
    pub(crate) fn default_to_enhancing(&mut self) {
        self.enhance.enabled |= !self.enhance_declined
            && !self.probe.enabled
            && self.matching.targets.is_empty()
            && !self.matching.keypoints;
    }

    /// The files that are read.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = &Path> {
        self.matching.targets.iter().chain([&self.enhance.mask, &self.overlay.pin]).map(Path::new)
    }

    pub(crate) fn sections(&self) -> [(&'static str, &dyn Section); 7] {
        [
            ("engine", &self.engine),
            ("enhance", &self.enhance),
            ("probe", &self.probe),
            ("match", &self.matching),
            ("overlay", &self.overlay),
            ("input", &self.input),
            ("lighting", &self.lighting),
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
            "lighting" => &mut self.lighting,
            _ => return Err(self.unknown(key)),
        };
        let Some(spec) = section.specs().iter().find(|spec| spec.name == field) else {
            return Err(self.unknown(key));
        };
        section
            .put(field, read(spec.kind).map_err(|cause| Error::Usage(format!("{tidy}: {cause}")))?);
        if tidy == "enhance.enabled" {
            self.enhance_declined = !self.enhance.enabled;
        }
        Ok(())
    }

    fn unknown(&self, key: &str) -> Error {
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

fn normalised(key: &str) -> String {
    key.trim().to_ascii_lowercase().replace('-', "_")
}

fn from_toml_value(kind: Kind, value: &toml::Value, folder: &Path) -> Result<Value, String> {
    let path = |value: &toml::Value| match value.as_str() {
        Some("") => Ok(String::new()),
        Some(path) => Ok(folder.join(path).to_string_lossy().into_owned()),
        None => Err(format!("expected {kind}, in quotes, not {value}")),
    };
    match (kind, value) {
        (Kind::Path, _) => path(value).map(Value::Text),
        (Kind::Paths, toml::Value::Array(items)) => {
            items.iter().map(path).collect::<Result<_, _>>().map(Value::Texts)
        }
        (Kind::Paths, _) => Ok(Value::Texts(vec![path(value)?])),
        (_, toml::Value::String(text)) => kind.parse(text),
        _ => kind.parse(&value.to_string()),
    }
}

fn syntax_error(text: &str, error: &toml::de::Error) -> Error {
    let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or_default();
    let number = before.matches('\n').count();
    let line = text.lines().nth(number).unwrap_or_default();
    let decimal_comma = !line.contains('[')
        && line.as_bytes().windows(3).any(|three| {
            three[0].is_ascii_digit() && three[1] == b',' && three[2].is_ascii_digit()
        });
    let cause =
        if decimal_comma { "write a decimal point, not a comma" } else { error.message().trim() };
    Error::Usage(format!("line {}, `{:.60}`: {cause}", number + 1, line.trim()))
}

#[cfg(test)]
mod tests {
    use std::fmt::Write;

    use super::*;

    /// With `OWLIGHT_BLESS=1` it rewrites the page's tables.
    #[test]
    fn the_settings_page_matches_the_declarations() {
        let page = include_str!("../../docs/settings.md");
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
