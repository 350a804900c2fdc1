//! The formats that release 0.2 added or changed. Each module says how its files under `v2/` were made.

mod calibration;
mod images;
mod models;
mod server;
mod study;
mod updates;

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::{copy, printed, stored};

/// That of the federated keys, and of the analyst's identity.
const PASSPHRASE: &str = "five words drawn by dice";

fn golden(name: &str) -> PathBuf {
    stored("v2", name)
}

/// A copy of one folder, for programs that write.
fn copy_of(name: &str) -> TempDir {
    let scratch = tempfile::tempdir().unwrap();
    copy(&golden(name), scratch.path());
    scratch
}

#[track_caller]
fn report(command: &mut Command) -> Value {
    serde_json::from_str(&printed(command.arg("--json"))).unwrap()
}

/// The error of a command that must fail.
#[track_caller]
fn refusal(command: &mut Command) -> String {
    let done = command.output().unwrap();
    assert_eq!(done.status.code(), Some(1), "{command:?}");
    String::from_utf8(done.stderr).unwrap()
}

/// A later release may add fields, so only those of `want` count.
#[track_caller]
fn assert_fields(got: &Value, want: Value) {
    want.as_object().unwrap().iter().for_each(|(field, value)| assert_eq!(&got[field], value, "{field}"));
}

#[track_caller]
fn assert_near(got: impl IntoIterator<Item = f64>, want: &[f64], tolerance: f64) {
    let got = Vec::from_iter(got);
    assert_eq!(got.len(), want.len());
    assert!(got.iter().zip(want).all(|(got, want)| (got - want).abs() <= tolerance), "{got:?} for {want:?}");
}
