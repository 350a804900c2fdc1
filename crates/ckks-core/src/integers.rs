//! Whole numbers in a polynomial's coefficients, on which linear work is exact.
//!
//! Each number is multiplied by a power of two, its unit, so that the noise lies below it, as in BFV. Sums with whole
//! weights keep that so, while the noise stays within half a unit. Decryption then takes it off on integers, before any
//! float is made, so what comes out is a function of the numbers alone.
//!
//! A [`Ciphertext`] holds `N` such numbers. Its scale is the unit, and its bound is that of a coefficient, so an
//! [`Evaluator`](crate::Evaluator) may add such ciphertexts and give them whole weights, and do nothing else.

use std::sync::Arc;

use ckks_ring::{Lift, MAX_PRIME_BITS, Prime, Row};

use crate::backend::{Poly, Residues, Role};
use crate::ciphertext::Position;
use crate::noise::{Estimate, rounding};
use crate::parameters::split_bits;
use crate::security::LOG_RINGS;
use crate::shape::Shape;
use crate::{Ciphertext, Context, Error, ParameterSpec, Parameters, Result, SecretKey, Security, Values};

/// A coefficient's noise is a sum of thousands of small terms, so it passes 9.5 deviations with probability under 2^-64.
/// The rest is for the error of doubles.
const TAIL: f64 = 10.0;
/// The bits that one conversion to a double gets right, with room to spare.
const BITS_A_PASS: f64 = 40.0;
/// A ring of 2^10 has no room for a special prime.
const LEAST_RING: usize = 2048;

/// The arithmetic on such ciphertexts that an evaluator lacks.
pub struct Integers {
    context: Context,
    primes: Vec<Prime>,
}

/// How large the numbers and their noise are.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    /// The largest magnitude of a number.
    pub bound: f64,
    /// The noise, as a multiple of a fresh encryption's.
    pub growth: f64,
}

impl Extent {
    /// The bits of the least unit that the noise stays within half of, under either key.
    pub fn unit_bits(self, parameters: &Parameters) -> u32 {
        let fresh = parameters.public_encryption_noise() / (parameters.ring() as f64).sqrt();
        (2.0 * TAIL * fresh * self.growth).log2().ceil() as u32
    }

    /// The bits of modulus that are left over with this unit. They are negative if the numbers do not fit.
    pub fn spare_bits(self, parameters: &Parameters, unit_bits: u32) -> f64 {
        let capacity = parameters.capacity_at(parameters.top_level(), f64::from(unit_bits).exp2());
        (capacity / self.reach()).log2()
    }

    /// The smallest parameters on which such numbers decrypt exactly.
    ///
    /// # Errors
    /// If there are none.
    pub fn parameters(self) -> Result<Parameters> {
        let bits = |ring| {
            let unit_bits = self.unit_bits(&linear_spec(ring, 0).build()?);
            Ok(f64::from(unit_bits) + (2.0 * self.reach()).log2())
        };
        linear_parameters(LEAST_RING, bits)
    }

    /// The noise counts too, and so does the slack in what an evaluator tracks.
    fn reach(self) -> f64 {
        1.001 * self.bound + 2.0
    }
}

/// Parameters with no level, on the smallest ring that allows a modulus of `bits(ring)`.
pub(crate) fn linear_parameters(
    least_ring: usize,
    bits: impl Fn(usize) -> Result<f64>,
) -> Result<Parameters> {
    let security = Security::default();
    for ring in LOG_RINGS.map(|log_ring| 1 << log_ring).filter(|&ring| ring >= least_ring) {
        let least = bits(ring)?;
        let most = (security.max_log_qp(ring) - special_bits(ring)).min(MAX_MODULUS_BITS);
        // Primes fall a little short of their powers of two.
        for bits in least.ceil() as u32..=most {
            let parameters = linear_spec(ring, bits).build()?;
            if (2.0 * parameters.capacity_at(0, 1.0)).log2() > least {
                return Ok(parameters);
            }
        }
    }
    Err(Error::Parameters("the numbers are too large for any ring; use smaller ones".into()))
}

/// Past this, a scaled number is no finite double.
const MAX_MODULUS_BITS: u32 = 900;

