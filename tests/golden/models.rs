//! Model files. `trained.json` is from `tacit train ward.csv --label ill --out trained.json`, on the table beside it.
//! `bare.json` has only the fields that a model needs.

use analytics::{Model, Table};

use crate::golden;

#[test]
fn a_trained_model_keeps_its_numbers_and_its_scores() {
    let model = Model::read(golden("models/trained.json")).unwrap();
    assert_eq!(model.features(), ["age", "dose"]);
    assert_eq!(model.weights(), [0.39026495895752794, 0.7890316191033747]);
    assert_eq!((model.intercept(), model.mean()), (0.575515957554241, &[54.0, 4.0][..]));
    assert_eq!(model.scale(), [18.547236990991408, 2.6076809620810595]);
    let table = Table::read(golden("models/ward.csv"), &Default::default()).unwrap();
    let scores = model.probabilities(&table).unwrap();
    assert!((scores[0].unwrap() - 0.302119823355).abs() < 1e-11 && scores[3].is_none(), "{scores:?}");
}

#[test]
fn a_bare_model_takes_features_as_they_are() {
    let model = Model::read(golden("models/bare.json")).unwrap();
    assert_eq!(model, Model::new(vec!["dose".into(), "age".into()], vec![0.5, 0.05], -4.0).unwrap());
}

#[test]
fn a_field_from_a_later_release_is_refused_by_name() {
    let later = br#"{"features": ["age"], "weights": [1], "intercept": 0, "link": "probit"}"#;
    assert!(Model::from_json("later.json", later).unwrap_err().to_string().contains("link"));
}
