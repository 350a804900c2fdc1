//! Federated averaging, in the files of `tacit fed`.

use std::fs::File;
use std::io::{BufWriter, Cursor, Read, Write};
use std::path::PathBuf;
use std::sync::Arc;

use ckks_core::Engine;
use ckks_core::internal::OutputFile;
use federated::{Site, Sum, Tensor, Update, Weights};
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use serde_json::{from_value, json};

use crate::bridge::{self, released};
use crate::error::Result;
use crate::keys::{Public, Secret};

/// A tensor's name, its dtype as safetensors spells it, its shape and its little-endian elements.
type Named<B> = (String, String, Vec<usize>, B);
/// The tensors in order, and the `format` of their metadata.
type Model<B> = (Vec<Named<B>>, Option<String>);
type Opened = Update<Box<dyn Read + Send>>;

/// Each write to Python waits for the GIL, so there are few.
const WRITE_BYTES: usize = 1 << 20;

#[derive(FromPyObject)]
pub enum Source {
    Bytes(PyBackedBytes),
    File(PathBuf),
}

impl Source {
    fn open(self, name: &str) -> federated::Result<Opened> {
        let unreadable =
            |error| encryptors::bad_input(name, format!("cannot be read ({error}); check the name"));
        let source: Box<dyn Read + Send> = match self {
            Self::Bytes(bytes) => Box::new(Cursor::new(bytes)),
            Self::File(path) => Box::new(File::open(path).map_err(unreadable)?),
        };
        Update::new(source, name, Engine::Native)
    }
}

/// The `bytes` that `write` makes. Python gets them as they are written, so they are never held twice.
fn to_bytes(py: Python<'_>, write: impl FnOnce(&mut dyn Write) -> Result<()> + Send) -> Result<Py<PyAny>> {
    let buffer = py.import("io")?.call_method0("BytesIO")?;
    let mut sink = BufWriter::with_capacity(WRITE_BYTES, bridge::File(buffer.clone().unbind()));
    released(py, || write(&mut sink).and_then(|()| Ok(sink.flush()?)))?;
    Ok(buffer.call_method0("getvalue")?.unbind())
}

#[pyfunction]
pub fn encrypt_update(
    py: Python<'_>,
    public: &Public,
    secret: Option<&Secret>,
    model: Model<PyBuffer<u8>>,
    samples: u64,
    round: Option<u64>,
    name: Option<&str>,
) -> Result<Py<PyAny>> {
    let mut site = Site::new(public.key().clone(), public.for_fed()?)?;
    if let Some(secret) = secret {
        site = site.with_secret(Arc::clone(&secret.0))?;
    }
    if let Some(name) = name {
        site = site.named(name)?;
    }
    if let Some(round) = round {
        site = site.in_round(round);
    }
    let mut weights = Weights::new("the model");
    weights.format = model.1;
    for (name, dtype, shape, bytes) in model.0 {
        let tensor = Tensor::from_bytes(from_value(json!(dtype))?, &shape, bytes.to_vec(py)?)?;
        weights.order.push(name.clone());
        weights.tensors.insert(name, tensor);
    }
    to_bytes(py, |sink| Ok(site.encrypt(&weights, samples, sink, "the update").map(drop)?))
}

/// `updates` yields each one's name and source.
#[pyfunction]
pub fn aggregate_updates(py: Python<'_>, updates: Py<PyAny>) -> Result<Py<PyAny>> {
    to_bytes(py, |sink| Ok(with_each(&updates, |all| Sum::of(all))?.write(sink, "the sum").map(drop)?))
}

/// As [`aggregate_updates`], but it streams the sum to a file.
#[pyfunction]
pub fn stream_updates(py: Python<'_>, updates: Py<PyAny>, out: PathBuf) -> Result<()> {
    released(py, || {
        let mut file = OutputFile::create(&out)?;
        with_each(&updates, |all| Sum::stream(all, &mut file, &out.display().to_string()))?;
        Ok(file.commit()?)
    })
}

/// Gives `add` the updates as it asks for them. An exception ends them, and takes the place of its result.
fn with_each<T>(
    updates: &Py<PyAny>,
    add: impl FnOnce(&mut dyn Iterator<Item = federated::Result<Opened>>) -> federated::Result<T>,
) -> Result<T> {
    let mut failure = None;
    let next = |py: Python<'_>| -> PyResult<Option<(String, Source)>> {
        updates.bind(py).try_iter()?.next().map(|update| update?.extract()).transpose()
    };
    let all = std::iter::from_fn(|| {
        let (name, source) = Python::attach(next).map_err(|error| failure = Some(error)).ok()??;
        Some(source.open(&name))
    });
    let added = add(&mut all.fuse());
    failure.map_or(Ok(()), Err)?;
    Ok(added?)
}

/// An update's round, and the least number of sites that its key demands.
#[pyfunction]
pub fn describe_update(source: Source, name: &str) -> Result<(Option<u64>, usize)> {
    let update = source.open(name)?;
    Ok((update.summary().round, update.capacity().min_sites))
}

/// The mean, and any warning.
#[pyfunction]
pub fn decrypt_update(
    py: Python<'_>,
    secret: &Secret,
    public: &Public,
    source: Source,
    name: &str,
    round: Option<u64>,
) -> Result<(Model<Vec<u8>>, Option<String>)> {
    released(py, || {
        let mut sum = source.open(name)?;
        // Keys for anything else are refused below, by their id.
        if let Ok(capacity) = public.for_fed() {
            sum = sum.require_capacity(secret.0.id(), capacity)?;
        }
        if let Some(round) = round {
            sum = sum.require_round(round)?;
        }
        let warning = sum.warning();
        let mean = sum.decrypt(&secret.0)?;
        let named = |(name, tensor): (&String, &Tensor)| -> Result<_> {
            let dtype = from_value(json!(tensor.dtype()))?;
            Ok((name.clone(), dtype, tensor.shape().to_vec(), tensor.as_bytes().to_vec()))
        };
        Ok(((mean.in_order().map(named).collect::<Result<_>>()?, mean.format), warning))
    })
}
