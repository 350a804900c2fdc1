//! Private files that survive a crash, and what a client is told when they fail.

use std::fs::{self, File};
use std::io;
#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

pub(super) use protocol::disk::{failed, private, sync_folder as sync};
use protocol::disk::{is_full, private_folder};
use protocol::scheme::{self, Context, Fault, KeyId, Writer};
use protocol::{Error, Result};

use crate::dataset::valid_name;

pub(super) fn create(path: &Path) -> io::Result<File> {
    private().write(true).create_new(true).open(path)
}

pub(super) fn create_folders(path: &Path) -> io::Result<()> {
    private_folder().recursive(true).create(path)
}

/// Of `path` and all that is in it, what other users have any access to. Links within it are not followed.
pub(super) fn exposed(path: PathBuf) -> Vec<PathBuf> {
    let inside = fs::read_dir(&path).into_iter().flatten().flatten();
    let inside = inside.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
    #[cfg(unix)]
    let is_exposed = fs::metadata(&path).is_ok_and(|found| found.permissions().mode() & 0o077 != 0);
    #[cfg(not(unix))]
    let is_exposed = false;
    is_exposed.then_some(path).into_iter().chain(inside.flat_map(|entry| exposed(entry.path()))).collect()
}

pub(super) fn make_private(path: &Path) -> io::Result<()> {
    let permissions = fs::metadata(path)?.permissions();
    #[cfg(unix)]
    let permissions = fs::Permissions::from_mode(permissions.mode() & !0o077);
    fs::set_permissions(path, permissions)
}

/// Writes a new stream, and puts it on disk.
pub(super) fn write(
    path: &Path,
    (context, key): (&Context, KeyId),
    write: impl FnOnce(&mut Writer<File>) -> Result<()>,
) -> Result<()> {
    let mut writer =
        Writer::new(create(path).map_err(failed)?, "a new file", context, key).map_err(stored)?;
    write(&mut writer)?;
    writer.finish().map_err(stored)?.sync_all().map_err(failed)
}

/// Renames, and syncs the folder so that the new name survives a crash.
pub(super) fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).and_then(|()| to.parent().map_or(Ok(()), sync)).map_err(failed)
}

/// The valid names in `folder` that end with `suffix`, without it, in order.
pub(super) fn names(folder: &Path, suffix: &str) -> Result<Vec<String>> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>).map_err(failed)?;
    let name = |entry: &fs::DirEntry| {
        Some(valid_name(entry.file_name().to_str()?.strip_suffix(suffix)?).ok()?.to_owned())
    };
    let mut names: Vec<_> = entries.iter().filter_map(name).collect();
    names.sort();
    Ok(names)
}

/// A fault in the server's own files, which is not the client's to mend.
pub(super) fn stored(error: scheme::Error) -> Error {
    match error {
        scheme::Error::Wire { fault: Fault::Io(error), .. } if is_full(&error) => Error::Full,
        error => Error::Storage(format!(
            "the server's storage failed, and may need restoring from a backup: {error}"
        )),
    }
}
