//! What is known of a ciphertext without the key: how large its values are, and how wrong.

use std::f64::consts::PI;

use crate::parameters::bootstrap::{Profile, ratio};
use crate::{Context, Error, Parameters, Result};

/// The variance of one coefficient of fresh noise.
pub(crate) const NOISE_VARIANCE: f64 = 10.5;

/// The heaviest noise in a slot is a product of two complex Gaussians, which passes this many times
/// its root mean square with probability 2^-32.
pub(crate) const TAIL: f64 = 12.0;

/// A total is one coefficient, whose noise is Gaussian. That passes this many deviations with probability 2^-32.
pub(crate) const TOTAL_TAIL: f64 = 6.4;

/// The bits of statistical security that totals and scores are flooded to.
pub(crate) const TOTAL_STATISTICAL_BITS: u32 = 30;

/// The error of encoding or decoding with doubles, relative to the largest value.
const FLOAT_ERROR: f64 = 2.0 * f64::EPSILON;

/// A decrypted number, and how far off it typically is.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Approximate {
    /// The number.
    pub value: f64,
    /// The root mean square of its error.
    pub noise: f64,
}

impl Approximate {
    /// A number with an error of about `noise`.
    pub fn new(value: f64, noise: f64) -> Self {
        Self { value, noise }
    }

    /// The value with only the decimal digits that noise has not reached.
    pub fn rounded(self) -> f64 {
        let place = (6.0 * self.noise).log10().ceil();
        let units = (self.value / 10f64.powf(place)).round();
        let rounded = match place {
            _ if !self.noise.is_normal() || units.is_nan() || units.abs() >= 2f64.powi(53) => self.value,
            // These powers of ten are exact, so the result is the double nearest to the decimal.
            -22.0..0.0 => units / 10f64.powi(-place as i32),
            _ => format!("{units}e{place}").parse().unwrap_or(self.value),
        };
        rounded + 0.0 // Turns -0 into 0.
    }
}

/// Sizes in any one slot, in the units of the values. It follows from declared bounds alone, so it is public.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Estimate {
    /// The true value's magnitude is at most this.
    pub bound: f64,
    /// The root mean square of the error, if separate ciphertexts have independent errors.
    pub noise: f64,
    /// The error is at most this, however errors line up.
    pub error: f64,
}

impl Estimate {
    /// Values up to `bound`, rounded to integer coefficients at `scale`.
    pub fn encoded(parameters: &Parameters, bound: f64, scale: f64) -> Self {
        // Rounding is not random: for a few small values, every coefficient errs the same way.
        let ring = parameters.ring() as f64;
        Self { bound, noise: (ring / 12.0).sqrt() / scale, error: ring / 2.0 / scale }
            .with_noise(bound * FLOAT_ERROR)
    }

    /// A constant, rounded to an integer at `scale`.
    pub fn constant(value: f64, scale: f64) -> Self {
        let off = ((value * scale).round() - value * scale).abs() / scale + value.abs() * FLOAT_ERROR;
        Self { bound: value.abs(), noise: off, error: off }
    }

    /// After new, independent noise with this root mean square.
    pub fn with_noise(self, noise: f64) -> Self {
        self.plus(Self { bound: 0.0, noise, error: TAIL * noise })
    }

