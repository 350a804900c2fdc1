//! What a server keeps on disk: data sets and models. Only the server's user can read any of it.
//!
//! ```text
//! lock                      held by the one server that uses the folder
//! drafts/                   uploads on their way in, and sets on their way out; emptied at start
//! datasets/NAME/index       the settings and the list of uploads
//! datasets/NAME/keys        evaluation keys
//! datasets/NAME/ID.part     one upload
//! datasets/NAME/ID.gone     says that it is withdrawn, until the index does
//! models/NAME.json          a logistic model
//! models/NAME.tacit         a compiled one
//! ```
//!
//! A change is written and synced under `drafts/`, and takes effect by one rename. An append or a replacement takes
//! effect when the new index does. A withdrawal must work on a full disk, so it takes effect by its empty marker. A part
//! that is not listed is erased: at once, or after a crash when the store is next opened.

mod caller;
mod datasets;
mod files;
mod health;
mod index;
mod models;
mod queries;
mod snapshot;
mod uploads;

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard, Weak};

use protocol::scheme::Engine;
use protocol::{Error, Result};
use tempfile::TempDir;

pub use self::caller::{Caller, Change};
pub use self::datasets::{already_exists, require_room};
pub use self::health::{Verdict, verify};
pub use self::index::describe;
use self::snapshot::Snapshot;

const DRAFT: &str = "tacit-draft-";
/// The mailbox keeps `studies`, which is made here so that it is as private as the rest.
const FOLDERS: [&str; 4] = ["datasets", "models", "drafts", "studies"];

/// A server's data folder.
#[derive(Debug)]
pub struct Store {
    root: PathBuf,
    engine: Engine,
    /// Held while a change takes effect. It is taken after a set's own lock.
    committing: Mutex<()>,
    in_use: Mutex<HashMap<String, Weak<SetLock>>>,
    checked: health::Checked,
    _lock: File,
}

/// Keeps a set's files in place while they are read. An append removes none, so it waits for no query.
#[derive(Debug, Default)]
struct SetLock(RwLock<()>);

impl SetLock {
    fn reading(&self) -> RwLockReadGuard<'_, ()> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn removing(&self) -> RwLockWriteGuard<'_, ()> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Store {
    /// Opens `root`, making it if need be, and finishes what a crash cut short.
    ///
    /// # Errors
    /// If it cannot be written, or another store has it open.
    pub fn open(root: impl AsRef<Path>, engine: Engine) -> Result<Self> {
        let root = root.as_ref().to_owned();
        let unusable = |error| {
            Error::Storage(format!("cannot use the data folder {} ({error}); choose another", root.display()))
        };
        let store = Self {
            _lock: prepare(&root).map_err(unusable)?,
            root,
            engine,
            committing: Mutex::default(),
            in_use: Mutex::default(),
            checked: health::Checked::default(),
        };
        for name in store.dataset_names()? {
            // One damaged set must not stop the server. Its listing says what is wrong.
            drop(store.snapshot(&name).and_then(|set| store.tidy(&set)));
        }
        Ok(store)
    }

    fn dataset_names(&self) -> Result<Vec<String>> {
        files::names(&self.root.join("datasets"), "")
    }

    fn snapshot(&self, name: &str) -> Result<Snapshot> {
        Snapshot::read(&self.root, name, self.engine)
    }

    fn draft(&self) -> Result<TempDir> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        builder.prefix(DRAFT).tempdir_in(self.root.join("drafts")).map_err(files::failed)
    }

    fn commit(&self) -> MutexGuard<'_, ()> {
        self.committing.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn lock(&self, name: &str) -> Arc<SetLock> {
        let mut in_use = self.in_use.lock().unwrap_or_else(PoisonError::into_inner);
        in_use.retain(|_, lock| lock.strong_count() > 0);
        let lock = in_use.get(name).and_then(Weak::upgrade).unwrap_or_default();
        in_use.insert(name.to_owned(), Arc::downgrade(&lock));
        lock
    }
}

/// Makes the folders, and gives the lock. `root` may hold other files, so only a store's own are touched.
fn prepare(root: &Path) -> io::Result<File> {
    FOLDERS.iter().try_for_each(|folder| files::create_folders(&root.join(folder)))?;
    let lock = files::private().read(true).append(true).create(true).open(root.join("lock"))?;
    protocol::disk::lock_alone(&lock, "another server is using it")?;
    for draft in fs::read_dir(root.join("drafts"))? {
        let draft = draft?;
        if draft.file_name().to_string_lossy().starts_with(DRAFT) {
            fs::remove_dir_all(draft.path())?;
        }
    }
    // A file system may keep no modes, and its sets must still open. `verify` names what stays exposed.
    exposed(root).iter().for_each(|path| drop(files::make_private(path)));
    files::sync(root)?;
    // The parent need not be readable. The system then writes the folder's name in its own time.
    drop(files::sync(&root.join("..")));
    Ok(lock)
}

/// The store's files and folders that other users have any access to.
fn exposed(root: &Path) -> Vec<PathBuf> {
    FOLDERS.iter().chain(&["lock"]).flat_map(|name| files::exposed(root.join(name))).collect()
}
