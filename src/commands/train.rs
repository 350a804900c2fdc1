//! `tacit train`.

use std::io::Write;
use std::path::PathBuf;

use analytics::{Gap, Message, ModelFormula, Table, TrainOptions, Trained, Training, TrainingStage};
use anyhow::{Result, ensure};
use ckks_core::internal::OutputFile;
use indicatif::HumanBytes;
use messages::counted;
use serde_json::json;

use crate::options::{Common, Compute, TableFile, Usage, require_distinct};
use crate::output;
use crate::remedies::with_flags;

/// The flags that `train` and `gwas` share.
#[derive(clap::Args)]
pub struct Classes {
    /// The label's value for cases, against all others [default: 1, true, yes or case]
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    pub positive: Option<String>,
    /// Columns to leave out, such as an id
    #[arg(long, value_name = "A,B")]
    pub ignore: Vec<String>,
}

#[derive(clap::Args)]
pub struct Train {
    /// The column with each row's outcome
    #[arg(long, value_name = "COLUMN", required_unless_present = "formula")]
    label: Option<String>,
    /// The outcome and the terms as in R, such as 'died ~ age * sex + log(crp)' [default: every numeric column]
    #[arg(long, value_name = "FORMULA", conflicts_with = "ignore")]
    formula: Option<ModelFormula>,
    /// Columns that give a feature for each level but the first
    #[arg(long, value_name = "A,B")]
    categorical: Vec<String>,
    #[command(flatten)]
    classes: Classes,
    /// The weight of the L2 penalty; 0 gives the plain maximum likelihood [default: 1]
    #[arg(long, value_name = "X", conflicts_with = "encrypted", allow_negative_numbers = true)]
    penalty: Option<f64>,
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
        let options = self.options(&table)?;
        let warn = |warning: &Message| output::warn(&with_flags(warning, &warning.remedies));
        // A path that cannot be written must show before the long work.
        let mut file = OutputFile::create(&self.out)?;
        let (mut json, mut footer) = (json!({}), String::new());
        let trained = if self.encrypted {
            let training = Training::new(&table, &options, self.steps.into())?;
            training.messages().iter().for_each(warn);
            json = json!({"steps": self.steps, "logit_bound": training.logit_bound(), "degree": training.degree()});
            if self.dry_run {
                footer = "\ndry run: nothing was encrypted".into();
                training.in_plaintext()?
            } else {
                self.on_server(&training)?
            }
        } else {
            analytics::train(&table, &options).inspect(|trained| trained.warnings.iter().for_each(warn))?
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
                gaps_line(
                    &gaps,
                    options.formula.is_none() && gaps.iter().any(|gap| gap.name != options.label)
                ),
                100.0 * accuracy
            )
        })
    }

    fn options(&self, table: &Table) -> Result<TrainOptions> {
        let mut options = match (&self.label, &self.formula) {
            (None, Some(formula)) => TrainOptions::from_formula(formula.clone())?,
            (label, _) => TrainOptions::new(label.as_deref().unwrap_or_default()),
        };
        options.formula = self.formula.clone();
        options.positive = self.classes.positive.clone();
        options.ignore = super::column_names(&self.classes.ignore, &table.names());
        options.categorical = super::column_names(&self.categorical, &table.names());
        options.penalty = self.penalty;
        Ok(options)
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
        let trained =
            self.compute.with_session(Default::default(), |session| session.train(training, progress))?;
        self.compute.caution("the model's weights", None);
        Ok(trained)
    }
}

fn gaps_line(gaps: &[Gap], can_ignore: bool) -> String {
    const MOST: usize = 5;
    let named = gaps.iter().take(MOST).map(|gap| format!("{:?} in {}", gap.name, counted(gap.rows, "row")));
    let named = named.collect::<Vec<_>>().join(", ");
    let remedy = if can_ignore { "; --ignore leaves a feature out" } else { "" };
    match gaps.len() {
        0 => String::new(),
        1..=MOST => format!("missing: {named}{remedy}\n"),
        all => format!("missing: {named}, and {}{remedy}\n", counted(all - MOST, "more column")),
    }
}
