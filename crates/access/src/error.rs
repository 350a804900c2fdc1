//! What can go wrong with tokens and the log.

use std::io;
use std::path::{Path, PathBuf};

/// The words for a full disk or a used-up disk quota, which an operator can search a log for.
pub const DISK_IS_FULL: &str = "disk is full";

/// The result of anything here.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something was not done. Its text may hold the server's paths, so it is for the operator.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// What was asked for makes no sense.
    #[error("{0}")]
    Argument(String),
    /// A file is lost, or is not as it was written.
    #[error("{0}")]
    Damaged(String),
    /// There is no room for this file.
    #[error("cannot write {}: the {DISK_IS_FULL}; make room on it", .0.display())]
    Full(PathBuf),
    /// The system refused this file.
    #[error("cannot use {} ({}); check its owner, its permissions and its disk", .0.display(), .1)]
    File(PathBuf, io::Error),
}

/// Names the file of a failure.
pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| match protocol::disk::is_full(&error) {
        true => Error::Full(path.into()),
        false => Error::File(path.into(), error),
    }
}
