//! Sums of fresh ciphertexts that decrypt with no noise at all.
//!
//! Each plaintext's coefficients are multiples of a power of two, and so are those of the sum. While the noise in
//! a coefficient is below half of that, rounding takes it off exactly, as in BFV. That happens on integers, before
//! any float is made, so the values are a function of the plaintexts alone, whatever their size.

use ckks_ring::{Embedding, Lift, Prime, Row};

use crate::backend::{Residues, Role};
use crate::ciphertext::Position;
use crate::integers::multiples;
use crate::keys::Unrounded;
use crate::noise::{Estimate, rounding};
use crate::{Ciphertext, Context, Error, Parameters, Result, SecretKey, Values};

/// A coefficient's noise is a sum of thousands of uniform terms, so it passes this many deviations with
/// probability under 2^-64.
const TAIL: f64 = 9.5;

/// Encodes on a grid of coefficients, and decrypts to it.
pub struct Grid {
    context: Context,
    primes: Vec<Prime>,
    embedding: Embedding,
}

/// What the key's holder knows of a sum without asking whoever added it up.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    /// How many encryptions under the public key are in it.
    pub count: usize,
    /// Their bounds together.
    pub bound: f64,
    /// The bits of the finest grid among them.
    pub bits: u32,
    /// The spacings of their grids together are at most this.
    pub spacing: f64,
}

impl Grid {
    /// Builds its tables.
    ///
    /// # Errors
    /// If a prime does not suit the ring.
    pub fn new(context: &Context) -> Result<Self> {
        let ring = context.parameters().ring();
        let primes = context.parameters().primes().iter().map(|&q| Prime::new(q, ring, context.kernel()));
        let primes = primes.collect::<Option<_>>().ok_or(Error::WrongContext)?;
        Ok(Self { context: context.clone(), primes, embedding: Embedding::new(ring, context.kernel()) })
    }

    /// The bits of the coarsest grid that moves no value by more than `error`.
    pub fn bits_within(parameters: &Parameters, error: f64) -> u32 {
        (error * fresh(parameters).scale / parameters.slots() as f64).log2() as u32
    }

    /// The bits of the finest grid on which a sum of `count` encryptions decrypts exactly.
    pub fn bits_for(parameters: &Parameters, count: usize) -> u32 {
        let deviation =
            parameters.public_encryption_noise() * (count as f64 / parameters.ring() as f64).sqrt();
        (2.0 * TAIL * deviation).log2().ceil() as u32
    }

    /// Adds `values` to a fresh encryption of zero, in coefficients that are multiples of `2^bits`.
    ///
    /// # Errors
    /// If the values are past their bound, or that is past the modulus.
    pub fn fill(&self, zero: Ciphertext, values: &Values<'_>, bits: u32) -> Result<Ciphertext> {
        self.context.require_same(&zero.context)?;
        let backend = self.context.backend();
        let (shape, _) = values.validate(&self.context)?;
        let scale = zero.position.scale / f64::from(bits).exp2();
        let message = values.message(shape, zero.primes(), scale);
        let estimate = zero.estimate.plus(Estimate::encoded(self.context.parameters(), message.bound, scale));
        let filled = Ciphertext { shape, estimate, ..zero }.in_range()?;

        let coefficients = self.embedding.coefficients(|j| message.slot(j), scale);
        let plain =
            Lift::from_reals(coefficients, message.bound * scale, self.context.kernel()).times(1 << bits);
        let zero = backend.export(&filled.handle, Role::Ciphertext)?;
        let add = |(prime, row): (&Prime, &Row)| prime.add(row, &plain.residues(prime).secret());
        let polys = vec![self.primes.iter().zip(&zero.polys[0]).map(add).collect(), zero.polys[1].clone()];
        Ok(Ciphertext { handle: backend.import(Residues { polys, seed: None }, Role::Ciphertext)?, ..filled })
    }

    /// The values of a sum of `terms`, each within `tolerance`, and what they are typically within.
    ///
    /// # Errors
    /// If `sum` states a scale, a bound or a noise that those terms cannot have, or cannot hold `tolerance`.
    pub fn decrypt(
        &self,
        secret: &SecretKey,
        sum: &Ciphertext,
        terms: Terms,
        tolerance: f64,
    ) -> Result<(Vec<f64>, f64)> {
        sum.require_under(&secret.context, secret.id)?;
        self.context.require_same(&sum.context)?;
        let (scale, estimate) = terms.measure(sum).ok_or_else(|| {
            Error::Argument(
                "it states another scale, bound or noise than its terms have; add them up again".into(),
            )
        })?;
        let room = tolerance - estimate.decoded_error();
        if room <= 0.0 {
            return Err(Error::Argument(
                "it is too noisy to keep its precision; encrypt its terms again".into(),
            ));
        }
        let multiples = multiples(&self.primes[..sum.primes()], secret, sum, f64::from(terms.bits).exp2())?;
        let values = Unrounded(self.embedding.slots(&multiples, scale, sum.len()));
        let limit = estimate.bound + estimate.decoded_error();
        if let Some(position) = values.0.iter().position(|value| value.re.abs() > limit) {
            return Err(Error::Implausible { position, bound: estimate.bound });
        }
        // This takes off what encoding added, so that zeros are zeros.
        let round = rounding(estimate.step().min((2.0 * room).log2().floor().exp2()));
        Ok((values.0.iter().map(|value| round(value.re)).collect(), estimate.step()))
    }
}

impl Terms {
    /// The scale and the estimate of their sum, if what `sum` states agrees with those.
    fn measure(self, sum: &Ciphertext) -> Option<(f64, Estimate)> {
        let parameters = sum.context.parameters();
        let fresh = fresh(parameters);
        let noise = parameters.public_encryption_noise() / fresh.scale;
        let encoded = Estimate::encoded(parameters, self.bound, fresh.scale / self.spacing);
        let estimate = encoded.with_noise(noise * self.count as f64);
        let (position, estimate, least_noise) = if sum.position.matches(fresh) {
            (fresh, estimate, noise * (self.count as f64).sqrt())
        } else {
            // A term may be an encryption of ones times its values, which is on no grid.
            let product = Position::product(parameters, fresh.level).ok().filter(|_| self.bits == 0)?;
            (product, Estimate::encoded(parameters, 1.0, fresh.scale).with_noise(noise).times(estimate), 0.0)
        };
        let stated = sum.estimate;
        let least_error = Estimate::default().with_noise(stated.noise.min(least_noise)).error;
        let agrees = sum.position.matches(position)
            && sum.slots() == parameters.slots()
            && (stated.bound / self.bound - 1.0).abs() < 1e-9
            && (0.99 * least_noise..=2.0 * estimate.noise).contains(&stated.noise)
            && (least_error..=2.0 * estimate.error).contains(&stated.error);
        agrees.then_some((position.scale, estimate))
    }
}

fn fresh(parameters: &Parameters) -> Position {
    Position::fresh(parameters, parameters.depth())
}
