//! `calibration.json` is from `bench calibrate --quick --passes 1 --threads 1`. Its samples have the new field `unused`.

use super::{golden, report};
use crate::command;

#[test]
fn a_calibration_still_predicts() {
    let line = "bench predict mul --calibration calibration.json --ring 16384 --depth 8 --threads 1";
    let predicted = report(&mut command(&golden(""), line));
    assert!((predicted["seconds"].as_f64().unwrap() / 10.6e-3 - 1.0).abs() < 0.2, "{predicted}");
}