    /// After the values, with their errors, are multiplied by something within `drift` of 1.
    pub fn with_drift(self, drift: f64) -> Self {
        self.plus(Self { bound: 0.0, noise: self.bound * drift, error: self.reach() * drift })
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            bound: self.bound + other.bound,
            noise: self.noise.hypot(other.noise),
            error: self.error + other.error,
        }
    }

    pub fn times(self, other: Self) -> Self {
        Self {
            bound: self.bound * other.bound,
            noise: self.bound * other.noise + other.bound * self.noise + self.noise * other.noise,
            error: self.bound * other.error + other.bound * self.error + self.error * other.error,
        }
    }

    /// The sum of `slots` slots, of which `values` are not padding.
    pub fn summed(self, values: usize, slots: usize) -> Self {
        let slots = slots as f64;
        Self {
            bound: self.bound * values as f64,
            noise: self.noise * slots.sqrt(),
            error: self.error * slots,
        }
    }

    /// The largest magnitude with the error included, which the modulus must hold.
    pub fn reach(self) -> f64 {
        self.bound + self.error
    }

    /// The power of two that decrypted values are rounded to a multiple of. Noise stays within half of it, so
    /// a value that is such a multiple comes back exactly.
    pub fn step(self) -> f64 {
        self.step_past(TAIL)
    }

    /// The same for a total.
    pub fn total_step(self) -> f64 {
        self.step_past(TOTAL_TAIL)
    }

    fn step_past(self, tail: f64) -> f64 {
        // An error that is not random has no tail, so its bound is the lesser.
        let error = (tail * self.noise).min(self.decoded_error().max(self.noise));
        (2.0 * error).max(f64::MIN_POSITIVE).log2().ceil().exp2()
    }

    /// Refuses values that are no larger than their noise. Noise below a half always
    /// passes, because a result such as `x * 0` is rightly smaller than its noise.
    pub fn require_signal(self) -> Result<()> {
        match 2.0 * self.noise < self.bound.max(1.0) {
            true => Ok(()),
            false => Err(Error::Drowned { noise: self.noise, bound: self.bound }),
        }
    }

    /// The error after decoding too.
    pub fn decoded_error(self) -> f64 {
        self.error + TAIL * FLOAT_ERROR * self.bound
    }

    /// The error after decoding and rounding too. Each part of a complex value moves by up to half a step.
    pub fn decrypted_error(self) -> f64 {
        self.decoded_error() + self.step() * std::f64::consts::FRAC_1_SQRT_2
    }
}

/// The root mean square that each step adds to a slot, before dividing by the scale.
impl Parameters {
    pub(crate) fn secret_encryption_noise(&self) -> f64 {
        (self.ring() as f64 * NOISE_VARIANCE).sqrt()
    }

    pub(crate) fn public_encryption_noise(&self) -> f64 {
        let undivided = self.undivided_encryption_noise();
        self.special().first().map_or(undivided, |&p| (undivided / p as f64).hypot(self.rounding_noise()))
    }

    /// `u e + e0 + e1 s`, where `e` is the noise of the public key.
    pub(crate) fn undivided_encryption_noise(&self) -> f64 {
        self.secret_encryption_noise() * (1.0 + 4.0 * (self.ring() * self.parties) as f64 / 3.0).sqrt()
    }

    /// The variance of a coefficient of a switching key's noise. A collective key has `s e0 + u e1 + e2`, whose
    /// products have heavier tails than a Gaussian, so its deviation counts four times.
    pub(crate) fn switching_key_variance(&self) -> f64 {
        let parties = self.parties as f64;
        match self.parties {
            1 => NOISE_VARIANCE,
            _ => 16.0 * parties * NOISE_VARIANCE * (1.0 + 4.0 * self.ring() as f64 * parties / 3.0),
        }
    }

    /// Dividing both polynomials leaves `r0 + r1 s`, with each `r` uniform within a half.
    pub(crate) fn rounding_noise(&self) -> f64 {
        let n = self.ring() as f64;
        (n * (1.0 + 2.0 * n * self.parties as f64 / 3.0) / 12.0).sqrt()
    }

    /// Key switching, where a digit modulo `q` has a mean square of `N q^2 power` in the slot.
    pub(crate) fn switching_noise(&self, level: usize, power: f64) -> f64 {
        self.digit_noise(self.primes_at(level), self.special(), power).hypot(self.rounding_noise())
    }

    fn digit_noise(&self, primes: usize, special: &[u64], power: f64) -> f64 {
        let digits = self.primes()[..primes].chunks(self.digit_primes);
        let squares: f64 = digits.map(|digit| ratio(digit, special).powi(2)).sum();
        self.ring() as f64 * (self.switching_key_variance() * squares * power).sqrt()
    }

    /// How many of the last special primes a key switch on `primes` uses: the fewest whose noise is lost in that of
    /// rounding, and so changes no estimate. If it `rescales` too, the last prime divides that noise.
    pub(crate) fn special_in_use(&self, primes: usize, rescales: bool) -> usize {
        let special = self.special();
        let divisor = if rescales { self.primes()[primes - 1] as f64 } else { 1.0 };
        let is_enough = |&count: &usize| {
            let noise = self.digit_noise(primes, &special[special.len() - count..], 1.0 / 12.0);
            noise / divisor <= self.rounding_noise() / 32.0
        };
        (1..special.len()).find(is_enough).unwrap_or(special.len())
    }

    /// The extended basis of that key switch: the numbers of its data primes, and of its special ones.
    pub(crate) fn basis(&self, primes: usize, rescales: bool) -> Vec<usize> {
        let all = self.primes().len();
        (0..primes).chain(all - self.special_in_use(primes, rescales)..all).collect()
    }
}

