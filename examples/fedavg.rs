//! FedAvg of a logistic model over 20 sites, under encryption and in plaintext, on the Wisconsin breast
//! cancer table. It fails unless the two runs end at the same accuracy.
//!
//!     cargo run --release --example fedavg

use anyhow::{Context as _, Result, ensure};
use ckks_core::{Context, Engine, SecretKey};
use federated::{Capacity, Dtype, Site, Sum, Tensor, Update, Weights};

const SITES: usize = 20;
const ROUNDS: usize = 10;
const LOCAL_STEPS: usize = 5;
const LEARNING_RATE: f64 = 0.1;

struct Patient {
    /// The last is 1, for the intercept.
    features: Vec<f64>,
    malignant: bool,
}

/// A site's weights, and the number of samples behind them.
type Local = (Vec<f64>, u64);

fn main() -> Result<()> {
    let patients = patients()?;
    let (mut sites, mut held_out) = (vec![Vec::new(); SITES], Vec::new());
    for (row, patient) in patients.iter().enumerate() {
        // Sites of unequal size, so that the weighting matters.
        let site = (row * SITES * SITES / patients.len()).isqrt();
        if row % 5 == 4 { held_out.push(patient) } else { sites[site].push(patient) }
    }

    let capacity = Capacity::default();
    let secret = SecretKey::generate(&Context::new(capacity.parameters()?, Engine::Native)?)?;
    let site = Site::new(secret.public_key()?, capacity)?;

    let start = vec![0.0; patients[0].features.len()];
    let (mut plain, mut encrypted) = (start.clone(), start);
    let round =
        |model: &[f64]| -> Vec<Local> { sites.iter().map(|patients| train(model, patients)).collect() };
    println!("round  plaintext  encrypted  largest gap in a weight");
    for number in 1..=ROUNDS {
        plain = plain_mean(&round(&plain));
        encrypted = encrypted_mean(&round(&encrypted), &site, &secret)?;
        let gap = plain.iter().zip(&encrypted).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
        let [left, right] = [&plain, &encrypted].map(|model| 100.0 * accuracy(model, &held_out));
        println!("{number:5}  {left:8.2}%  {right:8.2}%  {gap:.1e}");
        ensure!(gap <= 1e-5, "the models have drifted apart");
    }
    ensure!(accuracy(&plain, &held_out) == accuracy(&encrypted, &held_out), "the accuracies differ");
    println!("both runs end at the same accuracy on {} held-out patients", held_out.len());
    Ok(())
}

fn encrypted_mean(locals: &[Local], site: &Site, secret: &SecretKey) -> Result<Vec<f64>> {
    // Each site, with the public key.
    let mut updates = Vec::new();
    for (model, samples) in locals {
        let (mut weights, mut update) = (Weights::new("the local model"), Vec::new());
        weights.tensors.insert("weight".into(), Tensor::new(Dtype::F64, &[model.len()], model)?);
        site.encrypt(&weights, *samples, &mut update, "the update")?;
        updates.push(update);
    }
    // The aggregator, with no key.
    let mut sum = Vec::new();
    Sum::of(updates.iter().map(|update| Update::new(&update[..], "an update", Engine::Native)))?
        .write(&mut sum, "the sum")?;
    // The key's owner, who is given only the sum.
    let mean = Update::new(&sum[..], "the sum", Engine::Native)?.decrypt(secret)?;
    Ok(mean.tensors["weight"].values().collect())
}

fn plain_mean(locals: &[Local]) -> Vec<f64> {
    let total: u64 = locals.iter().map(|(_, samples)| samples).sum();
    let weighted = |i: usize| locals.iter().map(|(model, samples)| model[i] * *samples as f64).sum::<f64>();
    (0..locals[0].0.len()).map(|i| weighted(i) / total as f64).collect()
}

/// A few steps of gradient descent on one site's patients.
fn train(model: &[f64], patients: &[&Patient]) -> Local {
    let mut model = model.to_vec();
    for _ in 0..LOCAL_STEPS {
        let before = model.clone();
        for patient in patients {
            let residual = 1.0 / (1.0 + (-logit(&before, patient)).exp()) - f64::from(patient.malignant);
            let step = LEARNING_RATE * residual / patients.len() as f64;
            model.iter_mut().zip(&patient.features).for_each(|(weight, x)| *weight -= step * x);
        }
    }
    (model, patients.len() as u64)
}

fn logit(model: &[f64], patient: &Patient) -> f64 {
    model.iter().zip(&patient.features).map(|(weight, x)| weight * x).sum()
}

fn accuracy(model: &[f64], patients: &[&Patient]) -> f64 {
    let right = patients.iter().filter(|patient| (logit(model, patient) > 0.0) == patient.malignant);
    right.count() as f64 / patients.len() as f64
}

/// Features are standardised over the whole table, standing in for units that real sites would agree on.
fn patients() -> Result<Vec<Patient>> {
    let table = analytics::sample::breast_cancer()?;
    let (labels, rows) = (table.labels("diagnosis")?, table.rows() as f64);
    let malignant = labels.position("M").context("no patient has the diagnosis M")?;
    let standardise = |values: &[f64]| -> Vec<f64> {
        let mean = values.iter().sum::<f64>() / rows;
        let deviation = (values.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / rows).sqrt();
        values.iter().map(|x| (x - mean) / deviation).collect()
    };
    let columns: Vec<_> = table.numeric().0.iter().map(|column| standardise(column.values)).collect();
    let patient = |row: usize| Patient {
        features: columns.iter().map(|column| column[row]).chain([1.0]).collect(),
        malignant: labels.rows[row] == Some(malignant),
    };
    Ok((0..table.rows()).map(patient).collect())
}
