//! One point of the latency plot: the scoring route, on a chosen ring, with made-up rows.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use analytics::{Error, Run};
use anyhow::{Result, bail, ensure};
use ckks_core::{Ciphertext, Context, KeySet, ParameterSpec, SecretKey};
use compute::score::Score;
use encryptors::{Choice, Workload};
use rayon::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Worker;

const FEATURES: usize = 30;
const MAX_ROWS: usize = 100_000;
const REPEATS: usize = 3;
const TOLERANCE: f64 = 1e-5;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Point {
    ring: usize,
    rows: usize,
}

/// The median time to encrypt, send, score and decrypt. Every run's every score is checked.
pub fn measure(worker: &Worker, Point { ring, rows }: Point, _: &[u8]) -> Result<Value> {
    ensure!((1..=MAX_ROWS).contains(&rows), "{rows} rows are outside the limits; use 1 to {MAX_ROWS}");
    let (primes, scale_bits): (&[u32], _) = match ring {
        4096 => (&[37, 35, 34], 35),
        8192 => (&[60, 40, 40, 60], 40),
        _ => bail!("the ring is {ring}; use 4096 or 8192"),
    };
    let context = Context::new(ParameterSpec::new(ring, primes, scale_bits).build()?, worker.engine)?;
    let secret = Arc::new(SecretKey::generate(&context)?);
    let keys = secret.evaluation_keys(&KeySet::new())?;
    let slots = context.parameters().slots();
    let blocks: Vec<Range<usize>> = (0..rows).step_by(slots).map(|at| at..rows.min(at + slots)).collect();
    let workload = Workload::Batches(REPEATS * blocks.len() * FEATURES);
    let encryptor = Choice::default().encryptor(Arc::clone(&secret).into(), &workload)?;

    let weights: Vec<f64> = (0..FEATURES).map(|at| (at as f64).cos() / FEATURES as f64).collect();
    let column = |at: usize| (0..rows).map(|row| ((row * FEATURES + at) as f64).sin()).collect();
    let columns: Vec<Vec<f64>> = (0..FEATURES).map(column).collect();
    let expected = |row: usize| columns.iter().zip(&weights).map(|(x, weight)| x[row] * weight).sum::<f64>();

    let (mut times, mut error, mut run) = (Vec::new(), 0.0_f64, Run::new(&context));
    for _ in 0..REPEATS {
        run = Run::new(&context);
        let start = Instant::now();
        let scores = worker.client.0.run::<_, _, Error>(
            &Score { blocks: blocks.len(), weights: weights.clone(), sigmoid: None, logit_bound: None },
            &keys,
            &mut run,
            |writer, _| {
                for block in &blocks {
                    let encrypted =
                        columns.par_iter().map(|x| encryptor.encrypt_batch(&x[block.clone()], 1.0));
                    writer.write_ciphertexts(&encrypted.collect::<Result<Vec<_>, _>>()?)?;
                }
                Ok(())
            },
            |reader, _| {
                let mut scores = Vec::new();
                for _ in &blocks {
                    scores.extend(secret.decrypt(&reader.read::<Ciphertext>()?)?);
                }
                Ok(scores)
            },
        )?;
        times.push(start.elapsed().as_secs_f64());
        let errors: Vec<f64> =
            scores.iter().take(rows).enumerate().map(|(row, x)| (x - expected(row)).abs()).collect();
        ensure!(
            scores.len() == rows && errors.iter().all(|&error| error <= TOLERANCE),
            "the scores on a ring of {ring} are not within {TOLERANCE:e} of the plaintext ones; check the server"
        );
        error = errors.into_iter().fold(error, f64::max);
    }
    times.sort_by(f64::total_cmp);
    Ok(json!({ "rows": rows, "seconds": times[REPEATS / 2], "error": error, "run": run }))
}
