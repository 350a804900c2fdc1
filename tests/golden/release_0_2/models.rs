//! `models` was calibrated on a grid of `a` and `b`, each from -1 to 1 in quarters. The ONNX files held [`linear`],
//! its hyperbolic tangent, and [`deep`]. `fast.tacit` is as `nested.tacit`, but on one ring.
//!
//! ```sh
//! tacit compile tanh.onnx --calibrate grid.csv --out levelled.tacit
//! tacit compile linear.onnx --calibrate grid.csv --flood --out flooded.tacit
//! tacit compile deep.onnx --calibrate grid.csv --tolerance 0.05 --out nested.tacit
//! tacit compile deep.onnx --calibrate grid.csv --tolerance 0.0001 --out precise.tacit
//! tacit predict new.csv --model flooded.tacit --keys keys
//! tacit train ward.csv --formula 'ill ~ log(age) + arm' --out formula.json
//! ```

use std::fs;

use analytics::{Model, Table};
use inference::Inputs;
use serde_json::{Value, json};

use super::{assert_near, copy_of, golden, report};
use crate::command;

/// Those of `new.csv`.
const ROWS: [[f64; 2]; 2] = [[0.5, -0.25], [-1.0, 0.75]];

fn linear([a, b]: [f64; 2]) -> [f64; 2] {
    [0.5 * a + 0.25 * b, b - 0.25 * a]
}

fn deep(row: [f64; 2]) -> [f64; 2] {
    (0..20).fold(row, |[a, b], _| [0.8 * a + 0.6 * b, 0.8 * b - 0.6 * a].map(f64::tanh))
}

fn outputs(report: &Value) -> Vec<f64> {
    serde_json::from_value::<Vec<Vec<f64>>>(report["outputs"].clone()).unwrap().concat()
}

#[track_caller]
pub fn assert_is_from_the_levelled_model(report: &Value) {
    assert_near(outputs(report), ROWS.map(|row| linear(row).map(f64::tanh)).as_flattened(), 0.0085);
    assert!(report["run"]["ring"] == 16384 && report["run"]["log_qp"] == 385, "{report}");
}

#[test]
fn a_levelled_model_predicts() {
    let line = "tacit predict new.csv --model levelled.tacit";
    assert_is_from_the_levelled_model(&report(&mut command(&golden("models"), line)));
}

#[test]
fn a_flooded_model_predicts_under_the_kept_keys() {
    let folder = copy_of("models");
    let line = "tacit predict new.csv --model flooded.tacit --keys keys";
    let predicted = report(&mut command(folder.path(), line));
    assert_near(outputs(&predicted), ROWS.map(linear).as_flattened(), 0.013);
    let secrets =
        [folder.path().to_owned(), golden("models")].map(|at| fs::read(at.join("keys/secret.key")).unwrap());
    assert!(secrets[0] == secrets[1], "the key was made anew");
    assert!(inference::Model::open(&golden("models/flooded.tacit")).unwrap().interface().is_flooded());
}

/// Their keys take gigabytes, so they only run dry. A file names its profile and not its primes, so the modulus is
/// pinned too.
#[test]
fn models_that_bootstrap_keep_their_parameters_and_their_outputs() {
    let inputs = Inputs::array("rows", &[2, 2], ROWS.concat()).unwrap();
    for (profile, sizes, tolerance) in [
        ("nested", (32768, 849, 4), 0.03),
        ("fast", (65536, 1626, 6), 0.03),
        ("precise", (65536, 1715, 6), 5.9e-5),
    ] {
        let model = inference::Model::open(&golden(&format!("models/{profile}.tacit"))).unwrap();
        assert_eq!(json!(model.interface())["sizes"]["chain"], format!("{profile}_bootstrapping"));
        let summary = model.summary().unwrap();
        assert_eq!((summary.ring, summary.log_qp, summary.bootstraps), sizes);
        let outputs = model.dry_run(&inputs).unwrap().into_iter().flat_map(Result::unwrap);
        assert_near(outputs, ROWS.map(deep).as_flattened(), tolerance);
    }
}

#[test]
fn a_model_with_a_formula_makes_its_terms() {
    let model = Model::read(golden("models/formula.json")).unwrap();
    assert_eq!(model.features(), ["log(age)", "arm=placebo"]);
    assert_eq!(model.weights(), [0.08455959761115724, 0.3321990173059202]);
    let table = Table::read(golden("models/ward.csv"), &Default::default()).unwrap();
    let scores = model.probabilities(&table).unwrap();
    assert_near(scores[..2].iter().flatten().copied(), &[0.5099773054, 0.6872076255], 1e-9);
}
