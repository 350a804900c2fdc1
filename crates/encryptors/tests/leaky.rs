//! The published schemes, on every engine and with either key.

use std::collections::HashSet;
use std::sync::Arc;

use ckks_core::danger::decrypt_unrounded;
use ckks_core::internal::leaky::{second_polynomial, top_scale};
use ckks_core::wire::Stored;
use ckks_core::{Ciphertext, Context, Engine, Parameters, SecretKey};
use encryptors::danger::{Full, Nemesis, Radix, RadixFloat, Scan, allow_leaky};
use encryptors::*;

fn keys(depth: usize) -> Vec<(Arc<SecretKey>, Key)> {
    let both = |engine| {
        let context = Context::new(Parameters::fitting(depth, 38, 1000.0).unwrap(), engine).unwrap();
        let secret = Arc::new(SecretKey::generate(&context).unwrap());
        [(secret.clone(), secret.public_key().unwrap().into()), (secret.clone(), secret.into())]
    };
    Engine::available().into_iter().flat_map(both).collect()
}

#[track_caller]
fn assert_holds(secret: &SecretKey, ciphertext: &Ciphertext, want: &[f64]) {
    let read = Ciphertext::from_bytes(&ciphertext.to_bytes().unwrap(), secret.context()).unwrap();
    let got = secret.decrypt(&read).unwrap();
    assert_eq!((got.len(), read.bound()), (want.len(), 300.0));
    assert!(read.error_bound() < 0.01, "{}", read.error_bound());
    assert!(got.iter().zip(want).all(|(got, want)| (got - want).abs() <= read.error_bound()), "{got:?}");
    assert!(second_polynomial(&read).unwrap().iter().any(|&residue| residue != 0));
}

/// Each value decrypts rightly, and nothing in a header tells one from another.
#[track_caller]
fn assert_encrypts(secret: &SecretKey, encryptor: &dyn Encryptor, values: &[f64]) {
    let all = encryptor.encrypt_values(values, 300.0).unwrap();
    for (ciphertext, &value) in all.iter().zip(values) {
        assert_holds(secret, ciphertext, &[value]);
        assert_eq!((ciphertext.slots(), ciphertext.noise()), (1, all[0].noise()));
    }
}

fn distinct(encryptor: &dyn Encryptor) -> usize {
    let all = encryptor.encrypt_values(&[7.0; 200], 255.0).unwrap();
    all.iter().map(|a| second_polynomial(a).unwrap()).collect::<HashSet<_>>().len()
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, scheme: &str, word: &str) {
    let message = result.err().expect("a refusal").to_string();
    assert!(message.starts_with(&format!("the {scheme} encryptor")) && message.contains(word), "{message}");
}

#[test]
fn any_radix_encrypts_with_and_without_randomisation() {
    for (secret, key) in keys(0) {
        for (radix, on) in [2, 3, 10, 256, 1000].into_iter().flat_map(|radix| [(radix, false), (radix, true)])
        {
            let integers = Radix::new(&key, radix, 256).unwrap().randomised(on);
            assert_encrypts(&secret, &integers, &[0.0, -0.0, 1.0, 2.0, 100.0, 243.0, 255.0, 256.0]);
            let floats = RadixFloat::new(&key, radix, 256, 20 / radix.ilog2()).unwrap().randomised(on);
            assert_encrypts(
                &secret,
                &floats,
                &[0.0, 1e-12, -0.1, 1.0 / 3.0, -77.625, 255.999_999_999, -256.0],
            );
        }
    }
}

#[test]
fn lookups_encrypt_their_domain() {
    for (secret, key) in keys(0) {
        for zeros in [0, 3] {
            let values = [0.0, -4.0, 9.0, 0.0];
            assert_encrypts(&secret, &Scan::new(&key, &values, -255..=255, zeros).unwrap(), &values);
            assert_encrypts(&secret, &Full::new(&key, -4..=9, zeros).unwrap(), &values);
        }
    }
}

#[test]
fn randomisation_gives_as_many_ciphertexts_as_the_papers_say() {
    let (_, key) = keys(0).remove(0);
    assert_eq!(distinct(&Radix::new(&key, 2, 7).unwrap().randomised(false)), 1);
    assert_eq!(distinct(&Radix::new(&key, 2, 7).unwrap()), 4);
    assert_eq!(distinct(&Full::new(&key, 0..=7, 0).unwrap()), 1);
    assert_eq!(distinct(&Scan::new(&key, &[7.0], 0..=7, 5).unwrap()), 5);
}

