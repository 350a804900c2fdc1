//! `study` has four identities, of which the analyst's is locked, and the study that they ran through `server`. Each
//! site answered from `export.csv`.
//!
//! ```sh
//! tacit study create plan.toml --sites {north,south,west}/identity.pub --identity analyst --out study.json
//! tacit site study.json export.csv --identity north --yes --server $URL &      # and south, and west
//! tacit study describe --study study.json --identity analyst --server $URL
//! tacit study status --study study.json --identity analyst --server $URL
//! ```

use std::fs;
use std::process::{Child, Stdio};

use mailbox::{Envelope, Hash, Mailbox, Poll, Roster};
use serde_json::json;

use super::server::{serve, token};
use super::{PASSPHRASE, assert_fields, copy_of, golden, refusal, report};
use crate::{command, tacit};

const STUDY: &str = "758e4ed7617b588e96a915fcad08c5bb72c0214dc8ed24634345a6c32e8c4715";
/// The request of `describe`, whose last round was 50.
const REQUEST: &str = "ce7a1053df7a84ad85321c6e8b9e11b2c28e354d1f5792716c31aee902038683";

/// A site's process, which ends with the test.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        drop(self.0.kill().and_then(|()| self.0.wait()));
    }
}

#[test]
fn the_parties_take_the_study_up_again() {
    let (folder, data) = (copy_of("study"), copy_of("server"));
    let server = serve(data.path());
    let party = |line: &str| {
        let mut party = command(folder.path(), &format!("tacit {line} --server {}", server.url()));
        party.env("TACIT_TOKEN", token("north")).env("TACIT_PASSPHRASE", PASSPHRASE);
        party
    };
    let _sites = ["north", "south", "west"].map(|name| {
        let mut site = party(&format!("site study.json export.csv --identity {name} --yes"));
        Running(site.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    });
    let answer = report(&mut party("study describe --study study.json --identity analyst --timeout 120"));
    assert!(answer["study"].as_str().unwrap().replace(' ', "") == STUDY && answer["rows"] == 12, "{answer}");
    assert_fields(
        &answer["variables"][0],
        json!({"name": "age", "mean": 55.0, "quartiles": [47.5, 55.0, 62.5]}),
    );
}

#[test]
fn a_site_reads_the_signed_plan_and_honours_its_journal() {
    let folder = copy_of("study");
    let check = "site study.json export.csv --identity north --check";
    let consent = tacit(folder.path(), check);
    for term in ["758e4ed7 617b588e", "1af71d34 db25125d", "18 to 100", "F, M", "age >= 40"] {
        assert!(consent.contains(term), "{term}: {consent}");
    }

    fs::write(folder.path().join("export.csv"), "age,sex\n41,F\n50,M\n60,F\n70,M\n").unwrap();
    assert!(refusal(&mut command(folder.path(), &format!("tacit {check}"))).contains("export.csv"));
    // Nothing else was wrong with that export.
    fs::remove_file(folder.path().join(format!("north/studies/{STUDY}.journal"))).unwrap();
    tacit(folder.path(), check);
}

#[test]
fn identities_keep_their_names_and_their_locks() {
    let holds =
        |name| report(&mut command(&golden("study"), &format!("tacit inspect {name}")))["holds"].take();
    let key = "1af71d34 db25125d 9e747615 5d5035ae 1415d6ee eb207153 7a68d49a 050a3505";
    assert_fields(&holds("analyst/identity.pub"), json!({"name": "analyst", "fingerprint": key}));
    assert_eq!(holds("analyst/identity.key")["passphrase"], true);
    assert_ne!(holds("north/identity.key")["passphrase"], true);
}

#[test]
fn the_mailbox_gives_its_last_round_with_every_signature() {
    let (data, [study, request]) =
        (copy_of("server/studies"), [STUDY, REQUEST].map(|id| Hash::parse(id).unwrap()));
    let roster: Roster =
        serde_json::from_slice(&fs::read(data.path().join(STUDY).join("roster.json")).unwrap()).unwrap();
    let folder = Mailbox::new(data.path().to_owned()).study(study).unwrap();
    let reply = folder.read(&Poll { request, round: 50, have: 0 }, false).unwrap().unwrap();
    let senders =
        reply.messages.iter().map(|message| Envelope::open(message, &roster).unwrap().header.sender);
    assert_eq!(Vec::from_iter(senders), [0, 1, 2, 3]);
}
