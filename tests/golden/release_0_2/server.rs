//! `server` is a data folder, and `datasets` has what its clients keep.
//!
//! ```sh
//! analytics-server token create owner --admin --data-dir ../server > owner.token
//! analytics-server token create north --append cohort --predict risk --study $STUDY --quota 100 ... > north.token
//! analytics-server token create gone --query cohort ... > gone.token      # and then revoked
//! # As owner:
//! tacit keygen --max-rows 1000 --out keys
//! tacit upload first.csv --dataset cohort --keys keys --bound age=0..120 --by sex --min-rows 2 --server $URL
//! tacit datasets invite cohort --keys keys --out cohort.invitation --server $URL
//! tacit models put risk ../models/levelled.tacit --server $URL
//! # As north:
//! tacit upload march.csv --invitation cohort.invitation --batch march --yes --server $URL
//! tacit upload slip.csv --invitation cohort.invitation --batch slip --yes --server $URL
//! tacit datasets withdraw --invitation cohort.invitation --batch slip --server $URL
//! ```
//!
//! The folder's `public.key` and the set's `keys` are left out, since each takes 12 MB and `v1` holds their formats.
//! [`Cohort::open`] makes them again from the secret key.

use std::fs;
use std::path::Path;

use analytics::dataset::{Capacity, Dataset, PURPOSE};
use analytics::{Client, ColumnStatistics, Error, Session, Table};
use analytics_server::{Config, Embedded};
use ckks_core::wire::{KeyFolder, Stored};
use ckks_core::{Engine, SecretKey};
use serde_json::json;
use tempfile::TempDir;

use super::models::assert_is_from_the_levelled_model;
use super::{assert_fields, assert_near, copy_of, golden, report};
use crate::command;

const KEY: &str = "6e973adfbac2a435da10d1b55a256a01";
const COLUMNS: &str = "cohort.4d147d44299902ddd65b32017a4184ad.columns";
const MARCH: &str = "41f60c66c31e8f45428e28ebf0192eae";
/// What the server answered to that upload.
const RECEIPT: &str = "15-f0a0a2fe339e12ad4b58fc8585569e4a59ac6c19fdbbcceadd13dfbf8ca67e3a";

pub fn serve(folder: &Path) -> Embedded {
    let mut config = Config::default();
    config.data_dir = Some(folder.to_owned());
    Embedded::start(config).unwrap()
}

pub fn token(name: &str) -> String {
    fs::read_to_string(golden(&format!("datasets/{name}.token"))).unwrap().trim().to_owned()
}

/// A server on a copy of the data folder, and the set as its owner has it.
struct Cohort {
    server: Embedded,
    dataset: Dataset,
    data: TempDir,
    _keys: TempDir,
}

impl Cohort {
    /// `prepare` gets the set's folder before the server starts.
    fn open(prepare: impl FnOnce(&Path)) -> Self {
        let (data, scratch, mut capacity) =
            (copy_of("server"), tempfile::tempdir().unwrap(), Capacity::default());
        let (set, keys) = (data.path().join("datasets/cohort"), scratch.path().join("keys"));
        let secret = SecretKey::load(golden("datasets/keys/secret.key"), Engine::Native).unwrap();
        capacity.rows = 1000;
        let folder = KeyFolder::create(&keys, PURPOSE, capacity, &secret, &capacity.keys()).unwrap();
        fs::write(set.join("keys"), folder.keys().to_bytes().unwrap()).unwrap();
        fs::copy(golden("datasets/keys").join(COLUMNS), keys.join(COLUMNS)).unwrap();
        prepare(&set);
        let dataset = Dataset::open("cohort", keys, Engine::Native).unwrap();
        Self { server: serve(data.path()), dataset, data, _keys: scratch }
    }

    fn session(&self, name: &str) -> Session {
        Session::new(Client::new(&self.server.url(), Some(&token(name))).unwrap())
    }

    fn age(&self) -> ColumnStatistics {
        self.session("owner").stored_statistics(&self.dataset).unwrap().columns.remove(0)
    }
}

#[track_caller]
fn assert_age(got: &ColumnStatistics, count: usize, mean: f64, variance: f64) {
    assert_eq!((got.name.as_str(), got.count), ("age", count));
    assert_near([got.mean.unwrap() / mean, got.variance.unwrap() / variance], &[1.0; 2], 1e-5);
}

