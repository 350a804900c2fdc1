use super::*;

const NAN: f64 = f64::NAN;

/// The mean, and each value less the mean.
fn centred(values: &[f64]) -> (f64, Vec<f64>) {
    let offset = values.iter().map(|x| x - values[0]).sum::<f64>() / values.len() as f64;
    (values[0] + offset, values.iter().map(|x| x - values[0] - offset).collect())
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn shaped(seed: usize, rows: usize, shape: impl Fn(usize, f64) -> f64) -> Vec<f64> {
    sample(seed, rows).into_iter().enumerate().map(|(row, x)| shape(row, x)).collect()
}

#[test]
fn a_narrow_or_constant_group_is_as_precise_as_a_wide_one() {
    let ((session, _server), rows) = (session(), 5000);
    let columns = [
        ("by", shaped(0, rows, |row, _| if row % 4 == 3 { NAN } else { (row % 4) as f64 })),
        ("mixed", shaped(1, rows, |row, x| [1e12 * x, 5.0 + 1e-6 * x, 7.25, 1e15][row % 4])),
        ("gaps", shaped(2, rows, |_, x| if x > 0.3 { NAN } else { x })),
    ];
    let table = table(&columns);
    let got = session.groups(&table.numeric().0, &table.labels("by").unwrap()).unwrap();
    assert_eq!((got.groups.len(), got.ungrouped, got.welch), (3, 1250, None));
    for (index, group) in got.groups.iter().enumerate() {
        assert_eq!((&group.value, group.rows), (&index.to_string(), 1250));
        for (got, (_, values)) in group.columns.iter().zip(&columns) {
            let values: Vec<_> =
                values.iter().copied().skip(index).step_by(4).filter(|x| !x.is_nan()).collect();
            let (mean, deviations) = centred(&values);
            let variance = dot(&deviations, &deviations) / (values.len() - 1) as f64;
            assert_eq!(got.count, values.len());
            assert!((got.mean.unwrap() - mean).abs() <= 1e-5 * variance.sqrt(), "{got:?}: {mean}");
            assert!((got.variance.unwrap() - variance).abs() <= 1e-5 * variance, "{got:?}: {variance}");
        }
    }
}

#[track_caller]
fn assert_correlated(columns: &[(&str, Vec<f64>)]) {
    let (session, _server) = session();
    let got = session.correlation(&table(columns).numeric().0).unwrap().matrix;
    for (i, j) in (0..columns.len()).flat_map(|i| (0..columns.len()).map(move |j| (i, j))) {
        let shared = columns[i].1.iter().zip(&columns[j].1).filter(|(x, y)| !(*x + *y).is_nan());
        let (x, y): (Vec<f64>, Vec<f64>) = shared.unzip();
        let want = (!x.is_empty()).then(|| (centred(&x).1, centred(&y).1));
        let want =
            want.map(|(x, y)| dot(&x, &y) / (dot(&x, &x) * dot(&y, &y)).sqrt()).filter(|r| !r.is_nan());
        assert_eq!(got[i][j].is_some(), want.is_some(), "{i}, {j}");
        assert!((got[i][j].unwrap_or(0.0) - want.unwrap_or(0.0)).abs() <= 1e-5, "{i}, {j}: {:?}", got[i][j]);
    }
}

#[test]
fn correlations_hold_where_shared_rows_are_narrow_constant_or_absent() {
    let rows = 9000;
    assert_correlated(&[
        ("whole", shaped(1, rows, |_, x| 1e9 + x)),
        ("even", shaped(1, rows, |row, x| if row % 2 == 0 { x.powi(3) } else { NAN })),
        ("odd", shaped(2, rows, |row, x| if row % 2 == 1 { x } else { NAN })),
        ("narrow when even", shaped(1, rows, |row, x| if row % 2 == 0 { 3.0 + 1e-7 * x } else { 1e6 * x })),
        ("constant when even", shaped(3, rows, |row, x| if row % 2 == 0 { 0.3 } else { x })),
        ("constant", vec![4.0; rows]),
        ("outlier", shaped(0, rows, |row, _| if row == 8 { 1.02 } else { 0.0 })),
        ("two", shaped(4, rows, |row, x| if row == 7 || row == 8 { x } else { NAN })),
    ]);
}

#[test]
fn both_flags_together_in_json_and_text() {
    let ward = "arm,x,same,rare\na,1,5,1\na,2,5,\na,4,5,\nb,3,5,2\nb,7,5,4\nb,8,5,\nb,12,5,\n,100,5,\n";
    let folder = Folder::with(&[("ward.csv", ward)]);
    let report = folder.json("stats ward.csv --by arm --corr");
    assert_eq!((&report["ungrouped"], &report["groups"][1]["value"]), (&1.into(), &"b".into()));
    // From scipy.stats.ttest_ind.
    for (field, want) in [("t", -2.52274422), ("df", 4.19521619), ("p", 0.06230508)] {
        assert!((report["welch"][0][field].as_f64().unwrap() - want).abs() < 1e-5, "{report}");
        assert!(report["welch"][1][field].is_null() && report["welch"][2][field].is_null());
    }
    assert!(report["correlation"][0][0] == 1.0 && report["correlation"][0][1].is_null());
    let text = folder.text("stats ward.csv --by arm --corr");
    assert!(
        ["arm = b: 4 rows", "no arm: 1", "Welch", "Pearson"].iter().all(|words| text.contains(words)),
        "{text}"
    );
}

#[test]
fn limits_are_refused_by_name() {
    let many: String = (0..51).map(|row| format!("{row},1\n")).collect();
    let wide = ["c", ""].map(|mark| (0..101).map(|c| format!("{mark}{c}")).collect::<Vec<_>>().join(","));
    let folder = Folder::with(&[("many.csv", &format!("id,x\n{many}")), ("wide.csv", &wide.join("\n"))]);
    folder.refused("stats many.csv --by id", &["\"id\"", "51", "50"]);
    folder.refused("stats many.csv --by absent", &["absent"]);
    folder.refused("stats wide.csv --corr", &["100", "choose fewer"]);
}

#[test]
fn the_server_refuses_passes_that_are_unsound_or_too_large() {
    use ckks_core::wire::{Reader, Writer};
    use ckks_core::{Context, Engine, Parameters, SecretKey};
    use serde_json::json;

    let context = Context::new(Parameters::fitting(1, 40, 1.0).unwrap(), Engine::Native).unwrap();
    let id = SecretKey::generate(&context).unwrap().id();
    for (pass, words) in [
        (json!({"inputs": 1, "terms": [[0, 1]]}), "input"),
        (json!({"inputs": usize::MAX, "terms": [[0, null]]}), "MiB"),
        (json!({"inputs": 1, "terms": vec![[0, 0]; 5000]}), "MiB"),
    ] {
        let mut writer = Writer::new(Vec::new(), "request", &context, id).unwrap();
        writer.write_note(&json!({"blocks": 1, "passes": [pass]})).unwrap();
        let (bytes, mut sink) = (writer.finish().unwrap(), Vec::new());
        let mut source = &bytes[..];
        let mut request =
            Reader::new(&mut source as &mut dyn std::io::Read, "request", Engine::Native).unwrap();
        let mut reply = Writer::new(&mut sink as &mut dyn std::io::Write, "reply", &context, id).unwrap();
        let error =
            protocol::serve::<compute::products::Products>(&mut request, &mut reply).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}
