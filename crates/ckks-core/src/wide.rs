//! Parameters for one product whose scale is so wide that results are flooded at no cost in digits.
//!
//! At such a scale nearly all of a result's error comes from encoding with doubles, which does not depend on the key.
//! Only the noise of encryption does, so only that is flooded, by the rule of Li, Micciancio, Schultz and Sorrell.
//! The flood is added under encryption, so no double ever holds the noise without it.

use ckks_ring::{Embedding, Row};

use crate::backend::random::gaussians;
use crate::backend::{Handle, Message, Slots};
use crate::noise::{self, TOTAL_STATISTICAL_BITS, TOTAL_TAIL};
use crate::parameters::{FAST_PRIME_BITS, split_bits};
use crate::{Ciphertext, Context, ParameterSpec, Parameters, Result, Security, Totals};

const RING: usize = 8192;
/// The narrowest prime of that ring. Keys are switched only at the scale of a product, where their noise is lost.
const SPECIAL_BITS: u32 = 17;
/// The room for sums that even a small table gets.
const LEAST_ROWS: usize = 1 << 24;
/// No planned scale is as wide as this.
const LEAST_SCALE: f64 = (1u128 << 80) as f64;
/// Statistical security holds for this many totals under one key, or this many coefficients of whole ciphertexts.
const TOTALS: f64 = (1 << 20) as f64;
const COEFFICIENTS: f64 = (1 << 30) as f64;

/// The widest scale that one small ring allows, with room for totals of this many `rows` of values within 1.
///
/// # Errors
/// If that leaves no scale.
pub fn parameters(rows: usize) -> Result<Parameters> {
    let base_bits = Security::default().max_log_qp(RING) - SPECIAL_BITS - FAST_PRIME_BITS;
    // One bit is for the sign, and one for the doubling in `totals`.
    let room = (1.001 * rows as f64).max(LEAST_ROWS as f64).log2().ceil() as u32 + 2;
    ParameterSpec {
        base: split_bits(base_bits),
        levels: vec![FAST_PRIME_BITS],
        special: vec![SPECIAL_BITS],
        ..ParameterSpec::new(RING, &[], base_bits - room)
    }
    .build()
}

/// Whether results under these parameters are flooded.
pub fn is_wide(parameters: &Parameters) -> bool {
    parameters.depth() == 1 && parameters.scale(1) >= LEAST_SCALE
}

/// How many rows of fresh values within 1 are in a total.
#[derive(Clone, Copy, Debug)]
pub struct Rows {
    /// Those that were added as they are.
    pub added: usize,
    /// Those that were multiplied by another first.
    pub multiplied: usize,
}

/// Floods each of `totals` as its `rows` need, if the parameters are wide.
///
/// # Errors
/// If the system gives no randomness.
pub fn flood_totals(totals: Totals, rows: &[Rows]) -> Result<Totals> {
    flood_among(totals, rows, TOTALS)
}

/// As [`flood_totals`], but smaller, under a key that decrypts nothing else.
///
/// # Errors
/// If the system gives no randomness.
pub fn flood_sole_totals(totals: Totals, rows: &[Rows]) -> Result<Totals> {
    flood_among(totals, rows, rows.len() as f64)
}

fn flood_among(mut totals: Totals, rows: &[Rows], released: f64) -> Result<Totals> {
    let parameters = totals.context.parameters();
    if !is_wide(parameters) {
        return Ok(totals);
    }
    let mut deviations = vec![0.0; parameters.ring()];
    let places = deviations.iter_mut().step_by(parameters.ring() / totals.entries.len().next_power_of_two());
    for (place, ((scale, estimate), &rows)) in places.zip(totals.entries.iter_mut().zip(rows)) {
        let deviation = flood_factor(released) * total_noise(parameters, rows);
        *estimate = estimate.with_noise(deviation);
        *place = deviation * *scale;
    }
    totals.handle = flooded(&totals.context, &totals.handle, totals.level, &deviations)?;
    Ok(totals)
}

/// Floods a sum of fresh ciphertexts, each times a weight, if the parameters are wide. `length` is the 2-norm of the
/// weights, with a 1 for each weight that was itself encrypted.
///
/// # Errors
/// If the system gives no randomness.
pub fn flood_weighted_sum(mut sum: Ciphertext, length: f64) -> Result<Ciphertext> {
    let parameters = sum.context.parameters();
    if !is_wide(parameters) {
        return Ok(sum);
    }
    let rescaling = parameters.rounding_noise() / sum.position.scale;
    let deviation = flood_factor(COEFFICIENTS) * (length * fresh_noise(parameters)).hypot(rescaling);
    let coefficient = deviation * sum.position.scale / (parameters.ring() as f64).sqrt();
    sum.handle =
        flooded(&sum.context, &sum.handle, sum.position.level, &vec![coefficient; parameters.ring()])?;
    sum.estimate = sum.estimate.with_noise(deviation);
    Ok(sum)
}

/// The flood's deviation over the noise's, while at most `count` values are released.
fn flood_factor(count: f64) -> f64 {
    TOTAL_TAIL * noise::flood_factor(TOTAL_STATISTICAL_BITS, count)
}

