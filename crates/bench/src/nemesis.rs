//! Nemesis's three stages, each timed on its own.

use std::hint::black_box;
use std::time::Instant;

use anyhow::{Result, ensure};
use ckks_core::SecretKey;
use encryptors::Key;
use encryptors::danger::Nemesis;
use serde::Serialize;

use crate::report::table;

const BATCH_SIZES: [usize; 4] = [1, 128, 512, 2048];
const ROUNDS: usize = 50;

/// For one batch, in each stage's best round.
#[derive(Serialize)]
pub struct Stages {
    batch_size: usize,
    precomputation_us: f64,
    reconstruction_us: f64,
    randomisation_us: f64,
}

/// Times each batch size that `values` can fill.
pub fn measure(secret: &SecretKey, values: &[f64], bound: f64) -> Result<Vec<Stages>> {
    let key = Key::from(secret.public_key()?);
    let stages = |batch: &[f64]| {
        let base = vec![1.0; batch.len()];
        let (nemesis, precomputation_us) = best(|| Nemesis::precompute(key.clone(), &base))?;
        let (product, reconstruction_us) = best(|| nemesis.reconstruct(batch, bound))?;
        let (result, randomisation_us) = best(|| nemesis.randomise(&product))?;
        let got = secret.decrypt(&result)?;
        let is_right = got.len() == batch.len() && got.iter().zip(batch).all(|(a, b)| (a - b).abs() < 0.01);
        ensure!(is_right, "the nemesis encryptor gave a wrong value in a batch of {}", batch.len());
        Ok(Stages { batch_size: batch.len(), precomputation_us, reconstruction_us, randomisation_us })
    };
    BATCH_SIZES.iter().filter_map(|&size| values.get(..size)).map(stages).collect()
}

/// What `stage` gives, and its least time in microseconds.
fn best<T>(stage: impl Fn() -> encryptors::Result<T>) -> Result<(T, f64)> {
    let mut least = f64::INFINITY;
    for _ in 0..ROUNDS {
        let start = Instant::now();
        black_box(stage()?);
        least = least.min(start.elapsed().as_secs_f64() * 1e6);
    }
    Ok((stage()?, least))
}

pub fn text(all: &[Stages]) -> String {
    let row = |stages: &Stages| {
        let times = [stages.precomputation_us, stages.reconstruction_us, stages.randomisation_us];
        [stages.batch_size.to_string()].into_iter().chain(times.map(|us| format!("{us:.1}"))).collect()
    };
    table(&["nemesis, batch size", "precomputation", "reconstruction", "randomisation"], all.iter().map(row))
}
