use std::sync::{Arc, Mutex};

use analytics::{EvalOptions, Evaluated};
use ckks_core::formula::Formula;

use super::*;

const WARD: &str = "weight,height,\"dose (mg)\",flat\n70,175,0,1000.001\n82.5,NA,4,1000.002\n55,160,9,1000.001\n101,190,1,1000.003\n";

#[test]
fn formulas_come_out_by_row_or_in_all() {
    let folder = Folder::with(&[("ward.csv", WARD)]);
    let bmi = [70.0 / 1.75f64.powi(2), 55.0 / 1.6f64.powi(2), 101.0 / 1.9f64.powi(2)];
    let nan = f64::NAN;
    for (formula, want) in [
        ("mean(weight / (height/100)^2)", vec![bmi.iter().sum::<f64>() / 3.0]),
        ("weight / (height/100)^2", vec![bmi[0], nan, bmi[1], bmi[2]]),
        ("-`dose (mg)`^2 + mean(`dose (mg)`) * 2 ** 3 ** 0", vec![7.0, -9.0, -74.0, 6.0]),
        ("weight - weight", vec![0.0; 4]),
        ("var(`dose (mg)`)", vec![49.0 / 3.0]),
        ("std(flat)", vec![(11.0f64 / 12.0).sqrt() / 1000.0]),
    ] {
        let done = folder.command("eval").args([formula, "ward.csv", "--json"]).output().unwrap();
        assert!(done.status.success(), "{formula}: {}", String::from_utf8_lossy(&done.stderr));
        let report: Value = serde_json::from_slice(&done.stdout).unwrap();
        let got: Vec<f64> =
            report["values"].as_array().unwrap().iter().map(|value| value.as_f64().unwrap_or(nan)).collect();
        let bound = report["error_bound"].as_f64().unwrap();
        let is_right =
            |(got, want): (&f64, &f64)| (got - want).abs() <= bound || (got.is_nan() && want.is_nan());
        assert!(
            got.len() == want.len() && got.iter().zip(&want).all(is_right) && bound < 1e-4,
            "{formula}: {got:?}"
        );
    }
}

#[test]
fn what_a_plan_cannot_hold_is_an_error_and_not_a_number() {
    let folder = Folder::with(&[("ward.csv", WARD)]);
    folder.refused("eval std(flat*flat) ward.csv", &["no ring gives 20 bits"]);
    folder.refused("eval mean(flat*flat)-mean(flat)^2 ward.csv", &["too small"]);
    folder.refused("eval sign(weight-55.01) ward.csv --precision 10", &["row 3"]);
    folder.refused("eval mean(wieght) ward.csv", &["wieght", "weight"]);
    folder.refused("plan x*yy --input x=0..1 --input y=0..1 --rows 9", &["\"yy\"", "\"y\""]);
}

/// What `formula` gives on the columns `x` and `w`, and the note of its request if one was sent.
fn tapped(
    formula: &str,
    [x, w]: [[f64; 4]; 2],
    options: &EvalOptions,
) -> (analytics::Result<Evaluated>, Option<Value>) {
    let server = Embedded::start(Config::default()).unwrap();
    let head = Arc::new(Mutex::new(Vec::new()));
    let sink = Arc::clone(&head);
    let connection = protocol::Connection::new(&server.url(), None).unwrap().with_tap(move |bytes| {
        let mut head = sink.lock().unwrap();
        if head.len() < 1 << 16 {
            head.extend_from_slice(bytes);
        }
    });
    let table = table(&[("x", x.to_vec()), ("w", w.to_vec())]);
    let result = Session::new(Client(connection)).eval(&Formula::parse(formula).unwrap(), &table, options);
    let head = head.lock().unwrap();
    let note = (!head.is_empty()).then(|| {
        let start = head.windows(9).position(|bytes| bytes == b"{\"blocks\"").unwrap();
        serde_json::Deserializer::from_slice(&head[start..]).into_iter().next().unwrap().unwrap()
    });
    (result, note)
}

