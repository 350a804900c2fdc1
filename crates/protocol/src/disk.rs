//! Files that only their owner can open, and what a server's client is told when they fail.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind};
use std::path::Path;

use crate::Error;

/// Options for a file that only its owner can read.
pub fn private() -> OpenOptions {
    #[allow(unused_mut, reason = "only Unix has modes")]
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

/// The same for a folder.
pub fn private_folder() -> DirBuilder {
    #[allow(unused_mut, reason = "only Unix has modes")]
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder
}

/// Makes the names in a folder survive a loss of power.
///
/// # Errors
/// If the folder cannot be opened or synced.
pub fn sync_folder(path: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(path)?.sync_all() } else { Ok(()) }
}

/// Locks `file` against other programs.
///
/// # Errors
/// With `taken` if another has it, or if the file system has no locks.
pub fn lock_alone(file: &File, taken: &str) -> io::Result<()> {
    file.try_lock().map_err(|error| match error {
        std::fs::TryLockError::WouldBlock => io::Error::other(taken),
        std::fs::TryLockError::Error(error) => error,
    })
}

/// Whether the disk, or this user's share of it, is full.
pub fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
}

/// Only the kind of error is told, so that a client does not learn the server's paths.
pub fn failed(error: io::Error) -> Error {
    match is_full(&error) {
        true => Error::Full,
        false => Error::Storage(format!("the server's storage failed ({}); tell its operator", error.kind())),
    }
}
