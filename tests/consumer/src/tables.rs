//! `analytics`: tables, models and jobs.

use analytics::gwas::{Association, Associations, GwasOptions, Study};
use analytics::{
    Client, Column, ColumnStatistics, Correlation, Error, EvalOptions, Evaluated, Group, Groups, Labels,
    Model, ReadOptions, Result, Run, Scores, Session, Skipped, Statistics, Table, TrainOptions, Trained,
    Training, TrainingStage, Welch,
};
use analytics_server::{Config, Embedded};
use caching::{Choice, Scheme};
use ckks_core::formula::Formula;
use ckks_core::{Engine, Security};
use serde_json::json;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

const WARD: &str = "ward,age,dose,ill\na,30,1,no\na,40,3,yes\na,50,2,no\nb,60,NA,yes\nb,70,6,yes\n,80,8,no\n";

fn ward() -> Table {
    Table::parse("ward.csv", WARD.as_bytes(), &ReadOptions::default()).unwrap()
}

fn session() -> (Session, Embedded) {
    let server = Embedded::start(Config::default()).unwrap();
    (Session::new(Client::new(&server.url(), None).unwrap()), server)
}

#[track_caller]
pub(crate) fn assert_near(got: &[Option<f64>], want: &[Option<f64>], tolerance: f64) {
    assert_eq!(got.len(), want.len());
    for pair in got.iter().zip(want) {
        match pair {
            (Some(a), Some(b)) => {
                assert!((a - b).abs() <= tolerance * b.abs().max(1.0), "{got:?} for {want:?}")
            }
            (a, b) => assert_eq!(a, b),
        }
    }
}

#[test]
fn a_table_is_read_from_bytes_a_file_or_numbers() -> Result<()> {
    let table = ward();
    assert_eq!((table.name(), table.rows(), table.line(0)), ("ward.csv", 6, 2));
    assert_eq!(table.names(), ["ward", "age", "dose", "ill"]);
    assert!(table.warnings().is_empty());
    let Column { name, values, .. } = table.column("dose")?;
    assert!(name == "dose" && values[..3] == [1.0, 3.0, 2.0] && values[3].is_nan());
    let (numeric, skipped): (Vec<Column<'_>>, Vec<Skipped>) = table.numeric();
    assert_eq!((numeric[0].name, numeric.len(), skipped[0].name.as_str()), ("age", 2, "ward"));
    assert!(!skipped[0].reason.is_empty());
    let labels: Labels = table.labels("ward")?;
    assert_eq!((labels.position("B"), labels.position("c")), (Some(1), None));
    assert_eq!(labels.values, ["a", "b"]);
    assert_eq!(labels.rows, [Some(0), Some(0), Some(0), Some(1), Some(1), None]);

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("export.txt");
    std::fs::write(&path, b"a title\ngr\xF6\xDFe|n\n1,250|1\n2,5|2\n").unwrap();
    let mut options = ReadOptions::default();
    (options.delimiter, options.decimal, options.header) = (Some('|'), Some(','), Some(true));
    (options.skip_rows, options.encoding) = (Some(1), Some("windows-1252".into()));
    assert_eq!(Table::read(&path, &options)?.column("größe")?.values, [1.25, 2.5]);
    options.sheet = Some("first".into());
    assert!(Table::read(&path, &options).is_err());

    assert_eq!(Table::from_columns("numbers", vec![("x".into(), vec![1.0, 2.0])])?.clone().rows(), 2);
    assert_eq!(analytics::sample::breast_cancer()?.rows(), 569);
    Ok(())
}

#[test]
fn errors_can_be_told_apart() {
    fn is_portable<E: std::error::Error + Send + Sync + 'static>(error: &E) -> bool {
        !error.to_string().is_empty()
    }
    let (table, options, folder) = (ward(), ReadOptions::default(), tempfile::tempdir().unwrap());
    let absent = Table::read(folder.path().join("absent.csv"), &options).unwrap_err();
    assert!(is_portable(&absent));
    assert!(matches!(absent, Error::Io { file, cause, .. }
        if file.ends_with("absent.csv") && cause.kind() == std::io::ErrorKind::NotFound));
    assert!(matches!(Table::parse("cut.csv", b"a,b\n1,2\n3,4\n5\n6,7\n", &options),
        Err(Error::Table { table, line: Some(4), reason, .. }) if table == "cut.csv" && !reason.is_empty()));
    assert!(matches!(table.column("agee"), Err(Error::UnknownColumn { table, column, hint, .. })
        if table == "ward.csv" && column == "agee" && hint.contains("age")));
    assert!(matches!(table.column("ill"), Err(Error::NotNumeric { table, column, reason, .. })
        if table == "ward.csv" && column == "ill" && !reason.is_empty()));
    assert!(matches!(Model::from_json("m.json", b"{}"), Err(Error::Model { name, reason, .. })
        if name == "m.json" && !reason.is_empty()));
    assert!(
        matches!(analytics::train(&table, &TrainOptions::new("ward")), Err(Error::Train { table, reason, .. })
        if table == "ward.csv" && !reason.is_empty())
    );
    assert!(matches!(Client::new("no address", None), Err(Error::Argument(_))));
    assert!(matches!(Formula::parse("1 +").map_err(Error::from), Err(Error::Ckks(_))));
    assert!(matches!(Choice::safe(Scheme::Radix).map_err(Error::from), Err(Error::Encryptor(_))));
    let nested = caching::Error::from(ckks_core::Error::WrongContext);
    assert!(matches!(Error::from(nested), Error::Ckks(ckks_core::Error::WrongContext)));

    let (session, _server) = session();
    assert!(matches!(session.statistics(&[Column::new("wild", &[f64::MIN, f64::MAX])]),
        Err(Error::Column { column, reason, .. }) if column == "wild" && !reason.is_empty()));
}

