//! Each encryptor on 64 pixels and on 64 full batches: online, and in total with its precomputation.

mod harness;

use std::time::{Duration, Instant};

use caching::{Encryptor, Key, Pool, Scheme, Workload, danger};
use ckks_core::{Blank, Context, ParameterSpec, SecretKey};
use harness::Harness;

const COUNT: usize = 64;
const WHITE: f64 = 255.0;

fn prepare(scheme: Scheme, key: &Key, workload: &Workload<'_>) -> Box<dyn Encryptor> {
    if scheme != Scheme::Pool {
        return danger::allow_leaky(scheme).encryptor(key.clone(), workload).unwrap();
    }
    let pool = Pool::new(key.clone(), COUNT * Blank::bytes(key.context()));
    pool.fill().unwrap();
    Box::new(pool)
}

fn on_ring(harness: &mut Harness, ring: usize) {
    let pixels: Vec<f64> = (0..ring / 2).map(|i| ((i * 37 + 11) % 256) as f64).collect();
    let spec = match ring {
        4096 => ParameterSpec::new(ring, &[42, 31, 33], 31),
        _ => ParameterSpec::new(ring, &[50, 38, 50], 38),
    };
    let secret = SecretKey::generate(&Context::new(spec.build().unwrap(), harness.backend).unwrap()).unwrap();
    let key = Key::from(secret.public_key().unwrap());
    for (&scheme, shape) in Scheme::ALL.iter().flat_map(|scheme| [(scheme, "scalar"), (scheme, "batch")]) {
        let (workload, first) = match shape {
            "scalar" => (Workload::Values { values: &pixels[..COUNT], domain: 0..=255 }, &pixels[..1]),
            _ if scheme.takes_batches() => (Workload::Batches(COUNT), &pixels[..]),
            _ => continue,
        };
        let encrypt = |encryptor: &mut Box<dyn Encryptor>| match shape {
            "scalar" => encryptor.encrypt_values(&pixels[..COUNT], WHITE).unwrap(),
            _ => encryptor.encrypt_batches(&[&pixels[..]; COUNT], WHITE).unwrap(),
        };
        let ready = || prepare(scheme, &key, &workload);
        let total = || {
            let start = Instant::now();
            let (ciphertexts, elapsed) = (encrypt(&mut ready()), start.elapsed());
            let got = secret.decrypt(&ciphertexts[0]).unwrap();
            assert!(got.len() == first.len() && got.iter().zip(first).all(|(a, b)| (a - b).abs() < 0.1));
            elapsed
        };
        harness.point(&format!("{scheme}/{shape}/online/ring={ring}"), |bencher| {
            bencher.iter_batched_ref(ready, encrypt, criterion::BatchSize::PerIteration);
        });
        harness.point(&format!("{scheme}/{shape}/total/ring={ring}"), |bencher| {
            bencher.iter_custom(|calls| (0..calls).map(|_| total()).sum::<Duration>());
        });
    }
}

fn main() -> std::process::ExitCode {
    harness::run("encryptors", 140.0, |harness| {
        for ring in [1 << 12, 1 << 13, 1 << 14] {
            on_ring(harness, ring);
        }
    })
}