/// Its special prime switches no key. SEAL needs one, and it makes the public key's encryptions quieter.
fn linear_spec(ring: usize, bits: u32) -> ParameterSpec {
    let special = special_bits(ring);
    ParameterSpec {
        base: split_bits(bits.max(special + 4)),
        special: vec![special],
        ..ParameterSpec::new(ring, &[], 16)
    }
}

/// Every ring has a prime of this size.
fn special_bits(ring: usize) -> u32 {
    ring.ilog2() + 7
}

/// The arithmetic of each prime that a fresh ciphertext has. Parameters have no prime that does not suit their ring.
pub(crate) fn data_primes(context: &Context) -> Vec<Prime> {
    let parameters = context.parameters();
    let prime = |&q| Prime::new(q, parameters.ring(), context.kernel());
    parameters.primes()[..parameters.data_primes()].iter().filter_map(prime).collect()
}

/// The polynomial whose first coefficients are nearest to `values` times `scale`.
pub(crate) fn coefficients(context: &Context, values: &[f64], bound: f64, scale: f64) -> Result<Lift> {
    let ring = context.parameters().ring();
    ensure!(values.len() <= ring, "{} values do not fit in {ring} coefficients; split them", values.len());
    Values::new(values, bound).check_bound(context)?;
    let mut row = Row::scratch(ring).secret();
    let (used, rest) = row.reals_mut().split_at_mut(values.len());
    used.iter_mut().zip(values).for_each(|(real, value)| *real = value * scale);
    rest.fill(0.0);
    Ok(Lift::from_reals(row, bound * scale, context.kernel()))
}

impl Integers {
    /// The arithmetic for ciphertexts of `context`.
    pub fn new(context: &Context) -> Self {
        Self { context: context.clone(), primes: data_primes(context) }
    }

    /// Adds the whole numbers nearest to `values` to a fresh encryption of zero.
    ///
    /// # Errors
    /// If the values are past their bound, or that is past the modulus.
    pub fn fill(&self, zero: Ciphertext, values: &[f64], bound: f64, unit_bits: u32) -> Result<Ciphertext> {
        let (parameters, unit) = (self.context.parameters(), f64::from(unit_bits).exp2());
        let noise = zero.estimate.noise * zero.position.scale / (parameters.ring() as f64).sqrt() / unit;
        let empty = Ciphertext {
            position: Position { scale: unit, ..zero.position },
            shape: Shape { slots: parameters.slots(), len: parameters.slots() },
            estimate: Estimate { bound: 0.0, noise, error: TAIL * noise },
            ..zero
        };
        self.add(empty, values, bound)
    }

    /// Adds the whole numbers nearest to `values` to the first numbers of `a`.
    ///
    /// # Errors
    /// As [`Integers::fill`].
    pub fn add(&self, a: Ciphertext, values: &[f64], bound: f64) -> Result<Ciphertext> {
        let estimate = Estimate { bound: a.estimate.bound + bound.round_ties_even(), ..a.estimate };
        let sum = Ciphertext { estimate, ..a }.in_range()?;
        let unit_bits = sum.position.scale.log2().round() as u32;
        self.change(sum, |Residues { polys, .. }| {
            let words = (0..unit_bits).step_by(MAX_PRIME_BITS as usize);
            let factors = words.map(|done| 1 << (unit_bits - done).min(MAX_PRIME_BITS));
            let plain = factors.fold(coefficients(&self.context, values, bound, 1.0)?, Lift::times);
            for (prime, row) in self.primes.iter().zip(&mut polys[0]) {
                prime.add_assign(row, &plain.residues(prime).secret());
            }
            Ok(())
        })
    }

    /// Moves each number down by `places`. The first ones come last, negated. It needs no key, and adds no noise.
    ///
    /// # Errors
    /// If `a` has other parameters.
    pub fn shift(&self, a: &Ciphertext, places: usize) -> Result<Ciphertext> {
        self.change(a.clone(), |Residues { polys, seed }| {
            let ring = self.context.parameters().ring();
            ensure!((1..ring).contains(&places), "cannot shift by {places}; use 1 to {}", ring - 1);
            for (i, prime) in self.primes[..a.primes()].iter().enumerate() {
                let monomial = prime.monomial(2 * ring - places);
                polys.iter_mut().for_each(|poly| poly[i] = prime.dot(&[(&poly[i], &monomial)]));
            }
            *seed = None;
            Ok(())
        })
    }

