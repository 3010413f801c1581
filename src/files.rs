//! Files that appear whole or not at all.

use std::fs::File;
use std::io;
use std::path::Path;

use crate::{Error, Result};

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
