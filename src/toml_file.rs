//! Reads the TOML files that users write, and words their mistakes.

use std::io::Read;
use std::path::Path;

use crate::{Error, Result, secrets};

const LARGEST_FILE: u64 = 1 << 20;

pub fn read(path: &Path) -> Result<toml::Table> {
    let named = |cause: &str| Error::Usage(format!("{}: {cause}", path.display()));
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path)
        .and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes));
    read.map_err(|cause| Error::Usage(Error::reading(path, cause).to_string()))?;
    if bytes.len() as u64 > LARGEST_FILE {
        return Err(named("a settings file may be 1 MiB at most"));
    }
    let text =
        std::str::from_utf8(&bytes).map_err(|_| named("it is not UTF-8 text; save it as UTF-8"))?;
    let text = text.trim_start_matches('\u{feff}');
    text.parse().map_err(|error| named(&syntax_error(text, &error)))
}

/// Keys may be in any letter case, with hyphens for underscores.
pub fn normalised(key: &str) -> String {
    key.trim().to_ascii_lowercase().replace('-', "_")
}

fn syntax_error(text: &str, error: &toml::de::Error) -> String {
    let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or_default();
    let number = before.matches('\n').count();
    let line = secrets::hidden(text.lines().nth(number).unwrap_or_default());
    let decimal_comma = !line.contains('[')
        && line.as_bytes().windows(3).any(|three| {
            three[0].is_ascii_digit() && three[1] == b',' && three[2].is_ascii_digit()
        });
    let cause =
        if decimal_comma { "write a decimal point, not a comma" } else { error.message().trim() };
    format!("line {}, `{:.60}`: {cause}", number + 1, line.trim())
}
