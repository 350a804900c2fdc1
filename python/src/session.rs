//! Jobs on a server, or on one that lives as long as the session.

use std::path::PathBuf;

use analytics::dataset::{self, Dataset, UploadOptions};
use analytics::{Client, EvalOptions, Model, Table};
use analytics_server::{Config, Embedded, Limits};
use ckks_core::Engine;
use ckks_core::formula::Formula;
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use serde_json::to_string;

use crate::bridge::{copy_all, doubles_with_gaps, released, warn};
use crate::error::Result;
use crate::image;

/// Column names, and their values.
pub type Frame = (Vec<String>, Vec<PyBuffer<f64>>);

#[pyclass(frozen, module = "tacit._native")]
pub struct Session {
    session: analytics::Session,
    _server: Option<Embedded>,
}

fn on_table<T: Send>(
    py: Python<'_>,
    (names, arrays): Frame,
    job: impl FnOnce(&Table) -> Result<T> + Send,
) -> Result<T> {
    let columns = names.into_iter().zip(copy_all(py, &arrays)?).collect();
    released(py, || job(&Table::from_columns("the frame", columns)?))
}

/// Warns if the key cannot be vouched for.
fn for_upload(py: Python<'_>, name: &str, keys: PathBuf) -> Result<Dataset> {
    let dataset = released(py, || Ok(Dataset::open(name, keys, Engine::Native)?))?;
    warn(py, dataset.key_warning()?)?;
    Ok(dataset)
}

fn all_columns(table: &Table) -> Result<Vec<analytics::Column<'_>>> {
    Ok(table.names().into_iter().map(|name| table.column(name)).collect::<Result<_, _>>()?)
}

pub fn model(json: &str) -> Result<Model> {
    Ok(Model::from_json("the argument", json.as_bytes())?)
}

pub fn bounds(ranges: Vec<(String, f64, f64)>) -> Vec<dataset::Bound> {
    ranges.into_iter().map(|(column, low, high)| dataset::Bound::new(column, low..=high)).collect()
}

/// The checked JSON of a model's file, or of its text.
#[pyfunction]
#[pyo3(signature = (*, path = None, text = ""))]
pub fn read_model(path: Option<PathBuf>, text: &str) -> Result<String> {
    Ok(match path {
        Some(path) => Model::read(path)?.to_json(),
        None => model(text)?.to_json(),
    })
}

#[pymethods]
impl Session {
    #[new]
    fn new(url: &str, token: Option<&str>, authority: Option<PathBuf>) -> Result<Self> {
        let client = match authority {
            Some(file) => Client::with_authority(url, token, &file),
            None => Client::new(url, token),
        };
        Ok(Self { session: analytics::Session::new(client?), _server: None })
    }

    #[staticmethod]
    fn embedded() -> Result<Self> {
        let mut config = Config::default();
        config.limits = Limits::none();
        let server = Embedded::start(config)?;
        Ok(Self {
            session: analytics::Session::new(Client::new(&server.url(), None)?),
            _server: Some(server),
        })
    }

    fn statistics(&self, py: Python<'_>, frame: Frame) -> Result<String> {
        on_table(py, frame, |table| Ok(to_string(&self.session.statistics(&all_columns(table)?)?)?))
    }

    /// `codes` numbers each row's group.
    fn groups(&self, py: Python<'_>, frame: Frame, codes: PyBuffer<f64>) -> Result<String> {
        let codes = vec![("by".to_owned(), codes.to_vec(py)?)];
        on_table(py, frame, |table| {
            let labels = Table::from_columns("the frame", codes)?.labels("by")?;
            Ok(to_string(&self.session.groups(&all_columns(table)?, &labels)?)?)
        })
    }

    fn correlation(&self, py: Python<'_>, frame: Frame) -> Result<Vec<Vec<Option<f64>>>> {
        on_table(py, frame, |table| Ok(self.session.correlation(&all_columns(table)?)?.matrix))
    }

    fn score(&self, py: Python<'_>, frame: Frame, json: &str) -> Result<Vec<u8>> {
        on_table(py, frame, |table| {
            Ok(doubles_with_gaps(self.session.score(table, &model(json)?)?.probabilities))
        })
    }

