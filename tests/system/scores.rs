use analytics::Model;

use super::*;

#[track_caller]
fn assert_right(table: &Table, weights: Vec<f64>, intercept: f64) {
    let (session, _server) = session();
    let model =
        Model::new(table.names().iter().map(|name| name.to_string()).collect(), weights, intercept).unwrap();
    let (got, want) =
        (session.score(table, &model).unwrap().probabilities, model.probabilities(table).unwrap());
    assert_eq!(got.len(), want.len());
    for (row, (got, want)) in got.into_iter().zip(want).enumerate() {
        assert_eq!(got.is_some(), want.is_some(), "row {row}");
        assert!((got.unwrap_or(0.0) - want.unwrap_or(0.0)).abs() <= 1e-5, "row {row}: {got:?} for {want:?}");
    }
}

#[test]
fn scores_hold_across_blocks_magnitudes_and_gaps() {
    let shaped = |seed, f: fn(f64) -> f64| sample(seed, 5000).into_iter().map(f).collect::<Vec<_>>();
    let table = table(&[
        ("huge", shaped(1, |x| 3e12 * x)),
        ("tiny", shaped(2, |x| 2e-9 * x)),
        ("offset", shaped(3, |x| 1e6 + x)),
        ("gaps", shaped(4, |x| if x > 0.9 { f64::NAN } else { x })),
    ]);
    // Logits run from about -54 to 18, where a cubic sigmoid flips half of all diagnoses.
    assert_right(&table, vec![5e-12, 1e10, 1.0, 0.0], -1e6 - 18.0);
    assert_right(&table, vec![0.0; 4], 0.3);
}

#[test]
fn many_features_go_in_groups() {
    let names: Vec<String> = (0..70).map(|i| format!("c{i}")).collect();
    let table =
        table(&names.iter().enumerate().map(|(i, name)| (&name[..], sample(i, 9))).collect::<Vec<_>>());
    // The first group's weights are integers, so it stays a level above the others.
    assert_right(&table, (0..70).map(|i| if i < 32 { 1.0 } else { -0.37 }).collect(), 0.0);
}

#[test]
fn an_outlier_costs_the_other_rows_nothing_or_is_named() {
    let with_outlier = |outlier| table(&[("dose", [sample(1, 50), vec![outlier]].concat())]);
    assert_right(&with_outlier(4e8), vec![1.1], 0.0);
    let (model, (session, _server)) = (Model::new(vec!["dose".into()], vec![1.1], 0.0).unwrap(), session());
    assert!(session.score(&with_outlier(1e15), &model).unwrap_err().to_string().contains("\"dose\""));
}

#[test]
fn the_servers_sigmoid_follows_the_logits_range_or_names_the_column() {
    let model = r#"{"features": ["x", "y"], "weights": [2, -0.5], "intercept": -18}"#;
    let folder = Folder::with(&[
        ("t.csv", "x,y\n-16,8\n16,-8\n9,1\n10,0\n3,NA\n"),
        ("far.csv", "x,y\n5000,1\n5003,2\n"),
        ("wild.csv", "x,y\n1,1e5\n2,-1e5\n"),
        ("m.json", model),
    ]);
    let got = &folder.json("score t.csv --model m.json --server-sigmoid")["probabilities"];
    for (row, logit) in [-54.0_f64, 18.0, -0.5, 2.0].into_iter().enumerate() {
        let p = got[row].as_f64().unwrap();
        assert!((0.0..=1.0).contains(&p) && (p - 1.0 / (1.0 + (-logit).exp())).abs() <= 1e-5, "{got}");
    }
    assert!(got[4].is_null());
    // Far from zero, the intercept is clamped and every probability saturates.
    let far = &folder.json("score far.csv --model m.json --server-sigmoid")["probabilities"];
    assert!(far.as_array().unwrap().iter().all(|p| p.as_f64().unwrap() >= 1.0 - 1e-5), "{far}");
    folder.refused("score wild.csv --model m.json --server-sigmoid", &["\"y\"", "--server-sigmoid"]);
    folder.refused(
        "score --dataset d --keys k --server http://127.0.0.1:1 --model m.json --server-sigmoid",
        &["--server-sigmoid", "--dataset"],
    );
}

#[test]
fn subnormal_features_count() {
    let table = table(&[("tiny", vec![1e-316, 2e-316, 4e-316]), ("small", vec![-1e-309, 0.0, 3e-309])]);
    assert_right(&table, vec![1.0, 1e308], 0.2);
}
