//! `bench paper`, as a user runs it.

use std::process::{Command, Output};

use imaging::{Format, ImageFile, Raster};
use serde_json::{Value, json};

fn bench(arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_bench")).arg("paper").args(arguments).output().unwrap()
}

fn quick(arguments: &[&str]) -> String {
    let output = bench(&[arguments, &["--quick"]].concat());
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn report(arguments: &[&str]) -> Value {
    serde_json::from_str(&quick(&[arguments, &["--json"]].concat())).unwrap()
}

/// The first row of a table that has all the cells of `like`.
fn row<'a>(report: &'a Value, table: &str, like: Value) -> &'a Value {
    let table = report["tables"].as_array().unwrap().iter().find(|found| found["name"] == table).unwrap();
    let matches = |row: &&Value| like.as_object().unwrap().iter().all(|(name, cell)| row[name] == *cell);
    table["rows"].as_array().unwrap().iter().find(matches).unwrap()
}

fn value(cell: &Value) -> f64 {
    cell["value"].as_f64().unwrap()
}

#[test]
fn medical_sets_both_layouts_beside_table_two() {
    let report = report(&["medical"]);
    let score = row(&report, "latency", json!({ "ring": 8192, "rows": 10, "pass": "score" }));
    assert_eq!(score["paper"], json!({ "value": 3.1204, "source": "Table II" }));
    assert!(value(&score["row_by_row_mb"]) > value(&score["packed_mb"]));
    assert!(value(&score["row_by_row_error"]) < 1e-5 && value(&score["packed_error"]) < 1e-5);
    assert_eq!(row(&report, "parameters", json!({ "ring": 4096 }))["primes"], "30, 20, 30");
}

#[test]
fn parameters_labels_what_is_insecure_and_skips_what_cannot_run() {
    let report = report(&["parameters"]);
    assert!(
        value(&row(&report, "product", json!({ "scale": 50, "security_table": "within" }))["bits"]) > 30.0
    );
    assert_eq!(row(&report, "product", json!({ "scaling": "flexible-ext" }))["security_table"], "past 297");
    assert!(value(&row(&report, "deviation", json!({ "scale": 44 }))["bits"]) > 18.0);
    assert!(
        row(&report, "skipped", json!({ "scale": 20 }))["reason"]
            .as_str()
            .unwrap()
            .contains("too few primes")
    );
    assert!(row(&report, "chebyshev", json!({ "degree": 10 }))["paper_bits_of_mean"]["value"].is_null());
    // Two polynomials, each of 32768 residues of 60 + 12 x 44 bits.
    let sizes = row(&report, "sizes", json!({ "function": "deviation" }));
    assert!(
        (value(&sizes["ciphertext"]) - 2.0 * 32768.0 * (60.0 + 12.0 * 44.0) / 8.0 / 1048576.0).abs() < 0.01
    );
}

#[test]
fn icheetah_takes_any_image_and_marks_what_it_extrapolates() {
    let folder = tempfile::tempdir().unwrap();
    let (path, mut format) = (folder.path().join("deep.png"), Format::grey(5, 3, 0..=65535));
    (format.colour, format.alpha) = (true, true);
    ImageFile::write(&path, &Raster::new(format, vec![65535; 60]).unwrap(), None).unwrap();
    let white = report(&["icheetah", "--image", path.to_str().unwrap()]);
    assert_eq!(value(&row(&white, "operations", json!({ "operation": "brightness + 50" }))["mse"]), 0.0);

    let report = report(&["icheetah"]);
    assert!(value(&row(&report, "operations", json!({ "operation": "brightness + 50" }))["mse"]) > 2000.0);
    assert!(
        row(&report, "parameters", json!({ "log_qp": 109 }))["security"]
            .as_str()
            .unwrap()
            .starts_with("below")
    );
    for (side, extrapolated) in [(8, false), (64, true)] {
        let full = row(&report, "times", json!({ "side": side, "method": "full" }));
        assert_eq!(full["seconds"]["extrapolated"], extrapolated);
        assert_eq!(value(&row(&report, "quality", json!({ "side": side }))["mse_rounded"]), 0.0);
    }
}

#[test]
fn nemesis_in_text_keeps_its_marks_and_sources() {
    let text = quick(&["nemesis"]);
    let naive = text.lines().find(|line| line.contains("878538") && line.contains("CKKS naive")).unwrap();
    assert!(naive.contains('*') && naive.contains("over 15000"), "{naive}");
    for words in ["hardware and the library differ", "* Extrapolated", "Figure 1", "plot only", "7.4 to 9"] {
        assert!(text.contains(words), "{words}");
    }
}

#[test]
fn wrong_usage_and_a_missing_image_are_refused() {
    for arguments in [&["cheetah"][..], &["nemesis", "--quick", "--full"], &["medical", "--image", "a.png"]] {
        assert_eq!(bench(arguments).status.code(), Some(2), "{arguments:?}");
    }
    let output = bench(&["icheetah", "--image", "no-such-image.png"]);
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("no-such-image.png"));
}
