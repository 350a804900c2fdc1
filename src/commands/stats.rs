//! `tacit stats`.

use analytics::dataset::Dataset;
use analytics::{Skipped, Statistics};
use anyhow::{Result, anyhow};
use serde::Serialize;

use crate::options::{Common, Compute, Encrypting, Rows, Source};
use crate::output::{self, number};

#[derive(clap::Args)]
pub struct Stats {
    /// Only these columns
    #[arg(long, value_name = "A,B")]
    columns: Vec<String>,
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
}

impl Stats {
    pub fn run(self, common: &Common) -> Result<()> {
        let encryptor = self.encrypting.choice()?;
        let report = match self.source.open(self.compute.backend)? {
            Rows::Table(table, reading) => {
                let (columns, skipped) = super::choose_columns(&self.columns, &table)?;
                let mut statistics =
                    self.compute.with_session(encryptor, |session| session.statistics(&columns))?;
                statistics.run.add_time("read", reading);
                Report { statistics, skipped }
            }
            Rows::Stored(dataset) => Report { statistics: self.of_stored(&dataset)?, skipped: Vec::new() },
        };
        output::report(common, &report, || report.text())
    }

    fn of_stored(&self, dataset: &Dataset) -> Result<Statistics> {
        let (mut statistics, warnings) =
            self.compute.with_session(Default::default(), |session| session.stored_statistics(dataset))?;
        warnings.iter().for_each(|warning| output::warn(warning));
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
    fn text(&self) -> String {
        let Statistics { rows, columns, run, .. } = &self.statistics;
        let cells = columns.iter().map(|c| {
            vec![c.name.clone(), c.count.to_string(), number(c.mean), number(c.variance), number(c.std)]
        });
        let table = output::table(&["column", "count", "mean", "variance", "std"], cells);
        format!("{table}\n\n{rows} rows\n{}{}", super::skipped_lines(&self.skipped), output::run(run))
    }
}
