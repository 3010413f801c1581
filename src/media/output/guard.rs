//! Checks a run's outputs before any is touched, so that a mistake harms no file.

use std::fs::{self, OpenOptions};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::{Error, Result};

pub(crate) struct Guard {
    inputs: Vec<PathBuf>,
    claimed: Vec<PathBuf>,
}

impl Guard {
    pub fn new(inputs: Vec<PathBuf>) -> Self {
        Self { inputs, claimed: Vec::new() }
    }

    /// Fails if the path is an input, under any name or link.
    pub fn spare_inputs(&self, path: &Path) -> Result<()> {
        match self.inputs.iter().find(|input| is_same_file(input, path)) {
            None => Ok(()),
            Some(input) => Err(Error::Usage(format!(
                "the output {} is the same file as the input {}; name another output",
                path.display(),
                input.display()
            ))),
        }
    }

    /// Fails unless the path can be written, and by this output alone.
    pub fn claim(&mut self, path: &Path) -> Result<()> {
        let mut resolved = path.to_owned();
        if path != Path::new("-") {
            self.spare_inputs(path)?;
            match try_writing(path).map_err(|cause| Error::writing(path, cause))? {
                Some(file) => resolved = file,
                None => return Ok(()),
            }
        }
        if self.claimed.iter().any(|other| *other == resolved || is_same_file(other, &resolved)) {
            return Err(Error::Usage(format!(
                "two outputs are both {}; give each its own",
                path.display()
            )));
        }
        self.claimed.push(resolved);
        Ok(())
    }
}

/// Opening a pipe to compare it would block, so only plain files are.
fn is_same_file(a: &Path, b: &Path) -> bool {
    a.is_file() && b.is_file() && same_file::is_same_file(a, b).unwrap_or(false)
}

/// The file's full path; nothing for a device or a pipe, which is left unopened.
fn try_writing(path: &Path) -> std::io::Result<Option<PathBuf>> {
    if path.exists() && !path.is_file() && !path.is_dir() {
        return Ok(None);
    }
    let existed = path.exists();
    OpenOptions::new().append(true).create(true).open(path).map_err(|cause| {
        match cause.kind() {
            ErrorKind::NotFound => std::io::Error::other("its folder does not exist"),
            _ => cause,
        }
    })?;
    let resolved = path.canonicalize()?;
    if !existed {
        fs::remove_file(&resolved)?;
    }
    Ok(Some(resolved))
}
