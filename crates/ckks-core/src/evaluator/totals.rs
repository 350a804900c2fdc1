//! The slot sums of many ciphertexts, in one.
//!
//! The constant coefficient of a plaintext is `2/N` times the sum of its slots' real parts. The packing
//! of Chen, Dai, Kim and Song moves each input's constant coefficient to a place of its own, times `N`,
//! and cancels every other coefficient. For `k` inputs it takes `k + log2(N/k)` automorphisms, where
//! summing each by rotations would take `k log2(N/2)`.

use std::f64::consts::PI;

use super::{Evaluator, empty_sum};
use crate::backend::{Handle, Message, Purpose, Slots};
use crate::keys::{Need, totals_elements};
use crate::wide::is_wide;
use crate::{Ciphertext, Complex64, Error, Result, Totals};

impl Evaluator {
    /// The sum of the real parts of each ciphertext's values, for up to `N` ciphertexts. It uses no
    /// level, and needs room for each sum times `N / slots`: twice the sum, with full slots.
    pub fn totals(&self, inputs: &[Ciphertext]) -> Result<Totals> {
        let backend = self.backend();
        let parameters = self.parameters();
        let ring = parameters.ring();
        ensure!(inputs.len() <= ring, "{} totals do not fit; take {ring} at a time", inputs.len());
        inputs.iter().try_for_each(|a| self.check(a).map(drop))?;
        let level = inputs.iter().map(|a| a.position.level).min().ok_or_else(empty_sum)?;
        let primes = parameters.primes_at(level);
        // Key switching adds the same noise at any scale, so every input is scaled up to near the largest.
        // Wide parameters have too narrow a special prime for any scale below a product's.
        let least_scale =
            if is_wide(parameters) && level > 0 { parameters.scale(level).powi(2) } else { 0.0 };
        let top_scale = inputs.iter().map(|a| a.position.scale).fold(least_scale, f64::max);
        let prepare = |a: &Ciphertext| {
            let factor = (top_scale / a.position.scale).floor();
            let scale = a.position.scale * factor * (ring / a.slots()) as f64;
            let switching = self.context.mean_switching_noise(level) * (ring as f64).sqrt() / scale;
            let estimate = a.estimate.summed(a.len(), a.slots()).with_noise(switching);
            let capacity = parameters.capacity_at(level, scale);
            if estimate.reach() >= capacity {
                return Err(Error::Range { bound: estimate.reach(), capacity, level: a.level() });
            }
            Ok((backend.weighted_sum(&[(&a.handle, factor)], primes)?, (scale, estimate)))
        };
        let (mut packed, entries): (Vec<_>, Vec<_>) = fan_out::try_map(inputs, prepare)?.into_iter().unzip();

        let mut places = inputs.len().next_power_of_two();
        for element in totals_elements(ring) {
            let key = self.switching_key(Need::Totals, Purpose::Automorphism(element))?;
            // The automorphism negates X^shift and keeps its even powers.
            let shift = (places > 1).then(|| self.monomial(ring / (element - 1), primes)).transpose()?;
            places = places.div_ceil(2);
            let merge = |index: usize| {
                let even = &packed[index];
                let (sum, difference) = match packed.get(index + places).zip(shift.as_ref()) {
                    None => (even.clone(), even.clone()),
                    Some((odd, shift)) => {
                        let odd = backend.mul_plain(odd, shift)?;
                        (backend.add(even, &odd)?, backend.sub(even, &odd)?)
                    }
                };
                backend.add_into(backend.automorphism(&difference, element, &key)?, &sum)
            };
            packed = fan_out::try_map(0..places, merge)?;
        }
        let handle = packed.pop().ok_or_else(empty_sum)?;
        Ok(Totals { context: self.context.clone(), key: self.key, handle, level, entries })
    }

    /// `a X^(N/2)`, which is `i a` in even slots and `-i a` in odd ones.
    pub(super) fn quarter_turn(&self, a: &Handle, primes: usize) -> Result<Handle> {
        self.backend().mul_plain(a, &self.monomial(self.parameters().slots(), primes)?)
    }

    /// The plaintext `X^power`, from its value in each slot.
    fn monomial(&self, power: usize, primes: usize) -> Result<Handle> {
        let ring = self.parameters().ring();
        let exponents = std::iter::successors(Some(power), |exponent| Some(exponent * 3 % (2 * ring)));
        // The slots of X^power repeat as soon as the powers of 3 do, modulo 2N / power.
        let slots = (ring / 2 / power).max(2);
        let values = exponents.take(slots).map(|exponent| Complex64::cis(PI * exponent as f64 / ring as f64));
        let values = Slots::Complex(values.collect());
        self.backend().encode(&Message { values: &values, slots, bound: 1.0, scale: 1.0, primes })
    }
}
