//! Opening a table, its statistics and its scores.

use analytics::{ColumnStatistics, ReadOptions, Session, Table, TrainOptions, sample};
use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use super::recording::Recording;
use super::remedies::with_controls;
use super::{Worker, download};
use crate::columns::{by_urgency, choose_columns};
use crate::output::write_scores;

/// A column with more values than this is not offered as a label.
const MAX_CLASSES: usize = 20;

/// Which table, and how to read it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TableChoice {
    /// What to call the file that comes with the request; never a path. Absent for the sample.
    name: Option<String>,
    delimiter: Option<char>,
    decimal: Option<char>,
    header: Option<bool>,
    skip_rows: Option<usize>,
    encoding: Option<String>,
    pub sheet: Option<String>,
    #[serde(default)]
    missing: Vec<String>,
    day_first: Option<bool>,
}

impl TableChoice {
    pub fn read(self, file: &[u8]) -> Result<Table> {
        let Some(name) = self.name else { return Ok(sample::breast_cancer()?) };
        let mut options = ReadOptions::default();
        (options.delimiter, options.decimal, options.header) = (self.delimiter, self.decimal, self.header);
        (options.skip_rows, options.encoding, options.sheet) = (self.skip_rows, self.encoding, self.sheet);
        (options.missing, options.day_first) = (self.missing, self.day_first);
        Ok(Table::parse(&name, file, &options)?)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scoring {
    source: TableChoice,
    label: String,
    positive: String,
    ignore: Vec<String>,
}

pub fn describe(_: &Worker, source: TableChoice, file: &[u8]) -> Result<Value> {
    let table = source.read(file)?;
    let (columns, skipped) = table.numeric();
    let as_label = |name: &str| {
        let labels =
            table.labels(name).ok().filter(|labels| (2..=MAX_CLASSES).contains(&labels.values.len()))?;
        Some(
            json!({ "name": name, "values": labels.values, "positive": analytics::internal::usual_positive(&labels) }),
        )
    };
    let warnings = table.messages().iter().map(|warning| with_controls(warning, &warning.remedies));
    let skipped = by_urgency(&skipped).into_iter().map(
        |column| json!({ "name": column.name, "reason": with_controls(&column.reason, &column.remedies) }),
    );
    Ok(json!({
        "name": table.name(),
        "rows": table.rows(),
        "warnings": Vec::from_iter(warnings),
        "numeric": columns.iter().map(|column| column.name).collect::<Vec<_>>(),
        "skipped": Vec::from_iter(skipped),
        "labels": table.names().into_iter().filter_map(as_label).collect::<Vec<_>>(),
    }))
}

pub fn statistics(worker: &Worker, source: TableChoice, file: &[u8]) -> Result<Value> {
    let table = source.read(file)?;
    let (columns, _) = choose_columns(&[], &table)?;
    let (statistics, seen) = recorded(worker, |session| session.statistics(&columns))?;
    let files = [download("the statistics", "statistics.csv", &statistics_csv(&statistics.columns)?)];
    Ok(json!({ "columns": statistics.columns, "files": files, "run": statistics.run, "seen": seen }))
}

/// Without a byte-order mark Excel garbles names, and without quotes it may cut one at a semicolon.
fn statistics_csv(columns: &[ColumnStatistics]) -> Result<Vec<u8>> {
    let start = Vec::from("\u{feff}column,count,mean,variance,std\n");
    let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(start);
    for ColumnStatistics { name, count, mean, variance, std, .. } in columns {
        writer.serialize((tables::spreadsheet_safe(name), count, mean, variance, std))?;
    }
    Ok(writer.into_inner()?)
}

/// Scores every row, so the server does not learn which patient is looked at.
pub fn score(worker: &Worker, request: Scoring, file: &[u8]) -> Result<Value> {
    let table = request.source.read(file)?;
    let labels = table.labels(&request.label)?;
    let mut options = TrainOptions::new(request.label);
    (options.positive, options.ignore) = (Some(request.positive), request.ignore);
    let trained = analytics::train(&table, &options)?;
    let (scores, seen) = recorded(worker, |session| session.score(&table, &trained.model))?;
    let mut csv = Vec::new();
    write_scores(&mut csv, Some(&table), &scores.probabilities)?;
    let model = trained.model.to_json();
    Ok(json!({
        "label": options.label,
        "positive": trained.positive,
        "features": trained.model.features().len(),
        "rows_used": trained.rows_used,
        "gaps": trained.gaps,
        "skipped": trained.skipped,
        "warnings": Vec::from_iter(trained.warnings.iter().map(|warning| with_controls(warning, &warning.remedies))),
        "accuracy": trained.accuracy,
        "probabilities": scores.probabilities,
        "plaintext": trained.model.probabilities(&table)?,
        "classes": labels.values,
        "truth": labels.rows,
        "lines": (0..table.rows()).map(|row| table.line(row)).collect::<Vec<_>>(),
        "files": [download("the scores", "scores.csv", &csv), download("the model", "model.json", model.as_bytes())],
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
