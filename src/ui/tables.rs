//! Opening a table, its statistics and its scores.

use analytics::{ReadOptions, Session, Table, TrainOptions, sample};
use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Worker;
use super::recording::Recording;
use crate::commands::choose_columns;

/// A column with more values than this is not offered as a label.
const MAX_CLASSES: usize = 20;

/// Which table, and how to read it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Source {
    /// What to call the file that comes with the request; never a path. Absent for the sample.
    name: Option<String>,
    delimiter: Option<char>,
    decimal: Option<char>,
    header: Option<bool>,
    skip_rows: Option<usize>,
    encoding: Option<String>,
    sheet: Option<String>,
}

impl Source {
    fn read(self, file: &[u8]) -> Result<Table> {
        let Some(name) = self.name else { return Ok(sample::breast_cancer()?) };
        let mut options = ReadOptions::default();
        (options.delimiter, options.decimal, options.header) = (self.delimiter, self.decimal, self.header);
        (options.skip_rows, options.encoding, options.sheet) = (self.skip_rows, self.encoding, self.sheet);
        Ok(Table::parse(&name, file, &options)?)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scoring {
    source: Source,
    label: String,
    positive: String,
    ignore: Vec<String>,
}

pub fn describe(_: &Worker, source: Source, file: &[u8]) -> Result<Value> {
    let table = source.read(file)?;
    let (columns, skipped) = table.numeric();
    let as_label = |name: &str| {
        let values = table.labels(name).ok()?.values;
        (2..=MAX_CLASSES).contains(&values.len()).then(|| json!({ "name": name, "values": values }))
    };
    Ok(json!({
        "name": table.name(),
        "rows": table.rows(),
        "warnings": table.warnings(),
        "numeric": columns.iter().map(|column| column.name).collect::<Vec<_>>(),
        "skipped": skipped,
        "labels": table.names().into_iter().filter_map(as_label).collect::<Vec<_>>(),
    }))
}

pub fn statistics(worker: &Worker, source: Source, file: &[u8]) -> Result<Value> {
    let table = source.read(file)?;
    let (columns, _) = choose_columns(&[], &table)?;
    let (statistics, seen) = recorded(worker, |session| session.statistics(&columns))?;
    Ok(json!({ "columns": statistics.columns, "run": statistics.run, "seen": seen }))
}

/// Scores every row, so the server does not learn which patient is looked at.
pub fn score(worker: &Worker, request: Scoring, file: &[u8]) -> Result<Value> {
    let table = request.source.read(file)?;
    let labels = table.labels(&request.label)?;
    let mut options = TrainOptions::new(request.label);
    (options.positive, options.ignore) = (Some(request.positive), request.ignore);
    let trained = analytics::train(&table, &options)?;
    let (scores, seen) = recorded(worker, |session| session.score(&table, &trained.model))?;
    Ok(json!({
        "label": options.label,
        "positive": trained.positive,
        "features": trained.model.features().len(),
        "rows_used": trained.rows_used,
        "accuracy": trained.accuracy,
        "probabilities": scores.probabilities,
        "plaintext": trained.model.probabilities(&table)?,
        "classes": labels.values,
        "truth": labels.rows,
        "run": scores.run,
        "seen": seen,
    }))
}

fn recorded<T>(
    worker: &Worker,
    work: impl FnOnce(&Session) -> analytics::Result<T>,
) -> Result<(T, Recording)> {
    Recording::of(&worker.client, |client| Ok(work(&Session::new(client).with_engine(worker.engine))?))
}
