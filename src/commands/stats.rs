//! `tacit stats`.

use std::iter::once;

use analytics::dataset::Dataset;
use analytics::{ColumnStatistics, Group, MAX_CORRELATED, MAX_GROUPS, Skipped, Statistics, Table, Welch};
use anyhow::{Result, anyhow, bail};
use caching::Choice;
use ckks_core::counted;
use serde::Serialize;

use crate::options::{Common, Compute, Encrypting, Rows, Source};
use crate::output::{self, number, printable};

#[derive(clap::Args)]
pub struct Stats {
    /// Only these columns
    #[arg(long, value_name = "A,B")]
    columns: Vec<String>,
    /// Also for each value of this column, up to 50; with two values, Welch's t-test. Needs a table
    #[arg(long, value_name = "COLUMN", conflicts_with = "dataset")]
    by: Option<String>,
    /// Also Pearson's correlation of each pair of columns, up to 100. Needs a table
    #[arg(long, conflicts_with = "dataset")]
    corr: bool,
    #[command(flatten)]
    source: Source,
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
        let report = match self.source.open(self.compute.backend)? {
            Rows::Table(table, reading) => {
                let mut report = self.of_table(&table, encryptor)?;
                report.statistics.run.add_time("read", reading);
                report
            }
            Rows::Stored(dataset) => Report {
                statistics: self.of_stored(&dataset)?,
                skipped: Vec::new(),
                groups: None,
                correlation: None,
            },
        };
        output::report(common, &report, || report.text(self.by.as_deref().unwrap_or_default()))
    }

    fn of_table(&self, table: &Table, encryptor: Choice) -> Result<Report> {
        let (columns, skipped) = super::choose_columns(&self.columns, table)?;
        let labels = self.by.as_ref().map(|by| table.labels(by)).transpose()?;
        // The library refuses these too, but only once the jobs before have run.
        if let Some((by, count)) = self.by.as_ref().zip(labels.as_ref().map(|labels| labels.values.len()))
            && !(1..=MAX_GROUPS).contains(&count)
        {
            bail!(
                "column {by:?} has {count} distinct values, and --by takes 1 to {MAX_GROUPS}; name a column of categories"
            );
        }
        if self.corr && columns.len() > MAX_CORRELATED {
            bail!(
                "--corr takes up to {MAX_CORRELATED} columns, not {}; choose them with --columns",
                columns.len()
            );
        }
        let (mut statistics, groups, correlation) =
            self.compute.with_session(encryptor, |session| -> analytics::Result<_> {
                Ok((
                    session.statistics(&columns)?,
                    labels.as_ref().map(|labels| session.groups(&columns, labels)).transpose()?,
                    self.corr.then(|| session.correlation(&columns)).transpose()?,
                ))
            })?;
        let others =
            groups.iter().map(|groups| &groups.run).chain(correlation.iter().map(|found| &found.run));
        statistics.run = others.cloned().fold(statistics.run, analytics::Run::plus);
        let groups =
            groups.map(|all| Grouped { groups: all.groups, ungrouped: all.ungrouped, welch: all.welch });
        let correlation = correlation.map(|found| found.matrix);
        Ok(Report { statistics, skipped, groups, correlation })
    }

    fn of_stored(&self, dataset: &Dataset) -> Result<Statistics> {
        let mut statistics =
            self.compute.with_session(Default::default(), |session| session.stored_statistics(dataset))?;
        statistics.warnings.iter().for_each(|warning| output::warn(warning));
        if !self.columns.is_empty() {
            let known: Vec<&str> = statistics.columns.iter().map(|column| &column.name[..]).collect();
            let find = |name: String| {
                let column = statistics.columns.iter().find(|column| column.name == name).cloned();
                column.ok_or_else(|| {
                    anyhow!("the data set has no column {name:?}; leave out --columns to see them all")
                })
            };
            statistics.columns =
                super::column_names(&self.columns, &known).into_iter().map(find).collect::<Result<_>>()?;
        }
        Ok(statistics)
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
    let mut sections: Vec<_> = groups
        .iter()
        .map(|g| {
            format!(
                "{by} = {}: {}\n{}",
                printable(&g.value),
                counted(g.rows, "row"),
                columns_table(&g.columns)
            )
        })
        .collect();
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