#[test]
fn a_weighted_mean_and_a_standard_score_come_from_the_server() {
    let columns = [[1.0, 2.0, 6.0, 3.0], [0.0, 1.0, 2.0, 1.0]];
    let scores = [-2.0, -1.0, 3.0, 0.0].map(|x| x / (14.0f64 / 3.0).sqrt());
    for (formula, want) in [("sum(x*w) / sum(w)", &[4.25][..]), ("(x - mean(x)) / std(x)", &scores)] {
        let got = tapped(formula, columns, &EvalOptions::default()).0.unwrap();
        let is_right = |(value, want): (&Option<f64>, &f64)| (value.unwrap() - want).abs() <= got.error_bound;
        assert!(got.values.len() == want.len() && got.values.iter().zip(want).all(is_right), "{got:?}");
        assert!(got.error_bound < 2e-6 && got.narrowed.len() == 1 && got.centred.is_empty(), "{got:?}");
    }
}

#[test]
fn a_standard_score_works_far_from_zero() {
    let columns: [&[f64]; 3] = [
        &[36.6, 36.8, 37.1, 36.4, 37.0],
        &[2019.0, 2020.0, 2021.0, 2022.0, 2023.0, 2024.0],
        &[7.35, 7.41, 7.38, 7.45, 7.40],
    ];
    let (session, _server) = session();
    let formula = Formula::parse("(t-mean(t))/std(t)").unwrap();
    for column in columns {
        let got = session.eval(&formula, &table(&[("t", column.to_vec())]), &EvalOptions::default()).unwrap();
        let rows = column.len() as f64;
        let mean = column.iter().sum::<f64>() / rows;
        let std = (column.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / (rows - 1.0)).sqrt();
        let is_right =
            |(value, x): (&Option<f64>, &f64)| (value.unwrap() - (x - mean) / std).abs() <= got.error_bound;
        assert!(got.values.iter().zip(column).all(is_right) && got.error_bound < 2e-6, "{got:?}");
        assert_eq!([got.narrowed, got.centred], [["var(t)"], ["t"]]);
    }
}

#[test]
fn the_deviation_of_timestamps_is_had_by_centring_and_says_so() {
    let folder = Folder::with(&[("times.csv", "s\n1700000000\n1700000060\n1700000120\n")]);
    let (session, _server) = session();
    let times = analytics::Table::read(folder.path().join("times.csv"), &Default::default()).unwrap();
    let got = session.eval(&Formula::parse("std(s)").unwrap(), &times, &EvalOptions::default()).unwrap();
    assert!((got.values[0].unwrap() - 60.0).abs() < 1e-4, "{got:?}");
    assert!(got.warnings().iter().any(|warning| warning.starts_with("centred s ")));
}

#[test]
fn a_request_gives_away_the_spread_of_a_centred_column_but_not_its_centre() {
    let mut options = EvalOptions::default();
    options.bits = 8.0;
    let seen = |x| {
        let (result, note) = tapped("(x - mean(x)) / std(x)", [x, x], &options);
        let run = result.unwrap().run;
        (note.unwrap(), run.ring, run.log_qp, run.bytes_up)
    };
    let near_a_million = seen([1.0, 2.0, 6.0, 3.0].map(|x| x + 1e6));
    assert_eq!(near_a_million, seen([0.0, 5.5, 3.0, 4.0].map(|x| x - 7e9)));
    assert_ne!(near_a_million, seen([1.0, 2.0, 60.0, 3.0].map(|x| x + 1e6)));
}

#[test]
fn a_subnormal_column_is_named_as_the_cause() {
    let folder = Folder::with(&[("tiny.csv", "x\n1e-316\n2e-316\n3e-316\n")]);
    folder.refused("eval mean(x) tiny.csv", &["\"x\" is too small for the range of a double"]);
}

