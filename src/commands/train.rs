//! `tacit train`.

use std::io::Write;
use std::path::PathBuf;

use analytics::{Gap, Table, TrainOptions, Trained, Training, TrainingStage};
use anyhow::{Result, ensure};
use ckks_core::internal::OutputFile;
use indicatif::HumanBytes;
use messages::counted;
use serde_json::json;

use crate::options::{Common, Compute, TableFile, Usage, require_distinct};
use crate::output;

/// What `train` and `gwas` set the other columns against.
#[derive(clap::Args)]
pub struct Outcome {
    /// The column with each row's outcome
    #[arg(long, value_name = "COLUMN")]
    label: String,
    /// The label's value for cases, against all others [default: 1, true, yes or case]
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    positive: Option<String>,
    /// Columns to leave out, such as an id
    #[arg(long, value_name = "A,B")]
    ignore: Vec<String>,
}

impl Outcome {
    pub fn options(&self, table: &Table) -> TrainOptions {
        let mut options = TrainOptions::new(&self.label);
        (options.positive, options.ignore) =
            (self.positive.clone(), super::column_names(&self.ignore, &table.names()));
        options
    }
}

#[derive(clap::Args)]
pub struct Train {
    #[command(flatten)]
    outcome: Outcome,
    /// Where to write the model, as JSON
    #[arg(long, value_name = "MODEL")]
    out: PathBuf,
    /// Have the server train, with the table and the weights encrypted throughout; takes gigabytes and minutes
    #[arg(long)]
    encrypted: bool,
    /// How many Nesterov steps to take
    #[arg(long, value_name = "N", requires = "encrypted", default_value_t = Training::STEPS as u8)]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=Training::MAX_STEPS as i64))]
    steps: u8,
    /// Take the same steps on plain floats, on this machine, to see the model that they would give
    #[arg(long, requires = "encrypted", conflicts_with = "server")]
    dry_run: bool,
    #[command(flatten)]
    table: TableFile,
    #[command(flatten)]
    compute: Compute,
}

impl Train {
    pub fn run(self, common: &Common) -> Result<()> {
        ensure!(
            self.encrypted || !self.compute.names_a_server(),
            Usage("plain training runs on this machine; add --encrypted, or leave out --server".into())
        );
        require_distinct(&self.out, &self.table.path)?;
        let (table, reading) = self.table.read()?;
        let options = self.outcome.options(&table);
        // A path that cannot be written must show before the long work.
        let mut file = OutputFile::create(&self.out)?;
        let (mut json, mut footer) = (json!({}), String::new());
        let trained = if self.encrypted {
            let training = Training::new(&table, &options, self.steps.into())?;
            training.warnings().iter().for_each(|warning| output::warn(warning));
            json = json!({"steps": self.steps, "logit_bound": training.logit_bound(), "degree": training.degree()});
            if self.dry_run {
                footer = "\ndry run: nothing was encrypted".into();
                training.in_plaintext()?
            } else {
                self.on_server(&training)?
            }
        } else {
            analytics::train(&table, &options)?
        };
        let Trained { model, positive, rows_used, rows_dropped, gaps, skipped, accuracy, run, .. } = trained;
        if let Some(mut run) = run {
            run.add_time("read", reading);
            (json["run"], footer) = (json!(run), format!("\n{}", output::run(&run)));
        }
        file.write_all(model.to_json().as_bytes())?;
        file.commit()?;

        let (features, out) = (model.features(), self.out.display().to_string());
        (json["model"], json["features"], json["positive"]) = (json!(out), json!(features), json!(positive));
        (json["rows_used"], json["rows_dropped"]) = (json!(rows_used), json!(rows_dropped));
        (json["accuracy"], json["skipped"], json["gaps"]) = (json!(accuracy), json!(skipped), json!(gaps));
        output::report_on(&self.out, common, &json, || {
            let out = output::printable(&out);
            format!(
                "{}fitted {} to {:?} = {positive:?} on {rows_used} rows ({rows_dropped} left out for missing \
                 cells)\n{}accuracy on those rows: {:.1}%\nwrote {out}{footer}",
                super::skipped_lines(&skipped),
                counted(features.len(), "feature"),
                options.label,
                gaps_line(&gaps),
                100.0 * accuracy
            )
        })
    }

    /// Progress is in lines, so that it shows in a log too.
    fn on_server(&self, training: &Training<'_>) -> Result<Trained> {
        let progress = |stage| {
            let line = match stage {
                TrainingStage::Keys { bytes, .. } => {
                    format!("making keys, which take {} on the server", HumanBytes(bytes as u64))
                }
                TrainingStage::Step(step) => format!("step {step} of {} done", self.steps),
                _ => "sending the keys and the table".into(),
            };
            let _ = writeln!(std::io::stderr(), "{line}");
        };
        self.compute.with_session(Default::default(), |session| session.train(training, progress))
    }
}

fn gaps_line(gaps: &[Gap]) -> String {
    const MOST: usize = 5;
    let named = gaps.iter().take(MOST).map(|gap| format!("{:?} in {}", gap.name, counted(gap.rows, "row")));
    let named = named.collect::<Vec<_>>().join(", ");
    match gaps.len() {
        0 => String::new(),
        1..=MOST => format!("missing: {named}; --ignore leaves a feature out\n"),
        all => format!(
            "missing: {named}, and {}; --ignore leaves a feature out\n",
            counted(all - MOST, "more column")
        ),
    }
}
