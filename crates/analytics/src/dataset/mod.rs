//! Data sets that a server keeps: the trusted side.
//!
//! The owner makes keys and the first upload. That fixes the columns and their bounds, which are written to
//! the key folder and never sent. Anyone with the set's invitation, or the folder's public files, can then append.
//!
//! ```
//! use analytics::dataset::{Capacity, Dataset, UploadOptions};
//! use analytics::{Client, Session, Table};
//! use analytics_server::{Config, Embedded};
//! use ckks_core::Engine;
//!
//! # let scratch = tempfile::tempdir()?;
//! # let (data, keys) = (scratch.path().join("data"), scratch.path().join("keys"));
//! let mut config = Config::default();
//! config.data_dir = Some(data);
//! let server = Embedded::start(config)?;
//! let session = Session::new(Client::new(&server.url(), None)?);
//!
//! analytics::dataset::create_keys(&keys, Capacity::default(), Engine::Native)?;
//! let cohort = Dataset::open("cohort", &keys, Engine::Native)?;
//! let ages = |values| Table::from_columns("ward", vec![("age".into(), values)]);
//! session.upload(&cohort, &ages(vec![31.0, 45.0])?, &UploadOptions::default())?;
//! session.append(&cohort, &ages(vec![62.0])?, "march")?;
//! assert!((session.stored_statistics(&cohort)?.columns[0].mean.unwrap() - 46.0).abs() < 1e-4);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod columns;
pub(crate) mod invitation;
mod labels;
mod replies;
mod rows;
mod schema;
mod scores;
#[doc(hidden)]
pub mod shards;
mod terms;
mod totals;
pub(crate) mod upload;
mod uploads;

use std::path::{Path, PathBuf};

use ckks_core::internal::wide;
use ckks_core::wire::{KeyFolder, Lock};
use ckks_core::{Context, Engine, KeySet, Parameters, PublicKey, SecretKey};
use compute::dataset::{MAX_ROWS, valid_name};
use encryptors::Key;
use serde::{Deserialize, Serialize};

pub use columns::{Bound, Levels};
pub use compute::dataset::{Damaged, Info, Listing, Upload, Withdrawn};
pub use terms::Terms;
pub use upload::{UploadOptions, Uploaded};

use self::invitation::Invitation;
use self::schema::Schema;
use crate::{Client, Error, Result};

/// What `keygen --for stats` writes in a key folder.
pub const PURPOSE: &str = "stats";

/// What keys have room for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Capacity {
    /// The most rows in one data set: 10,000,000 unless set, and up to a billion.
    pub rows: usize,
}

impl Default for Capacity {
    fn default() -> Self {
        Self { rows: 10_000_000 }
    }
}

impl Capacity {
    /// Parameters whose results are flooded, and still hold 1e-5 with bounds 16 times as wide as the data.
    pub fn parameters(self) -> Result<Parameters> {
        if !(1..=MAX_ROWS).contains(&self.rows) {
            return Err(Error::Argument(format!(
                "keys cannot have room for {} rows; use 1 to {MAX_ROWS}",
                self.rows
            )));
        }
        Ok(wide::parameters(self.rows)?)
    }

    /// The evaluation keys that a server needs.
    pub fn keys(self) -> KeySet {
        compute::dataset::keys()
    }
}

/// Makes a key folder for data sets, as `tacit keygen` does. It never overwrites.
pub fn create_keys(folder: impl AsRef<Path>, capacity: Capacity, engine: Engine) -> Result<()> {
    let secret = SecretKey::generate(&Context::new(capacity.parameters()?, engine)?)?;
    Ok(KeyFolder::create(folder, PURPOSE, capacity, &secret, &capacity.keys()).map(drop)?)
}

/// What to tell the user of results under these parameters, if they are too narrow for flooding.
fn rounding_warning(parameters: &Parameters) -> Option<&'static str> {
    (!wide::is_wide(parameters)).then_some(
        "these keys are from release 0.1, so results are rounded and not flooded; keep them from whoever has seen \
         the encrypted rows, or encrypt the rows again under new keys",
    )
}

