//! Groups and correlations of a stored set are those of the same rows in a table.

use std::fs;

use serde_json::json;

use super::datasets::Study;
use super::*;

/// Rows of `arm,stage,x,y,z`. With `gaps`, some lack an arm, some an x and some a y.
fn rows(seed: usize, count: usize, gaps: bool) -> String {
    let [a, b, c] = [1, 2, 3].map(|column| sample(3 * seed + column, count));
    let row = |i: usize| {
        let cell = |every: usize, text: String| if gaps && i % every == 2 { String::new() } else { text };
        let arm = cell(11, ["drug", "placebo"][i % 2].into());
        let x = cell(7, (70.0 + 20.0 * a[i] + (i % 2) as f64).to_string());
        let y = cell(5, (1e-3 * (a[i] + b[i])).to_string());
        format!("{arm},{},{x},{y},{}\n", i % 3 + 1, 1e6 + c[i] - b[i])
    };
    (0..count).map(row).collect()
}

fn csv(rows: &[&str]) -> String {
    format!("arm,stage,x,y,z\n{}", rows.concat())
}

/// Numbers agree within 1e-5 of themselves or of `least`, and all else exactly.
#[track_caller]
fn assert_alike(got: &Value, want: &Value, least: f64) {
    match (got, want) {
        (Value::Array(got), Value::Array(want)) if got.len() == want.len() => {
            got.iter().zip(want).for_each(|(got, want)| assert_alike(got, want, least));
        }
        (Value::Object(got), Value::Object(want)) => {
            want.iter().for_each(|(key, want)| assert_alike(&got[key], want, least));
        }
        _ => match got.as_f64().zip(want.as_f64()) {
            Some((got, want)) => assert!((got - want).abs() <= 1e-5 * want.abs().max(least), "{got} {want}"),
            None => assert_eq!(got, want),
        },
    }
}

#[test]
fn uploads_with_and_without_gaps_give_what_one_table_gives() {
    let parts = [rows(1, 300, false), rows(2, 4200, true), rows(3, 9, false)];
    let [first, second, third] = parts.each_ref().map(|part| csv(&[part]));
    let all = csv(&parts.each_ref().map(String::as_str));
    for by in ["--by arm,stage", ""] {
        let study =
            Study::new("", &[("1.csv", &first), ("2.csv", &second), ("3.csv", &third), ("all.csv", &all)]);
        study.json(&format!("upload 1.csv --columns x,y,z {by}"));
        study.share_public_files();
        for table in ["2.csv", "3.csv"] {
            study.folder.json(&study.on(&format!("upload {table} --append"), "clinic"));
        }
        let asked: &[_] = if by.is_empty() { &["--corr"] } else { &["--corr --by arm", "--corr --by stage"] };
        for flags in asked {
            let stored = study.json(&format!("stats --columns z,x,y {flags}"));
            let table = study.folder.json(&format!("stats all.csv --columns z,x,y {flags}"));
            for (field, least) in [
                ("columns", 1e-4),
                ("groups", 1e-4),
                ("ungrouped", 0.0),
                ("welch", 1.0),
                ("correlation", 1.0),
            ] {
                assert_alike(&stored[field], &table[field], least);
            }
            assert!(
                stored["correlation"][1][2].as_f64().unwrap() > 0.2 && stored["warnings"] == json!([]),
                "{stored}"
            );
        }
    }
}

#[test]
fn a_set_is_grouped_only_as_its_clinics_were_told() {
    let first = "arm,site,x\ndrug,a,1\nplacebo,a,2\ndrug,a,4\n";
    let files = [("1.csv", first), ("2.csv", "x,site,arm\n3,b,drug\n"), ("3.csv", "x,site,arm\n3,b,none\n")];
    let study = Study::new("", &files);
    let refused = |command: &str, words: &[&str]| study.folder.refused(&study.on(command, "owner"), words);
    refused("upload 1.csv --by arm,arm", &["\"arm\"", "twice"]);
    refused("upload 1.csv --by arm --levels site=a,b", &["\"site\"", "group by"]);
    refused("upload 1.csv --by arm --levels arm=drug", &["\"placebo\"", "line 3"]);
    assert_eq!(study.json("upload 1.csv --by arm,site --levels site=a,b,c")["skipped"], json!([]));
    study.share_public_files();

    let columns =
        fs::read_dir(study.folder.path().join("clinic")).unwrap().map(|file| file.unwrap().file_name());
    let columns = columns.into_iter().find(|name| name.to_string_lossy().ends_with(".columns")).unwrap();
    let seen = study.folder.json(&format!("inspect clinic/{}", columns.display()));
    assert_eq!(seen["holds"]["grouped_by"], json!(["arm", "site"]));
    let told = study.folder.text(&study.on("upload 2.csv --append", "clinic"));
    assert!(told.contains("can group it by \"arm\", \"site\""), "{told}");

    refused("upload 3.csv --append", &["\"none\"", "line 2", "\"drug\", \"placebo\""]);
    refused("stats --by x", &["\"x\"", "\"arm\", \"site\""]);
    let groups = study.json("stats --by site")["groups"].take();
    let sizes: Vec<_> = groups.as_array().unwrap().iter().map(|group| &group["rows"]).collect();
    assert_eq!(
        (sizes, &groups[1]["columns"][0]["mean"]),
        (vec![&json!(3), &json!(1), &json!(0)], &json!(3.0))
    );
}

