//! `bench encryptors`: N = 4096 under the public key, as in the papers.

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::{Result, ensure};
use ckks_core::internal::EncryptedZero;
use ckks_core::{Ciphertext, Context, Engine, ParameterSpec, SecretKey};
use encryptors::{Encryptor, Key, Pool, Scheme, Workload, danger};
use rayon::prelude::*;
use serde::Serialize;

use crate::nemesis;
use crate::report::{Report, table};

const RING: usize = 4096;
/// One precomputation serves this many pixels, or this many full batches.
const VALUES: usize = 1024;
const BATCHES: usize = 64;
const ROUNDS: usize = 7;
const WHITE: f64 = 255.0;

#[derive(Serialize)]
pub struct Encryptors {
    backend: &'static str,
    ring: usize,
    scalar: BTreeMap<&'static str, Cost>,
    batch: BTreeMap<&'static str, Cost>,
    nemesis_stages: Vec<nemesis::Stages>,
}

/// For one ciphertext, in the best round.
#[derive(Serialize)]
struct Cost {
    online_us: f64,
    /// With its share of the precomputation.
    total_us: f64,
    /// How many ciphertexts share the precomputation.
    ciphertexts: usize,
}

pub fn measure(engine: Engine) -> Result<Encryptors> {
    let pixels: Vec<f64> = (0..RING / 2).map(|i| (128.0 + 100.0 * (i as f64).sin()).round()).collect();
    let mut report = Encryptors {
        backend: engine.name(),
        ring: RING,
        scalar: BTreeMap::new(),
        batch: BTreeMap::new(),
        nemesis_stages: Vec::new(),
    };
    for &scheme in Scheme::ALL {
        let spec = match scheme.levels() {
            0 => ParameterSpec::new(RING, &[50, 50], 38),
            _ => ParameterSpec::new(RING, &[42, 31, 33], 31),
        };
        let secret = SecretKey::generate(&Context::new(spec.build()?, engine)?)?;
        let workload = Workload::Values { values: &pixels[..VALUES], domain: 0..=WHITE as i64 };
        let singles: Vec<_> = pixels[..VALUES].chunks(1).collect();
        let cost =
            time(scheme, &secret, &workload, &singles, |encryptor, x| encryptor.encrypt_value(x[0], WHITE))?;
        report.scalar.insert(scheme.name(), cost);
        if scheme.takes_batches() {
            let (workload, batches) = (Workload::Batches(BATCHES), [&pixels[..]; BATCHES]);
            let cost =
                time(scheme, &secret, &workload, &batches, |encryptor, x| encryptor.encrypt_batch(x, WHITE))?;
            report.batch.insert(scheme.name(), cost);
        }
        if scheme == Scheme::Nemesis {
            report.nemesis_stages = nemesis::measure(&secret, &pixels, WHITE)?;
        }
    }
    Ok(report)
}

fn time(
    scheme: Scheme,
    secret: &SecretKey,
    workload: &Workload<'_>,
    inputs: &[&[f64]],
    encrypt: fn(&dyn Encryptor, &[f64]) -> encryptors::Result<Ciphertext>,
) -> Result<Cost> {
    let (key, count) = (Key::from(secret.public_key()?), inputs.len());
    let mut best = Cost { online_us: f64::INFINITY, total_us: f64::INFINITY, ciphertexts: count };
    for _ in 0..ROUNDS {
        let start = Instant::now();
        let encryptor: Box<dyn Encryptor> = if scheme == Scheme::Pool {
            // Filled here, because a background thread's time would go uncounted.
            let pool = Pool::new(key.clone(), count * EncryptedZero::bytes(key.context()));
            pool.fill()?;
            Box::new(pool)
        } else {
            danger::allow_leaky(scheme).encryptor(key.clone(), workload)?
        };
        let online = Instant::now();
        let first = encrypt(&*encryptor, inputs[0])?;
        inputs[1..].par_iter().try_for_each(|input| encrypt(&*encryptor, input).map(drop))?;
        let each_us = |since: Instant| since.elapsed().as_secs_f64() * 1e6 / count as f64;
        (best.online_us, best.total_us) =
            (best.online_us.min(each_us(online)), best.total_us.min(each_us(start)));
        let values = secret.decrypt(&first)?;
        let is_right = values.len() == inputs[0].len()
            && values.iter().zip(inputs[0]).all(|(a, b)| (a - b).abs() < 0.01);
        ensure!(is_right, "the {scheme} encryptor gave a wrong value");
    }
    Ok(best)
}

impl Report for Encryptors {
    fn text(&self) -> String {
        let row = |scheme: &Scheme| {
            let costs = [&self.scalar, &self.batch].map(|costs| costs.get(scheme.name()));
            let cells = costs.map(|cost| [cost.map(|cost| cost.online_us), cost.map(|cost| cost.total_us)]);
            let cells = cells.into_iter().flatten().map(|us| us.map_or("-".into(), |us| format!("{us:.1}")));
            [format!("{scheme}{}", if scheme.leaks() { " (leaks)" } else { "" })]
                .into_iter()
                .chain(cells)
                .collect()
        };
        let header = ["encryptor", "value, online", "value, total", "batch, online", "batch, total"];
        format!(
            "{}\n\n{}\n\nMicroseconds a ciphertext; {} backend, ring {RING}, public key. A total spreads the precomputation \
             over {VALUES} values or {BATCHES} batches.",
            table(&header, Scheme::ALL.iter().map(row)),
            nemesis::text(&self.nemesis_stages),
            self.backend
        )
    }
}
