//! `tacit stats`.

use std::iter::{once, repeat_with};

use analytics::{Cohort, ColumnStatistics, Group, Skipped, Statistics, Welch};
use anyhow::Result;
use messages::counted;
use serde::Serialize;

use crate::options::{Common, Compute, Encrypting, Rows, TableOrDataset};
use crate::output::{self, number, printable};

#[derive(clap::Args)]
pub struct Stats {
    /// Only these columns
    #[arg(long, value_name = "A,B")]
    columns: Vec<String>,
    /// Also for each value of this column, up to 50; with two values, Welch's t-test. A data set
    /// allows only the columns that `upload --by` named
    #[arg(long, value_name = "COLUMN")]
    by: Option<String>,
    /// Also Pearson's correlation of each pair of columns, up to 100
    #[arg(long)]
    corr: bool,
    #[command(flatten)]
    source: TableOrDataset,
    #[command(flatten)]
    compute: Compute,
    #[command(flatten)]
    encrypting: Encrypting,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    statistics: Statistics,
    skipped: Vec<Skipped>,
    #[serde(flatten)]
    groups: Option<Grouped>,
    #[serde(skip_serializing_if = "Option::is_none")]
    correlation: Option<Vec<Vec<Option<f64>>>>,
}

#[derive(Serialize)]
struct Grouped {
    groups: Vec<Group>,
    ungrouped: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    welch: Option<Vec<Welch>>,
}

impl Stats {
    pub fn run(self, common: &Common) -> Result<()> {
        let encryptor = self.encrypting.choice()?;
        let by = self.by.as_deref();
        let report = match self.source.open(self.compute.backend)? {
            Rows::Table(table, reading) => {
                let (columns, skipped) = super::choose_columns(&self.columns, &table)?;
                let labels = by.map(|by| table.labels(by)).transpose()?;
                let mut report = self.compute.with_session(encryptor, |session| {
                    self.report(&session.cohort(&columns, labels.as_ref())?, skipped)
                })?;
                report.statistics.run.add_time("read", reading);
                report
            }
            Rows::Stored(dataset) => self.compute.with_session(encryptor, |session| {
                let ask = || {
                    let cohort = session.stored_cohort(&dataset, by)?;
                    let names = super::column_names(&self.columns, &cohort.columns());
                    self.report(&if names.is_empty() { cohort } else { cohort.select(&names)? }, Vec::new())
                };
                // A report takes several queries, and starts again if the rows change between them.
                let is_settled = |report: &_| !matches!(report, Err(analytics::Error::Conflict(_)));
                repeat_with(ask).take(4).find(is_settled).unwrap_or_else(ask)
            })?,
        };
        report.statistics.warnings.iter().for_each(|warning| output::warn(warning));
        output::report(common, &report, || report.text(by.unwrap_or_default()))
    }

    fn report(&self, cohort: &Cohort<'_>, skipped: Vec<Skipped>) -> analytics::Result<Report> {
        // This comes first, since a data set may refuse it.
        let correlation = self.corr.then(|| cohort.correlation()).transpose()?;
        let mut statistics = cohort.statistics()?;
        let groups = self.by.is_some().then(|| cohort.groups()).transpose()?;
        let mut include = |warnings: Vec<String>, run| {
            statistics.warnings.extend(warnings);
            statistics.run = statistics.run.clone().plus(run);
        };
        let groups = groups.map(|found| {
            include(found.warnings, found.run);
            Grouped { groups: found.groups, ungrouped: found.ungrouped, welch: found.welch }
        });
        let correlation = correlation.map(|found| {
            include(found.warnings, found.run);
            found.matrix
        });
        Ok(Report { statistics, skipped, groups, correlation })
    }
}

impl Report {
    fn text(&self, by: &str) -> String {
        let Statistics { rows, columns, run, .. } = &self.statistics;
        let mut sections = vec![columns_table(columns)];
        sections.extend(self.groups.iter().flat_map(|groups| group_sections(groups, by)));
        sections.extend(self.correlation.iter().map(|matrix| correlation_table(matrix, columns)));
        format!(
            "{}\n\n{}\n{}{}",
            sections.join("\n\n"),
            counted(rows, "row"),
            super::skipped_lines(&self.skipped),
            output::run(run)
        )
    }
}

fn columns_table(columns: &[ColumnStatistics]) -> String {
    let cells = columns.iter().map(|c| {
        vec![c.name.clone(), c.count.to_string(), number(c.mean), number(c.variance), number(c.std)]
    });
    output::table(&["column", "count", "mean", "variance", "std"], cells)
}

fn group_sections(Grouped { groups, ungrouped, welch }: &Grouped, by: &str) -> Vec<String> {
    let by = printable(by);
    let section = |Group { value, rows, columns, .. }: &Group| {
        format!("{by} = {}: {}\n{}", printable(value), counted(rows, "row"), columns_table(columns))
    };
    let mut sections: Vec<_> = groups.iter().map(section).collect();
    if *ungrouped > 0 {
        sections.push(format!("Rows with no {by}: {ungrouped}"));
    }
    if let (Some(tests), [first, second]) = (welch, &groups[..]) {
        let cells = tests.iter().map(|w| vec![w.name.clone(), number(w.t), number(w.df), number(w.p)]);
        let table = output::table(&["column", "t", "df", "p"], cells);
        let [first, second] = [first, second].map(|group| printable(&group.value));
        sections.push(format!("Welch's t-test, {first} against {second}\n{table}"));
    }
    sections
}

/// Columns are headed by their numbers, since names would make the table too wide.
fn correlation_table(matrix: &[Vec<Option<f64>>], columns: &[ColumnStatistics]) -> String {
    let numbers: Vec<_> = (1..=columns.len()).map(|number| number.to_string()).collect();
    let header: Vec<_> = once("column").chain(numbers.iter().map(String::as_str)).collect();
    let rows = matrix.iter().zip(columns).zip(&numbers).map(|((row, column), number)| {
        let cells = row.iter().map(|r| r.map_or_else(|| "-".into(), |r| format!("{r:.5}")));
        once(format!("{number} {}", column.name)).chain(cells).collect()
    });
    format!("Pearson's correlation\n{}", output::table(&header, rows))
}
