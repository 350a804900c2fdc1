//! Keys and ciphertexts, under `v1/keys`. The library wrote them all, on the native backend.

use std::fs;

use ckks_core::formula::Circuit;
use ckks_core::wire::{Fault, KeyFolder, Reader, Stored};
use ckks_core::{
    Ciphertext, Complex64, DryRun, EncryptedVector, Engine, Error, EvaluationKeys, Evaluator, KeySet,
    LinearMap, MatrixAlgorithm, MatrixProduct, Parameters, PublicKey, Result, Scaling, SecretKey, Totals,
    Values,
};
use serde_json::{Value, json};

use super::golden;

const X: [f64; 4] = [0.5, -1.25, 2.0, 0.75];

/// `KeyFolder::create` on `Parameters::fitting(1, 30, 16.0)`, with the keys for products and a rotation by 1.
fn folder(engine: Engine) -> Result<KeyFolder<Value>> {
    KeyFolder::open(golden("keys/folder"), "golden", engine)
}

fn load<T: Stored>(name: &str, engine: Engine) -> Result<T> {
    T::load(golden("keys").join(name), engine)
}

#[track_caller]
fn assert_near(got: &[f64], want: &[f64], tolerance: f64) {
    assert_eq!(got.len(), want.len());
    assert!(got.iter().zip(want).all(|(got, want)| (got - want).abs() <= tolerance), "{got:?} for {want:?}");
}

#[test]
fn a_key_folder_encrypts_computes_and_decrypts() -> Result<()> {
    for engine in Engine::available() {
        let folder = folder(engine)?;
        let parameters = folder.context().parameters();
        assert_eq!((parameters.ring(), parameters.depth(), parameters.log_qp()), (4096, 1, 102));
        assert_eq!(folder.note(), &json!({ "bound": 2.0 }));
        let e = Evaluator::new(folder.keys().clone());
        let x = folder.keys().public_key().encrypt(&Values::new(&X, 2.0).with_slots(4))?;
        let result = e.mul(&e.rotate(&x, 1)?, &load("seeded", engine)?)?;
        assert_near(&folder.secret()?.decrypt(&result)?, &[-0.625, -2.5, 1.5, 0.375], 0.02);
    }
    Ok(())
}

/// In 4 slots with a bound of 2, `seeded` is `X` under the secret key, and `public` is `[0.5 + i, -1.5i]` under
/// the public key. `product` is `seeded` squared, and `pending` is `seeded` times 0.3, which owes its rescaling.
#[test]
fn ciphertexts_decrypt_and_go_on() -> Result<()> {
    for engine in Engine::available() {
        let folder = folder(engine)?;
        let (secret, e) = (folder.secret()?, Evaluator::new(folder.keys().clone()));
        for (name, level, bound, want) in [
            ("seeded", 1, 2.0, &X[..]),
            ("public", 1, 2.0, &[0.5, 0.0]),
            ("product", 0, 4.0, &X.map(|x| x * x)),
            ("pending", 0, 0.6, &X.map(|x| x * 0.3)),
        ] {
            let a: Ciphertext = load(name, engine)?;
            assert_eq!((a.key_id(), a.level(), a.slots(), a.bound()), (folder.id(), level, 4, bound));
            assert_near(&secret.decrypt(&a)?, want, a.error_bound().min(1e-4));
        }
        let complex = secret.decrypt_complex(&load("public", engine)?)?;
        assert!((complex[0] - Complex64::new(0.5, 1.0)).norm() < 1e-4 && (complex[1].im + 1.5).abs() < 1e-4);
        let sum = e.add(&load("product", engine)?, &load("pending", engine)?)?;
        assert_near(&secret.decrypt(&sum)?, &X.map(|x| x * x + 0.3 * x), 1e-4);
    }
    Ok(())
}

/// `vector` is `SecretKey::encrypt_vector` of 3000 values, which take two ciphertexts. `totals` is
/// `Evaluator::totals` of those two and of `seeded`.
#[test]
fn a_vector_and_totals_decrypt() -> Result<()> {
    let values: Vec<f64> = (0..3000).map(|i| f64::from(i % 17) / 16.0).collect();
    for engine in Engine::available() {
        let secret = folder(engine)?.secret()?;
        assert_near(&secret.decrypt_vector(&load::<EncryptedVector>("vector", engine)?)?, &values, 1e-5);
        let totals = secret.decrypt_totals(&load::<Totals>("totals", engine)?)?;
        let want = [values[..2048].iter().sum(), values[2048..].iter().sum(), X.iter().sum()];
        assert_near(&Vec::from_iter(totals.iter().map(|total| total.value)), &want, 0.01);
    }
    Ok(())
}

