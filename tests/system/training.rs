use analytics::Model;

use super::*;

const WARD: &str = "age,sick\n30,no\n40,no\n50,yes\n62,no\n45,no\n70,yes\n";

/// One step needs no bootstrapping, so this whole path fits a small secure ring.
#[test]
fn a_server_takes_the_same_step_as_plain_floats() {
    let (folder, (_, server)) = (Folder::with(&[("ward.csv", WARD)]), session());
    let line = "train ward.csv --label sick --encrypted --steps 1";
    let done =
        folder.command(&format!("{line} --out a.json --json --server {}", server.url())).output().unwrap();
    let log = String::from_utf8_lossy(&done.stderr);
    assert!(done.status.success() && log.contains("making keys") && log.contains("step 1 of 1"), "{log}");
    assert!(serde_json::from_slice::<Value>(&done.stdout).unwrap()["run"]["security"].as_u64() >= Some(128));

    assert!(folder.json(&format!("{line} --out b.json --dry-run"))["run"].is_null());
    let [got, want] = ["a.json", "b.json"].map(|name| Model::read(folder.path().join(name)).unwrap());
    assert!(want.weights()[0] > 0.5 && (got.weights()[0] - want.weights()[0]).abs() < 1e-3);
    assert!((got.intercept() - want.intercept()).abs() < 1e-3);
}

#[test]
fn what_cannot_work_is_refused_before_keys_are_made() {
    let (folder, (_, server)) = (Folder::with(&[("ward.csv", WARD)]), session());
    let line = "train ward.csv --label sick --out model.json";
    folder.refused(&format!("{line} --server {}", server.url()), &["--encrypted"]);
    folder.refused(&format!("{line} --steps 3"), &["--encrypted"]);
    folder.refused(&format!("{line} --encrypted --steps 51"), &["51"]);
    folder.refused(&format!("{line} --encrypted --backend seal"), &["seal"]);
    folder.refused("train ward.csv --label sick --encrypted --out absent/model.json", &["absent/model.json"]);
    let lost =
        folder.command(&format!("{line} --encrypted --server {}/other", server.url())).output().unwrap();
    let log = String::from_utf8_lossy(&lost.stderr);
    assert!(log.contains("404") && !log.contains("making keys"), "{log}");
}
