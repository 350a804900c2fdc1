use super::*;

#[track_caller]
fn assert_right(columns: &[(&str, Vec<f64>)]) {
    let (session, _server) = session();
    assert_right_in(&session, columns);
}

#[track_caller]
pub fn assert_right_in(session: &Session, columns: &[(&str, Vec<f64>)]) {
    let table = table(columns);
    let got = session.statistics(&table.numeric().0).unwrap();
    assert!(got.columns.len() == columns.len() && got.run.security >= 128);
    for (got, (name, values)) in got.columns.iter().zip(columns) {
        let present: Vec<f64> = values.iter().copied().filter(|x| !x.is_nan()).collect();
        let n = present.len() as f64;
        let offset = present.iter().map(|x| x - present[0]).sum::<f64>() / n;
        let variance = present.iter().map(|x| (x - present[0] - offset).powi(2)).sum::<f64>() / (n - 1.0);
        let (mean, std) = (present[0] + offset, variance.sqrt());
        assert_eq!((&got.name[..], got.count), (*name, present.len()));
        assert!(
            (got.mean.unwrap() - mean).abs() <= 1e-6 * std + f64::EPSILON * mean.abs(),
            "{got:?}: {mean}"
        );
        assert!((got.variance.unwrap() - variance).abs() <= 1e-6 * variance, "{got:?}: {variance}");
        assert!((got.std.unwrap() - std).abs() <= 1e-6 * std, "{got:?}: {std}");
    }
}

#[test]
fn precision_holds_at_any_magnitude_and_offset() {
    let shaped = |f: fn(f64) -> f64| sample(1, 9001).into_iter().map(f).collect::<Vec<_>>();
    assert_right(&[
        ("areas", shaped(|x| 2000.0 + 500.0 * x)),
        ("small", shaped(|x| 0.003 + 0.001 * x)),
        ("huge", shaped(|x| 3e120 * x)),
        ("tiny", shaped(|x| 2e-120 * x)),
        ("offset", shaped(|x| 1e9 + x)),
        ("constant", shaped(|_| -7.3)),
        ("gaps", shaped(|x| if x > 0.2 { f64::NAN } else { x })),
    ]);
}

#[test]
fn one_outlier_among_many_equal_values_is_the_hardest_column() {
    let lonely =
        |filler: fn(usize) -> f64| (0..65_536).map(|i| if i == 7 { 1.02 } else { filler(i) }).collect();
    assert_right(&[
        ("whole", lonely(|_| 0.0)),
        ("sparse", lonely(|i| if i % 2 == 0 { 0.0 } else { f64::NAN })),
    ]);
}

#[test]
fn wide_tables_go_in_groups() {
    let names: Vec<String> = (0..70).map(|i| format!("c{i}")).collect();
    let column =
        |i: usize| [sample(i, 20), vec![if i.is_multiple_of(3) { f64::NAN } else { i as f64 }]].concat();
    assert_right(&names.iter().enumerate().map(|(i, name)| (&name[..], column(i))).collect::<Vec<_>>());
}

#[test]
fn round_numbers_come_back_round_and_undefined_ones_empty() {
    let nan = f64::NAN;
    let table = table(&[
        ("five", vec![1.0, 2.0, 3.0, 4.0, 5.0]),
        ("offset", vec![1e9, 1e9 + 1.0, 1e9 + 2.0, nan, nan]),
        ("constant", vec![0.1; 5]),
        ("one", vec![nan, 4.25, nan, nan, nan]),
        ("none", vec![nan; 5]),
    ]);
    let columns: Vec<_> = table.names().iter().map(|name| table.column(name).unwrap()).collect();
    let (session, _server) = session();
    let got = session.statistics(&columns);
    let got: Vec<_> = got.unwrap().columns.iter().map(|c| (c.count, c.mean, c.variance)).collect();
    let want = [(5, Some(3.0), Some(2.5)), (3, Some(1e9 + 1.0), Some(1.0)), (5, Some(0.1), Some(0.0))];
    assert_eq!(got, [&want[..], &[(1, Some(4.25), None), (0, None, None)]].concat());
}

#[test]
fn a_variance_that_no_double_holds_is_an_error() {
    let (session, _server) = session();
    for size in [1e200, 1e-200] {
        let error = session.statistics(&table(&[("wild", vec![size, -size])]).numeric().0).unwrap_err();
        assert!(error.to_string().contains("\"wild\" has a variance"), "{error}");
    }
}

#[test]
fn a_constant_of_any_size_is_its_own_mean() {
    let (session, _server) = session();
    let table = table(&[("tiny", vec![1e-305; 3]), ("zero", vec![0.0; 3]), ("huge", vec![1.7e308; 3])]);
    let columns = session.statistics(&table.numeric().0).unwrap().columns;
    let found: Vec<_> = columns.iter().map(|column| (column.mean, column.variance)).collect();
    assert_eq!(found, [1e-305, 0.0, 1.7e308].map(|mean| (Some(mean), Some(0.0))));
}

#[test]
fn a_subnormal_column_is_right_or_named() {
    let (session, _server) = session();
    let table =
        table(&[("tiny", vec![1e-316, 2e-316, 4e-316]), ("y", vec![1.0, 2.0, 3.0]), ("by", vec![1.0; 3])]);
    let columns = &table.numeric().0[..2];
    let errors =
        [session.statistics(columns).err(), session.groups(columns, &table.labels("by").unwrap()).err()];
    for error in errors.map(|error| error.unwrap().to_string()) {
        assert!(error.contains("\"tiny\" varies by too little"), "{error}");
    }
    let r = session.correlation(columns).unwrap().matrix[0][1].unwrap();
    assert!((r - (27.0f64 / 28.0).sqrt()).abs() < 1e-5, "{r}");
}