/// A digit from `0..q` is a centred one plus `q/2 (1 + X + X^2 + ...)`. That polynomial is `q / (1 - z)`
/// at the root `z`: small in most slots, but `q N / pi` in the first.
impl Context {
    /// What key switching adds to the worst slot, before dividing by the scale.
    pub(crate) fn switching_noise(&self, level: usize) -> f64 {
        let ring = self.parameters().ring() as f64;
        let offset = if self.backend().centres_digits() { 0.0 } else { ring / (PI * PI) };
        self.parameters().switching_noise(level, 1.0 / 12.0 + offset)
    }

    /// The same as a mean over all slots, which is the noise in a coefficient.
    pub(crate) fn mean_switching_noise(&self, level: usize) -> f64 {
        let offset = if self.backend().centres_digits() { 0.0 } else { 0.25 };
        self.parameters().switching_noise(level, 1.0 / 12.0 + offset)
    }
}

/// The flood's deviation over the length of the error, for this many `releases`.
pub fn flood_factor(statistical_bits: u32, releases: f64) -> f64 {
    (12.0 * releases * f64::from(statistical_bits).exp2()).sqrt()
}

/// Rounds to the nearest multiple of `step`, a power of two.
pub(crate) fn rounding(step: f64) -> impl Fn(f64) -> f64 {
    let per_step = step.recip();
    // Adding zero turns -0 into 0, whose sign would show a bit of the noise.
    #[inline(always)]
    move |value: f64| (value * per_step).round_ties_even() * step + 0.0
}

impl Parameters {
    /// What bootstrapping adds to a value within 1.
    pub(crate) fn bootstrapping_error(&self, profile: &'static Profile) -> Estimate {
        let (ratio, cubic, upper) = (profile.ratio(), profile.cubic(), self.upper());
        let (reduction, rounding) = (upper.for_reduction(profile.upper()), upper.rounding_noise());
        // A diagonal has twice its period in coefficients to round, and the stages' scales make their errors equal.
        let diagonals = |profile: &Profile, gain: f64| {
            let stages = profile.stages as f64;
            (stages * profile.mean_period(self.slots(), self.ring()) / 6.0).sqrt() / gain.powf(stages.recip())
        };
        let [down, up] = self.fourier_gains(profile);
        // How much an error at each level of EvalMod moves the angle. The worst case is where ModRaise added 0.
        let gains = [0.2, 1.0, 3.0, 3.0, 5.0, 15.0, 60.0, 260.0, 20.0];
        let angles = gains.iter().enumerate().map(|(level, gain)| gain * rounding / reduction.scale(level));
        let raising = ratio * (self.ring() as f64).sqrt() / self.primes()[0] as f64;
        // Leaving an outer ring rounds two masks, and switches the key of each.
        let leaving =
            self.outer.as_ref().map_or(0.0, |_| 2.0 * self.rounding_noise() / self.scale(self.depth()));
        let others =
            [diagonals(profile, down), 2.0 * ratio * diagonals(profile.upper(), up), raising, leaving];
        let noise = angles.map(|angle| ratio * angle).chain(others).fold(0.0, f64::hypot);
        Estimate { bound: 0.0, noise: cubic / 4.0, error: cubic / 2.0 }.with_noise(noise)
    }
}

/// The noise that a bootstrap adds to a value within 1, and the least magnitude that can come out of it within 1 again.
///
/// # Errors
/// If the parameters cannot bootstrap.
pub fn bootstrapping_limits(parameters: &Parameters) -> Result<(f64, f64)> {
    let profile = parameters.require_bootstrapping()?;
    Ok((parameters.bootstrapping_error(profile).noise, profile.ratio() / 2.0 - 2.0))
}

#[cfg(test)]
mod tests {
    use super::Approximate;

    #[test]
    fn rounding_keeps_the_digits_that_noise_has_not_reached() {
        for (value, noise, want) in [
            (2.500_000_000_3, 1e-9, 2.5_f64),
            (0.123_456_789, 1e-6, 0.12346),
            (-1e-12, 1e-9, 0.0),
            (1.234_567_8e30, 1e25, 1.2346e30),
            (1.234_567_8e-30, 1e-35, 1.2346e-30),
            (1e9 + 0.1, 1e-20, 1e9 + 0.1),
            (7.5, 0.0, 7.5),
            (1e-305, 1e-320, 1e-305),
        ] {
            assert_eq!(Approximate::new(value, noise).rounded().to_bits(), want.to_bits(), "{value}");
        }
    }
}
