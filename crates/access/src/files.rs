//! Files and folders that only their owner can open.

use std::io::{self, ErrorKind};
use std::path::Path;

/// Makes a folder unless it is there. Its parent must be.
pub(crate) fn make_folder(path: &Path) -> io::Result<()> {
    match protocol::disk::private_folder().create(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        made => made,
    }
}

/// Whether there is such a file. It is taken to be there unless the system says that it is not.
pub(crate) fn may_exist(path: &Path) -> bool {
    let is_absent = |error: io::Error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory);
    !path.symlink_metadata().is_err_and(is_absent)
}

/// The user whom `file` belongs to, if that is not the one who runs this program.
#[cfg(unix)]
pub(crate) fn other_owner(file: &Path) -> Option<u32> {
    use std::fs::File;
    use std::os::fd::OwnedFd;
    use std::os::unix::fs::MetadataExt;

    // A new pipe belongs to its maker, and needs no room on a disk.
    let ours = File::from(OwnedFd::from(io::pipe().ok()?.0)).metadata().ok()?.uid();
    Some(file.metadata().ok()?.uid()).filter(|&owner| owner != ours)
}

#[cfg(not(unix))]
pub(crate) fn other_owner(_: &Path) -> Option<u32> {
    None
}
