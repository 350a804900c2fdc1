//! `tacit predict`.

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use analytics::Run;
use analytics_server::Embedded;
use anyhow::Result;
use ckks_core::internal::OutputFile;
use inference::{Model, Predictions, Predictor};
use messages::counted;
use protocol::Connection;
use serde::Serialize;
use tables::spreadsheet_safe;

use crate::inputs::{Features, Places};
use crate::options::{Common, connect, require_distinct};
use crate::output;

const MOST_WARNINGS: usize = 5;
const STEPS: usize = 1000;

#[derive(clap::Args)]
pub struct Predict {
    /// A table, a .npy file with one input along its first axis, or images
    #[arg(value_name = "INPUTS", required = true)]
    inputs: Vec<PathBuf>,
    /// The server's compiled model of this name
    #[arg(long, value_name = "NAME", requires = "server", required_unless_present = "model")]
    model_name: Option<String>,
    /// The server that holds it; its token comes from TACIT_TOKEN
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    /// A model from `tacit compile`, to try on an embedded server
    #[arg(long, value_name = "FILE", conflicts_with_all = ["model_name", "server"])]
    model: Option<PathBuf>,
    /// Keep the secret key in this folder, so that its evaluation keys go up only once [default: new keys for each run]
    #[arg(long, value_name = "DIR")]
    keys: Option<PathBuf>,
    /// Write each input's place and outputs here
    #[arg(long, value_name = "CSV")]
    out: Option<PathBuf>,
    #[command(flatten)]
    features: Features,
}

#[derive(Serialize)]
struct Report<'a> {
    outputs: Vec<Option<&'a [f64]>>,
    names: &'a [String],
    tolerance: f64,
    /// Each input's line, number or file.
    places: Vec<String>,
    /// Why each input that has no outputs has none.
    reasons: Vec<Option<String>>,
    run: &'a Run,
}

impl Predict {
    pub fn run(self, common: &Common) -> Result<()> {
        let mut file = None;
        if let Some(out) = &self.out {
            self.inputs.iter().chain(&self.model).try_for_each(|input| require_distinct(out, input))?;
            file = Some(OutputFile::create(out)?);
        }
        let embedded =
            self.model.as_deref().map(Model::open).transpose()?.map(Embedded::holding).transpose()?;
        let connection = match &embedded {
            Some(server) => Connection::embedded(&server.url())?,
            None => connect(self.server.as_deref().unwrap_or_default())?.0,
        };
        let mut predictor = Predictor::new(&connection, self.model_name.as_deref().unwrap_or("embedded"))?;
        let start = Instant::now();
        let (inputs, places) =
            self.features.read(&self.inputs, |_| predictor.interface().features().map(Vec::from))?;
        let reading = start.elapsed();
        if let Some(folder) = &self.keys {
            predictor = predictor.keeping_keys(folder)?;
        }
        let bar = output::progress("predicting");
        let mut predictions =
            predictor.predict(&inputs, move |share| bar((share * STEPS as f64) as usize, STEPS))?;
        predictions.run.add_time("read", reading);
        let Predictions { outputs, run, .. } = &predictions;
        let report = Report {
            outputs: outputs.iter().map(|outputs| outputs.as_deref().ok()).collect(),
            names: &predictor.interface().output_names(),
            tolerance: predictor.interface().tolerance(),
            places: (0..outputs.len()).map(|input| places.of(input)).collect(),
            reasons: outputs.iter().map(|outputs| outputs.as_ref().err().map(ToString::to_string)).collect(),
            run,
        };
        report.warn(&places);
        if self.server.is_some() && !predictor.interface().is_flooded() {
            output::caution("the predictions", Some("ask the model's owner to compile it with --flood"));
        }
        let (Some(out), Some(mut file)) = (&self.out, file) else {
            return output::report(common, &report, || {
                format!("{}\n\n{}", report.table(&places), report.footer())
            });
        };
        report.write(&mut file, &places)?;
        file.commit()?;
        output::report_on(out, common, &report, || {
            format!("wrote {}\n{}", output::path(out), report.footer())
        })
    }
}

impl Report<'_> {
    /// Each input's place, and its outputs as `show` gives them.
    fn rows(
        &self,
        show: impl Fn(Option<f64>) -> String + Clone,
    ) -> impl Iterator<Item = Vec<String>> + Clone {
        self.places.iter().zip(&self.outputs).map(move |(place, outputs)| {
            let cells = (0..self.names.len()).map(|at| show(outputs.map(|outputs| outputs[at])));
            [place.clone()].into_iter().chain(cells).collect()
        })
    }

    fn warn(&self, places: &Places) {
        let mut refused =
            self.places.iter().zip(&self.reasons).filter_map(|(place, why)| Some((place, why.as_ref()?)));
        for (place, reason) in refused.by_ref().take(MOST_WARNINGS) {
            output::warn(&format!("{} {place} has no prediction: {reason}", places.heading()));
        }
        if let rest @ 1.. = refused.count() {
            output::warn(&format!(
                "there is none for {}; --out and --json give each reason",
                counted(rest, "more input")
            ));
        }
    }

    fn table(&self, places: &Places) -> String {
        let headings: Vec<&str> =
            [places.heading()].into_iter().chain(self.names.iter().map(String::as_str)).collect();
        let decimals = (-self.tolerance.log10()).ceil().clamp(0.0, 30.0) as usize;
        output::table(
            &headings,
            self.rows(|value| value.map_or("-".into(), |value| format!("{value:.decimals$}"))),
        )
    }

    fn write(&self, out: impl Write, places: &Places) -> Result<()> {
        let mut csv = csv::Writer::from_writer(out);
        let names = self.names.iter().map(|name| spreadsheet_safe(name).into_owned());
        csv.write_record([places.heading().into()].into_iter().chain(names).chain(["reason".into()]))?;
        let rows = self.rows(|value| value.map_or(String::new(), |_| output::number(value)));
        for (mut row, reason) in rows.zip(&self.reasons) {
            row[0] = spreadsheet_safe(&row[0]).into_owned();
            row.push(spreadsheet_safe(reason.as_deref().unwrap_or_default()).into_owned());
            csv.write_record(row)?;
        }
        Ok(csv.flush()?)
    }

    fn footer(&self) -> String {
        format!(
            "{}, {} with no prediction; the error is within {:.1e} for inputs like those of calibration\n{}",
            counted(self.outputs.len(), "input"),
            self.reasons.iter().flatten().count(),
            self.tolerance,
            output::run(self.run)
        )
    }
}