#[test]
fn a_request_gives_away_no_more_of_a_divisor_than_its_power_of_two() {
    let mut options = EvalOptions::default();
    options.bits = 4.0;
    let seen = |columns| {
        let (result, note) = tapped("sum(x*w) / sum(w)", columns, &options);
        let run = result.unwrap().run;
        (note.unwrap(), run.ring, run.log_qp, run.bytes_up)
    };
    let four = seen([[1.0, 2.0, 6.0, 3.0], [0.0, 0.5, 3.0, 0.5]]);
    assert_eq!(four, seen([[7.5, 1.1, 4.0, 8.0], [3.9, 2.0, 0.0, 2.0]]));
    assert_ne!(four, seen([[1.0, 2.0, 6.0, 3.0], [0.0, 0.5, 3.0, 0.4]]));
}

#[test]
fn a_result_that_is_too_small_is_refused_before_anything_is_sent() {
    let mut options = EvalOptions::default();
    options.bits = 8.0;
    let columns = |last| [[1.0, 2.0, 6.0, 3.0], [1.0, 2.0, 6.0, last]];
    for last in [3.000_002, 3.000_004] {
        let (result, note) = tapped("sum(w - x)", columns(last), &options);
        let message = result.unwrap_err().to_string();
        assert!(note.is_none() && message.ends_with("a headroom of 20"), "{message}");
    }
    let (zero, note) = tapped("sum(w - x)", columns(3.0), &options);
    assert!(note.is_none() && zero.unwrap_err().to_string().contains("cannot be told from zero"));
    options.headroom_bits = Some(20.0);
    let got = tapped("sum(w - x)", columns(3.000_002), &options).0.unwrap().values[0].unwrap();
    assert!((got / 2e-6 - 1.0).abs() < 1.0 / 256.0, "{got}");
}

#[test]
fn a_plan_takes_the_papers_knobs_and_verifies() {
    let line = "plan sum(x*y) --input x=0..1 --input y=0..1 --rows 100 --verify --first-bits 60 --scale-bits 45 --batch-size 32 --security 192";
    let report = Folder::with(&[]).json(line);
    assert_eq!([&report["ring"], &report["blocks"], &report["primes"]["base"][0]], [16384, 4, 60]);
    assert!(report["measured"]["bits"].as_f64().unwrap() >= 20.0);
}

fn too_deep_for_any_ring() -> String {
    (0..28).fold("x".to_owned(), |inner, _| format!("sigmoid({inner}*4-2)"))
}

#[test]
fn a_plan_bootstraps_where_no_ring_is_deep_enough() {
    let line = format!("plan {} --input x=-4..4 --rows 16 --precision 12", too_deep_for_any_ring());
    let plan = Folder::with(&[]).json(&line);
    assert!(plan["bootstraps"].as_u64().unwrap() > 1 && plan["ring"] == 65536, "{plan}");
}

#[test]
#[ignore = "takes minutes, and 5 GB"]
fn a_formula_is_bootstrapped_on_the_server() {
    let folder = Folder::with(&[("x.csv", "x\n-3\n0.4\n0.5\n3.5\n")]);
    let report = folder.json(&format!("eval {} x.csv --precision 12", too_deep_for_any_ring()));
    for (got, x) in report["values"].as_array().unwrap().iter().zip([-3.0, 0.4, 0.5, 3.5]) {
        let want = (0..28).fold(x, |x: f64, _| 1.0 / (1.0 + (2.0 - 4.0 * x).exp()));
        assert!((got.as_f64().unwrap() - want).abs() <= report["error_bound"].as_f64().unwrap(), "{report}");
    }
}