#[test]
fn nemesis_takes_any_base_and_batch_size() {
    for (secret, key) in keys(1) {
        for size in [1, 3, 100, secret.context().parameters().slots()] {
            let base: Vec<f64> = [1.5, -0.7, 1.0].into_iter().cycle().take(size).collect();
            let values: Vec<f64> = (0..size).map(|i| 300.0 * (i as f64).cos()).collect();
            let nemesis = Nemesis::precompute(key.clone(), &base).unwrap();
            for batch in [&values[..], &values[..size / 2], &vec![0.0; size]] {
                let ciphertext = nemesis.encrypt_batch(batch, 300.0).unwrap();
                assert_eq!(ciphertext.level(), 0);
                assert_holds(&secret, &ciphertext, batch);
            }
            assert_encrypts(&secret, &nemesis, &[0.0, -2.5, 300.0]);
        }
    }
}

#[test]
fn nemesis_adds_noise_of_the_chosen_deviation_to_the_first_polynomial_alone() {
    for (secret, key) in keys(1) {
        let (parameters, sigma) = (secret.context().parameters(), 1e15);
        let ones = vec![1.0; parameters.slots()];
        let nemesis = Nemesis::precompute(key, &ones).unwrap().with_sigma(sigma).unwrap();
        let before = nemesis.reconstruct(&ones, 1.0).unwrap();
        let after = nemesis.randomise(&before).unwrap();
        assert_eq!(second_polynomial(&before).unwrap(), second_polynomial(&after).unwrap());
        let [before, after] = [before, after].map(|a| decrypt_unrounded(&secret, &a).unwrap());
        let power: f64 = before.iter().zip(&after).map(|(a, b)| (a - b).norm_sqr()).sum();
        let measured =
            (power / (ones.len() * parameters.ring()) as f64).sqrt() * top_scale(parameters).powi(2);
        assert!((0.9..1.1).contains(&(measured / sigma)), "{measured}");
    }
}

#[test]
fn refusals_name_the_scheme_and_the_value() {
    let (_, key) = keys(0).remove(0);
    let build = |scheme, domain| {
        allow_leaky(scheme).encryptor(key.clone(), &Workload::Values { values: &[7.0], domain })
    };
    for scheme in [Scheme::Radix, Scheme::RadixFloat, Scheme::Scan, Scheme::Full] {
        let (encryptor, name) = (build(scheme, 0..=9).unwrap(), scheme.name());
        for value in [10.0, -10.0, f64::NAN, f64::INFINITY] {
            assert_refused(encryptor.encrypt_value(value, 255.0), name, &value.to_string());
        }
        if scheme != Scheme::RadixFloat {
            assert_refused(encryptor.encrypt_value(7.5, 255.0), name, "7.5");
            assert_refused(encryptor.encrypt_value(-1.0, 255.0), name, "-1");
        }
        assert_refused(encryptor.encrypt_value(7.0, 6.0), name, "bound of 6");
        assert_refused(encryptor.encrypt_batch(&[7.0, 7.0], 255.0), name, "batch of 2");
        assert_refused(build(scheme, i64::MIN..=i64::MAX), name, "use");
    }
    assert_refused(build(Scheme::Scan, 0..=9).unwrap().encrypt_value(8.0, 9.0), "scan", "meet 8");
    assert_refused(build(Scheme::Full, 0..=65_535), "full", "1 GiB");
    assert_refused(Scan::new(&key, &[], 0..=1, usize::MAX), "scan", "1 GiB");
    assert_refused(Radix::new(&key, 1, 255), "radix", "radix of 1");
    assert_refused(Radix::new(&key, u32::MAX, 255), "radix", "smaller radix");
    assert_refused(RadixFloat::new(&key, 2, 255, 64), "radix-float", "64 digits");
    assert_refused(build(Scheme::Nemesis, 0..=9), "nemesis", "depth 0");

    let (_, key) = keys(1).remove(0);
    assert_refused(Nemesis::precompute(key.clone(), &[]), "nemesis", "size of 0");
    assert_refused(Nemesis::precompute(key.clone(), &[1.0, 0.0]), "nemesis", "divide by 0");
    let nemesis = Nemesis::precompute(key, &[4.0, 1.0]).unwrap();
    assert_refused(nemesis.encrypt_batch(&[1.0; 3], 1.0), "nemesis", "3 values");
    assert_refused(nemesis.encrypt_batch(&[1.5], 1.0), "nemesis", "1.5");
    assert_refused(nemesis.with_sigma(f64::NAN), "nemesis", "NaN");
}
