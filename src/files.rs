//! Files that are read or written whole, or not at all.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::{Error, Result};

const LARGEST_TEXT: u64 = 1 << 20;

/// A file of settings, without its byte-order mark.
pub fn read_text(path: &Path) -> Result<String> {
    let named = |cause: &str| Error::Usage(format!("{}: {cause}", path.display()));
    let mut bytes = Vec::new();
    let read =
        File::open(path).and_then(|file| file.take(LARGEST_TEXT + 1).read_to_end(&mut bytes));
    read.map_err(|cause| Error::Usage(Error::reading(path, cause).to_string()))?;
    if bytes.len() as u64 > LARGEST_TEXT {
        return Err(named("a settings file may be 1 MiB at most"));
    }
    let text =
        str::from_utf8(&bytes).map_err(|_| named("it is not UTF-8 text; save it as UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// Writes beside `path` and then renames, so that a failure leaves an existing file as it was.
/// A link is followed, and a device or a pipe is written directly.
pub fn replace(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
    let attempt = || {
        if path.exists() && !path.is_file() {
            return write(&mut File::create(path)?);
        }
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().unwrap_or(Path::new("."));
        let mut draft = tempfile::Builder::new()
            .prefix(".owlight")
            .make_in(folder, |path| File::create_new(path))?;
        write(draft.as_file_mut())?;
        draft.as_file().sync_data()?;
        draft.persist(&path).map(drop).map_err(|failure| failure.error)
    };
    attempt().map_err(|cause| Error::writing(path, cause))
}
