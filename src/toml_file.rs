//! Reads the TOML files that users write, and words their mistakes.

use std::path::Path;

use crate::{Error, Result, files, secrets};

pub fn read(path: &Path) -> Result<toml::Table> {
    let text = files::read_text(path)?;
    let refusal = |error| format!("{}: {}", path.display(), syntax_error(&text, &error));
    text.parse().map_err(|error| Error::Usage(refusal(error)))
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
