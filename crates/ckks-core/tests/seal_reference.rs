//! The native engine against Microsoft SEAL, from the same keys and ciphertexts.
#![cfg(feature = "seal")]

use ckks_core::wire::Stored;
use ckks_core::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const SLOTS: usize = 8;

/// One engine's copy of the keys.
struct Side {
    secret: SecretKey,
    keys: EvaluationKeys,
    eval: Evaluator,
}

impl Side {
    fn take(&self, a: &Ciphertext) -> Ciphertext {
        Ciphertext::from_bytes(&a.to_bytes().unwrap(), self.secret.context()).unwrap()
    }

    #[track_caller]
    fn check(&self, a: &Ciphertext, want: &[f64]) {
        let (got, bound) = (self.secret.decrypt(&self.take(a)).unwrap(), a.error_bound());
        assert!(got.len() == want.len() && bound < 1e-2 * a.bound().max(1.0), "a bound of {bound}");
        assert!(got.iter().zip(want).all(|(got, want)| (got - want).abs() <= bound), "{got:?} for {want:?}");
    }
}

/// The native side and SEAL's, with keys that `maker` made.
fn sides(maker: Engine, spec: &ParameterSpec) -> [Side; 2] {
    let secret = SecretKey::generate(&Context::new(spec.build().unwrap(), maker).unwrap()).unwrap();
    let keys = secret.evaluation_keys(&KeySet::new().products().rotations([1]).conjugation()).unwrap();
    let (folder, keys) = (tempfile::tempdir().unwrap(), keys.to_bytes().unwrap());
    secret.save(folder.path().join("secret")).unwrap();
    [Engine::Native, Engine::Seal].map(|engine| {
        let secret = SecretKey::load(folder.path().join("secret"), engine).unwrap();
        let keys = EvaluationKeys::from_bytes(&keys, secret.context()).unwrap();
        Side { secret, eval: Evaluator::new(keys.clone()), keys }
    })
}

/// Operations below this number neither switch keys nor encode, so both engines give the same residues.
const EXACT: usize = 8;

fn apply(side: &Side, operation: usize, [a, b]: [&Ciphertext; 2], y: &[f64], c: f64) -> Result<Ciphertext> {
    let (e, a, b) = (&side.eval, &side.take(a), &side.take(b));
    let plain = Plaintext::encode(e.context(), &Values::new(y, 1.0).with_slots(SLOTS))?;
    match operation {
        0 => e.add(a, b),
        1 => e.sub(a, b),
        2 => e.negate(a),
        3 => e.add_scalar(a, c),
        4 => e.weighted_sum(&[(a, c), (b, -3.0)]),
        5 => e.rescale(&e.mul_scalar(a, c)?),
        6 => e.lower(a, a.level().saturating_sub(1)),
        7 => e.compact(a),
        8 => e.mul(a, b),
        9 => e.mul_plain(a, &plain),
        10 => e.add_plain(a, &plain),
        11 => e.rotate(a, 1),
        _ => e.conjugate(a),
    }
}

fn expected(operation: usize, x: &[f64], y: &[f64], c: f64) -> Vec<f64> {
    let slot = |i: usize| match operation {
        0 | 10 => x[i] + y[i],
        1 => x[i] - y[i],
        2 => -x[i],
        3 => x[i] + c,
        4 => c * x[i] - 3.0 * y[i],
        5 => c * x[i],
        8 | 9 => x[i] * y[i],
        11 => x[(i + 1) % SLOTS],
        _ => x[i],
    };
    (0..SLOTS).map(slot).collect()
}

