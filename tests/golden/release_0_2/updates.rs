//! `updates` has compact ciphertexts, under a key with a passphrase. The tensors were those of [`model`].
//!
//! ```sh
//! tacit keygen --for fed --weight-range 10 --integer-range 1000 --max-samples 1000 --min-sites 2 --passphrase --out keys
//! # North has the passphrase, and so uses the secret key. South uses the public one.
//! tacit fed encrypt north.safetensors --keys keys --samples 300 --round 7 --site north --out north.update
//! tacit fed encrypt south.safetensors --keys keys --samples 100 --round 7 --site south --out south.update
//! tacit fed aggregate north.update south.update --out sum
//! ```

use caching::fed::{Capacity, Dtype, PURPOSE, Site, Sum, Tensor, Update, Weights};
use ckks_core::wire::{Fault, KeyFolder};
use ckks_core::{Engine, Error, KeySet, SecretKey};
use passphrase::Passphrase;
use serde_json::json;

use super::{PASSPHRASE, assert_fields, assert_near, copy_of, golden, refusal, report};
use crate::{command, tacit};

/// North's has a `slope` of 1, and south's of -1. `wide` runs on into a second ciphertext.
fn model(slope: f64) -> Weights {
    let wide = Vec::from_iter((0..4200).map(|i| slope * f64::from(i) / 512.0));
    let tensors = [
        ("steps", Tensor::new(Dtype::I64, &[], &[20.0 - 10.0 * slope])),
        ("wide", Tensor::new(Dtype::F32, &[4200], &wide)),
        ("bias", Tensor::new(Dtype::F32, &[2], &[slope + 2.0, -4.0 * slope])),
    ];
    let mut model = Weights::new("model");
    model.tensors.extend(tensors.map(|(name, tensor)| (name.to_owned(), tensor.unwrap())));
    model
}

#[track_caller]
fn assert_is_the_mean(got: &Weights) {
    assert_eq!(Vec::from_iter(got.in_order().map(|(name, _)| name)), ["steps", "wide", "bias"]);
    for (name, want) in model(0.5).tensors {
        let got = &got.tensors[&name];
        assert_eq!((got.dtype(), got.shape()), (want.dtype(), want.shape()), "{name}");
        assert_near(got.values(), &Vec::from_iter(want.values()), 1e-5);
    }
}

#[test]
fn the_sum_and_its_updates_give_the_mean_of_their_round() {
    let folder = copy_of("updates");
    let decrypt = |line: &str| {
        let mut decrypt = command(folder.path(), &format!("tacit fed decrypt {line} --keys keys --out mean"));
        decrypt.env("TACIT_PASSPHRASE", PASSPHRASE);
        decrypt
    };
    tacit(folder.path(), "fed aggregate north.update south.update --out again");
    for sum in ["sum", "again"] {
        let summary = report(&mut decrypt(&format!("{sum} --round 7")));
        assert_fields(&summary, json!({"round": 7, "updates": 2, "samples": 400}));
        assert_is_the_mean(&Weights::read(folder.path().join("mean")).unwrap());
    }
    assert!(refusal(&mut decrypt("sum --round 8")).contains("round"));
    assert!(refusal(&mut decrypt("north.update")).contains("site"));
    let seen = report(&mut command(folder.path(), "tacit inspect sum"));
    assert_eq!(seen["holds"]["sites"], json!(["north", "south"]));
}

#[test]
fn new_updates_under_either_key_join_the_stored_ones() {
    let mut folder = KeyFolder::<Capacity>::open(golden("updates/keys"), PURPOSE, Engine::Native).unwrap();
    folder.unlock(&Passphrase::new(PASSPHRASE).unwrap()).unwrap();
    let secret = std::sync::Arc::new(folder.secret().unwrap());
    let site = || Site::new(folder.keys().public_key().clone(), *folder.note()).unwrap().in_round(7);
    // Only seeded updates make a seeded sum, which decrypts by another way.
    for site in [site(), site().with_secret(secret.clone()).unwrap()] {
        let (north, mut west, mut sum) =
            (std::fs::read(golden("updates/north.update")).unwrap(), Vec::new(), Vec::new());
        site.named("west").unwrap().encrypt(&model(-1.0), 100, &mut west, "west").unwrap();
        Sum::stream(
            [&north, &west].map(|bytes| Update::new(&bytes[..], "update", Engine::Native)),
            &mut sum,
            "sum",
        )
        .unwrap();
        assert_is_the_mean(&Update::new(&sum[..], "sum", Engine::Native).unwrap().decrypt(&secret).unwrap());
    }
}

/// This also stands for a program that uses the crate `passphrase`, which `tests/consumer` cannot name.
#[test]
fn a_locked_key_opens_only_with_its_passphrase() {
    let folder = copy_of("updates/keys");
    let (file, copy) = (folder.path().join("secret.key"), folder.path().join("copy"));
    let [old, new] = [PASSPHRASE, "some other words"].map(|text| Passphrase::new(text).unwrap());
    assert!(SecretKey::is_locked(&file) && Passphrase::new("").is_err());
    let [without, wrong] =
        [SecretKey::load(&file, Engine::Native), SecretKey::load_locked(&file, Engine::Native, Some(&new))];
    assert!(matches!(without, Err(Error::Wire { fault: Fault::NeedsPassphrase, .. })));
    assert!(matches!(wrong, Err(Error::Wire { fault: Fault::WrongPassphrase, .. })));

    SecretKey::change_lock(&file, Some(&old), None).unwrap();
    let secret = SecretKey::load(&file, Engine::Native).unwrap();
    assert_eq!(secret.id().to_string(), "b1e0960cca817fdbcaeec3bc5a256a01");
    let made = KeyFolder::create_locked(&copy, "ages", (), &secret, &KeySet::new(), Some(&new)).unwrap();
    assert_eq!(
        SecretKey::load_locked(made.secret_path(), Engine::Native, Some(&new)).unwrap().id(),
        secret.id()
    );
}
