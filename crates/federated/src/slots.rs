//! Values in the slots of ordinary ciphertexts: for keys of release 0.1, and for those with a spare level.

use ckks_core::internal::Grid;
use ckks_core::{Ciphertext, PublicKey, SecretKey, Values};

use crate::capacity::Kind;
use crate::header::{Header, grid_bits};
use encryptors::{Choice, Result, Scheme, Workload, unfit};

pub(crate) struct Encryptor {
    inner: Box<dyn encryptors::Encryptor>,
    scheme: Scheme,
    grid: Grid,
    slots: usize,
}

impl Encryptor {
    /// One for the update of `header`, which is given its grid.
    pub fn new(key: &PublicKey, choice: Choice, header: &mut Header) -> Result<Self> {
        let (scheme, parameters) = (choice.scheme(), key.context().parameters());
        // An encryptor that multiplies has noise in proportion to the values, which no grid holds.
        header.grid = if scheme.levels() == 0 { grid_bits(parameters, header.samples) } else { 0 };
        let slots = parameters.slots();
        let batches = Kind::ALL.iter().map(|&kind| header.values(kind).div_ceil(slots)).sum();
        let inner = choice.encryptor(key.clone().into(), &Workload::Batches(batches))?;
        Ok(Self { inner, scheme, grid: Grid::new(key.context())?, slots })
    }

    pub fn encrypt(&self, values: &[f64], kind: Kind, header: &Header) -> Result<Vec<Ciphertext>> {
        // Weighting before encrypting keeps the noise from growing with the samples. The bound is
        // public, so it comes from the capacity and the samples, which are too, and never from the weights.
        let factor = kind.factor(header.samples);
        let bound = header.capacity.range(kind) * factor;
        let ciphertexts = fan_out::try_map(values.chunks(self.slots), |batch| {
            let batch: Vec<_> = batch.iter().map(|value| value * factor).collect();
            match header.grid {
                0 => self.inner.encrypt_batch(&batch, bound),
                bits => Ok(self.grid.fill(
                    self.inner.encrypt_batch(&[], 0.0)?,
                    &Values::new(&batch, bound),
                    bits,
                )?),
            }
        })?;
        if ciphertexts.iter().any(|ciphertext| ciphertext.error_bound() > kind.tolerance() * factor) {
            return Err(unfit(
                self.scheme,
                "is too noisy for these ranges; use pool, or keys with smaller ranges",
            ));
        }
        Ok(ciphertexts)
    }
}

pub(crate) fn mean(
    grid: &Grid,
    secret: &SecretKey,
    sum: &Ciphertext,
    kind: Kind,
    header: &Header,
) -> ckks_core::Result<Vec<f64>> {
    let factor = kind.factor(header.samples);
    let terms = header.terms(secret.context().parameters(), kind);
    let (totals, error) = grid.decrypt(secret, sum, terms, kind.tolerance() * factor)?;
    let means = totals.into_iter().map(|total| total / factor);
    Ok(match kind {
        Kind::Float => means.collect(),
        Kind::Integer => means.map(|mean| nearest_integer(mean, error / factor)).collect(),
    })
}

/// A mean within `error` of a half counts as one, so that encoding does not decide a tie.
fn nearest_integer(mean: f64, error: f64) -> f64 {
    let half = mean.floor() + 0.5;
    if (mean - half).abs() <= error { half } else { mean }.round_ties_even()
}