/// A data set's name, and the key folder or the invitation that goes with it.
#[derive(Debug)]
pub struct Dataset {
    name: String,
    path: PathBuf,
    keys: Keys,
}

#[derive(Debug)]
enum Keys {
    Folder(KeyFolder<Capacity>),
    Invited(PublicKey, Invitation),
}

impl Dataset {
    /// Opens the public files in the folder `keys`. A name is up to 64 letters, digits, `-` and `_`.
    pub fn open(name: &str, keys: impl AsRef<Path>, engine: Engine) -> Result<Self> {
        let (name, path) = (valid_name(name)?.to_owned(), keys.as_ref().to_owned());
        Ok(Self { name, keys: Keys::Folder(KeyFolder::open(&path, PURPOSE, engine)?), path })
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether this side can read the set, as only its owner can.
    pub fn has_secret_key(&self) -> bool {
        self.folder().is_ok_and(|folder| folder.secret_path().exists())
    }

    /// Whether the key folder has a secret key with a passphrase. If so, call [`Dataset::unlock`] before any job.
    pub fn is_locked(&self) -> bool {
        self.folder().is_ok_and(|folder| SecretKey::is_locked(folder.secret_path()))
    }

    /// Reads the secret key with its passphrase, and keeps it. The file stays as it is.
    ///
    /// # Errors
    /// If the folder has no secret key, or the passphrase is wrong.
    pub fn unlock(&mut self, passphrase: &dyn Lock) -> Result<()> {
        match &mut self.keys {
            Keys::Folder(folder) => Ok(folder.unlock(passphrase)?),
            Keys::Invited(..) => self.folder().map(drop),
        }
    }

    /// What to tell the user before uploading, if the key is someone else's and cannot be vouched for.
    ///
    /// # Errors
    /// If the folder has a secret key that cannot be read.
    pub fn key_warning(&self) -> Result<Option<&'static str>> {
        Ok(self.key()?.warning())
    }

    /// What to tell the user beside its statistics or scores, if its keys are too narrow to flood them.
    pub fn result_warning(&self) -> Option<&'static str> {
        rounding_warning(self.public().context().parameters())
    }

    fn folder(&self) -> Result<&KeyFolder<Capacity>> {
        match &self.keys {
            Keys::Folder(folder) => Ok(folder),
            Keys::Invited(..) => Err(Error::Argument(format!(
                "{} is an invitation, which is only for sending rows; use the owner's key folder",
                self.path.display()
            ))),
        }
    }

    fn public(&self) -> &PublicKey {
        match &self.keys {
            Keys::Folder(folder) => folder.keys().public_key(),
            Keys::Invited(key, _) => key,
        }
    }

    /// The key to encrypt with.
    fn key(&self) -> Result<Key> {
        Ok(match &self.keys {
            Keys::Folder(folder) => Key::from_folder(folder)?,
            Keys::Invited(key, _) => key.clone().into(),
        })
    }

    fn route(&self, action: &str) -> String {
        format!("/v1/datasets/{}{action}", self.name)
    }

    /// What the server and this side know of the set, once they are seen to agree.
    fn find(&self, client: &Client) -> Result<(Info, Schema)> {
        let (info, key) = (client.dataset(&self.name)?, self.public().id().to_string());
        let (name, path) = (&self.name, self.path.display());
        if info.key != key {
            let made_under = info.key.escape_debug();
            return Err(Error::Argument(format!(
                "the data set {name} was made under key {made_under}, and {path} is key {key}; use the keys that it was made with"
            )));
        }
        let schema = match &self.keys {
            Keys::Folder(_) => Schema::load(self, &info.id)?,
            Keys::Invited(_, invitation) if invitation.is_for(&info) => invitation.schema.clone(),
            Keys::Invited(..) => {
                return Err(Error::Argument(format!(
                    "the data set {name} is not the one that {path} invites to, or allows other things than it says; ask \
                     its owner for a new invitation"
                )));
            }
        };
        Ok((info, schema))
    }
}
