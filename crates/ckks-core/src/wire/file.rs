//! Files that appear whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::Fault;
use super::frame::claims_secret;
use crate::Result;

/// A file that takes its name only at [`OutputFile::commit`]. Dropped before that, it leaves nothing.
/// Writes are not buffered.
#[derive(Debug)]
pub struct OutputFile {
    file: File,
    /// `None` for a pipe or a device, which is written directly.
    draft: Option<TempPath>,
    path: PathBuf,
    replace: bool,
}

impl OutputFile {
    /// Starts a file that will replace any other at `path` but a secret key, and keep its permissions.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let open = || match fs::metadata(path) {
            Ok(found) if !found.is_file() => {
                Ok(Self { file: File::create(path)?, draft: None, path: path.to_owned(), replace: true })
            }
            Ok(_) if File::open(path).and_then(claims_secret).unwrap_or(false) => {
                Err(io::Error::other("it holds a secret key"))
            }
            Ok(found) => {
                let output = Self::draft(&fs::canonicalize(path)?, true, 0o600)?;
                output.file.set_permissions(found.permissions()).map(|()| output)
            }
            Err(_) => Self::draft(path, true, 0o666),
        };
        open().map_err(|error| cannot_write(path, &error))
    }

    /// Starts a file that only its owner can read, and that will not replace another.
    pub(super) fn private(path: impl AsRef<Path>) -> Result<Self> {
        Self::draft(path.as_ref(), false, 0o600).map_err(|error| cannot_write(path.as_ref(), &error))
    }

    fn draft(path: &Path, replace: bool, #[allow(unused_variables)] mode: u32) -> io::Result<Self> {
        let mut options = File::options();
        options.write(true).create_new(true);
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, mode);
        let draft =
            tempfile::Builder::new().prefix(".tacit-").make_in(folder_of(path), |draft| options.open(draft));
        let (file, draft) = draft?.into_parts();
        Ok(Self { file, draft: Some(draft), path: path.to_owned(), replace })
    }

    /// Puts the file on disk, and gives it its name.
    pub fn commit(self) -> Result<()> {
        let Self { file, draft: Some(draft), path, replace } = self else { return Ok(()) };
        let finish = || -> io::Result<()> {
            file.sync_all()?;
            if replace { draft.persist(&path) } else { draft.persist_noclobber(&path) }?;
            #[cfg(unix)]
            File::open(folder_of(&path))?.sync_all()?;
            Ok(())
        };
        finish().map_err(|error| cannot_write(&path, &error))
    }
}

pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub(super) fn cannot_write(path: &Path, error: &io::Error) -> crate::Error {
    let reason = format!("cannot be written ({error}); choose another name or folder");
    Fault::Io(io::Error::new(error.kind(), reason)).in_stream(&path.display().to_string())
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
