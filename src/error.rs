//! The one error type of the library and the program.

use std::fmt::Display;
use std::io;
use std::path::Path;

/// What went wrong, in a line or two that name the subject, the cause and, if any, the cure.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting or an argument is wrong.
    #[error("{0}")]
    Usage(String),
    /// A file, stream or picture cannot be read, written or used.
    #[error("{0}")]
    Media(String),
    /// The GPU is absent, full or lost.
    #[error("{0}")]
    Gpu(String),
}

/// A result whose error is Owlight's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn reading(path: &Path, cause: impl Display) -> Self {
        Self::Media(format!("cannot read {}: {}", path.display(), plain(cause)))
    }

    pub(crate) fn listening(place: impl Display, cause: &io::Error) -> Self {
        let cause = match cause.kind() {
            io::ErrorKind::AddrInUse => "another program has that port".into(),
            io::ErrorKind::AddrNotAvailable => {
                "that is not this machine's address; 0.0.0.0 stands for all that it has".into()
            }
            _ => plain(cause),
        };
        Self::Media(format!("cannot listen on {place}: {cause}"))
    }

    pub(crate) fn writing(path: &Path, cause: impl Display) -> Self {
        Self::Media(format!("cannot write {}: {}", path.display(), plain(cause)))
    }
}

/// Drops the "(os error 2)" that says nothing to a user.
pub(crate) fn plain(cause: impl Display) -> String {
    let text = cause.to_string();
    text.split(" (os error").next().unwrap_or(&text).to_owned()
}
