use ckks_core::{Context, DryRun, Engine, ParameterSpec, danger};

use compute::train::{MAX_FEATURES, MAX_STEPS};

use super::*;

/// Seeded values in [-1, 1].
fn draw(seed: usize, row: usize) -> f64 {
    ((row * row + 1) as f64 * (seed as f64 + 0.5).sqrt()).sin()
}

/// Each row's label is whether its first cell, plus `blur` times noise, is positive.
fn table(rows: usize, features: usize, blur: f64, cell: impl Fn(usize, usize) -> f64) -> Table {
    let mut columns: Vec<(_, Vec<_>)> =
        (0..features).map(|at| (format!("x{at}"), (0..rows).map(|row| cell(at, row)).collect())).collect();
    let label = |row| f64::from(cell(0, row) + blur * draw(999, row) > 0.0);
    columns.push(("y".into(), (0..rows).map(label).collect()));
    Table::from_columns("table", columns).unwrap()
}

fn prepare(table: &Table, steps: usize) -> Training<'_> {
    Training::new(table, &TrainOptions::new("y"), steps).unwrap()
}

fn distance(a: &Trained, b: &Trained) -> f64 {
    let weights = a.model.weights().iter().zip(b.model.weights()).map(|(a, b)| (a - b).abs());
    weights.fold((a.model.intercept() - b.model.intercept()).abs(), f64::max)
}

#[test]
fn no_table_takes_a_logit_past_the_bound() {
    let tables = [
        table(300, 3, 0.0, draw),
        table(2, 1, 0.0, |_, row| row as f64),
        table(6, 20, 0.0, draw),
        table(500, 8, 0.1, |_, row| draw(0, row)),
        table(2000, 2, 0.0, |at, row| draw(at, row) * if row == 7 { 1e12 } else { 1.0 }),
        table(2000, 4, 0.0, |at, row| draw(at, row).recip().powi(3)),
        table(2000, 5, 0.0, |at, row| f64::from(row == at)),
    ];
    for (at, table) in tables.iter().enumerate() {
        for steps in [1, 2, Training::STEPS, MAX_STEPS] {
            let (training, mut largest) = (prepare(table, steps), 0.0_f64);
            let Training { rows, schedule, .. } = &training;
            let weights = schedule.descend(rows, |logit| largest = largest.max(logit.abs()));
            assert!(largest < training.logit_bound(), "table {at}, {steps} steps");
            assert!(rows.iter().all(|row| dot(row, row).sqrt() <= schedule.row_norm), "table {at}");
            let spread = rows.iter().map(|row| dot(row, &weights).powi(2)).sum::<f64>() / rows.len() as f64;
            assert!(spread <= dot(&weights, &weights), "table {at}");
            training.finish(weights).unwrap();
        }
    }
}

#[test]
fn the_steps_reach_the_plain_model() {
    let table = table(3000, 4, 2.0, |at, row| draw(0, row) + 10f64.powi(at as i32) * draw(at, row));
    let (training, plain) =
        (prepare(&table, Training::STEPS), crate::train(&table, &TrainOptions::new("y")).unwrap());
    let got = training.in_plaintext().unwrap();
    assert!(distance(&got, &plain) < 0.03, "{:?} for {:?}", got.model, plain.model);
    assert!(training.warnings().is_empty());
}

#[test]
fn encrypted_steps_match_plain_floats() {
    // Sparse slots with padding, and then two blocks.
    for (rows, features, steps) in [(50, 2, 6), (600, 4, 3)] {
        let table = table(rows, features, 0.5, draw);
        let training = prepare(&table, steps);
        let spec = ParameterSpec::bootstrappable(1024, training.schedule.depth(), 40);
        let parameters = danger::insecure_parameters(&spec).unwrap();
        let secret = SecretKey::generate(&Context::new(parameters.clone(), Engine::Native).unwrap()).unwrap();
        let evaluator = Evaluator::new(secret.evaluation_keys(&training.keys(&parameters).unwrap()).unwrap());
        let (got, want) =
            (training.with_keys(&secret, &evaluator).unwrap(), training.in_plaintext().unwrap());
        assert!(distance(&got, &want) < 1e-3, "{:?} for {:?}", got.model, want.model);
    }
}

#[test]
fn the_real_parameters_carry_every_size_in_a_dry_run() {
    for (rows, features, steps) in
        [(64, 1, 2), (64, 9, Training::STEPS), (64, 3, MAX_STEPS), (64, MAX_FEATURES, 30)]
    {
        let table = table(rows, features, 0.5, draw);
        let training = prepare(&table, steps);
        let run = DryRun::new(training.parameters().unwrap()).unwrap();
        let got = training.with_keys(run.key(), run.evaluator()).unwrap();
        assert!(distance(&got, &training.in_plaintext().unwrap()) < 5e-3, "{training:?}");
        assert_eq!(run.keys_used(), training.keys(run.context().parameters()).unwrap());
        assert_eq!(run.context().parameters().ring(), 1 << 16);
    }
}

#[test]
fn a_diverged_model_is_an_error() {
    let table = table(100, 1, 0.5, draw);
    let training = prepare(&table, Training::STEPS);
    for weights in [vec![0.0, 1e3], vec![0.0, -1.0], vec![f64::NAN, 0.0], vec![0.0]] {
        assert!(training.finish(weights).unwrap_err().to_string().contains("diverged"));
    }
}

#[test]
fn wild_values_and_rare_classes_are_named() {
    let wild = table(20_000, 2, 0.5, |at, row| if (at, row) == (1, 7) { 1e9 } else { draw(at, row) });
    assert!(matches!(&prepare(&wild, 2).warnings()[..], [warning] if warning.contains("in \"x1\" that")));
    let rare = table(1000, 1, 0.0, |_, row| row as f64 - 994.0);
    assert!(prepare(&rare, 2).warnings()[0].contains("only 5 of 1000"));
}

#[test]
fn sizes_past_the_limits_are_refused() {
    let parameters = Parameters::bootstrappable(11, 40).unwrap();
    let circuit = |rows, features, steps| Circuit::new(Size { rows, features, steps }, &parameters).map(drop);
    circuit(524_288, 15, Training::STEPS).unwrap();
    for (refused, words) in [
        (circuit(524_289, 15, Training::STEPS), "up to 524288 rows"),
        (circuit(usize::MAX, 1, 1), "rows"),
        (circuit(9, usize::MAX, 1), "ignore some columns"),
        (circuit(9, 1, 0), "1 to 50"),
        (circuit(9, MAX_FEATURES, MAX_STEPS), "fewer steps"),
    ] {
        assert!(refused.unwrap_err().to_string().contains(words), "{words}");
    }
}

#[test]
fn one_step_on_a_short_wide_table_fits_its_parameters() {
    for (rows, features) in [(2, MAX_FEATURES), (8, 9), (30, 100)] {
        let table =
            table(rows, features, 0.0, |at, row| if at == 0 { row as f64 - 0.5 } else { draw(at, row) });
        let training = prepare(&table, 1);
        assert!(training.keys(&training.parameters().unwrap()).is_ok(), "{training:?}");
    }
}
