//! `tacit compile`.

use std::path::PathBuf;

use anyhow::Result;
use ckks_core::internal::OutputFile;
use indicatif::HumanBytes;
use inference::{Onnx, Options, Summary};
use messages::counted;

use crate::inputs::{Features, Places};
use crate::options::{Common, require_distinct};
use crate::output;

#[derive(clap::Args)]
pub struct Compile {
    /// The model, as PyTorch, TensorFlow or skl2onnx exports it
    #[arg(value_name = "MODEL.onnx")]
    model: PathBuf,
    /// Inputs like those that it will meet: a table, a .npy file with one input along its first axis, or images
    #[arg(long, value_name = "INPUTS", required = true, num_args = 1..)]
    calibrate: Vec<PathBuf>,
    /// Where to write the compiled model, which holds the weights in the clear
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// The error that an output may have, as a share of the outputs' range; a smaller one is slower
    #[arg(long, value_name = "SHARE", default_value_t = Options::default().tolerance)]
    tolerance: f64,
    /// How many times further than in calibration an activation may go; a larger one refuses fewer inputs, and is slower
    #[arg(long, value_name = "FACTOR", default_value_t = Options::default().margin)]
    margin: f64,
    /// What training subtracted from pixels of 0 to 1: one number, or one for each channel
    #[arg(long, value_name = "R,G,B", value_delimiter = ',')]
    mean: Vec<f64>,
    /// What training then divided them by
    #[arg(long, value_name = "R,G,B", value_delimiter = ',')]
    std: Vec<f64>,
    /// How many inputs to compute together, a power of two; each then takes less time, but one alone takes longer
    /// [default: one image, or as many rows as fit]
    #[arg(long, value_name = "N")]
    batch: Option<usize>,
    /// Leave room for clients to flood the outputs with noise, so that they can show them to you; it is slower, and
    /// only for shallow models
    #[arg(long)]
    flood: bool,
    #[command(flatten)]
    features: Features,
}

impl Compile {
    pub fn run(self, common: &Common) -> Result<()> {
        self.calibrate
            .iter()
            .chain([&self.model])
            .try_for_each(|input| require_distinct(&self.out, input))?;
        // A name that cannot be written is refused before the long work.
        drop(OutputFile::create(&self.out)?);
        let onnx = Onnx::open(&self.model)?;
        let (calibration, places) = self.features.read(&self.calibrate, |columns| onnx.features(columns))?;
        if matches!(places, Places::Files(_)) && self.mean.is_empty() && self.std.is_empty() {
            output::warn(
                "pixels are taken to run from 0 to 1, and the outputs are wrong if training scaled them otherwise; pass --mean and --std",
            );
        }
        let mut options = Options::default();
        (options.tolerance, options.margin, options.flood) = (self.tolerance, self.margin, self.flood);
        (options.mean, options.std, options.batch) = (self.mean, self.std, self.batch);
        let model = inference::compile(&onnx, &calibration, &options)?;
        let summary = model.summary()?;
        model.warning().into_iter().for_each(|warning| output::warn(&warning));
        model.save(&self.out)?;
        output::report_on(&self.out, common, &summary, || {
            format!("wrote {}\n{}", output::path(&self.out), text(&summary, onnx.output()))
        })
    }
}

fn text(summary: &Summary, output: &str) -> String {
    let Summary { shape, error, tolerance, ring, log_qp, seconds, .. } = summary;
    let takes = match (&summary.features, &summary.pixels) {
        (Some(names), _) => output::printable(&format!("takes, in this order: {}", names.join(", "))),
        (_, Some([mean, std])) if shape.len() > 2 => format!(
            "takes inputs of the shape {shape:?}; an image's pixels of 0 to 1 become (pixel - {mean:?}) / {std:?}"
        ),
        _ => format!("takes inputs of the shape {shape:?}"),
    };
    let layers = summary.layers.iter().map(|layer| {
        let interval = if layer.watched { "watched" } else { "safe" };
        vec![layer.node.clone(), layer.values.to_string(), layer.degree.to_string(), interval.into()]
    });
    let layers = match summary.layers.is_empty() {
        true => String::new(),
        false => format!("\n{}\n", output::table(&["activation", "values", "degree", "interval"], layers)),
    };
    let noise =
        if summary.flooded { "flood that hides the noise of encryption" } else { "noise of encryption" };
    let [memory, keys, up, down] =
        [summary.memory_bytes, summary.key_bytes, summary.bytes_up, summary.bytes_down]
            .map(|bytes| HumanBytes(bytes as u64));
    format!(
        "{takes}\ngives {}, from {output:?}\n{layers}\n\
         error: at most {error:.1e} on {}, and {tolerance:.1e} with the {noise}\n\
         ring {ring}, {log_qp}-bit modulus, 128-bit security, {}\n\
         a request holds {}, sends {up}, receives {down}, and takes about {seconds:.2} s on one thread here\n\
         a client sends {keys} of keys once, and the server needs {memory} with them",
        counted(summary.outputs, "output"),
        counted(summary.calibration, "calibration input"),
        counted(summary.bootstraps as usize, "bootstrap"),
        counted(summary.batch, "input"),
    )
}