/// Each object saved alone, on a ring of 4096 with a base of 24 bits, a level of 20, the extra prime of
/// `flexible-ext`, two special primes of 21, and two primes a digit. `x` is `X` under the secret key.
#[test]
fn keys_with_wide_digits_and_an_extra_prime_compute() -> Result<()> {
    let secret = SecretKey::load(golden("keys/wide/secret"), Engine::Native)?;
    assert_eq!(secret.context().parameters().scaling(), Scaling::FlexibleExt);
    let e = Evaluator::new(load::<EvaluationKeys>("wide/evaluation", Engine::Native)?);
    let y = load::<PublicKey>("wide/public", Engine::Native)?.encrypt(&Values::new(&X, 2.0))?;
    let product = e.mul(&load("wide/x", Engine::Native)?, &y)?;
    assert_near(&secret.decrypt(&product)?, &X.map(|x| x * x), 0.1);
    Ok(())
}

/// Streams that a `Writer` finished at once. Keys on `Parameters::bootstrappable(9, 40)` are too large to keep.
#[test]
fn other_parameters_keep_their_meaning() -> Result<()> {
    for (name, ring, depth, scaling) in [
        ("bootstrappable", 1 << 16, 9, Scaling::Flexible),
        ("fixed-auto", 8192, 2, Scaling::FixedAuto),
        ("fixed-manual", 8192, 2, Scaling::FixedManual),
    ] {
        let reader = Reader::open(golden("keys/parameters").join(name), Engine::Native)?;
        let parameters = reader.context().parameters();
        assert_eq!((parameters.ring(), parameters.depth(), parameters.scaling()), (ring, depth, scaling));
        assert_eq!(parameters.can_bootstrap(), name == "bootstrappable");
        reader.finish()?;
    }
    Ok(())
}

/// The JSON of the circuit that was planned for `mean(exp(x) * y)`, on 4 rows in -1..1.
#[test]
fn a_circuit_runs() -> Result<()> {
    let circuit: Circuit = serde_json::from_slice(&fs::read(golden("keys/circuit.json")).unwrap()).unwrap();
    let run = DryRun::new(Parameters::fitting(8, 40, 100.0)?)?;
    let encrypt = |values: &[f64]| run.key().encrypt(&Values::new(values, 1.0).with_slots(4));
    let result = |x, y| -> Result<f64> {
        Ok(run.key().decrypt(&circuit.run(run.evaluator(), &[vec![encrypt(x)?, encrypt(y)?]])?[0])?[0])
    };
    // A circuit works in units of its own, which a ratio cancels.
    let ratio = result(&[1.0, 0.5, 0.0, -1.0], &[1.0, -1.0, 0.5, 0.0])? / result(&[0.0; 4], &[1.0; 4])?;
    assert_near(&[ratio], &[(1f64.exp() - 0.5f64.exp() + 0.5) / 4.0], 1e-4);
    Ok(())
}

/// Stored keys were made for these rotations, so a later release may need no others.
#[test]
fn maps_need_only_the_rotations_that_they_did() -> Result<()> {
    let run = DryRun::new(Parameters::fitting(1, 40, 1.0)?)?;
    for (needed, steps) in [
        (LinearMap::from_matrix(64, &[[1.0; 64]; 64])?.keys(), &[1, 2, 3, 4, 5, 6, 7, 8][..]),
        (MatrixProduct::new(4, MatrixAlgorithm::Skew)?.keys(), &[-4, 1, 2, 3, 4, 8, 12]),
        (MatrixProduct::new(4, MatrixAlgorithm::Replicate)?.keys(), &[-2, -1, 1, 4, 8]),
    ] {
        let stored = run.key().evaluation_keys(&KeySet::new().products().rotations(steps.iter().copied()))?;
        assert!(stored.cover(&needed), "{needed:?}");
    }
    Ok(())
}

/// `parameters/fixed-auto`, with the last version there can be in its first header, and that header's checksum.
#[test]
fn a_later_version_is_named() {
    let refusal = Reader::open(golden("keys/parameters/later-version"), Engine::Native).map(drop);
    assert!(matches!(refusal, Err(Error::Wire { fault: Fault::Version(u16::MAX), .. })));
}
