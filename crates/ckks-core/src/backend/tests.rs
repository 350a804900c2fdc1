//! What only residues show: each engine's real secrets and noise, and products before relinearising.

use ckks_ring::{Lift, Prime, Row};

use super::{Handle, Message, Poly, Purpose, Role, Slots};
use crate::{Context, Engine, ParameterSpec};

const RING: usize = 1 << 15;

fn contexts() -> impl Iterator<Item = Context> {
    let parameters = ParameterSpec::new(RING, &[50, 40, 50], 40).build().unwrap();
    Engine::available().into_iter().map(move |engine| Context::new(parameters.clone(), engine).unwrap())
}

fn polys(context: &Context, object: &Handle, role: Role) -> Vec<Poly> {
    context.backend().export(object, role).unwrap().polys.clone()
}

fn zeros<'a>(values: &'a Slots<'a>) -> Message<'a> {
    Message { values, slots: 1, bound: 0.0, scale: 1.0, primes: 2 }
}

/// Each limit is over seven standard errors wide.
#[track_caller]
fn assert_distribution(what: &str, samples: &[f64], variance: f64, largest: std::ops::RangeInclusive<f64>) {
    let mean = |f: fn(f64) -> f64| samples.iter().map(|&x| f(x)).sum::<f64>() / samples.len() as f64;
    let (centre, spread) = (mean(|x| x), mean(|x| x * x));
    assert!(centre.abs() < 0.04 * variance.sqrt(), "{what}: mean {centre}");
    assert!((spread / variance - 1.0).abs() < 0.06, "{what}: variance {spread}");
    let found = samples.iter().fold(0.0, |found, x| x.abs().max(found));
    assert!(largest.contains(&found), "{what}: reaches {found}");
}

#[test]
fn the_key_under_the_sparse_secret_has_at_most_100_bits_of_modulus() {
    let specs = [
        ParameterSpec::bootstrappable(1024, 1, 40),
        ParameterSpec::bootstrappable_fast(1024, 1, 32),
        crate::internal::bootstrappable_nested(1024, 9, 32),
    ];
    for (spec, want) in specs.into_iter().zip([98, 100, 73]) {
        let context =
            Context::new(crate::danger::insecure_parameters(&spec).unwrap(), Engine::Native).unwrap();
        let (secret, raising) =
            (context.backend().secret_key().unwrap(), context.backend().raising().unwrap());
        let key =
            raising.passing_key(&secret, &raising.passing_secrets().unwrap(), Purpose::ToSparse).unwrap();
        let key = polys(&context, &key, Role::SwitchingKey(Purpose::ToSparse));
        let bits =
            |poly: &Poly| context.parameters().primes()[..poly.len()].iter().map(|q| q.ilog2() + 1).sum();
        assert_eq!(key.iter().map(bits).collect::<Vec<u32>>(), [want, want]);
    }
}