#[test]
fn a_set_gives_its_groups_without_the_withdrawn_upload() {
    let cohort = Cohort::open(|_| ());
    let owner = cohort.session("owner");
    assert_fields(
        &json!(owner.client().dataset("cohort").unwrap()),
        json!({"key": KEY, "rows": 6, "uploads": 2, "groups": 2, "min_rows": 2, "allows_products": true}),
    );
    assert!(cohort.dataset.result_warning().is_none(), "results are not flooded");
    assert_age(&cohort.age(), 5, 50.0, 250.0);
    let groups = owner.stored_cohort(&cohort.dataset, Some("sex")).unwrap().groups().unwrap().groups;
    assert_eq!(Vec::from_iter(groups.iter().map(|group| (&*group.value, group.rows))), [("F", 3), ("M", 3)]);
    assert_age(&groups[0].columns[0], 3, 50.0, 400.0);
    assert_age(&groups[1].columns[0], 2, 50.0, 200.0);
}

#[test]
fn the_invited_clinic_still_owns_its_upload_and_corrects_it() {
    let cohort = Cohort::open(|_| ());
    let north = cohort.session("north");
    let invited = Dataset::from_invitation(golden("datasets/cohort.invitation"), Engine::Native).unwrap();
    let terms = north.terms(&invited).unwrap();
    assert!(terms.by == ["sex"] && terms.min_rows == 2 && terms.allows_products && !terms.allows_score);
    let uploads = north.uploads(&invited).unwrap();
    assert_eq!(uploads.len(), 1);
    assert_fields(
        &json!(uploads[0]),
        json!({"id": MARCH, "rows": 2, "owner": "north", "batch": "march", "time": 1_798_710_539}),
    );

    let march = Table::read(golden("datasets/march.csv"), &Default::default()).unwrap();
    assert_eq!(north.append(&invited, &march, "march").unwrap().added, 0);
    let corrected = Table::parse("corrected", b"age,sex\n60,M\n20,F\n", &Default::default()).unwrap();
    assert_eq!(north.replace(&invited, &corrected, "march", None).unwrap().removed, 2);
    assert_age(&cohort.age(), 5, 40.0, 250.0);

    // The old chain goes on.
    let line = format!("analytics-server audit verify --data-dir . --receipt {RECEIPT}");
    assert!(report(&mut command(cohort.data.path(), &line))["entries"].as_u64().unwrap() > 36);
}

/// A server whose disk is full withdraws an upload by this empty file.
#[test]
fn an_upload_that_is_marked_as_gone_does_not_count() {
    let cohort = Cohort::open(|set| fs::write(set.join(format!("{MARCH}.gone")), "").unwrap());
    assert_age(&cohort.age(), 3, 40.0, 100.0);
}

#[test]
fn tokens_keep_their_rights_and_the_model_is_served() {
    let data = copy_of("server");
    let tokens = &report(&mut command(data.path(), "analytics-server token list --data-dir ."))["tokens"];
    assert_fields(&tokens[0], json!({"name": "owner", "state": "active", "rights": ["admin"]}));
    assert_fields(&tokens[1], json!({"name": "north", "quota": 100, "used": 2, "expires": null}));
    assert_fields(&tokens[2], json!({"name": "gone", "state": "revoked", "rights": ["query:cohort"]}));

    let server = serve(data.path());
    for (token, want) in [(None, 401), (Some(token("gone")), 401), (Some(token("north")), 403)] {
        let refused = Client::new(&server.url(), token.as_deref()).unwrap().delete_model("risk");
        assert!(matches!(refused, Err(Error::Refused { status, .. }) if status == want), "{refused:?}");
    }
    let line = format!("tacit predict new.csv --model-name risk --server {}", server.url());
    assert_is_from_the_levelled_model(&report(
        command(&golden("models"), &line).env("TACIT_TOKEN", token("north")),
    ));
}

#[test]
fn the_audit_log_keeps_its_chain_and_its_entries() {
    let data = copy_of("server");
    let audit =
        |action| report(&mut command(data.path(), &format!("analytics-server audit {action} --data-dir .")));
    let last = "36-fb145f3d8302533c1de32c581111060e8dc03e0cd65711bfe17473aee035352d";
    assert_fields(&audit("verify"), json!({"entries": 36, "last": last}));
    assert_fields(
        &audit("show")["entries"][23],
        json!({
            "number": 24, "time": "2026-12-31T09:48:59Z", "who": "north", "action": "withdraw from set",
            "name": "cohort", "outcome": "done", "status": 200, "begun": 23,
        }),
    );
}

#[test]
fn a_key_id_is_still_the_hash_of_its_public_key() {
    let secret = SecretKey::load(golden("datasets/keys/secret.key"), Engine::Native).unwrap();
    // Reading checks the hash.
    let bytes = secret.public_key().unwrap().to_bytes().unwrap();
    assert_eq!(ckks_core::PublicKey::from_bytes(&bytes, secret.context()).unwrap().id().to_string(), KEY);
    let seen = report(&mut command(&golden("datasets"), "tacit inspect cohort.invitation"));
    assert_fields(&seen, json!({"kind": "data set invitation", "key": KEY, "ring": 8192, "log_qp": 214}));
}