#[test]
fn a_set_can_be_made_to_give_no_correlations() {
    let study = Study::new("", &[("t.csv", "x,y\n1,2\n2,\n4,3\n")]);
    let small = study.json("upload t.csv --no-corr")["run"]["bytes_up"].as_u64().unwrap();
    assert_eq!(study.json("stats")["columns"][1]["mean"], 2.5);
    study.folder.refused(&study.on("stats --corr", "owner"), &["403", "new set"]);
    let other = study.on("upload t.csv", "owner").replace("cohort", "other");
    assert!(study.folder.json(&other)["run"]["bytes_up"].as_u64().unwrap() > small + 200_000);
}

#[test]
fn rows_that_differ_only_in_their_groups_are_no_retry() {
    let study = Study::new("", &[("1.csv", "arm,x\na,1\nb,2\n"), ("2.csv", "arm,x\nb,1\na,2\n")]);
    study.json("upload 1.csv --by arm");
    let added =
        ["1.csv", "2.csv"].map(|table| study.json(&format!("upload {table} --append"))["added"].take());
    assert_eq!(added, [0, 2]);
}

#[test]
fn what_noise_hides_in_a_stored_set_is_left_out_or_warned_of() {
    let table = "arm,x,y,same\na,1,2,5\na,1.00001,3,5\nb,1.00003,9,5\nb,1.00002,4,5\n";
    let study = Study::new("", &[("t.csv", table)]);
    study.json("upload t.csv --by arm --bound x=0..2");
    let report = study.json("stats --by arm --corr");
    assert_eq!(
        [&report["correlation"][0][1], &report["correlation"][1][2], &report["welch"][2]["t"]],
        [&Value::Null; 3]
    );
    assert_eq!(report["correlation"][1][1], 1.0);
    let warnings = report["warnings"].to_string();
    assert!(warnings.contains("correlation of") && warnings.contains("in group"), "{warnings}");
}

#[test]
fn a_set_from_the_first_release_gives_no_more_than_it_promised_and_keeps_its_format() {
    let golden = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden/v1/datasets");
    let study = Study::new("", &[("more.csv", "age,dose\n50,NA\n")]);
    let set = study.folder.path().join("store/datasets/cohort");
    for (from, to) in [("keys", &study.folder.path().join("old")), ("server/datasets/cohort", &set)] {
        fs::create_dir(to).unwrap();
        for file in fs::read_dir(golden.join(from)).unwrap().map(Result::unwrap) {
            fs::write(to.join(file.file_name()), fs::read(file.path()).unwrap()).unwrap();
        }
    }
    study.folder.json(&study.on("upload more.csv --append", "old"));
    assert_eq!(study.folder.json(&study.on("stats", "old"))["columns"][0]["count"], 6);
    study.folder.refused(&study.on("stats --corr", "old"), &["403", "release 0.1", "new set"]);
    for file in fs::read_dir(set).unwrap() {
        let text = String::from_utf8_lossy(&fs::read(file.unwrap().path()).unwrap()).into_owned();
        assert!(["allows_products", "squares", "groups"].iter().all(|field| !text.contains(field)));
    }
}

/// The routes that a client of release 0.1 uses are translations, which no code of ours calls.
#[test]
fn the_first_releases_requests_for_moments_are_answered() {
    use analytics::dataset::Capacity;
    use ckks_core::wire::KeyFolder;
    use ckks_core::{Engine, Totals, Values};

    let study = Study::new("", &[("t.csv", "x,y\n-1,NA\n0.5,0.25\n1,1\n")]);
    study.json("upload t.csv --bound x=-1..1 --bound y=-1..1");
    let folder =
        KeyFolder::<Capacity>::open(study.folder.path().join("owner"), "stats", Engine::Native).unwrap();
    let (secret, client) = (folder.secret().unwrap(), Client::new(&study.server.url(), None).unwrap());
    let id = client.dataset("cohort").unwrap().id;
    for (route, is_stored) in [("/v1/statistics", false), ("/v1/datasets/cohort/statistics", true)] {
        let totals = client.0.exchange::<Totals, analytics::Error>(
            route,
            (secret.context(), secret.id()),
            &mut analytics::Run::new(secret.context()),
            |writer, _| {
                if is_stored {
                    return Ok(writer.write_note(&json!({ "dataset": id }))?);
                }
                writer.write_note(&json!({ "blocks": 1, "gaps": [false, true] }))?;
                writer.write(folder.keys())?;
                let inputs = [[-1.0, 0.5, 1.0], [0.0, 0.25, 1.0], [0.0, 1.0, 1.0]];
                Ok(inputs
                    .iter()
                    .try_for_each(|values| writer.write(&secret.encrypt(&Values::new(values, 1.0))?))?)
            },
            |reader, _| {
                if is_stored {
                    assert_eq!(reader.read_note::<Value>()?, json!({ "rows": 3, "whole_rows": [3, 0] }));
                }
                Ok(reader.read()?)
            },
        );
        let totals = secret.decrypt_totals(&totals.unwrap()).unwrap();
        assert_eq!(Vec::from_iter(totals.iter().map(|total| total.value)), [0.5, 2.25, 1.25, 1.0625, 2.0]);
    }
}

#[test]
fn a_tables_results_are_alike_in_coefficients_and_in_slots() {
    let model = r#"{"features": ["x", "y"], "weights": [0.1, 300], "intercept": -7}"#;
    let folder = Folder::with(&[("all.csv", &csv(&[&rows(1, 300, true)])), ("model.json", model)]);
    for (line, field) in
        [("stats all.csv --by arm", "groups"), ("score all.csv --model model.json", "probabilities")]
    {
        let [usual, pooled] = ["", "--encryptor pool"].map(|flag| folder.json(&format!("{line} {flag}")));
        assert_alike(&pooled[field], &usual[field], 1.0);
        // Statistics in slots are flooded under the widest parameters.
        assert_eq!(pooled["run"]["log_qp"] == 214, field == "groups");
    }
}
