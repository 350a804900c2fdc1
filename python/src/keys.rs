//! Keys, in the files of `tacit keygen`.

use std::path::PathBuf;

use analytics::dataset;
use ckks_core::wire::{KeyFolder, Reader, Writer};
use ckks_core::{Context, Engine, EvaluationKeys, Evaluator, KeySet, Parameters, PublicKey, SecretKey};
use federated as fed;
use pyo3::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, from_value, json};

use crate::bridge::{as_task, released, warn};
use crate::error::{Result, invalid};

const VECTORS: &str = "vectors";

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct VectorCapacity {
    depth: usize,
    scale_bits: u32,
    largest: f64,
    rotations: bool,
}

/// What keys are for. It is written as its note alone.
#[derive(Clone, Copy, Serialize)]
#[serde(untagged)]
pub enum Purpose {
    Stats(dataset::Capacity),
    Fed(fed::Capacity),
    Vectors(VectorCapacity),
}

impl Purpose {
    fn new(name: &str, note: Value) -> Result<Self> {
        Ok(match name {
            dataset::PURPOSE => Self::Stats(from_value(note)?),
            fed::PURPOSE => Self::Fed(from_value(note)?),
            VECTORS => Self::Vectors(from_value(note)?),
            _ => {
                return Err(invalid(format!("these keys are for {name:?}; use them with the tacit command")));
            }
        })
    }

    fn name(self) -> &'static str {
        match self {
            Self::Stats(_) => dataset::PURPOSE,
            Self::Fed(_) => fed::PURPOSE,
            Self::Vectors(_) => VECTORS,
        }
    }

    fn parameters(self) -> Result<Parameters> {
        Ok(match self {
            Self::Stats(capacity) => capacity.parameters()?,
            Self::Fed(capacity) => capacity.parameters()?,
            Self::Vectors(room) => Parameters::fitting(room.depth, room.scale_bits, room.largest)?,
        })
    }

    fn key_set(self) -> KeySet {
        match self {
            Self::Stats(capacity) => capacity.keys(),
            Self::Fed(_) => KeySet::new(),
            Self::Vectors(room) if room.rotations => KeySet::new().products().slot_sums(),
            Self::Vectors(_) => KeySet::new().products(),
        }
    }
}

/// What a `public.key` holds.
#[pyclass(frozen, module = "tacit._native")]
pub struct Public {
    purpose: Purpose,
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
        match self.purpose {
            Purpose::Stats(capacity) => Ok(capacity),
            other => Err(invalid(format!(
                "these keys are for {}, not for tables; use Keys.generate()",
                other.name()
            ))),
        }
    }

    pub fn for_fed(&self) -> Result<fed::Capacity> {
        match self.purpose {
            Purpose::Fed(capacity) => Ok(capacity),
            other => Err(invalid(format!(
                "these keys are for {}, not for averaging; use Keys.for_averaging()",
                other.name()
            ))),
        }
    }
}

#[pymethods]
impl Public {
    #[new]
    fn new(py: Python<'_>, bytes: &[u8], name: &str) -> Result<Self> {
        let public = as_task(py, || {
            let mut reader = Reader::new(bytes, name, Engine::Native)?;
            let label: Value = reader.read_note()?;
            let Some(purpose) = label["keys_for"].as_str() else {
                return Err(invalid(format!(
                    "{name}: holds no public keys; check that it is the right file"
                )));
            };
            let public = Self { purpose: Purpose::new(purpose, reader.read_note()?)?, keys: reader.read()? };
            Ok(reader.finish().map(|()| public)?)
        })?;
        warn(py, public.key().warning())?;
        Ok(public)
    }

    fn to_bytes(&self, py: Python<'_>) -> Result<Vec<u8>> {
        as_task(py, || {
            let mut writer = Writer::new(Vec::new(), "the keys", self.key().context(), self.key().id())?;
            writer.write_note(&json!({ "keys_for": self.purpose.name() }))?;
            writer.write_note(&self.purpose)?;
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
pub struct Secret(pub SecretKey);

#[pymethods]
impl Secret {
    #[staticmethod]
    fn generate(py: Python<'_>, purpose: &str, note: &str) -> Result<(Self, Public)> {
        released(py, || {
            let purpose = Purpose::new(purpose, serde_json::from_str(note)?)?;
            let secret = SecretKey::generate(&Context::new(purpose.parameters()?, Engine::Native)?)?;
            let keys = secret.evaluation_keys(&purpose.key_set())?;
            Ok((Self(secret), Public { purpose, keys }))
        })
    }

    #[staticmethod]
    fn load(py: Python<'_>, folder: PathBuf, purpose: &str) -> Result<Self> {
        released(py, || Ok(Self(KeyFolder::<Value>::open(folder, purpose, Engine::Native)?.secret()?)))
    }

    fn save(&self, py: Python<'_>, folder: PathBuf, public: &Public) -> Result<()> {
        let purpose = public.purpose;
        released(py, || {
            Ok(KeyFolder::create(folder, purpose.name(), purpose, &self.0, &purpose.key_set()).map(drop)?)
        })
    }
}
