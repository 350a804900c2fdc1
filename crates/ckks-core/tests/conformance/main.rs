//! One suite for every backend, the dry run included.

mod arithmetic;
mod bootstrap;
mod circuits;
mod flooding;
mod linear;
mod matrix;
mod polynomials;
mod random;
mod rounding;
mod scaling;
mod slots;
mod traps;

use ckks_core::internal::Operation;
use ckks_core::*;

/// Keys and an evaluator on one backend.
struct Rig {
    secret: SecretKey,
    eval: Evaluator,
}

impl Rig {
    fn context(&self) -> &Context {
        self.secret.context()
    }

    fn encrypt(&self, values: &[f64], bound: f64) -> Ciphertext {
        self.secret.encrypt(&Values::new(values, bound)).unwrap()
    }

    /// The result is within its own stated error, and that is at most `tolerance`.
    #[track_caller]
    fn check(&self, result: Result<Ciphertext>, want: &[f64], tolerance: f64) {
        let (result, name) = (result.unwrap(), self.context().backend().name());
        let got = self.secret.decrypt(&result).unwrap();
        assert_eq!(got.len(), want.len(), "{name}");
        let off = got.iter().zip(want).map(|(got, want)| (got - want).abs()).fold(0.0, f64::max);
        assert!(
            off <= result.error_bound(),
            "{name}: off by {off:e}, past the stated {:e}",
            result.error_bound()
        );
        // The tolerance is the arithmetic's. Rounding has a step of its own, which the bound above includes.
        let unrounded = ckks_core::danger::decrypt_unrounded(&self.secret, &result).unwrap();
        let before = unrounded.iter().zip(want).map(|(got, want)| (got.re - want).abs()).fold(0.0, f64::max);
        assert!(off.min(before) <= tolerance, "{name}: off by {off:e}, and by {before:e} before rounding");
    }
}

fn rigs(parameters: &Parameters, keys: &KeySet) -> impl Iterator<Item = Rig> {
    rigs_on(Engine::available(), parameters, keys)
}

fn rigs_on(engines: Vec<Engine>, parameters: &Parameters, keys: &KeySet) -> impl Iterator<Item = Rig> {
    let dry = DryRun::new(parameters.clone()).unwrap().context().clone();
    let real = engines.into_iter().map(|engine| Context::new(parameters.clone(), engine).unwrap());
    real.chain([dry]).map(|context| {
        let secret = SecretKey::generate(&context).unwrap();
        Rig { eval: Evaluator::new(secret.evaluation_keys(keys).unwrap()), secret }
    })
}

/// The parameters that most of SEAL's and TenSEAL's examples use.
fn usual() -> Parameters {
    ParameterSpec::new(8192, &[60, 40, 40, 60], 40).build().unwrap()
}

/// Seeded values in [-1, 1].
fn sample(seed: usize, count: usize) -> Vec<f64> {
    (0..count).map(|i| ((i * i + 7919 * seed + 1) as f64 * 0.754_877_666).sin()).collect()
}

fn zip(a: &[f64], b: &[f64], f: impl Fn(f64, f64) -> f64) -> Vec<f64> {
    a.iter().zip(b).map(|(&a, &b)| f(a, b)).collect()
}

#[track_caller]
fn refused<T: std::fmt::Debug>(result: Result<T>, words: &[&str]) {
    let message = result.unwrap_err().to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message:?} lacks one of {words:?}");
}
