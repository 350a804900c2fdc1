//! Data sets that a server keeps: the trusted side.
//!
//! The owner makes keys and the first upload. That fixes the columns and their bounds, which are written to
//! the key folder and never sent. Anyone with a copy of the folder's public files can then append.

pub(crate) mod protocol;
mod query;
mod schema;
mod upload;

use std::path::{Path, PathBuf};

use ckks_core::wire::KeyFolder;
use ckks_core::{Engine, KeySet, Parameters};
use serde::{Deserialize, Serialize};

pub use protocol::Info;
pub use upload::{Bound, NewDataset, Uploaded};

use self::schema::Schema;
use crate::{Client, Error, Result};

/// What `keygen --for stats` writes in a key folder.
pub const PURPOSE: &str = "stats";

const MAX_ROWS: usize = 1_000_000_000;

/// What keys have room for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Capacity {
    /// The most rows in one data set.
    pub rows: usize,
}

impl Default for Capacity {
    fn default() -> Self {
        Self { rows: 10_000_000 }
    }
}

impl Capacity {
    /// Parameters that hold 1e-5 under the public key, with bounds 16 times as wide as the data.
    pub fn parameters(self) -> Result<Parameters> {
        if !(1..=MAX_ROWS).contains(&self.rows) {
            return Err(Error::Argument(format!(
                "keys cannot have room for {} rows; use 1 to {MAX_ROWS}",
                self.rows
            )));
        }
        // A small append brings the noise of a whole block, so even a small set is sized for hundreds.
        let slots = self.rows.max(1 << 20) as f64;
        Ok(Parameters::fitting(1, 44 + (slots.log2() / 2.0).ceil() as u32, 2.0 * slots)?)
    }

    /// The evaluation keys that a server needs.
    pub fn keys(self) -> KeySet {
        KeySet::new().products().totals()
    }
}

/// A data set's name, and the key folder that goes with it.
#[derive(Debug)]
pub struct Dataset {
    name: String,
    path: PathBuf,
    folder: KeyFolder<Capacity>,
}

impl Dataset {
    /// Opens the public files in the folder `keys`.
    pub fn open(name: &str, keys: impl AsRef<Path>, engine: Engine) -> Result<Self> {
        let (name, path) = (protocol::valid_name(name)?.to_owned(), keys.as_ref().to_owned());
        Ok(Self { name, folder: KeyFolder::open(&path, PURPOSE, engine)?, path })
    }

    fn route(&self, action: &str) -> String {
        format!("/v1/datasets/{}{action}", self.name)
    }

    /// What the server and the key folder know of the set, once they are seen to agree.
    fn find(&self, client: &Client) -> Result<(Info, Schema)> {
        let (info, key) = (client.dataset(&self.name)?, self.folder.id().to_string());
        if info.key != key {
            let (name, made_under, path) = (&self.name, info.key.escape_debug(), self.path.display());
            return Err(Error::Argument(format!(
                "the data set {name} was made under key {made_under}, and {path} is key {key}; use the keys that it was made with"
            )));
        }
        let schema = Schema::load(self, &info.id)?;
        Ok((info, schema))
    }
}

impl Client {
    /// Every data set on the server.
    pub fn datasets(&self) -> Result<Vec<Info>> {
        self.call("GET", "/v1/datasets", None)
    }

    /// One data set.
    pub fn dataset(&self, name: &str) -> Result<Info> {
        self.call("GET", &format!("/v1/datasets/{}", protocol::valid_name(name)?), None)
    }

    /// Deletes a data set for good.
    pub fn delete_dataset(&self, name: &str) -> Result<()> {
        self.call::<serde::de::IgnoredAny>(
            "DELETE",
            &format!("/v1/datasets/{}", protocol::valid_name(name)?),
            None,
        )
        .map(drop)
    }
}
