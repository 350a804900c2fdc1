//! Jobs on a server, or on one that lives as long as the session.

use std::path::{Path, PathBuf};

use analytics::dataset::{Dataset, UploadOptions};
use analytics::gwas::{GwasOptions, Study};
use analytics::{Client, EvalOptions, Model, ModelFormula, Table, TrainOptions, Training};
use analytics_server::{Config, Embedded, Limits};
use ckks_core::Engine;
use ckks_core::formula::Formula;
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use serde_json::{json, to_string};

use crate::bridge::{doubles_with_gaps, released, warn};
use crate::error::{Result, invalid, with_arguments};
use crate::network::Server;
use crate::passphrases::{Passphrase, lock};
use crate::plan::{Flood, flooding};
use crate::statistics::{Answer, compute, select};
use crate::table::{self, Frame, bounds, levels};

/// A column of outcomes, its value for cases, and the columns to ignore.
type Outcome = (String, Option<String>, Vec<String>);
/// A model's formula, its categorical columns, and its penalty.
type Terms = (Option<String>, Vec<String>, Option<f64>);
/// A new set's bounds and levels, and whether it allows scores and correlations, and its least number of rows.
type Declared = (Vec<(String, f64, f64)>, Vec<(String, Vec<String>)>, (bool, bool, usize));

#[pyclass(frozen, module = "tacit._native")]
pub struct Session {
    pub session: analytics::Session,
    /// For the key folders of data sets.
    passphrase: Option<Passphrase>,
    _server: Option<Embedded>,
}

impl Session {
    fn dataset(&self, py: Python<'_>, name: &str, keys: PathBuf) -> Result<Dataset> {
        released(py, || {
            let mut dataset = open(name, &keys)?;
            if let Some(lock) = lock(&self.passphrase).filter(|_| dataset.is_locked()) {
                dataset.unlock(lock)?;
            }
            Ok(dataset)
        })
    }

    /// Warns if the key cannot be vouched for.
    fn for_upload(&self, py: Python<'_>, name: &str, keys: PathBuf) -> Result<Dataset> {
        let dataset = self.dataset(py, name, keys)?;
        warn(py, dataset.key_warning()?)?;
        Ok(dataset)
    }

    /// Warns if the key is too narrow for its results to be flooded.
    fn for_results(&self, py: Python<'_>, name: &str, keys: PathBuf) -> Result<Dataset> {
        let dataset = self.dataset(py, name, keys)?;
        warn(py, dataset.result_warning())?;
        Ok(dataset)
    }
}

/// A data set by its key folder or its invitation. Any secret key stays locked.
fn open(name: &str, keys: &Path) -> Result<Dataset> {
    if !keys.is_file() {
        return Ok(Dataset::open(name, keys, Engine::Native)?);
    }
    let dataset = Dataset::from_invitation(keys, Engine::Native)?;
    match dataset.name() {
        invited if invited == name => Ok(dataset),
        invited => Err(invalid(format!(
            "the invitation is to the data set {invited}, and not to {name}; name that one"
        ))),
    }
}

fn upload_options((ranges, by, (score, correlation, min_rows)): Declared) -> UploadOptions {
    let mut options = UploadOptions::default();
    options.bounds = bounds(ranges);
    options.allow_score = score;
    options.no_correlation = !correlation;
    options.min_rows = min_rows;
    options.by = by.iter().map(|(name, _)| name.clone()).collect();
    options.levels = levels(by);
    options
}