    #[staticmethod]
    fn formula_columns(formula: &str) -> Result<Vec<String>> {
        Ok(Formula::parse(formula)?.columns().to_vec())
    }

    fn evaluate(
        &self,
        py: Python<'_>,
        frame: Frame,
        formula: &str,
        bits: f64,
        headroom: Option<f64>,
    ) -> Result<(Vec<u8>, bool)> {
        let mut options = EvalOptions::default();
        (options.bits, options.headroom_bits) = (bits, headroom);
        on_table(py, frame, |table| {
            let result = self.session.eval(&Formula::parse(formula)?, table, &options)?;
            Ok((doubles_with_gaps(result.values), result.by_row))
        })
    }

    /// The result's samples as 32-bit integers, and its number of channels.
    fn filter(
        &self,
        py: Python<'_>,
        samples: PyBuffer<i32>,
        format: &str,
        ops: Vec<String>,
    ) -> Result<(Vec<u8>, usize)> {
        let samples = samples.to_vec(py)?;
        released(py, || {
            let image = imaging::Raster::new(serde_json::from_str(format)?, samples)?;
            let result = image::filter(&self.session.client().0, &image, &ops)?;
            let bytes = result.samples().iter().flat_map(|sample| sample.to_ne_bytes()).collect();
            Ok((bytes, result.format().channels()))
        })
    }

    fn upload(
        &self,
        py: Python<'_>,
        frame: Frame,
        name: &str,
        keys: PathBuf,
        ranges: Vec<(String, f64, f64)>,
        allow_score: bool,
    ) -> Result<usize> {
        let mut options = UploadOptions::default();
        options.columns.clone_from(&frame.0);
        (options.bounds, options.allow_score) = (bounds(ranges), allow_score);
        let dataset = for_upload(py, name, keys)?;
        on_table(py, frame, |table| Ok(self.session.upload(&dataset, table, &options)?.added))
    }

    /// How many rows were added, and the set's columns.
    fn append(
        &self,
        py: Python<'_>,
        frame: Frame,
        name: &str,
        keys: PathBuf,
        batch: &str,
    ) -> Result<(usize, Vec<String>)> {
        let dataset = for_upload(py, name, keys)?;
        on_table(py, frame, |table| {
            let uploaded = self.session.append(&dataset, table, batch)?;
            Ok((uploaded.added, uploaded.columns))
        })
    }

    fn stored_statistics(&self, py: Python<'_>, name: &str, keys: PathBuf) -> Result<(String, Vec<String>)> {
        released(py, || {
            let statistics = self.session.stored_statistics(&Dataset::open(name, keys, Engine::Native)?)?;
            Ok((to_string(&statistics.columns)?, statistics.warnings))
        })
    }

    fn stored_score(&self, py: Python<'_>, name: &str, keys: PathBuf, json: &str) -> Result<Vec<u8>> {
        released(py, || {
            let dataset = Dataset::open(name, keys, Engine::Native)?;
            Ok(doubles_with_gaps(self.session.stored_score(&dataset, &model(json)?)?.probabilities))
        })
    }

    fn datasets(&self, py: Python<'_>) -> Result<String> {
        released(py, || Ok(to_string(&self.session.client().datasets()?)?))
    }

    fn delete_dataset(&self, py: Python<'_>, name: &str) -> Result<()> {
        released(py, || Ok(self.session.client().delete_dataset(name)?))
    }

    fn models(&self, py: Python<'_>) -> Result<Vec<String>> {
        released(py, || Ok(self.session.client().models()?))
    }

    fn model(&self, py: Python<'_>, name: &str) -> Result<String> {
        released(py, || Ok(self.session.client().model(name)?.to_json()))
    }

    fn put_model(&self, py: Python<'_>, name: &str, json: &str) -> Result<()> {
        released(py, || Ok(self.session.client().put_model(name, &model(json)?)?))
    }

    fn delete_model(&self, py: Python<'_>, name: &str) -> Result<()> {
        released(py, || Ok(self.session.client().delete_model(name)?))
    }
}