/// The noise of a value under the public key, which is more than under the secret one.
fn fresh_noise(parameters: &Parameters) -> f64 {
    parameters.public_encryption_noise() / parameters.scale(1)
}

/// An added row may have come in a block of its own, with the noise of all its slots. In a product, empty slots have
/// next to none.
fn total_noise(parameters: &Parameters, Rows { added, multiplied }: Rows) -> f64 {
    fresh_noise(parameters) * (parameters.slots() as f64 * added as f64 + 4.0 * multiplied as f64).sqrt()
}

/// `a`, with a Gaussian of the given deviation added to each coefficient.
fn flooded(context: &Context, a: &Handle, level: usize, deviations: &[f64]) -> Result<Handle> {
    let parameters = context.parameters();
    let scale = deviations.iter().copied().fold(1.0, f64::max);
    let mut flood = Row::scratch(parameters.ring()).secret();
    let normals = gaussians(parameters.ring())?;
    for (coefficient, (deviation, normal)) in
        flood.reals_mut().iter_mut().zip(deviations.iter().zip(&*normals))
    {
        *coefficient = deviation * normal;
    }
    // Every backend encodes from slots.
    let slots = parameters.slots();
    let values = Slots::Complex(
        Embedding::new(parameters.ring(), context.kernel()).slots(&flood, scale, slots).into(),
    );
    let message = Message {
        values: &values,
        slots,
        bound: parameters.ring() as f64,
        scale,
        primes: parameters.primes_at(level),
    };
    context.backend().add_plain(a, &context.backend().encode(&message)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Engine, Evaluator, KeySet, SecretKey, Values};

    fn spread(values: impl ExactSizeIterator<Item = f64>) -> f64 {
        let count = values.len() as f64;
        (values.map(|x| x * x).sum::<f64>() / count).sqrt()
    }

    #[test]
    fn every_table_gets_wide_and_secure_parameters_with_room_for_its_sums() {
        for rows in [1, LEAST_ROWS - 1, LEAST_ROWS, 10_000_000, 1 << 29, 1_000_000_000] {
            let parameters = parameters(rows).unwrap();
            assert!(is_wide(&parameters) && parameters.capacity() > 2.0 * rows as f64, "{rows}");
        }
        assert!(!is_wide(&Parameters::fitting(1, 60, 1.0).unwrap()));
    }

    /// Encoding is the same each time, so the difference of two encryptions holds nothing but their noise.
    #[test]
    fn the_flood_is_far_above_the_noise_that_is_measured() {
        let secret =
            SecretKey::generate(&Context::new(parameters(1).unwrap(), Engine::Native).unwrap()).unwrap();
        let evaluator = Evaluator::new(secret.evaluation_keys(&KeySet::new().products().totals()).unwrap());
        let public = secret.public_key().unwrap();
        let fresh = |rows| public.encrypt(&Values::new(&vec![1.0; rows], 1.0)).unwrap();
        let noise_of = |make: &dyn Fn() -> Ciphertext| evaluator.sub(&make(), &make()).unwrap();
        let coefficients =
            |a: &Handle| secret.context.backend().decrypt_coefficients(&secret.handle, a).unwrap();
        // With the root of 2 that a difference adds, this is the rule at 30 bits, for a total at 4 deviations.
        let least_ratio = |count: f64| 4.0 * (6.0 * count * 2f64.powi(30)).sqrt();

        let added = (Rows { added: 1, multiplied: 0 }, &(|| fresh(1)) as &dyn Fn() -> Ciphertext);
        let square = || evaluator.square(&fresh(4096)).unwrap();
        for (rows, make) in [added, (Rows { added: 0, multiplied: 4096 }, &square)] {
            let totals = evaluator.totals(&[(); 32].map(|()| noise_of(make))).unwrap();
            let noise = spread(coefficients(&totals.handle).into_iter().step_by(RING / 32));
            let (many, sole) =
                (flood_totals(totals.clone(), &[rows; 32]), flood_sole_totals(totals, &[rows; 32]));
            for (flooded, released) in [(many.unwrap(), TOTALS), (sole.unwrap(), 32.0)] {
                let flood = spread(coefficients(&flooded.handle).into_iter().step_by(RING / 32));
                assert!(flood > 0.5 * least_ratio(released) * noise, "{rows:?}: {flood:e} over {noise:e}");
                assert!(secret.decrypt_totals(&flooded).unwrap().iter().all(|total| total.value == 0.0));
            }
        }

        let score = || evaluator.weighted_sum(&[(&fresh(4096), 3.0), (&fresh(4096), -4.0)]).unwrap();
        let sum = evaluator.compact(&noise_of(&score)).unwrap();
        let noise = spread(coefficients(&sum.handle).into_iter());
        let flooded = flood_weighted_sum(sum, 5.0).unwrap();
        assert!(spread(coefficients(&flooded.handle).into_iter()) > least_ratio(COEFFICIENTS) * noise);
        assert!(secret.decrypt_within(&flooded, 1e-8).unwrap().iter().all(|&value| value == 0.0));
    }
}
