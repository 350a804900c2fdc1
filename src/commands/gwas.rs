//! `tacit gwas`.

use std::time::Instant;

use analytics::gwas::{Association, GwasOptions, Study};
use anyhow::Result;
use serde_json::json;

use crate::options::{Common, Compute, TableFile};
use crate::output::{self, number};

#[derive(clap::Args)]
pub struct Gwas {
    /// The column that tells cases from controls
    #[arg(long, value_name = "COLUMN")]
    label: String,
    /// The label's value for cases; needed if it has more than two
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    positive: Option<String>,
    /// Columns that are no SNPs, though they look like ones
    #[arg(long, value_name = "A,B")]
    ignore: Vec<String>,
    /// Columns that are SNPs, though they look like covariates
    #[arg(long, value_name = "A,B")]
    include: Vec<String>,
    #[command(flatten)]
    table: TableFile,
    #[command(flatten)]
    compute: Compute,
}

impl Gwas {
    pub fn run(self, common: &Common) -> Result<()> {
        let (start, (table, _)) = (Instant::now(), self.table.read()?);
        let (mut options, names) = (GwasOptions::new(&self.label), table.names());
        (options.positive, options.ignore, options.include) = (
            self.positive,
            super::column_names(&self.ignore, &names),
            super::column_names(&self.include, &names),
        );
        let (study, reading) = (Study::new(&table, &options)?, start.elapsed());
        drop(table);
        study.warnings.iter().for_each(|warning| output::warn(warning));
        let mut found = self.compute.with_session(Default::default(), |session| session.gwas(&study))?;
        found.run.add_time("read", reading);

        let (Study { positive, rows_dropped, skipped, .. }, cases, controls) =
            (&study, study.cases(), study.controls());
        let json = json!({
            "snps": found.snps, "positive": positive, "cases": cases, "controls": controls,
            "rows_dropped": rows_dropped, "skipped": skipped, "run": found.run,
        });
        output::report(common, &json, || {
            format!(
                "{}\n\n{}{} SNPs in {cases} cases ({:?} = {positive:?}) and {controls} controls; {rows_dropped} rows \
                 lack the label\n{}",
                output::table(
                    &["SNP", "alleles", "cases", "controls", "chi2", "p", ""],
                    found.snps.iter().map(row)
                ),
                super::skipped_lines(skipped),
                found.snps.len(),
                self.label,
                output::run(&found.run)
            )
        })
    }
}

fn row(snp: &Association) -> Vec<String> {
    let counts = |[first, second]: [u64; 2]| format!("{first}/{second}");
    let short = |value: Option<f64>| number(value.and_then(|value| format!("{value:.4e}").parse().ok()));
    let (name, note) = (snp.name.clone(), snp.note.unwrap_or_default().to_owned());
    vec![
        name,
        snp.alleles.join("/"),
        counts(snp.cases),
        counts(snp.controls),
        short(snp.chi2),
        short(snp.p),
        note,
    ]
}
