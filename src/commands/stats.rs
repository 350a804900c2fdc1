//! `tacit stats`.

use analytics::{Column, Skipped, Statistics, Table};
use anyhow::{Result, bail};
use serde::Serialize;

use crate::options::{Common, Compute, Encrypting, TableFile};
use crate::output::{self, number};

#[derive(clap::Args)]
pub struct Stats {
    /// Only these columns
    #[arg(long, value_name = "A,B")]
    columns: Vec<String>,
    #[command(flatten)]
    table: TableFile,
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
        let (table, reading) = self.table.read()?;
        let (columns, skipped) = self.choose(&table)?;
        let mut statistics = self.compute.with_session(encryptor, |session| session.statistics(&columns))?;
        statistics.run.add_time("read", reading);
        let report = Report { statistics, skipped };
        output::report(common, &report, || report.text())
    }

    fn choose<'a>(&self, table: &'a Table) -> Result<(Vec<Column<'a>>, Vec<Skipped>)> {
        if !self.columns.is_empty() {
            let names = super::column_names(&self.columns, table);
            return Ok((names.iter().map(|name| table.column(name)).collect::<Result<_, _>>()?, Vec::new()));
        }
        let (columns, skipped) = table.numeric();
        if columns.is_empty() {
            let example =
                skipped.first().map(|s| format!(" ({:?}: {})", s.name, s.reason)).unwrap_or_default();
            bail!("{} has no numeric column{example}; check --delimiter and --decimal", table.name());
        }
        Ok((columns, skipped))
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
