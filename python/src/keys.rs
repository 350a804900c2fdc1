//! Keys, in the files of `tacit keygen`.

use std::path::PathBuf;
use std::sync::Arc;

use analytics::dataset;
use ckks_core::wire::{KeyFolder, Reader, Writer};
use ckks_core::{Engine, EvaluationKeys, Evaluator, PublicKey, SecretKey};
use key_purpose::KeyPurpose;
use pyo3::prelude::*;
use serde_json::{Value, json};

use crate::bridge::{as_task, released, warn};
use crate::error::{Error, Result, invalid};
use crate::passphrases::{Passphrase, lock};

/// What a `public.key` holds.
#[pyclass(frozen, module = "tacit._native")]
pub struct Public {
    purpose: KeyPurpose,
    keys: EvaluationKeys,
}

impl Public {
    pub fn key(&self) -> &PublicKey {
        self.keys.public_key()
    }

    pub fn evaluator(&self) -> Evaluator {
        Evaluator::new(self.keys.clone())
    }

    pub fn for_stats(&self) -> Result<dataset::Capacity> {
        let KeyPurpose::Stats(capacity) = self.purpose else {
            return Err(self.not_for("tables", "generate"));
        };
        Ok(capacity)
    }

    pub fn for_fed(&self) -> Result<federated::Capacity> {
        let KeyPurpose::Fed(capacity) = self.purpose else {
            return Err(self.not_for("averaging", "for_averaging"));
        };
        Ok(capacity)
    }

    fn not_for(&self, job: &str, method: &str) -> Error {
        invalid(format!("these keys are for {}, not for {job}; use Keys.{method}()", self.purpose.name()))
    }
}

#[pymethods]
impl Public {
    #[new]
    fn new(py: Python<'_>, bytes: &[u8], name: &str) -> Result<Self> {
        let public = as_task(py, || {
            let mut reader = Reader::new(bytes, name, Engine::Native)?;
            let label: Value = reader.read_note()?;
            let foreign =
                || invalid(format!("{name}: holds no public keys; check that it is the right file"));
            let purpose = label["keys_for"].as_str().ok_or_else(foreign)?;
            let purpose = KeyPurpose::from_note(purpose, reader.read_note()?)?;
            let public = Self { purpose, keys: reader.read()? };
            Ok(reader.finish().map(|()| public)?)
        })?;
        warn(py, public.key().warning())?;
        Ok(public)
    }

    fn to_bytes(&self, py: Python<'_>) -> Result<Vec<u8>> {
        as_task(py, || {
            let mut writer = Writer::new(Vec::new(), "the keys", self.key().context(), self.key().id())?;
            writer.write_note(&json!({ "keys_for": self.purpose.name() }))?;
            writer.write_note(&self.purpose.note())?;
            writer.write(&self.keys)?;
            Ok(writer.finish()?)
        })
    }

    #[getter]
    fn id(&self) -> String {
        self.key().id().to_string()
    }

    #[getter]
    fn purpose(&self) -> &'static str {
        self.purpose.name()
    }
}

/// It has no bytes: only `save` writes it.
#[pyclass(frozen, module = "tacit._native")]
pub struct Secret(pub Arc<SecretKey>);

#[pymethods]
impl Secret {
    #[staticmethod]
    fn generate(py: Python<'_>, purpose: &str, note: &str) -> Result<(Self, Public)> {
        released(py, || {
            let purpose = KeyPurpose::from_note(purpose, serde_json::from_str(note)?)?;
            let secret = purpose.generate(Engine::Native)?;
            let keys = secret.evaluation_keys(&purpose.key_set())?;
            Ok((Self(Arc::new(secret)), Public { purpose, keys }))
        })
    }

    #[staticmethod]
    fn load(py: Python<'_>, folder: PathBuf, purpose: &str, passphrase: Option<Passphrase>) -> Result<Self> {
        released(py, || {
            let mut folder = KeyFolder::<Value>::open(folder, purpose, Engine::Native)?;
            lock(&passphrase).map(|lock| folder.unlock(lock)).transpose()?;
            Ok(Self(Arc::new(folder.secret()?)))
        })
    }

    fn save(
        &self,
        py: Python<'_>,
        folder: PathBuf,
        public: &Public,
        passphrase: Option<Passphrase>,
    ) -> Result<()> {
        released(py, || Ok(public.purpose.save(&folder, &self.0, lock(&passphrase)).map(drop)?))
    }
}
