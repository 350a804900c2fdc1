//! Files as release 0.1 of `bench` stored them, and its flags. Every later release must take them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

fn golden() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/golden/v1/bench")
}

fn bench(folder: &Path, line: &str) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_bench"));
    let done = command.args(line.split_whitespace()).current_dir(folder).output().unwrap();
    assert!(done.status.success(), "{line}: {}", String::from_utf8_lossy(&done.stderr));
    String::from_utf8(done.stdout).unwrap()
}

fn json(line: &str) -> Value {
    serde_json::from_str(&bench(&golden(), &format!("{line} --json"))).unwrap()
}

/// From `calibrate --quick --passes 1 --threads 1`, where an encoding on this ring and depth took 175 us.
#[test]
fn a_calibration_still_predicts() {
    let predicted = json("predict encode --calibration calibration.json --ring 16384 --depth 8 --threads 1");
    assert!((predicted["seconds"].as_f64().unwrap() / 175e-6 - 1.0).abs() < 0.2, "{predicted}");
}

/// From `workload cifar10-fit --degree 2 --epochs 50`, on 2 x 2 images in which class `k` lights byte `k`.
#[test]
fn a_fitted_classifier_gives_the_same_logits() {
    let result =
        json("workload cifar10 --weights classifier.safetensors --images images.safetensors --count 2");
    for (image, class, logit) in [(0, 0, 5.4169), (0, 9, -0.4652), (1, 1, 5.3225)] {
        assert!((result["logits"][image][class].as_f64().unwrap() - logit).abs() < 0.01, "{result}");
    }
}

/// From `sweep mul --ring 2^12..2^13 --depth 1 --threads 1 --runs 2 --seconds 0.1`.
#[test]
fn a_sweep_is_still_reported() {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(golden().join("sweep/results.json"), folder.path().join("results.json")).unwrap();
    bench(folder.path(), "report .");
    let csv = fs::read_to_string(folder.path().join("results.csv")).unwrap();
    assert!(csv.contains("mul,native,128,4096,1,,1,skipped"), "{csv}");
    assert!(csv.contains("mul,native,128,8192,1,,1,measured,0.00021079"), "{csv}");
}

#[test]
fn every_subcommand_keeps_its_flags() {
    let listed = fs::read_to_string(golden().join("flags.txt")).unwrap();
    for (subcommand, flags) in listed.lines().map(|line| line.split_once(':').unwrap()) {
        let help = bench(&golden(), &format!("{subcommand} --help"));
        for flag in flags.split_whitespace() {
            assert!(help.split_whitespace().any(|word| word == flag), "bench {subcommand} lost {flag}");
        }
    }
}