    /// `a`, after `change` has worked on its residues. A rehearsal has none.
    fn change(&self, a: Ciphertext, change: impl FnOnce(&mut Residues) -> Result<()>) -> Result<Ciphertext> {
        self.context.require_same(&a.context)?;
        let backend = self.context.backend();
        if backend.is_outline() {
            return Ok(a);
        }
        let shared = backend.export(&a.handle, Role::Ciphertext)?;
        // Unless another handle has them too, the residues then need no copy.
        drop(a.handle);
        let mut residues = Arc::unwrap_or_clone(shared);
        change(&mut residues)?;
        Ok(Ciphertext { handle: backend.import(residues, Role::Ciphertext)?, ..a })
    }

    /// All `N` numbers of `a`, which are within `bound`. Nothing that `a` states of itself is used.
    ///
    /// # Errors
    /// If `a` is under another key, or holds anything else.
    pub fn decrypt(
        &self,
        secret: &SecretKey,
        a: &Ciphertext,
        bound: f64,
        unit_bits: u32,
    ) -> Result<Vec<f64>> {
        a.require_under(&secret.context, secret.id)?;
        self.context.require_same(&a.context)?;
        let unit = f64::from(unit_bits).exp2();
        let primes = enough(&self.primes[..a.primes()], Extent { bound, growth: 1.0 }.reach() * unit);
        let multiples = multiples(primes, secret, a, unit)?;
        let numbers = Vec::from_iter(multiples.reals().iter().map(|real| real * unit.recip()));
        let limit = bound * (1.0 + 1e-9);
        match numbers.iter().position(|number| number.abs() > limit) {
            Some(position) => Err(Error::Implausible { position, bound }),
            None => Ok(numbers),
        }
    }
}

fn modulus(primes: &[Prime]) -> f64 {
    primes.iter().map(|prime| prime.modulus().0 as f64).product()
}

/// As few of the first `primes` as hold this magnitude, or else all.
fn enough(primes: &[Prime], magnitude: f64) -> &[Prime] {
    let mut prefixes = (1..primes.len()).map(|count| &primes[..count]);
    prefixes.find(|few| modulus(few) > 2.0 * magnitude).unwrap_or(primes)
}

/// The coefficients of a polynomial in NTT form, as floats.
pub(crate) fn reals(primes: &[Prime], poly: Poly) -> Result<Row> {
    Lift::reals_from_residues(primes.iter().zip(poly).collect()).ok_or(Error::WrongContext)
}

/// The multiples of `unit` that are nearest to the coefficients of `c0 + c1 s`, as floats.
pub(crate) fn multiples(primes: &[Prime], secret: &SecretKey, a: &Ciphertext, unit: f64) -> Result<Row> {
    let key = secret.context.backend().export(&secret.handle, Role::SecretKey)?;
    let masked = a.context.backend().export(&a.handle, Role::Ciphertext)?;
    let unmask = |(i, prime): (usize, &Prime)| {
        let mut row = masked.polys[0][i].clone().secret();
        prime.add_dot(&mut row, &[(&masked.polys[1][i], &key.polys[0][i])]);
        row
    };
    nearest_multiples(primes, primes.iter().enumerate().map(unmask).collect(), unit)
}