#[test]
fn statistics_come_with_their_run() -> Result<()> {
    let (table, (session, _server), finished) = (ward(), session(), Arc::new(AtomicBool::new(false)));
    let flag = Arc::clone(&finished);
    let session = session
        .with_engine(Engine::Native)
        .with_encryptor(Choice::safe(Scheme::Pool)?)
        .with_progress(move |done: usize, total: usize| flag.store(done == total, Ordering::Relaxed));
    let statistics: Statistics =
        session.statistics(&[table.column("dose")?, Column::new("six", &[6.0; 6])])?;
    assert!(finished.load(Ordering::Relaxed) && statistics.rows == 6 && statistics.warnings.is_empty());
    let ColumnStatistics { name, count, mean, variance, std, .. } = statistics.columns[0].clone();
    assert_eq!((name.as_str(), count), ("dose", 5));
    assert_near(&[mean, variance, std], &[Some(4.0), Some(8.5), Some(8.5f64.sqrt())], 1e-6);
    assert_eq!((statistics.columns[1].mean, statistics.columns[1].variance), (Some(6.0), Some(0.0)));

    let run: &Run = &statistics.run;
    assert!(run.backend == "native" && !run.kernel.is_empty() && run.ring.is_power_of_two());
    assert!(run.log_qp > 0 && run.security >= 128 && run.bytes_up > 0 && run.bytes_down > 0);
    assert!(run.seconds["encrypt"] <= run.total_seconds());
    let json = json!(statistics);
    assert_eq!(
        [&json["rows"], &json["columns"][0]["count"], &json["run"]["backend"]],
        [&json!(6), &json!(5), &json!("native")]
    );
    Ok(())
}

#[test]
fn groups_and_correlations() -> Result<()> {
    let (table, (session, _server)) = (ward(), session());
    let Groups { groups, ungrouped, welch, run, .. } =
        session.groups(&table.numeric().0, &table.labels("ward")?)?;
    let Group { value, rows, columns, .. } = &groups[1];
    assert_eq!((value.as_str(), *rows, ungrouped, columns[1].count), ("b", 2, 1, 1));
    assert_near(
        &[columns[0].mean, columns[0].variance, columns[1].variance],
        &[Some(65.0), Some(50.0), None],
        1e-5,
    );
    let Welch { name, t, df, p, .. } = welch.unwrap().remove(0);
    assert!(name == "age" && run.security >= 128 && p.is_some_and(|p| (0.04..0.06).contains(&p)));
    assert_near(&[t, df], &[Some(-25.0 / (175.0f64 / 3.0).sqrt()), Some(49.0 / 17.0)], 1e-4);

    let Correlation { matrix, run, .. } = session.correlation(&table.numeric().0)?;
    let r = 230.0 / (1720.0f64 * 34.0).sqrt();
    assert_near(&matrix.concat(), &[1.0, r, r, 1.0].map(Some), 1e-5);
    assert!(run.security >= 128);
    Ok(())
}

#[test]
fn formulas() -> Result<()> {
    let (table, (session, _server), mut options) = (ward(), session(), EvalOptions::default());
    let Evaluated { values, by_row, error_bound, rows_dropped, run, .. } =
        session.eval(&Formula::parse("age * dose")?, &table, &options)?;
    assert_near(&values, &[Some(30.0), Some(120.0), Some(100.0), None, Some(420.0), Some(640.0)], 1e-4);
    assert!(by_row && error_bound < 1e-3 && rows_dropped == 1 && run.security >= 128);

    (options.bits, options.headroom_bits, options.gap_bits) = (16.0, Some(4.0), 8);
    (options.batch, options.flooding, options.planner.security) = (Some(4), None, Security::Bits192);
    let total = session.eval(&Formula::parse("mean(age)")?, &table, &options)?;
    assert_near(&total.values, &[Some(55.0)], 1e-4);
    assert!(!total.by_row && total.run.security >= 192);
    Ok(())
}