#[test]
fn random_circuits_agree_whichever_engine_made_the_keys() {
    let values = || prop::collection::vec(-1.0..1.0f64, SLOTS);
    let steps = prop::collection::vec((0..13usize, values(), 0.1..2.0f64, 0..4usize), 4..10);
    let config =
        Config { cases: 12, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    for maker in [Engine::Native, Engine::Seal] {
        let sides = sides(maker, &ParameterSpec::new(8192, &[52, 38, 40, 52], 39));
        let fresh = |values: &[f64], way: usize| {
            let (side, values) = (&sides[way % 2], Values::new(values, 1.0).with_slots(SLOTS));
            let a =
                if way < 2 { side.secret.encrypt(&values) } else { side.keys.public_key().encrypt(&values) };
            // A trip through SEAL leaves no seed, which only the native engine would write back.
            sides[1].take(&a.unwrap())
        };
        let ran = std::cell::RefCell::new(std::collections::BTreeSet::new());
        proptest!(config.clone(), |(mut x in values(), steps in &steps)| {
            let mut a = fresh(&x, 0);
            for (operation, y, c, way) in steps {
                let b = fresh(&y, way);
                let results = match sides.each_ref().map(|side| apply(side, operation, [&a, &b], &y, c)) {
                    [Err(Error::Depth { .. }), Err(Error::Depth { .. })] => continue,
                    results => results.map(Result::unwrap),
                };
                if operation < EXACT {
                    let [ours, theirs] = results.each_ref().map(|result| result.to_bytes().unwrap());
                    prop_assert!(ours == theirs, "operation {operation} gave other residues");
                }
                x = expected(operation, &x, &y, c);
                sides.iter().for_each(|side| results.iter().for_each(|result| side.check(result, &x)));
                a = results[way % 2].clone();
                ran.borrow_mut().insert(operation);
            }
        });
        assert_eq!(ran.borrow().len(), 13);
    }
}

#[test]
fn constants_far_past_a_word_give_the_same_residues() {
    let sides = sides(Engine::Native, &ParameterSpec::new(8192, &[50, 50, 50, 50], 50));
    let a = sides[1].secret.encrypt(&Values::new(&[0.5, -1.0], 1.0).with_slots(2)).unwrap();
    let [ours, theirs] = sides.each_ref().map(|side| {
        side.eval.add_scalar(&side.eval.mul_scalar(&side.take(&a), -1e25).unwrap(), 3e25).unwrap()
    });
    assert!(ours.to_bytes().unwrap() == theirs.to_bytes().unwrap());
    sides.iter().for_each(|side| side.check(&theirs, &[2.5e25, 4e25]));
}

#[test]
fn seals_stated_noise_after_a_rotation_is_that_of_its_worst_slot() {
    let context =
        Context::new(ParameterSpec::new(4096, &[50, 50], 40).build().unwrap(), Engine::Seal).unwrap();
    let squared_ratio = |_| {
        let secret = SecretKey::generate(&context).unwrap();
        let eval = Evaluator::new(secret.evaluation_keys(&KeySet::new().rotations([1])).unwrap());
        let rotated = eval.rotate(&secret.encrypt(&Values::new(&[0.0; 2048], 1.0)).unwrap(), 1).unwrap();
        let errors = danger::decrypt_unrounded(&secret, &rotated).unwrap();
        assert!(errors.iter().all(|error| error.norm() <= rotated.error_bound()));
        errors[0].norm_sqr() / rotated.noise().powi(2)
    };
    // The stated noise assumes a variance of 10.5, and SEAL's is 8.
    let ratio = ((0..200).map(squared_ratio).sum::<f64>() / 200.0).sqrt();
    assert!((0.65..1.1).contains(&ratio), "{ratio}");
}

#[test]
fn parameters_outside_seals_profile_are_refused_by_name() {
    for (ring, levels, special, digit_primes, words) in [
        (1024, 2, 2, 1, "one special prime, not 2"),
        (1024, 2, 0, 1, "one special prime, not 0"),
        (1024, 2, 1, 2, "one prime a digit, not 2"),
        (1024, 63, 1, 1, "64 primes, not 65"),
        (1 << 17, 40, 1, 1, "MiB of tables"),
    ] {
        let mut spec = ParameterSpec::new(ring, &[50], 40);
        (spec.levels, spec.special, spec.digit_primes) = (vec![40; levels], vec![50; special], digit_primes);
        let refusal = Context::new(danger::insecure_parameters(&spec).unwrap(), Engine::Seal).unwrap_err();
        assert!(refusal.to_string().contains(words), "{refusal}");
    }
}
