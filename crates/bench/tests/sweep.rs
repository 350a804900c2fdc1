//! Sweeps, through the program.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::{Value, json};

const QUICK: &str = "--runs 1 --seconds 0 --json";

fn bench(folder: &Path, line: &str) -> Output {
    Command::new(env!("CARGO_BIN_EXE_bench")).args(line.split(' ')).current_dir(folder).output().unwrap()
}

fn records(folder: &Path, line: &str) -> Vec<Value> {
    let done = bench(folder, &format!("{line} {QUICK}"));
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    serde_json::from_slice::<Value>(&done.stdout).unwrap()["records"].as_array().unwrap().clone()
}

fn refused(folder: &Path, line: &str, words: &str) {
    let done = bench(folder, line);
    let message = String::from_utf8_lossy(&done.stderr);
    assert!(matches!(done.status.code(), Some(1 | 2)) && message.contains(words), "{line}: {message}");
}

fn says(record: &Value, words: &str) -> bool {
    record["status"] == "skipped" && record["reason"].as_str().unwrap().contains(words)
}

#[test]
fn a_sweep_skips_what_cannot_run_and_resumes() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, line) = (folder.path(), "sweep mul --ring 2^12..2^13 --depth 0..1 --out out --threads");
    let first = records(folder, &format!("{line} 1"));
    assert!(says(&first[0], "depth") && says(&first[1], "not secure") && says(&first[2], "depth"));
    assert!(
        first[3]["seconds"].as_f64() > Some(0.0) && first[3]["checked"]["security"].as_u64() >= Some(128)
    );

    let second = records(folder, &format!("{line} 1,2"));
    assert_eq!((&second[6], &second[7]["threads"]), (&first[3], &json!(2)));
    assert_eq!(fs::read_to_string(folder.join("out/results.csv")).unwrap().lines().count(), 1 + 8);
    assert!(fs::read_to_string(folder.join("out/report.html")).unwrap().contains("By threads"));
    refused(folder, &format!("{line} 1 --runs 2"), "would not compare");
}

#[test]
fn a_point_past_the_memory_limit_is_skipped() {
    let folder = tempfile::tempdir().unwrap();
    let line = "sweep rotate statistics --ring 16384 --depth 2 --memory 0.001 --batch 4096";
    let done = bench(folder.path(), &format!("{line} --seconds 60 --json"));
    let records = &serde_json::from_slice::<Value>(&done.stdout).unwrap()["records"];
    assert!(
        done.status.success() && says(&records[0], "memory") && says(&records[1], "was stopped"),
        "{records}"
    );
}

#[test]
fn flags_override_a_file_whose_faults_are_named() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, file) = (folder.path(), folder.path().join("a.toml"));
    fs::write(
        &file,
        "\u{feff}cases = ['add']\r\nring = 1024\r\ndepth = 7\r\nsecurity = ['none']\r\nthreads = 3",
    )
    .unwrap();
    let [record] = &records(folder, "sweep --file a.toml --depth 1")[..] else { panic!() };
    let found = ["case", "ring", "depth", "threads", "security", "status"].map(|key| record[key].clone());
    assert_eq!(json!(found), json!(["add", 1024, 1, 3, null, "measured"]));
    for (text, words) in [
        ("rings = 4096", "a.toml: there is no key \"rings\""),
        ("ring = 5000", "a.toml: ring: "),
        ("depth = '9..3'", "a.toml: depth: "),
        ("cases = []", "one or more"),
        ("cases = ['adds']", "bench list"),
        ("ring = [", "line 1"),
        ("", "sets nothing"),
        ("depth = '0..100'\nring = '2^10..2^17'", "10000 points"),
        ("table = 'a.csv'\nlabel = 'x'", "name no other case"),
    ] {
        fs::write(&file, text).unwrap();
        refused(folder, "sweep --file a.toml", words);
    }
}

#[test]
fn jobs_are_right_and_what_is_unavailable_says_why() {
    let folder = tempfile::tempdir().unwrap();
    for record in records(folder.path(), "profile statistics score chi_square image --batch 16 --threads 1") {
        assert!(record["checked"]["security"].as_u64() >= Some(128), "{record}");
        let counters = record["counters"].as_object().unwrap();
        assert_eq!(counters.len(), 14);
        for figure in counters.values().chain([&record["joules"], &record["watts"], &record["peak_bytes"]]) {
            assert!(figure.is_number() || figure["unavailable"].is_string(), "{record}");
        }
    }
}

#[test]
fn text_in_a_results_file_stays_text() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, file) = (folder.path(), folder.path().join("results.json"));
    records(folder, "sweep add --depth 0 --out .");
    fs::write(&file, fs::read_to_string(&file).unwrap().replace("\"add\"", "\"=<script>\"")).unwrap();
    assert!(bench(folder, "report .").status.success());
    let [page, csv] =
        ["report.html", "results.csv"].map(|name| fs::read_to_string(folder.join(name)).unwrap());
    assert!(page.contains("=&lt;script&gt;") && !page.contains("<script") && csv.contains(",'=<script>,"));
    fs::write(&file, "{").unwrap();
    refused(folder, "sweep add --out .", "damaged");
}

#[test]
fn a_sweep_does_not_resume_on_a_changed_input() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, line) = (folder.path(), "sweep chi_square --table t.csv --label ill --out o");
    refused(folder, &format!("{line} {QUICK}"), "t.csv: cannot be read");
    fs::write(folder.join("t.csv"), "ill,rs1\n0,AA\n1,AG\n").unwrap();
    assert_eq!(records(folder, line).len(), 1);
    fs::write(folder.join("t.csv"), "ill,rs1\n0,AA\n1,GG\n").unwrap();
    refused(folder, &format!("{line} {QUICK}"), "would not compare");
}

#[test]
fn a_small_bootstrap_is_measured_and_labelled_insecure() {
    let done = bench(Path::new("."), "bootstrap --ring 1024 --levels 2 --json");
    let report: Value = serde_json::from_slice(&done.stdout).unwrap();
    assert!(report["bits_mean"].as_f64().unwrap() > 24.0, "{report}");
    assert_eq!([&report["levels_left"], &report["slots"], &report["security"]], [2, 512, 0]);
    refused(Path::new("."), "bootstrap --ring 1024 --slots 3", "power of two");
}
