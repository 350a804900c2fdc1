use serde_json::json;

use super::*;

const WARD: &str =
    "id,age,\"dose, mg\",sick,\n1,30,1.5,no\n2,40,NA,no\n3,50,2.5,yes\n4,?,3,yes\n5,45,1,no\n6,70,4,yes\n";

#[test]
fn the_demo_agrees_with_plaintext() {
    let folder = Folder::with(&[]);
    let report = folder.json("demo");
    assert_eq!(report["scores"]["probabilities"].as_array().unwrap().len(), 569);
    assert!((report["columns"][0]["mean"].as_f64().unwrap() - 14.127_291_7).abs() < 1e-6);
    assert!(folder.text("demo").contains("Largest errors"));
}

#[test]
fn statistics_on_a_separate_server() {
    let (folder, (_, server)) = (Folder::with(&[("ward.csv", WARD)]), session());
    let report = folder.json(&format!("stats ward.csv --server {}/ --threads 1", server.url()));
    assert_eq!((&report["rows"], &report["skipped"][0]["name"]), (&json!(6), &json!("sick")));
    let age = &report["columns"][1];
    assert_eq!([&age["name"], &age["count"], &age["mean"]], [&json!("age"), &json!(5), &json!(47.0)]);
    let chosen =
        folder.command("stats ward.csv --columns age,id --columns").arg("dose, mg").output().unwrap();
    assert!(String::from_utf8(chosen.stdout).unwrap().contains("dose, mg"));
}

#[test]
fn train_then_score_to_a_file() {
    let folder = Folder::with(&[("ward.csv", WARD)]);
    assert_eq!(folder.json("train ward.csv --label sick --ignore id --out model.json")["rows_dropped"], 2);
    folder.text("score ward.csv --model model.json --out scores.csv");
    let scores = Table::read(folder.path().join("scores.csv"), &Default::default()).unwrap();
    let p = scores.column("probability").unwrap().values;
    assert!(p[0] < 0.5 && p[1].is_nan() && p[5] > 0.5, "{p:?}");
}

#[test]
fn train_names_the_columns_that_cost_rows() {
    let folder = Folder::with(&[("ward.csv", &format!("{WARD}7,60,NA,no\n"))]);
    let line = "train ward.csv --label sick --ignore id --out model.json";
    assert_eq!(
        folder.json(line)["gaps"],
        json!([{"name": "dose, mg", "rows": 2}, {"name": "age", "rows": 1}])
    );
    assert!(folder.text(line).contains("missing: \"dose, mg\" in 2 rows, \"age\" in 1 row;"));
}

#[test]
fn many_skipped_columns_take_few_lines_and_bury_no_stray_cell() {
    let names: String = (0..500).map(|at| format!("snp{at},")).collect();
    let rows = ["1,1,0", "2,1.9.,1", "3,2,0", "4,3,1"].map(|cells| format!("{}{cells}\n", "AG,".repeat(500)));
    let folder = Folder::with(&[("wide.csv", &format!("{names}age,dose,sick\n{}", rows.concat()))]);
    for line in ["stats wide.csv", "train wide.csv --label sick --out model.json"] {
        let text = folder.text(line);
        assert!(text.lines().count() < 25 && text.contains("skipped 491 more columns"), "{text}");
        assert!(text.contains("skipped dose: \"1.9.\" in line 3"), "{text}");
        assert_eq!(folder.json(line)["skipped"].as_array().unwrap().len(), 501);
    }
}

#[test]
fn errors_name_their_cause_and_leave_no_file() {
    let model = r#"{"features": ["weight"], "weights": [1], "intercept": 0}"#;
    let folder = Folder::with(&[("ward.csv", WARD), ("model.json", model), ("text.csv", "a,b\nx,y\n")]);
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    folder.refused("stats absent.csv", &["absent.csv"]);
    folder.refused("stats text.csv", &["text.csv", "no numeric column"]);
    folder.refused("stats ward.csv --columns aeg", &["aeg"]);
    folder.refused("stats ward.csv --server localhost", &["http://"]);
    folder.refused(
        &format!("stats ward.csv --server http://{closed}"),
        &[&closed.to_string(), "analytics-server"],
    );
    folder.refused("stats ward.csv --backend abacus", &["abacus"]);
    folder.refused("score ward.csv --model model.json --out scores.csv", &["weight"]);
    folder.refused("score ward.csv --model ward.csv", &["ward.csv"]);
    folder.refused("train ward.csv --label sick --out ward.csv", &["is an input"]);
    folder.refused("train ward.csv --label sick --out absent/model.json", &["absent/model.json"]);
}

#[test]
fn a_leaky_encryptor_is_never_used_unasked() {
    let folder = Folder::with(&[("ward.csv", WARD)]);
    assert_eq!(folder.json("stats ward.csv --encryptor pool")["columns"][1]["mean"], 47.0);
    folder.refused("stats ward.csv --encryptor nemesis", &["nemesis", "--allow-leaky"]);
    folder.refused("stats ward.csv --encryptor full --allow-leaky", &["full", "single values"]);
}

#[test]
fn a_flag_that_would_do_nothing_is_wrong_usage() {
    let (folder, (_, server)) = (Folder::with(&[]), session());
    let stored = format!("--dataset ward --keys keys --server {}", server.url());
    for (line, flag) in [
        ("keygen --out never --op mean:3", "--for image"),
        ("keygen --out never --max-samples 9", "--for fed"),
        ("keygen --out never --for image --spare-level", "--for fed"),
        ("keygen --out never --for fed --max-rows 9", "--for stats"),
        (&format!("stats {stored} --delimiter ;"), "--delimiter"),
        (&format!("stats {stored} --encryptor pool"), "--encryptor"),
        (&format!("score {stored} --model-name risk --no-header"), "--no-header"),
    ] {
        folder.refused(line, &[flag]);
        assert_eq!(folder.command(line).output().unwrap().status.code(), Some(2), "{line}");
    }
}

#[test]
fn keygen_and_inspect_name_the_same_things_alike() {
    let folder = Folder::with(&[]);
    let made = folder.json("keygen --for fed --max-samples 9 --out keys");
    let seen = folder.json("inspect keys/public.key");
    assert!(made["keys_for"] == "fed" && made["capacity"]["samples"] == 9, "{made}");
    assert!(["keys_for", "capacity"].iter().all(|field| made[field] == seen["holds"][field]), "{seen}");
    assert_eq!(made["key"], seen["key"]);
}

#[test]
fn the_environment_forces_a_kernel() {
    let folder = Folder::with(&[("ward.csv", WARD)]);
    let on = |kernel| folder.command("stats ward.csv --json").env("TACIT_KERNEL", kernel).output().unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&on("portable").stdout).unwrap()["run"]["kernel"], "portable");
    assert!(String::from_utf8_lossy(&on("abacus").stderr).contains("TACIT_KERNEL"));
}

#[test]
fn completions_name_the_subcommands_and_their_flags() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        let script = Folder::with(&[]).text(&format!("completions {shell}"));
        assert!(script.contains("crosstab") && script.contains("calibrate"), "{shell}");
    }
}
