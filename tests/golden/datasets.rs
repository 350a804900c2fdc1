//! A server's data folder, its key folder, and a sharded table under the same keys.
//!
//! `keys` is as from `tacit keygen --max-rows 7`, but by `KeyFolder::create` on a ring of 4096 with primes of 40, 35
//! and 31 bits. That makes the files a fifth as large, and the statistics coarser. Then:
//!
//! ```sh
//! analytics-server --data-dir server &
//! tacit upload first.csv --dataset cohort --keys keys --server $URL --allow-score --bound age=0..120 --bound dose=0..8
//! tacit upload march.csv --dataset cohort --keys clinic --server $URL --append --batch march   # with no secret.key
//! tacit models put risk ../models/bare.json --server $URL
//! ```
//!
//! `shards` is from `tacit.dask.encrypt` of the ages 31, 45 and 62 in two partitions, and `sums` is the `data` of
//! `tacit.dask.aggregate` on it.

use std::fs;

use analytics::dataset::shards::{Manifest, Partial, Sums};
use analytics::dataset::{Capacity, Dataset, PURPOSE, UploadOptions};
use analytics::{Client, ColumnStatistics, Model, Session, Table};
use analytics_server::{Config, Embedded};
use ckks_core::wire::KeyFolder;
use ckks_core::{Engine, Evaluator};
use serde_json::json;
use tempfile::TempDir;

use crate::routes::get;
use crate::{copy, golden};

/// A server on a copy of the folders.
struct Study {
    session: Session,
    server: Embedded,
    folder: TempDir,
}

impl Study {
    fn open() -> Self {
        let (folder, mut config) = (tempfile::tempdir().unwrap(), Config::default());
        for name in ["keys", "server"] {
            copy(&golden("datasets").join(name), &folder.path().join(name));
        }
        config.data_dir = Some(folder.path().join("server"));
        let server = Embedded::start(config).unwrap();
        Self { session: Session::new(Client::new(&server.url(), None).unwrap()), server, folder }
    }

    fn dataset(&self, name: &str) -> Dataset {
        Dataset::open(name, self.folder.path().join("keys"), Engine::Native).unwrap()
    }

    fn columns(&self, name: &str) -> Vec<ColumnStatistics> {
        self.session.stored_statistics(&self.dataset(name)).unwrap().columns
    }
}

fn table(name: &str) -> Table {
    Table::read(golden("datasets").join(name), &Default::default()).unwrap()
}

#[track_caller]
fn assert_column(got: &ColumnStatistics, name: &str, count: usize, mean: f64, variance: f64) {
    assert_eq!((got.name.as_str(), got.count), (name, count));
    assert!((got.mean.unwrap() / mean - 1.0).abs() <= 1e-3, "{got:?}");
    assert!((got.variance.unwrap() / variance - 1.0).abs() <= 5e-3, "{got:?}");
}

#[track_caller]
fn assert_logits(got: &[Option<f64>], logits: &[Option<f64>]) {
    let is_near = |(got, logit): (&Option<f64>, &Option<f64>)| match got.zip(*logit) {
        Some((got, logit)) => (got - 1.0 / (1.0 + (-logit).exp())).abs() <= 1e-5,
        None => got == logit,
    };
    assert!(got.len() == logits.len() && got.iter().zip(logits).all(is_near), "{got:?}");
}

#[test]
fn a_stored_set_gives_its_statistics_and_its_scores() {
    let study = Study::open();
    let columns = study.columns("cohort");
    assert_column(&columns[0], "age", 5, 50.0, 250.0);
    assert_column(&columns[1], "dose", 4, 3.0, 14.0 / 3.0);
    let model = study.session.client().model("risk").unwrap();
    let scores = study.session.stored_score(&study.dataset("cohort"), &model).unwrap();
    assert_logits(&scores.probabilities, &[Some(-2.0), None, Some(-0.5), Some(0.5), Some(2.5)]);
}

#[test]
fn the_servers_json_keeps_its_fields() {
    let Study { server, .. } = &Study::open();
    let (listing, info) = (get(server, "/v1/datasets"), get(server, "/v1/datasets/cohort"));
    assert_eq!([&listing["datasets"], &listing["damaged"]], [&json!([info]), &json!([])]);
    let want = json!({
        "name": "cohort", "id": "a34342d4255ad0eb33eda564e9b6e9eb", "key": "6dbec2e823e3f0be45e91587815efc7d",
        "columns": 2, "rows": 5, "max_rows": 7, "uploads": 2, "allows_score": true,
    });
    want.as_object().unwrap().iter().for_each(|(field, value)| assert_eq!(&info[field], value, "{field}"));
    assert_eq!(get(server, "/v1/models")["models"], json!(["risk"]));
    assert_eq!(get(server, "/v1/models/risk")["weights"], json!([0.5, 0.05]));
}

#[test]
fn an_old_upload_is_known_again_and_new_rows_join_it() {
    let (study, march) = (Study::open(), table("march.csv"));
    let append = |batch| study.session.append(&study.dataset("cohort"), &march, batch).unwrap().added;
    assert_eq!([append("march"), append("april")], [0, 2]);
    assert_column(&study.columns("cohort")[1], "dose", 6, 3.5, 4.3);
}

#[test]
fn the_keys_make_a_new_set() {
    let (study, mut options) = (Study::open(), UploadOptions::default());
    options.bounds = vec!["age=20..60".parse().unwrap()];
    study.session.upload(&study.dataset("other"), &table("first.csv"), &options).unwrap();
    assert_column(&study.columns("other")[0], "age", 3, 40.0, 100.0);
}

#[test]
fn shards_are_added_up_and_scored_and_their_sums_are_read() {
    let folder = KeyFolder::<Capacity>::open(golden("datasets/keys"), PURPOSE, Engine::Native).unwrap();
    let (secret, evaluator) = (folder.secret().unwrap(), Evaluator::new(folder.keys().clone()));
    let read = |name: &str| fs::read(golden("datasets").join(name)).unwrap();
    let stored = Sums::from_bytes(&read("sums"), "sums", Engine::Native).unwrap();

    let manifest = Manifest::read(&read("shards/manifest"), "manifest", folder.keys().public_key()).unwrap();
    assert_eq!(manifest.shards(), [2, 1]);
    let shards = [read("shards/000000.shard"), read("shards/000001.shard")];
    let named = shards.iter().enumerate().map(|(at, bytes)| Ok((at, &bytes[..], at.to_string())));
    let added = Partial::of(&manifest, &evaluator, named).unwrap().finish(&manifest, &evaluator).unwrap();
    for sums in [stored, added] {
        assert_column(&sums.decrypt(&secret).unwrap().0[0], "age", 3, 46.0, 241.0);
    }

    let (layout, model) =
        (manifest.layout(&secret).unwrap(), Model::new(vec!["age".into()], vec![0.1], -4.0).unwrap());
    let scores =
        manifest.score(&evaluator, (0, &shards[0][..], "0"), &layout.weights(&model).unwrap()).unwrap();
    assert_logits(&layout.decrypt_scores(0, &scores, &model, &secret).unwrap(), &[Some(-0.9), Some(0.5)]);
}
