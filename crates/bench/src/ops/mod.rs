//! Eight primitives through the public API, with full slots at the top level, as the programs in `peers/` time them.

mod floors;

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use ckks_core::{
    Ciphertext, Context, Engine, Evaluator, KeySet, ParameterSpec, Plaintext, SecretKey, Values,
};
use clap::ValueEnum;
use cpu_time::ThreadTime;
use serde::{Serialize, Serializer};

use self::floors::Floors;
use crate::report::{Report, table};

const BUDGET: Duration = Duration::from_millis(400);
const TOLERANCE: f64 = 1e-4;

/// A ring and its primes, at a scale of 2^40.
#[derive(Clone, Copy, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Set {
    /// N = 2^13, 60 + 2 x 40 bits
    N13,
    /// N = 2^14, 50 + 7 x 40 bits
    N14,
    /// N = 2^15, 50 + 14 x 40 bits
    N15,
    /// N = 2^16, 50 + 20 x 40 bits
    N16,
}

impl Set {
    fn spec(self, engine: Engine) -> ParameterSpec {
        let (log_ring, base, depth, special, digit_primes) = match (self, engine) {
            (Self::N13, _) => (13, 60, 2, vec![60], 1),
            (Self::N14, _) => (14, 50, 7, vec![50], 1),
            (Self::N15, Engine::Seal) => (15, 50, 14, vec![60], 1),
            (Self::N16, Engine::Seal) => (16, 50, 20, vec![60], 1),
            (Self::N15, _) => (15, 50, 14, vec![44; 5], 5),
            (Self::N16, _) => (16, 50, 20, vec![46; 10], 11),
        };
        let mut spec = ParameterSpec::new(1 << log_ring, &[base], 40);
        (spec.levels, spec.special, spec.digit_primes) = (vec![40; depth], special, digit_primes);
        spec
    }
}

/// Microseconds by operation, in the order of measuring.
#[derive(Default)]
struct Times(Vec<(&'static str, f64)>);

impl Serialize for Times {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().copied())
    }
}

#[derive(Serialize)]
pub struct Ops {
    set: Set,
    kernel: &'static str,
    ring: usize,
    log_qp: u32,
    ops: Times,
    ntt_floor: Times,
    memory_floor: Times,
}

pub fn measure(set: Set, engine: Engine) -> Result<Ops> {
    let spec = set.spec(engine);
    let context = Context::new(spec.build()?, engine)?;
    let secret = SecretKey::generate(&context)?;
    let keys = secret.evaluation_keys(&KeySet::new().products().rotations([1]))?;
    let (public, evaluator) = (keys.public_key().clone(), Evaluator::new(keys));

    let slots = context.parameters().slots();
    let wave = |step: f64| (0..slots).map(|i| (step * (i * i) as f64).sin()).collect::<Vec<_>>();
    let (x, y) = (wave(1.0), wave(2.0));
    let (values_x, values_y) = (Values::new(&x, 1.0), Values::new(&y, 1.0));
    let (a, b) = (public.encrypt(&values_x)?, public.encrypt(&values_y)?);
    let plain = Plaintext::encode(&context, &values_y)?;

    let mut ops = Times::default();
    let mut record = |name, got: Vec<f64>, us, want: &dyn Fn(usize) -> f64| {
        let is_right = got.len() == slots && (0..slots).all(|i| (got[i] - want(i)).abs() < TOLERANCE);
        ensure!(is_right, "{name} gave a wrong result");
        ops.0.push((name, us));
        Ok(())
    };
    let (encoded, us) = fastest(|| Plaintext::encode(&context, &values_x))?;
    record("encode", secret.decrypt(&evaluator.add_plain(&b, &encoded)?)?, us, &|i| x[i] + y[i])?;
    let (decrypted, us) = fastest(|| secret.decrypt(&b))?;
    record("decrypt", decrypted, us, &|i| y[i])?;
    let mut case = |name, op: &dyn Fn() -> ckks_core::Result<Ciphertext>, want: &dyn Fn(usize) -> f64| {
        let (result, us) = fastest(op)?;
        record(name, secret.decrypt(&result)?, us, want)
    };
    case("encrypt_pk", &|| public.encrypt(&values_x), &|i| x[i])?;
    case("encrypt_sk", &|| secret.encrypt(&values_x), &|i| x[i])?;
    case("add", &|| evaluator.add(&a, &b), &|i| x[i] + y[i])?;
    case("mul_plain", &|| evaluator.mul_plain(&a, &plain), &|i| x[i] * y[i])?;
    case("mul", &|| evaluator.mul(&a, &b), &|i| x[i] * y[i])?;
    case("rotate", &|| evaluator.rotate(&a, 1), &|i| x[(i + 1) % slots])?;

    let (parameters, floors) = (context.parameters(), Floors::new(&spec)?);
    let each = |floor: &dyn Fn(&str) -> Result<f64>| {
        ops.0.iter().map(|&(name, _)| Ok((name, floor(name)?))).collect::<Result<_>>().map(Times)
    };
    Ok(Ops {
        set,
        kernel: context.backend().kernel(),
        ring: parameters.ring(),
        log_qp: parameters.log_qp(),
        ntt_floor: each(&|name| Ok(floors.transforms(name)))?,
        memory_floor: each(&|name| floors.memory(name))?,
        ops,
    })
}

/// What `op` gives, and its least time in microseconds over three runs or more: CPU time on one thread,
/// and time on the clock on several.
pub fn fastest<T>(mut op: impl FnMut() -> ckks_core::Result<T>) -> Result<(T, f64)> {
    let (began, mut least, mut runs) = (Instant::now(), Duration::MAX, 0);
    while runs < 3 || began.elapsed() < BUDGET {
        let (cpu, clock) = (ThreadTime::try_now()?, Instant::now());
        // Dropping the result is part of the cost.
        black_box(op()?);
        least =
            least.min(if rayon::current_num_threads() == 1 { cpu.try_elapsed()? } else { clock.elapsed() });
        runs += 1;
    }
    Ok((op()?, least.as_secs_f64() * 1e6))
}

impl Report for Ops {
    fn text(&self) -> String {
        let row = |(index, (name, _)): (usize, &(&str, f64))| {
            let times = [&self.ops, &self.ntt_floor, &self.memory_floor].map(|times| times.0[index].1);
            [name.to_string()].into_iter().chain(times.map(|us| format!("{us:.1}"))).collect()
        };
        let times = table(
            &["microseconds", "time", "NTT floor", "memory floor"],
            self.ops.0.iter().enumerate().map(row),
        );
        format!("Ring {}, {} bits, kernel {}\n{times}", self.ring, self.log_qp, self.kernel)
    }
}
