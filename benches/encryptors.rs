//! Each encryptor on a row of pixels and on full batches: online, and in total with its precomputation.
#![allow(missing_docs, reason = "Criterion's macros make public functions")]

use std::time::Duration;

use caching::{Encryptor, Key, Pool, Scheme, Workload, danger};
use ckks_core::{Blank, Context, Engine, ParameterSpec, SecretKey};
use criterion::{BatchSize, Criterion, SamplingMode, Throughput, criterion_group, criterion_main};

const COUNT: usize = 128;

fn prepare(scheme: Scheme, key: &Key, workload: &Workload<'_>) -> Box<dyn Encryptor> {
    if scheme != Scheme::Pool {
        return danger::allow_leaky(scheme).encryptor(key.clone(), workload).unwrap();
    }
    let pool = Pool::new(key.clone(), COUNT * Blank::bytes(key.context()));
    pool.fill().unwrap();
    Box::new(pool)
}

fn encryptors(c: &mut Criterion) {
    let pixels: Vec<f64> = (0..2048).map(|i| f64::from(i * 37 % 256)).collect();
    for engine in Engine::available() {
        let context =
            Context::new(ParameterSpec::new(4096, &[42, 31, 33], 31).build().unwrap(), engine).unwrap();
        let key = Key::from(SecretKey::generate(&context).unwrap().public_key().unwrap());
        let mut group = c.benchmark_group(format!("encryptors/{}", engine.name()));
        group
            .sample_size(10)
            .sampling_mode(SamplingMode::Flat)
            .throughput(Throughput::Elements(COUNT as u64));
        group.warm_up_time(Duration::from_millis(200)).measurement_time(Duration::from_secs(1));
        for (&scheme, shape) in Scheme::ALL.iter().flat_map(|scheme| [(scheme, "scalar"), (scheme, "batch")])
        {
            let workload = match shape {
                "scalar" => Workload::Values { values: &pixels[..COUNT], domain: 0..=255 },
                _ if scheme.takes_batches() => Workload::Batches(COUNT),
                _ => continue,
            };
            let ready = || prepare(scheme, &key, &workload);
            let encrypt = |encryptor: &mut Box<dyn Encryptor>| match shape {
                "scalar" => encryptor.encrypt_values(&pixels[..COUNT], 255.0).unwrap(),
                _ => encryptor.encrypt_batches(&[&pixels[..]; COUNT], 255.0).unwrap(),
            };
            group.bench_function(format!("{scheme}/{shape}/online"), |bench| {
                bench.iter_batched_ref(ready, encrypt, BatchSize::PerIteration);
            });
            group.bench_function(format!("{scheme}/{shape}/total"), |bench| {
                bench.iter(|| encrypt(&mut ready()))
            });
        }
        group.finish();
    }
}

criterion_group!(benches, encryptors);
criterion_main!(benches);