/// The multiples of `unit` that are nearest to the coefficients of `noisy`, as floats. Its rows are secret.
fn nearest_multiples(primes: &[Prime], noisy: Poly, unit: f64) -> Result<Row> {
    let (mut bound, kernel, round) = (modulus(primes), primes[0].kernel(), rounding(unit));
    let rounded = |poly: Poly| -> Result<Row> {
        let mut row = reals(primes, poly)?;
        kernel.vectorise(
            #[inline(always)]
            || row.reals_mut().iter_mut().for_each(|real| *real = round(*real)),
        );
        Ok(row)
    };
    if bound.log2() < f64::from(f64::MANTISSA_DIGITS) {
        return rounded(noisy);
    }
    let minus = |primes: &[Prime], poly: &Poly, lift: &Lift| -> Poly {
        let row = |(prime, row): (&Prime, &Row)| prime.sub(row, &lift.residues(prime).secret()).secret();
        primes.iter().zip(poly).map(row).collect()
    };
    // A double holds only a coefficient's top bits, so each pass takes those off, until the noise alone is left.
    // What is left fits fewer primes each time.
    let mut rest = noisy.clone();
    for _ in 0..((bound / unit).log2() / BITS_A_PASS).ceil() as usize {
        let top = Lift::from_reals(rounded(rest.clone())?, bound, kernel);
        bound = bound / BITS_A_PASS.exp2() + unit;
        rest = minus(enough(&primes[..rest.len()], bound), &rest, &top);
    }
    let (noise, _) = Lift::with_reals(primes.iter().zip(rest).collect()).ok_or(Error::WrongContext)?;
    reals(primes, minus(primes, &noisy, &noise))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Engine, Evaluator};

    /// One weight on one ciphertext grows the noise by all that the extent allows.
    #[test]
    fn numbers_come_back_exactly_under_any_noise_and_not_with_a_smaller_unit() {
        for (engine, weight_bits) in
            Engine::available().into_iter().flat_map(|e| [0, 3, 30, 100].map(|w| (e, w)))
        {
            let weight = f64::from(weight_bits).exp2();
            let extent = Extent { bound: 1001.0 * weight, growth: weight };
            let context = Context::new(extent.parameters().unwrap(), engine).unwrap();
            let (secret, integers) = (SecretKey::generate(&context).unwrap(), Integers::new(&context));
            let public = secret.public_key().unwrap();
            let values = Vec::from_iter((0..context.parameters().ring()).map(|i| (i % 2001) as f64 - 1000.0));
            let run = |unit_bits| {
                let zero = public.encrypt(&Values::new(&[], 0.0))?;
                let moved = integers.shift(&integers.fill(zero, &values, 1000.0, unit_bits)?, 2)?;
                let sum =
                    Evaluator::new(public.clone()).mul_scalar(&integers.add(moved, &[1.0], 1.0)?, weight)?;
                integers.decrypt(&secret, &sum, extent.bound, unit_bits)
            };
            let mut want = [&values[2..], &[-values[0], -values[1]]].concat();
            want[0] += 1.0;
            want.iter_mut().for_each(|number| *number *= weight);

            let unit_bits = extent.unit_bits(context.parameters());
            assert!(
                (0.0..1.1).contains(&extent.spare_bits(context.parameters(), unit_bits)) || weight_bits == 0
            );
            let first = run(unit_bits).unwrap();
            assert!((0..8).all(|_| run(unit_bits).unwrap() == first), "{weight_bits}");
            // A number past 2^53 comes out as a double near it.
            let is_right = |(got, want): (&f64, &f64)| (got - want).abs() <= 1e-14 * want.abs();
            assert!(first.iter().zip(&want).all(is_right), "{weight_bits}");
            assert!(weight_bits > 30 || !run(unit_bits - 4).is_ok_and(|got| got == want), "{weight_bits}");
        }
    }

    #[test]
    fn the_last_bit_of_a_wide_number_does_not_depend_on_the_noise() {
        // The sum is halfway between two doubles, so any trace of the noise would decide how it rounds.
        let extent = Extent { bound: 2f64.powi(81), growth: 1.0 };
        let context = Context::new(extent.parameters().unwrap(), Engine::Native).unwrap();
        let (secret, integers) = (SecretKey::generate(&context).unwrap(), Integers::new(&context));
        let (ring, unit_bits) = (context.parameters().ring(), extent.unit_bits(context.parameters()));
        let [large, half] = [80, 27].map(|bits| vec![2f64.powi(bits); ring]);
        let zero = secret.encrypt(&Values::new(&[], 0.0)).unwrap();
        let sum = integers.add(integers.fill(zero, &large, large[0], unit_bits).unwrap(), &half, half[0]);
        let got = integers.decrypt(&secret, &sum.unwrap(), extent.bound, unit_bits).unwrap();
        assert!(got.iter().all(|&number| number == got[0]) && (got[0] / large[0] - 1.0).abs() < 1e-15);
    }

    #[test]
    fn every_ring_has_parameters() {
        for bits in (1..440).step_by(13) {
            let extent = Extent { bound: 255.0 * 2f64.powi(bits), growth: 2f64.powi(bits - 1) };
            let parameters = extent.parameters().unwrap();
            assert!(extent.spare_bits(&parameters, extent.unit_bits(&parameters)) >= 0.0, "{bits}");
        }
        assert!(Extent { bound: 1e300, growth: f64::INFINITY }.parameters().is_err());
    }
}