#[test]
fn every_scaling_keeps_the_promise_through_the_server() {
    let folder = Folder::with(&[("ward.csv", WARD)]);
    let want = (70f64.powi(3) + 82.5f64.powi(3) + 55f64.powi(3) + 101f64.powi(3)) / 4.0;
    for scaling in ["fixed-manual", "fixed-auto", "flexible", "flexible-ext"] {
        let plan = folder.json(&format!(
            "plan tanh(x*x) --input x=0..1 --rows 8 --precision 12 --verify --scaling {scaling}"
        ));
        assert_eq!(plan["scaling"], scaling);
        assert!(plan["measured"]["bits"].as_f64().unwrap() >= 12.0, "{plan}");
        let report = folder.json(&format!("eval mean(weight^3) ward.csv --scaling {scaling}"));
        let off = (report["values"][0].as_f64().unwrap() - want).abs();
        assert!(off <= report["error_bound"].as_f64().unwrap() && off < want / 1e6, "{report}");
    }
}

#[test]
fn a_flooded_result_keeps_the_promise_or_says_what_can_be_had() {
    let folder = Folder::with(&[("ward.csv", WARD)]);
    for formula in ["sum(x*x)", "x*x --batch-size 32", "mean(exp(x))"] {
        let line = format!("plan {formula} --input x=0..1 --rows 100 --precision 8");
        let (plain, flooded) =
            (folder.json(&line), folder.json(&format!("{line} --flood 30 --decryptions 2 --verify")));
        let scale = |plan: &Value| plan["primes"]["levels"][0].as_u64().unwrap();
        assert!(scale(&flooded) >= scale(&plain) + 17, "{flooded}");
        assert!(flooded["measured"]["bits"].as_f64().unwrap() >= 8.0, "{flooded}");
    }
    // Rounding takes most flooded values back to these integers, so it takes many rows to see the flood.
    let weights: Vec<f64> = (0..2000).map(|row| f64::from(60 + row % 50)).collect();
    let text: String = weights.iter().map(|weight| format!("{weight}\n")).collect();
    std::fs::write(folder.path().join("long.csv"), format!("weight\n{text}")).unwrap();
    let report = folder.json("eval weight^2 long.csv --precision 10 --flood 30");
    let bound = report["error_bound"].as_f64().unwrap();
    let errors =
        weights.iter().enumerate().map(|(row, x)| (report["values"][row].as_f64().unwrap() - x * x).abs());
    assert!(errors.clone().all(|error| error <= bound) && bound < 10.0, "past {bound}");
    let flooded = errors.filter(|&error| error > bound / 1000.0).count();
    assert!(flooded > 100, "the flood shows in only {flooded} rows");
    folder
        .refused("plan x*x --input x=0..1 --rows 9 --precision 30 --flood 40", &["the most that can be had"]);
    folder.refused("eval weight ward.csv --flood 0", &["1 to 40"]);
}

#[test]
fn a_prime_that_is_fixed_too_small_is_named() {
    let folder = Folder::with(&[("ward.csv", WARD)]);
    let plan = "plan x*x --input x=0..1 --rows 9";
    folder.refused(&format!("{plan} --first-bits 30 --scale-bits 50"), &["--first-bits 30", "too small"]);
    folder.refused(&format!("{plan} --scale-bits 25"), &["--scale-bits 25", "the most that can be had"]);
    folder
        .refused("eval weight^2 ward.csv --first-bits 30", &["--first-bits 30", "the most that can be had"]);
}

#[test]
fn dates_subtract_to_days() {
    let stays = "admitted,discharged\n2024-01-01,2024-01-05\n2024-02-01,2024-02-03\n2024-03-01,2024-03-10\n";
    let folder = Folder::with(&[("t.csv", stays)]);
    for (formula, days) in
        [("discharged-admitted", &[4.0, 2.0, 9.0][..]), ("mean(discharged-admitted)", &[5.0])]
    {
        let values = &folder.json(&format!("eval {formula} t.csv"))["values"];
        for (at, want) in days.iter().enumerate() {
            assert!((values[at].as_f64().unwrap() - want).abs() < 5e-6, "{formula}: {values}");
        }
    }
}
