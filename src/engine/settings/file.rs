//! Settings as TOML.

use std::path::Path;

use super::Settings;
use crate::engine::presets;
use crate::parameter::{Kind, Section, Spec, Value};
use crate::toml_file::{self, normalised};
use crate::{Error, Result};

impl Settings {
    /// Reads a TOML file. A stage's section enables it, unless it says `enabled = false`; paths in
    /// the file are relative to its folder. Where no file has the name of a preset, such as
    /// `uav-night`, the name means that preset.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let mut settings = Self::default();
        settings.read_file(path.as_ref()).map(|()| settings)
    }

    /// Overrides these settings with a file's.
    pub(crate) fn read_file(&mut self, path: &Path) -> Result<()> {
        let preset = presets::named(path).filter(|_| !path.exists());
        self.read_table(
            &preset.map_or_else(
                || toml_file::read(path).map_err(|error| presets::hint(path, error)),
                Ok,
            )?,
            path.parent().unwrap_or(Path::new("")),
        )
        .map_err(|cause| Error::Usage(format!("{}: {cause}", path.display())))
    }

    /// Overrides these settings with a table of sections, whose paths are relative to `folder`.
    pub(crate) fn read_table(&mut self, table: &toml::Table, folder: &Path) -> Result<()> {
        for (section, entries) in table {
            let Some(entries) = entries.as_table() else { return Err(self.unknown(section)) };
            match &*normalised(section) {
                "enhance" => self.enhance.enabled = true,
                "probe" => self.probe.enabled = true,
                name if entries.is_empty()
                    && !self.sections().iter().any(|(known, _)| *known == name) =>
                {
                    return Err(self.unknown(section));
                }
                _ => {}
            }
            for (key, value) in entries {
                self.assign(&format!("{section}.{key}"), |kind| {
                    from_toml_value(kind, value, folder)
                })?;
            }
        }
        Ok(())
    }

    /// Every setting as text, in a table that [`Self::read_table`] reads back from any folder.
    pub(crate) fn to_table(&self) -> toml::Table {
        let absolute = |path: &String| {
            let whole = std::path::absolute(path).map(|path| path.to_string_lossy().into_owned());
            toml::Value::from(whole.unwrap_or_default())
        };
        let entry = |section: &dyn Section, spec: &Spec| {
            let text = match section.get(spec.name)? {
                Value::Texts(paths) => paths.iter().map(absolute).collect::<Vec<_>>().into(),
                Value::Text(path) if spec.kind == Kind::Path => absolute(&path),
                other => other.to_string().into(),
            };
            Some((spec.name.to_owned(), text))
        };
        let table = |(name, section): (&str, &dyn Section)| {
            let entries = section.specs().iter().filter_map(|spec| entry(section, spec));
            (name.to_owned(), toml::Value::Table(entries.collect()))
        };
        self.sections().into_iter().map(table).collect()
    }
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
