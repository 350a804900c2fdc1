//! `tacit train`.

use std::io::Write;
use std::path::PathBuf;

use analytics::{TrainOptions, Trained};
use anyhow::Result;
use ckks_core::wire::OutputFile;
use serde_json::json;

use crate::options::{Common, TableFile, require_distinct};
use crate::output;

#[derive(clap::Args)]
pub struct Train {
    /// The column to predict
    #[arg(long, value_name = "COLUMN")]
    label: String,
    /// The label's value whose probability the model gives [default: 1, true or yes]
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    positive: Option<String>,
    /// Columns that are not features, such as an id
    #[arg(long, value_name = "A,B")]
    ignore: Vec<String>,
    /// Where to write the model, as JSON
    #[arg(long, value_name = "MODEL")]
    out: PathBuf,
    #[command(flatten)]
    table: TableFile,
}

impl Train {
    pub fn run(self, common: &Common) -> Result<()> {
        require_distinct(&self.out, &self.table.path)?;
        let (table, _) = self.table.read()?;
        let mut options = TrainOptions::new(&self.label);
        (options.positive, options.ignore) =
            (self.positive, super::column_names(&self.ignore, &table.names()));
        let Trained { model, positive, rows_used, rows_dropped, skipped, accuracy, .. } =
            analytics::train(&table, &options)?;
        let mut file = OutputFile::create(&self.out)?;
        file.write_all(model.to_json().as_bytes())?;
        file.commit()?;

        let (features, out) = (model.features(), self.out.display().to_string());
        let json = json!({
            "model": out, "features": features, "positive": positive, "rows_used": rows_used,
            "rows_dropped": rows_dropped, "accuracy": accuracy, "skipped": skipped,
        });
        output::report(common, &json, || {
            format!(
                "{}fitted {} features to {:?} = {positive:?} on {rows_used} rows ({rows_dropped} left out for missing \
                 cells)\naccuracy on those rows: {:.1}%\nwrote {out}",
                super::skipped_lines(&skipped),
                features.len(),
                self.label,
                100.0 * accuracy
            )
        })
    }
}