pub fn model(json: &str) -> Result<Model> {
    Ok(Model::from_json("the argument", json.as_bytes())?)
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
    fn new(server: &Server, passphrase: Option<Passphrase>) -> Self {
        let session = analytics::Session::new(Client(server.0.clone()));
        Self { session, passphrase, _server: None }
    }

    #[staticmethod]
    fn embedded() -> Result<Self> {
        let mut config = Config::default();
        config.limits = Limits::none();
        let server = Embedded::start(config)?;
        let client = Client(protocol::Connection::embedded(&server.url())?);
        Ok(Self { session: analytics::Session::new(client), passphrase: None, _server: Some(server) })
    }

    /// `codes` numbers each row's group in the column `by`.
    fn of_frame(
        &self,
        py: Python<'_>,
        frame: Frame,
        by: String,
        codes: Option<PyBuffer<f64>>,
        statistic: &str,
    ) -> Result<Answer> {
        let codes = codes.map(|codes| codes.to_vec(py)).transpose()?;
        frame.run(py, |table| {
            let labels = |codes| Table::from_columns("the frame", vec![("by".into(), codes)])?.labels("by");
            let mut labels = codes.map(labels).transpose()?;
            labels.iter_mut().for_each(|labels| labels.column.clone_from(&by));
            let columns = table.names().into_iter().map(|name| table.column(name));
            let columns = columns.collect::<Result<Vec<_>, _>>()?;
            compute(&self.session.cohort(&columns, labels.as_ref())?, statistic)
        })
    }

    fn of_stored(
        &self,
        py: Python<'_>,
        name: &str,
        keys: PathBuf,
        columns: Option<Vec<String>>,
        by: Option<&str>,
        statistic: &str,
    ) -> Result<Answer> {
        let dataset = self.for_results(py, name, keys)?;
        released(py, || compute(&select(self.session.stored_cohort(&dataset, by)?, columns, by)?, statistic))
    }

    /// With `steps`, the server trains, unless it is a `dry_run`. Gives the model and how it was fitted, as JSON.
    fn train(
        &self,
        py: Python<'_>,
        frame: Frame,
        outcome: Outcome,
        terms: Terms,
        steps: Option<usize>,
        dry_run: bool,
    ) -> Result<(String, String)> {
        let (label, positive, ignore) = outcome;
        let mut options = TrainOptions::new(label);
        options.positive = positive;
        options.ignore = ignore;
        let (formula, categorical, penalty) = terms;
        options.formula = formula.map(|formula| formula.parse()).transpose().map_err(invalid)?;
        options.categorical = categorical;
        options.penalty = penalty;
        let table = frame.checked(py)?;
        let trained = match steps {
            None => {
                let trained = released(py, || Ok(analytics::train(&table, &options)?))?;
                trained.warnings.iter().try_for_each(|warning| warn(py, Some(&warning.text)))?;
                trained
            }
            Some(steps) => {
                let training = released(py, || Ok(Training::new(&table, &options, steps)?))?;
                // Before the long work, which a caller may prefer to stop.
                training.warnings().iter().try_for_each(|warning| warn(py, Some(warning)))?;
                released(py, || match dry_run {
                    true => Ok(training.in_plaintext()?),
                    false => Ok(self.session.train(&training, |_| {})?),
                })?
            }
        };
        let report = json!({
            "positive": trained.positive, "rows_used": trained.rows_used, "rows_dropped": trained.rows_dropped,
            "gaps": trained.gaps, "skipped": trained.skipped, "accuracy": trained.accuracy,
        });
        Ok((trained.model.to_json(), report.to_string()))
    }

    /// Genotypes have many spellings, so they come as CSV, to be read as the command reads them.
    fn gwas(&self, py: Python<'_>, csv: &str, outcome: Outcome, include: Vec<String>) -> Result<String> {
        let (label, positive, ignore) = outcome;
        let mut options = GwasOptions::new(label);
        options.positive = positive;
        options.ignore = ignore;
        options.include = include;
        released(py, || {
            let table = table::from_csv(csv)?;
            let warnings = Vec::from_iter(table.messages().iter().map(with_arguments));
            let study = Study::new(&table, &options)?;
            let report = json!({
                "snps": self.session.gwas(&study)?.snps, "positive": study.positive(), "cases": study.cases(),
                "controls": study.controls(), "skipped": study.skipped(),
                "warnings": ([&warnings, study.warnings()].concat()),
            });
            Ok(report.to_string())
        })
    }

    fn score(&self, py: Python<'_>, frame: Frame, json: &str) -> Result<Vec<u8>> {
        frame.run(py, |table| Ok(doubles_with_gaps(self.session.score(table, &model(json)?)?.probabilities)))
    }

    /// The columns that a model reads.
    #[staticmethod]
    fn model_columns(json: &str) -> Result<Vec<String>> {
        Ok(model(json)?.columns())
    }

    /// What a model formula's outcome is called, if it has one, and the columns that the formula reads.
    #[staticmethod]
    fn model_formula(formula: &str) -> Result<(Option<String>, Vec<String>)> {
        let formula: ModelFormula = formula.parse().map_err(invalid)?;
        let names = formula.names().into_iter().map(String::from).collect();
        Ok((TrainOptions::from_formula(formula).ok().map(|options| options.label), names))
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
        flood: Option<Flood>,
    ) -> Result<(Vec<u8>, bool, Vec<String>)> {
        let mut options = EvalOptions::default();
        options.bits = bits;
        options.headroom_bits = headroom;
        options.flooding = flood.map(flooding).transpose()?;
        frame.run(py, |table| {
            let result = self.session.eval(&Formula::parse(formula)?, table, &options)?;
            let warnings = result.warnings();
            Ok((doubles_with_gaps(result.values), result.by_row, warnings))
        })
    }

    fn upload(
        &self,
        py: Python<'_>,
        frame: Frame,
        name: &str,
        keys: PathBuf,
        declared: Declared,
        batch: String,
    ) -> Result<usize> {
        let mut options = upload_options(declared);
        options.columns = frame.numbers.iter().map(|(name, _)| name.clone()).collect();
        options.batch = batch;
        let dataset = self.for_upload(py, name, keys)?;
        frame.run(py, |table| Ok(self.session.upload(&dataset, table, &options)?.added))
    }

    fn declare(&self, py: Python<'_>, name: &str, keys: PathBuf, declared: Declared) -> Result<()> {
        released(py, || Ok(self.session.declare(&open(name, &keys)?, &upload_options(declared)).map(drop)?))
    }

    fn invite(&self, py: Python<'_>, name: &str, keys: PathBuf, out: PathBuf) -> Result<()> {
        released(py, || Ok(self.session.invite(&open(name, &keys)?, out)?))
    }

    fn consent_text(&self, py: Python<'_>, name: &str, keys: PathBuf) -> Result<Vec<String>> {
        released(py, || Ok(self.session.consent_text(&open(name, &keys)?)?))
    }

    /// What to warn of before this many `rows` are sent.
    fn cautions(&self, py: Python<'_>, name: &str, keys: PathBuf, rows: usize) -> Result<Vec<String>> {
        released(py, || {
            let dataset = open(name, &keys)?;
            let terms = self.session.terms(&dataset)?;
            let scores = (terms.allows_score && keys.is_dir() && !dataset.has_secret_key()).then(|| {
                format!("the data set {name} was made with allow_score, so its owner can read every row that you send")
            });
            Ok(scores.into_iter().chain(terms.size_warning(rows)).collect())
        })
    }

    /// The names of a set's columns, and of those that it may be grouped by.
    fn stored_columns(
        &self,
        py: Python<'_>,
        name: &str,
        keys: PathBuf,
    ) -> Result<(Vec<String>, Vec<String>)> {
        released(py, || {
            let (columns, by) = analytics::internal::stored_columns(&self.session, &open(name, &keys)?)?;
            Ok((columns, by.into_iter().map(|levels| levels.column).collect()))
        })
    }

    /// `replaces` is whether the rows replace an upload, and its id unless `batch` finds it. Gives the rows that were
    /// added, and warnings.
    fn append(
        &self,
        py: Python<'_>,
        frame: Frame,
        name: &str,
        keys: PathBuf,
        batch: &str,
        replaces: (bool, Option<String>),
    ) -> Result<(usize, Vec<String>)> {
        let dataset = self.for_upload(py, name, keys)?;
        frame.run(py, |table| {
            let uploaded = match &replaces {
                (true, upload) => self.session.replace(&dataset, table, batch, upload.as_deref()),
                (false, _) => self.session.append(&dataset, table, batch),
            }?;
            Ok((uploaded.added, uploaded.warnings.iter().map(with_arguments).collect()))
        })
    }

    fn uploads(&self, py: Python<'_>, name: &str, keys: PathBuf) -> Result<String> {
        released(py, || Ok(to_string(&self.session.uploads(&open(name, &keys)?)?)?))
    }

    /// By the id `upload`, or else by `batch`. Gives the rows that were removed.
    fn withdraw(
        &self,
        py: Python<'_>,
        name: &str,
        keys: PathBuf,
        batch: &str,
        upload: Option<&str>,
    ) -> Result<usize> {
        released(py, || {
            let withdrawn = match upload {
                Some(id) => self.session.client().withdraw(name, id),
                None => self.session.withdraw(&open(name, &keys)?, batch),
            };
            Ok(withdrawn?.removed)
        })
    }

    fn stored_score(&self, py: Python<'_>, name: &str, keys: PathBuf, json: &str) -> Result<Vec<u8>> {
        let dataset = self.for_results(py, name, keys)?;
        released(py, || {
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