#[test]
fn a_model_is_made_stored_and_scored() -> Result<()> {
    let model = Model::new(vec!["dose".into()], vec![0.5], -1.0)?.standardised(vec![2.0], vec![4.0])?;
    assert_eq!(model.features(), ["dose"]);
    assert_eq!(
        [model.weights(), &[model.intercept()], model.mean(), model.scale()],
        [[0.5], [-1.0], [2.0], [4.0]]
    );
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("model.json"), model.to_json()).unwrap();
    assert_eq!(Model::read(folder.path().join("model.json"))?, model);
    assert_eq!(Model::from_json("text", json!(model).to_string().as_bytes())?, model.clone());

    let (table, (session, _server)) = (ward(), session());
    let doses = [Some(1.0), Some(3.0), Some(2.0), None, Some(6.0), Some(8.0)];
    let want = doses.map(|dose| dose.map(|dose: f64| 1.0 / (1.0 + (1.0 - (dose - 2.0) / 8.0).exp())));
    assert_near(&model.probabilities(&table)?, &want, 1e-12);
    let Scores { probabilities, run, .. } = session.score(&table, &model)?;
    assert_near(&probabilities, &want, 1e-5);
    assert!(run.security >= 128);
    assert_near(&session.score_with_server_sigmoid(&table, &model)?.probabilities, &want, 1e-5);
    Ok(())
}

#[test]
fn training_in_plaintext() -> Result<()> {
    let (table, mut options) = (analytics::sample::breast_cancer()?, TrainOptions::new("diagnosis"));
    (options.positive, options.ignore) = (Some("M".into()), vec![table.numeric().0[0].name.to_owned()]);
    let Trained { model, positive, rows_used, rows_dropped, skipped, accuracy, run, .. } =
        analytics::train(&table, &options)?;
    assert_eq!((model.features().len(), positive.as_str(), rows_used, rows_dropped), (29, "M", 569, 0));
    assert!(accuracy > 0.97 && skipped.is_empty() && run.is_none() && options.label == "diagnosis");
    assert!(Training::new(&table, &options, 16)?.in_plaintext()?.accuracy > 0.95);
    Ok(())
}

#[test]
fn training_under_encryption() -> Result<()> {
    let (table, (session, _server), stages) = (ward(), session(), Mutex::new(Vec::new()));
    let training = Training::new(&table, &TrainOptions::new("ill"), 1)?;
    assert_eq!(training.warnings(), [""; 0]);
    let trained = session.train(&training, |stage| stages.lock().unwrap().push(stage))?;
    let want = training.in_plaintext()?.model.probabilities(&table)?;
    assert_near(&trained.model.probabilities(&table)?, &want, 1e-2);
    assert!(trained.rows_dropped == 1 && trained.run.is_some_and(|run| run.security >= 128));
    let stages = stages.into_inner().unwrap();
    assert!(stages.iter().any(|stage| matches!(stage, TrainingStage::Keys { bytes, .. } if *bytes > 0)));
    assert!(stages.contains(&TrainingStage::Sending) && stages.contains(&TrainingStage::Step(1)));
    Ok(())
}

#[test]
fn an_association_study() -> Result<()> {
    let text = "state,rs1,marker,rs3,age\nill,AA,1,CC,31\nill,AG,1,CC,45\nwell,GG,1,CC,62\nwell,GG,1,CC,50\n,AA,1,CC,40\n";
    let table = Table::parse("study.csv", text.as_bytes(), &ReadOptions::default())?;
    let mut options = GwasOptions::new("state");
    (options.positive, options.ignore, options.include) =
        (Some("ill".into()), vec!["rs3".into()], vec!["marker".into()]);
    let study = Study::new(&table, &options)?;
    assert_eq!((study.positive(), study.cases(), study.controls(), study.rows_dropped()), ("ill", 2, 2, 1));
    assert!(study.warnings().is_empty() && study.skipped()[0].name == "age" && options.label == "state");

    let (session, _server) = session();
    let Associations { snps, run, .. } = session.gwas(&study)?;
    assert!(snps == study.in_plaintext() && snps.len() == 2 && run.security >= 128);
    let Association { name, chi2, p, alleles, cases, controls, note, .. } = snps[0].clone();
    assert_eq!(
        (name.as_str(), alleles.concat(), cases, controls, note),
        ("rs1", "AG".into(), [3, 1], [0, 4], None)
    );
    assert_near(&[chi2, p], &[Some(4.8), Some(0.028_459_7)], 1e-6);
    Ok(())
}
