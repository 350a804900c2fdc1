//! The primitives, through the public API, at full slots and the top level.
#![allow(missing_docs, reason = "Criterion's macros make public functions")]

use ckks_core::{Context, Engine, Evaluator, KeySet, ParameterSpec, Plaintext, Result, SecretKey, Values};
use criterion::{Criterion, criterion_group, criterion_main};

fn on_ring(c: &mut Criterion, engine: Engine, ring: usize, primes: &[u32]) -> Result<()> {
    let context = Context::new(ParameterSpec::new(ring, primes, 40).build()?, engine)?;
    let secret = SecretKey::generate(&context)?;
    let public = secret.public_key()?;
    let eval = Evaluator::new(secret.evaluation_keys(&KeySet::new().products().rotations([1]))?);
    let numbers: Vec<f64> = (0..ring / 2).map(|i| (i as f64).sin()).collect();
    let values = Values::new(&numbers, 1.0);
    let (a, b, plain) =
        (secret.encrypt(&values)?, public.encrypt(&values)?, Plaintext::encode(&context, &values)?);

    let mut group = c.benchmark_group(format!("primitives/{}/{ring}", engine.name()));
    group.bench_function("encode", |bench| bench.iter(|| Plaintext::encode(&context, &values).unwrap()));
    group.bench_function("encrypt_pk", |bench| bench.iter(|| public.encrypt(&values).unwrap()));
    group.bench_function("encrypt_sk", |bench| bench.iter(|| secret.encrypt(&values).unwrap()));
    group.bench_function("decrypt", |bench| bench.iter(|| secret.decrypt(&a).unwrap()));
    group.bench_function("add", |bench| bench.iter(|| eval.add(&a, &b).unwrap()));
    group.bench_function("mul_plain", |bench| bench.iter(|| eval.mul_plain(&a, &plain).unwrap()));
    group.bench_function("mul", |bench| bench.iter(|| eval.mul(&a, &b).unwrap()));
    group.bench_function("rotate", |bench| bench.iter(|| eval.rotate(&a, 1).unwrap()));
    group.finish();
    Ok(())
}

fn primitives(c: &mut Criterion) {
    for engine in Engine::available() {
        on_ring(c, engine, 1 << 13, &[60, 40, 40, 60]).unwrap();
        on_ring(c, engine, 1 << 14, &[50, 40, 40, 40, 40, 40, 40, 40, 50]).unwrap();
    }
}

criterion_group!(benches, primitives);
criterion_main!(benches);
