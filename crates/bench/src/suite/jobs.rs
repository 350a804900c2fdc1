//! CryptOracle's workloads, and Tacit's jobs. One call of a job plans, makes keys, encrypts, computes and decrypts.

use analytics::gwas::{Association, GwasOptions, Study};
use analytics::{Client, Model, ReadOptions, Run, Session, Table, TrainOptions, Training};
use analytics_server::{Config, Embedded};
use anyhow::Result;
use ckks_core::Engine;

use super::{Case, Kind, images};
use crate::files::Files;
use crate::workloads::cases;
use crate::{Checked, Setting, Task, Unfit, made_up};

const ROWS: usize = 100_000;
const COLUMNS: usize = 30;
const PEOPLE: usize = 1000;
const SNPS: usize = 1000;
const FEATURES: usize = 7;
/// The training steps of CryptOracle's workload.
const STEPS: usize = 10;
const LABEL: &str = "label";

pub const ALL: &[Case] = &[
    Case::new("cifar10", "Scores an encrypted image with a shallow model", fixed(cases::cifar10))
        .in_paper("CIFAR-10 Image Classification"),
    Case::new("resnet20", "Scores an encrypted image with ResNet-20", fixed(cases::resnet20))
        .in_paper("ResNet20 Image Classification"),
    Case::new("logistic_regression", "Ten steps of training on 1000 rows of 7", fixed(logistic_regression))
        .in_paper("Logistic Regression Training"),
    Case::new("chi_square", "Allelic tests of 1000 SNPs in 1000 people, over HTTP", sized(chi_square))
        .in_paper("Chi Square Test Evaluation"),
    Case::new("statistics", "Means and variances of 100,000 rows of 30, over HTTP", sized(statistics)),
    Case::new("score", "Logistic scores of 100,000 rows of 30, over HTTP", sized(score)),
    Case::new("image", "The 3 x 3 mean of 1024 x 1024 pixels", sized(images::job)),
];

/// A job whose input ignores the batch size.
const fn fixed(prepare: fn(&Setting) -> Result<Task>) -> Kind {
    Kind::Planned { prepare, takes_batch: false }
}

/// A job with as many rows or pixels as the batch size.
const fn sized(prepare: fn(&Setting) -> Result<Task>) -> Kind {
    Kind::Planned { prepare, takes_batch: true }
}

/// A server on loopback, which stops when dropped, and a client of it.
pub fn embedded(engine: Engine) -> Result<(Client, Embedded)> {
    let mut config = Config::default();
    config.engine = engine;
    let server = Embedded::start(config)?;
    Ok((Client::new(&server.url(), None)?.with_patience(std::time::Duration::ZERO), server))
}

/// Gives `job` a session with an embedded server, which lives as long as the closure.
pub(super) fn served<T>(engine: Engine, job: impl Fn(&Session) -> T) -> Result<impl Fn() -> T> {
    let (client, server) = embedded(engine)?;
    let session = Session::new(client).with_engine(engine);
    Ok(move || {
        let _running = &server;
        job(&session)
    })
}

fn names(columns: usize) -> Vec<String> {
    (0..columns).map(|column| format!("x{column}")).collect()
}

fn table(setting: &Setting) -> Result<Table> {
    let rows = setting.batch.unwrap_or(ROWS);
    Unfit::unless(rows >= 2, || "a table needs a batch of 2 rows or more".into())?;
    let columns = names(COLUMNS).into_iter().enumerate().map(|(seed, name)| (name, made_up(seed, rows)));
    Ok(Table::from_columns("made-up table", columns.collect())?)
}

fn statistics(setting: &Setting) -> Result<Task> {
    let table = table(setting)?;
    let moments = |x: &[f64]| {
        let mean = x.iter().sum::<f64>() / x.len() as f64;
        [mean, x.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / (x.len() - 1) as f64]
    };
    let want: Vec<_> = table.numeric().0.iter().flat_map(|column| moments(column.values)).collect();
    let work = served(setting.backend, move |session| session.statistics(&table.numeric().0))?;
    Ok(Task::new(work, move |result| {
        let got = result.columns.iter().flat_map(|column| [column.mean, column.variance]).flatten();
        Checked::compare(&got.collect::<Vec<_>>(), &want, 1e-6, &result.run)
    }))
}

