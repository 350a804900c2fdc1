//! Compiling ONNX models, and predicting with them.

use std::path::PathBuf;

use analytics_server::Embedded;
use inference::{Inputs, Interface, Model, Onnx, Options, Predictor, Refusal};
use protocol::Connection;
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;

use crate::bridge::{doubles, released};
use crate::error::Result;
use crate::session::Session;

/// A frame's names and its values by column, or else an array's values by row; and the shape.
type Array = (Option<Vec<String>>, PyBuffer<f64>, Vec<usize>);
/// The outputs by row, with NaN for an input that has none; their names; and each such input with its reason.
type Outputs = (Vec<u8>, Vec<String>, Vec<(usize, String)>);

#[derive(FromPyObject)]
enum Source {
    Path(PathBuf),
    /// What errors call it, and its bytes.
    Exported(String, Vec<u8>),
}

fn inputs(py: Python<'_>, (names, values, shape): Array) -> Result<Inputs> {
    let values = values.to_vec(py)?;
    let Some(names) = names else { return Ok(Inputs::array("the array", &shape, values)?) };
    let columns = values.chunks((values.len() / names.len().max(1)).max(1));
    Ok(Inputs::table("the frame", &Vec::from_iter(names.iter().map(String::as_str).zip(columns)))?)
}

fn outputs(interface: &Interface, rows: &[std::result::Result<Vec<f64>, Refusal>]) -> Outputs {
    let names = interface.output_names();
    let values = rows.iter().flat_map(|row| row.clone().unwrap_or_else(|_| vec![f64::NAN; names.len()]));
    let refused = rows.iter().enumerate().filter_map(|(at, row)| Some((at, row.as_ref().err()?.to_string())));
    (doubles(values), names, refused.collect())
}

/// The outputs, and whether they are flooded.
fn predict(
    connection: &Connection,
    name: &str,
    inputs: &Inputs,
    keys: Option<PathBuf>,
) -> Result<(Outputs, bool)> {
    let mut predictor = Predictor::new(connection, name)?;
    if let Some(folder) = keys {
        predictor = predictor.keeping_keys(&folder)?;
    }
    let predictions = predictor.predict(inputs, |_| ())?;
    Ok((outputs(predictor.interface(), &predictions.outputs), predictor.interface().is_flooded()))
}

/// The outputs of a server's model.
#[pyfunction]
pub fn predict_on(
    py: Python<'_>,
    session: &Session,
    name: &str,
    array: Array,
    keys: Option<PathBuf>,
) -> Result<(Outputs, bool)> {
    let inputs = inputs(py, array)?;
    released(py, || predict(&session.session.client().0, name, &inputs, keys))
}

#[pyclass(frozen, module = "tacit._native")]
pub struct Compiled(Model);

#[pymethods]
impl Compiled {
    #[new]
    fn new(
        py: Python<'_>,
        source: Source,
        calibration: Array,
        accuracy: (f64, f64, bool),
        pixels: (Vec<f64>, Vec<f64>),
        batch: Option<usize>,
    ) -> Result<Self> {
        let calibration = inputs(py, calibration)?;
        let mut options = Options::default();
        (options.tolerance, options.margin, options.flood) = accuracy;
        (options.mean, options.std) = pixels;
        options.batch = batch;
        released(py, || {
            let onnx = match source {
                Source::Path(path) => Onnx::open(path)?,
                Source::Exported(name, bytes) => Onnx::from_bytes(&name, &bytes)?,
            };
            Ok(Self(inference::compile(&onnx, &calibration, &options)?))
        })
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> Result<Self> {
        released(py, || Ok(Self(Model::open(&path)?)))
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> Result<()> {
        released(py, || Ok(self.0.save(&path)?))
    }

    fn tolerance(&self) -> f64 {
        self.0.interface().tolerance()
    }

    fn warning(&self) -> Option<String> {
        self.0.warning()
    }

    fn summary(&self, py: Python<'_>) -> Result<String> {
        released(py, || Ok(serde_json::to_string(&self.0.summary()?)?))
    }

    fn put(&self, py: Python<'_>, session: &Session, name: &str) -> Result<()> {
        released(py, || Ok(self.0.put(&session.session.client().0, name)?))
    }

    fn dry_run(&self, py: Python<'_>, array: Array) -> Result<Outputs> {
        let inputs = inputs(py, array)?;
        released(py, || Ok(outputs(self.0.interface(), &self.0.dry_run(&inputs)?)))
    }

    /// On a server that lives for this call.
    fn predict(&self, py: Python<'_>, array: Array, keys: Option<PathBuf>) -> Result<Outputs> {
        let inputs = inputs(py, array)?;
        released(py, || {
            let server = Embedded::holding(self.0.clone())?;
            Ok(predict(&Connection::embedded(&server.url())?, "embedded", &inputs, keys)?.0)
        })
    }
}