#[test]
fn secrets_and_noise_have_their_distributions() {
    for context in contexts() {
        let (backend, q) = (context.backend(), context.parameters().primes()[2]);
        // SEAL cuts a Gaussian of deviation 3.2 towards zero, which takes its variance from 10.24 to 8.0.
        let (variance, largest) = if backend.name() == "seal" { (8.0, 19.0) } else { (10.5, 21.0) };
        let special = Prime::new(q, RING, context.kernel()).unwrap();
        let centred = |row: Row| Lift::reals_from_residues(vec![(&special, row)]).unwrap().reals().to_vec();
        let secret = backend.secret_key().unwrap();
        let s = polys(&context, &secret, Role::SecretKey).remove(0).remove(2);
        assert_distribution("secret", &centred(s.clone()), 2.0 / 3.0, 1.0..=1.0);
        assert_ne!(s[..], polys(&context, &backend.secret_key().unwrap(), Role::SecretKey)[0][2][..]);

        // At the special prime, every pair of a key encrypts zero.
        let mut keys = polys(&context, &backend.public_key(&secret).unwrap(), Role::PublicKey);
        for purpose in [Purpose::Relinearise, Purpose::Automorphism(3)] {
            let key = backend.switching_key(&secret, purpose).unwrap();
            keys.extend(polys(&context, &key, Role::SwitchingKey(purpose)));
        }
        let mut noises = Vec::new();
        for pair in keys.chunks(2) {
            let mask: Vec<f64> = pair[1][2].iter().map(|&word| word as f64 / q as f64 - 0.5).collect();
            assert_distribution("mask", &mask, 1.0 / 12.0, 0.499..=0.5);
            noises.push(centred(special.add(&pair[0][2], &special.dot(&[(&pair[1][2], &s)]))));
        }
        let none = Slots::Real(Vec::new().into());
        for _ in 0..2 {
            let fresh = backend.encrypt_secret(&secret, &zeros(&none)).unwrap();
            noises.push(backend.decrypt_coefficients(&secret, &fresh).unwrap());
        }
        assert_eq!(noises.len(), 7);
        for (index, noise) in noises.iter().enumerate() {
            assert_distribution(backend.name(), noise, variance, 9.0..=largest);
            assert!(!noises[..index].contains(noise), "noise was used twice");
        }

        let fresh = backend.encrypt_public(&backend.public_key(&secret).unwrap(), &zeros(&none)).unwrap();
        let rounding = context.parameters().public_encryption_noise().powi(2) / RING as f64;
        let noise = backend.decrypt_coefficients(&secret, &fresh).unwrap();
        assert_distribution("public encryption", &noise, rounding, 1.0..=8.0 * rounding.sqrt());
    }
}

#[test]
fn a_false_reach_does_not_change_what_is_decrypted() {
    let parameters = ParameterSpec::new(8192, &[40, 40, 40, 40], 30).build().unwrap();
    let context = Context::new(parameters.clone(), Engine::Native).unwrap();
    let (backend, primes) = (context.backend(), parameters.primes());
    let (secret, none) = (backend.secret_key().unwrap(), Slots::Real(Vec::new().into()));
    let zero = backend.encrypt_secret(&secret, &Message { primes: 3, ..zeros(&none) }).unwrap();
    // The first prime alone takes the second value for zero, and the first two take the third for zero.
    for factors in [0, 1, 2].map(|count| &primes[..count]) {
        let one = backend.add_constant(&zero, 1e6).unwrap();
        let large = factors.iter().fold(one, |a, &q| backend.mul_constant(&a, q as f64).unwrap());
        let want = 1e6 * factors.iter().map(|&q| q as f64).product::<f64>();
        for reach in [0.0, 2.0 * want, f64::INFINITY] {
            let got = backend.decrypt(&secret, &large, 1.0, reach, 1).unwrap()[0].re;
            assert!((got / want - 1.0).abs() < 0.01, "{got} for {want}, with a reach of {reach}");
        }
    }
}

#[cfg(feature = "seal")]
#[test]
fn both_engines_give_the_same_tensor() {
    let contexts: Vec<_> = contexts().collect();
    let (native, none) = (contexts[0].backend(), Slots::Real(Vec::new().into()));
    let secret = native.secret_key().unwrap();
    let inputs = [0, 1].map(|_| native.encrypt_secret(&secret, &zeros(&none)).unwrap());
    let [ours, theirs] = [&contexts[0], &contexts[1]].map(|context| {
        let [a, b] = inputs.each_ref().map(|input| {
            let residues = native.export(input, Role::Ciphertext).unwrap();
            context.backend().import((*residues).clone(), Role::Ciphertext).unwrap()
        });
        let product = polys(context, &context.backend().tensor(&a, &b).unwrap(), Role::Ciphertext);
        product.iter().flatten().map(|row| row.to_vec()).collect::<Vec<_>>()
    });
    assert!(ours.len() == 6 && ours == theirs);
}