fn score(setting: &Setting) -> Result<Task> {
    let table = table(setting)?;
    let model = Model::new(names(COLUMNS), made_up(COLUMNS, COLUMNS), 0.5)?;
    let present = |values: Vec<Option<f64>>| values.into_iter().flatten().collect::<Vec<_>>();
    let want = present(model.probabilities(&table)?);
    let work = served(setting.backend, move |session| session.score(&table, &model))?;
    Ok(Task::new(work, move |scores| {
        Checked::compare(&present(scores.probabilities), &want, 1e-5, &scores.run)
    }))
}

/// A table of `columns`, and labels of 0 and 1 that depend on the first two, with noise.
fn labelled(columns: Vec<Vec<f64>>) -> Result<Table> {
    let rows = columns[0].len();
    Unfit::unless(rows >= 16, || "a labelled table needs a batch of 16 rows or more".into())?;
    let label = |(row, noise): (usize, f64)| f64::from(columns[0][row] - columns[1][row] + 2.0 * noise > 0.0);
    let labels = (LABEL.into(), made_up(columns.len(), rows).into_iter().enumerate().map(label).collect());
    let named = names(columns.len()).into_iter().zip(columns).chain([labels]);
    Ok(Table::from_columns("made-up table", named.collect())?)
}

fn chi_square(setting: &Setting) -> Result<Task> {
    let people = setting.batch.unwrap_or(PEOPLE);
    let genotypes = |snp| made_up(snp, people).into_iter().map(|x| (x + 1.0).round()).collect();
    let (table, label) = setting.files.labelled(|| labelled((0..SNPS).map(genotypes).collect()))?;
    let mut options = GwasOptions::new(label);
    options.positive.clone_from(&setting.files.positive);
    let study = Study::new(&table, &options)?;
    // The tests follow from the counts, in the clear.
    let counts = |snps: &[Association]| -> Vec<f64> {
        snps.iter().flat_map(|snp| [snp.cases, snp.controls]).flatten().map(|count| count as f64).collect()
    };
    let want = counts(&study.in_plaintext());
    let work = served(setting.backend, move |session| session.gwas(&study))?;
    Ok(Task::new(work, move |result| Checked::compare(&counts(&result.snps), &want, 0.0, &result.run)))
}

fn logistic_regression(setting: &Setting) -> Result<Task> {
    setting.require_native()?;
    let columns = || (0..FEATURES).map(|seed| made_up(seed, PEOPLE)).collect();
    let (table, label) = setting.files.labelled(|| labelled(columns()))?;
    let mut options = TrainOptions::new(label);
    options.positive.clone_from(&setting.files.positive);
    let training = Training::new(&table, &options, STEPS)?;
    let terms = |model: &Model| [model.weights(), &[model.intercept()]].concat();
    let (parameters, want) = (training.parameters()?, terms(&training.in_plaintext()?.model));
    let rig = setting.rig(parameters.clone(), &training.keys(&parameters)?)?;
    let run = Run::new(rig.context());
    Ok(Task::new(
        move || Training::new(&table, &options, STEPS)?.with_keys(rig.key(), rig.evaluator()),
        move |trained| Checked::compare(&terms(&trained.model), &want, 1e-2, &run),
    ))
}

impl Files {
    /// The table, and the name of its labels.
    fn labelled(&self, made_up: impl FnOnce() -> Result<Table>) -> Result<(Table, &str)> {
        Ok(match self.table.as_ref().zip(self.label.as_ref()) {
            Some((path, label)) => (Table::read(path, &ReadOptions::default())?, label),
            None => (made_up()?, LABEL),
        })
    }
}
