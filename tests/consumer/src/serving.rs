//! `analytics-server`, and what `analytics` keeps on it.

use std::path::Path;
use std::{fs, thread};

use analytics::dataset::{self, Bound, Capacity, Damaged, Dataset, Info, Listing, UploadOptions, Uploaded};
use analytics::{Client, Column, Error, Model, Session, Table};
use analytics_server::{Config, Embedded, Limits, Server, Tls, Tokens};
use ckks_core::Engine;

use crate::tables::assert_near;

type Result = std::result::Result<(), Box<dyn std::error::Error>>;

const OWNER: &str = "the-owners-token";
const CLINIC: &str = "a-clinics-token";

fn keeping(folder: &Path) -> Embedded {
    let mut config = Config::default();
    (config.data_dir, config.tokens) =
        (Some(folder.to_owned()), Tokens::new(Some(OWNER), Some(CLINIC)).unwrap());
    Embedded::start(config).unwrap()
}

fn session(url: &str, token: Option<&str>) -> Session {
    Session::new(Client::new(url, token).unwrap())
}

fn status<T>(result: analytics::Result<T>) -> Option<u16> {
    match result {
        Err(Error::Refused { url, status, message, .. }) if !url.is_empty() && !message.is_empty() => {
            Some(status)
        }
        _ => None,
    }
}

fn ages(values: &[f64]) -> Table {
    let columns = vec![("age".into(), values.to_vec()), ("room".into(), vec![7.0; values.len()])];
    Table::from_columns("ward", columns).unwrap()
}

#[test]
fn a_server_runs_until_it_is_told_to_stop() -> Result {
    let (mut config, mut limits) = (Config::default(), Limits::default());
    (limits.max_body_mib, limits.max_jobs, limits.max_seconds) = (64, 2, 600);
    (limits.stall_seconds, limits.grace_seconds) = (120, 1);
    (config.engine, config.limits, config.tls) = (Engine::Native, limits, None);
    Server::bind("127.0.0.1:0", config.clone())?.run(async {})?;

    let server = Server::bind("127.0.0.1:0", config)?;
    let session = session(&server.url(), None);
    thread::spawn(move || server.run(std::future::pending()));
    assert_near(
        &[session.statistics(&[Column::new("x", &[1.0, 2.0, 6.0])])?.columns[0].mean],
        &[Some(3.0)],
        1e-5,
    );
    assert_eq!(status(session.client().datasets()), Some(501));
    Ok(())
}

#[test]
fn limits_hold_unless_they_are_lifted() -> Result {
    let (values, mut config) = (Vec::from_iter((0..100_000).map(f64::from)), Config::default());
    let mean = |config: &Config| {
        let server = Embedded::start(config.clone()).unwrap();
        session(&server.url(), None)
            .statistics(&[Column::new("x", &values)])
            .map(|found| found.columns[0].mean)
    };
    config.limits.max_body_mib = 1;
    assert_eq!(status(mean(&config)), Some(413));
    config.limits = Limits::none();
    assert_near(&[mean(&config)?], &[Some(49_999.5)], 1e-5);
    Ok(())
}

#[test]
fn unsound_guards_are_refused() -> Result {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("not.pem");
    fs::write(&file, "no certificate")?;
    assert!(Tls::from_files(&file, &file).is_err() && Tokens::new(None, Some(CLINIC)).is_err());
    let server = Embedded::start(Config::default())?;
    assert!(Client::with_authority(&server.url(), None, &file).is_err());
    let mismatched = Client::new(&server.url().replace("http", "https"), None)?;
    assert!(matches!(mismatched.models(), Err(Error::Unreachable { url, cause, .. })
        if url.starts_with("https") && !cause.is_empty()));
    Ok(())
}

#[test]
fn a_data_set_grows_and_outlives_its_server() -> Result {
    let folder = tempfile::tempdir()?;
    let (data, keys, mut capacity) =
        (folder.path().join("data"), folder.path().join("keys"), Capacity::default());
    capacity.rows = 1000;
    dataset::create_keys(&keys, capacity, Engine::Native)?;
    let (cohort, server) = (Dataset::open("cohort", &keys, Engine::Native)?, keeping(&data));
    let (owner, clinic) = (session(&server.url(), Some(OWNER)), session(&server.url(), Some(CLINIC)));

    let (bound, mut options) = (Bound::new("age", 0.0..=120.0), UploadOptions::default());
    assert_eq!(bound, "age=0..120".parse()?);
    assert_eq!((bound.column.as_str(), bound.low, bound.high), ("age", 0.0, 120.0));
    (options.columns, options.bounds, options.allow_score) = (vec!["age".into()], vec![bound], true);
    let Uploaded { dataset, columns, added, rows, run, .. } =
        owner.upload(&cohort, &ages(&[30.0, 40.0]), &options)?;
    assert_eq!((dataset.as_str(), columns.concat(), added, rows), ("cohort", "age".into(), 2, 2));
    assert!(run.security >= 128);
    assert!(matches!(owner.upload(&cohort, &ages(&[1.0]), &options), Err(Error::Conflict(_))));

    let march = ages(&[f64::NAN, 80.0]);
    assert_eq!(
        [clinic.append(&cohort, &march, "march")?.added, clinic.append(&cohort, &march, "march")?.added],
        [2, 0]
    );
    assert!(matches!(clinic.append(&cohort, &ages(&[121.0]), ""), Err(Error::Column { .. })));
    assert_eq!(status(clinic.stored_statistics(&cohort)), Some(403));
    assert_eq!(status(session(&server.url(), None).stored_statistics(&cohort)), Some(401));

    drop(server);
    fs::create_dir(data.join("datasets/lost"))?;
    let server = keeping(&data);
    let owner = session(&server.url(), Some(OWNER));
    let statistics = owner.stored_statistics(&cohort)?;
    let age = &statistics.columns[0];
    assert!(statistics.rows == 4 && age.count == 3 && statistics.warnings.is_empty());
    assert_near(&[age.mean, age.variance], &[Some(50.0), Some(700.0)], 1e-5);
    let model = Model::new(vec!["age".into()], vec![0.05], -2.0)?;
    let want = model.probabilities(&ages(&[30.0, 40.0, f64::NAN, 80.0]))?;
    assert_near(&owner.stored_score(&cohort, &model)?.probabilities, &want, 1e-5);

    let client = owner.client().clone();
    let Listing { datasets, damaged, .. } = client.datasets()?;
    assert_eq!(datasets, [client.dataset("cohort")?]);
    let Info { name, id, key, columns, rows, max_rows, uploads, allows_score, .. } = datasets[0].clone();
    assert_eq!((name.as_str(), columns, rows, max_rows, uploads), ("cohort", 1, 4, 1000, 2));
    assert!(allows_score && !id.is_empty() && !key.is_empty());
    assert!(matches!(&damaged[..], [Damaged { name, error, .. }] if name == "lost" && !error.is_empty()));
    client.delete_dataset("cohort")?;
    assert_eq!(status(client.dataset("cohort")), Some(404));
    Ok(())
}

#[test]
fn a_server_keeps_models() -> Result {
    let folder = tempfile::tempdir()?;
    let (server, model) = (keeping(folder.path()), Model::new(vec!["age".into()], vec![0.1], 1.0 / 3.0)?);
    let client = Client::new(&server.url(), Some(OWNER))?;
    client.put_model("risk", &model)?;
    assert_eq!((client.models()?, client.model("risk")?), (vec!["risk".to_owned()], model));
    client.delete_model("risk")?;
    assert_eq!(status(client.model("risk")), Some(404));
    Ok(())
}
