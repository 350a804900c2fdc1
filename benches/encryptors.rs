//! Each encryptor on 64 pixels and on 64 full batches: online, and in total with its precomputation.

mod harness;

use std::time::{Duration, Instant};

use ckks_core::internal::EncryptedZero;
use ckks_core::{Context, ParameterSpec, SecretKey};
use encryptors::{Encryptor, Key, Pool, Scheme, Workload, danger};
use harness::Harness;

const COUNT: usize = 64;
const WHITE: f64 = 255.0;

fn prepare(scheme: Scheme, key: &Key, workload: &Workload<'_>) -> Box<dyn Encryptor> {
    if scheme != Scheme::Pool {
        return danger::allow_leaky(scheme).encryptor(key.clone(), workload).unwrap();
    }
    let pool = Pool::new(key.clone(), COUNT * EncryptedZero::bytes(key.context()));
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
        let workload = match shape {
            "scalar" => Workload::Values { values: &pixels[..COUNT], domain: 0..=255 },
            _ if scheme.takes_batches() => Workload::Batches(COUNT),
            _ => continue,
        };
        let encrypt = |encryptor: &mut Box<dyn Encryptor>| match shape {
            "scalar" => encryptor.encrypt_values(&pixels[..COUNT], WHITE).unwrap(),
            _ => encryptor.encrypt_batches(&[&pixels[..]; COUNT], WHITE).unwrap(),
        };
        let timed = |with_preparation: bool| {
            let (start, mut encryptor, ready) =
                (Instant::now(), prepare(scheme, &key, &workload), Instant::now());
            let ciphertexts = encrypt(&mut encryptor);
            let elapsed = if with_preparation { start.elapsed() } else { ready.elapsed() };
            assert_eq!(ciphertexts.len(), COUNT);
            for (at, ciphertext) in ciphertexts.iter().enumerate() {
                let want = if shape == "scalar" { &pixels[at..=at] } else { &pixels[..] };
                let got = secret.decrypt(ciphertext).unwrap();
                assert!(got.len() == want.len() && got.iter().zip(want).all(|(a, b)| (a - b).abs() < 0.1));
            }
            elapsed
        };
        for (cost, with_preparation) in [("online", false), ("total", true)] {
            harness.point(&format!("{scheme}/{shape}/{cost}/ring={ring}"), |bencher| {
                bencher.iter_custom(|calls| (0..calls).map(|_| timed(with_preparation)).sum::<Duration>());
            });
        }
    }
}

fn main() -> std::process::ExitCode {
    harness::run("encryptors", 140.0, |harness| {
        for ring in [1 << 12, 1 << 13, 1 << 14] {
            on_ring(harness, ring);
        }
    })
}
