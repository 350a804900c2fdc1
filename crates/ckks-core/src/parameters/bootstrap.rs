//! The primes and scales of bootstrapping. The circuit is in the evaluator; docs/reference/bootstrapping.md
//! explains both.
//!
//! From the bottom, the chain has the prime that is raised, those for slots to coefficients, the caller's
//! levels, eight for the modular reduction, and three for coefficients to slots. Nested parameters end at the levels.
//! Their outer ring has the rest, above as few primes as make the same modulus.

use std::f64::consts::TAU;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use ckks_ring::Modulus;

use super::{FAST_PRIME_BITS, MAX_PRIMES, split_bits};
use crate::security::LOG_RINGS;
use crate::{Error, ParameterSpec, Parameters, Result, Security};

/// The coefficients of the sparse secret that are not zero.
pub(crate) const SPARSE_WEIGHT: usize = 32;
/// All that is encrypted under the sparse secret is modulo this many of the first primes.
pub(crate) const SPARSE_PRIMES: usize = 2;
/// The published estimates for that weight and modulus are for this ring, and for the half of it that nested parameters have.
pub(crate) const LEAST_RING: usize = 1 << 16;

pub(crate) const REDUCTION_LEVELS: usize = 8;
/// The primes that CoeffsToSlots spends.
pub(crate) const TOP_PRIMES: usize = 3;
/// ModRaise adds a multiple of the first prime: at most 16, since 33 terms are each below a half. The
/// cosine's shift adds a quarter.
pub(crate) const SPAN: f64 = 16.3;
/// How far past 1 a divided value may be, for the sake of its own error.
pub(crate) const SLACK: f64 = 1.01;
/// A ModRaise that applies a stage too has a key for each of 2^5 rotations.
const RAISING_LAYERS: u32 = 5;

/// One balance of precision against time. Stored keys depend on every field but the degree.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Profile {
    /// What gives it.
    name: &'static str,
    base_bits: &'static [u32],
    pub upper_bits: &'static [u32],
    /// That of a ring twice as large, which then does ModRaise and all that follows. The sparse secret stays on ours.
    outer: Option<&'static Self>,
    pub scale_bits: RangeInclusive<u32>,
    most_digit_primes: usize,
    /// The matrices in each of SlotsToCoeffs and CoeffsToSlots. Two of them may share a prime.
    pub stages: usize,
    /// The weight of a giant step in those, and the most baby steps.
    pub balance: (usize, usize),
    /// Whether ModRaise applies the trace and the first stage too, where the slots are many.
    merges: bool,
    bound_bits: i32,
    ratio_bits: i32,
    /// The degree of the cosine's series in the square of the angle.
    pub degree: usize,
}

/// Its cosine errs by 2^-46.
pub(crate) const PRECISE: Profile = Profile {
    name: "ParameterSpec::bootstrappable",
    base_bits: &[48, 50, 45, 45],
    upper_bits: &[54, 58, 60, 60, 60, 60, 60, 60, 50, 50, 50],
    outer: None,
    scale_bits: 30..=48,
    most_digit_primes: 8,
    stages: 3,
    balance: (2, 16),
    merges: false,
    bound_bits: 20,
    ratio_bits: 13,
    degree: 27,
};

/// Its cosine errs by 2^-30, and every prime takes the fastest kernels.
pub(crate) const FAST: Profile = Profile {
    name: "ParameterSpec::bootstrappable_fast",
    base_bits: &[50, 50, 50],
    upper_bits: &[50, 46, 46, 46, 48, 50, 50, 50, 50, 50, 50],
    outer: None,
    scale_bits: 30..=36,
    most_digit_primes: 16,
    stages: 4,
    balance: (5, 8),
    merges: true,
    bound_bits: 16,
    ratio_bits: 9,
    degree: 23,
};

/// For values within 1. The levels are on a ring half as large as the fast profile's, and so take half the time.
pub(crate) const NESTED: Profile = Profile {
    name: "tacit compile",
    base_bits: &[37, 36, 36],
    upper_bits: &[],
    outer: Some(&FAST),
    stages: 3,
    balance: (4, 16),
    merges: false,
    bound_bits: 0,
    ..FAST
};

/// By their number in a stream.
pub(crate) const PROFILES: [Option<&Profile>; 4] = [None, Some(&PRECISE), Some(&FAST), Some(&NESTED)];

impl Profile {
    /// The profile from ModRaise on.
    pub fn upper(&'static self) -> &'static Self {
        self.outer.unwrap_or(self)
    }

    /// Values are divided by a power of two up to this, to bring them within 1.
    pub fn largest_bound(&self) -> f64 {
        2f64.powi(self.bound_bits)
    }

    /// The message ratio: the first prime over a value of 1. A larger one makes the sine more linear, and noisier.
    pub fn ratio(&self) -> f64 {
        2f64.powi(self.ratio_bits)
    }

    /// A value `x` comes out of the sine as `x - cubic x^3`.
    pub fn cubic(&self) -> f64 {
        (TAU / self.ratio()).powi(2) / 6.0
    }

    /// The slots that it works on, for a ciphertext of `slots`. Each stage must have a layer.
    pub fn working_slots(&self, slots: usize, ring: usize) -> usize {
        let least = if self.outer.is_some() { ring / 2 } else { 2 << self.stages };
        slots.clamp(least, ring / 2).next_power_of_two()
    }

    /// Whether ModRaise applies the trace and the first stage too.
    pub fn merges(&self, slots: usize, ring: usize) -> bool {
        self.merges && slots >= ring / 4
    }

    /// The layers of the transform in each stage. The last gets more, as half of its diagonals coincide, and the first
    /// fewer, as complex values go through it twice.
    pub fn layers(&self, slots: usize, ring: usize) -> impl Iterator<Item = Range<u32>> + use<> {
        let (bits, stages) = (slots.ilog2(), self.stages as u32);
        let (shared, among) = match self.merges(slots, ring) {
            true => ((ring / 2).ilog2() - RAISING_LAYERS, stages - 1),
            false => (bits - 1, stages),
        };
        let start = move |stage: u32| if stage == stages { bits } else { stage * shared / among };
        (0..stages).map(move |stage| start(stage)..start(stage + 1))
    }

    /// The geometric mean of the periods after which the stages' diagonals repeat.
    pub fn mean_period(&self, slots: usize, ring: usize) -> f64 {
        (self.layers(slots, ring).map(|layers| f64::from(layers.end)).sum::<f64>() / self.stages as f64)
            .exp2()
    }

    fn spec(&'static self, ring: usize, depth: usize, scale_bits: u32) -> ParameterSpec {
        self.spec_above(self.base_bits.to_vec(), ring, depth, scale_bits)
    }

    fn spec_above(
        &'static self,
        base: Vec<u32>,
        ring: usize,
        depth: usize,
        scale_bits: u32,
    ) -> ParameterSpec {
        let levels = vec![scale_bits; depth.min(MAX_PRIMES)];
        let data = [&base, &levels, self.upper_bits].concat();
        let room = Security::Bits128.max_log_qp(ring.max(LEAST_RING >> u8::from(self.outer.is_some())));
        let spare = room.saturating_sub(data.iter().fold(0, |sum, &bits| bits.saturating_add(sum)));
        let special = |width: usize| (widest_digit(&data, width) / u64::from(FAST_PRIME_BITS)) as usize + 1;
        let widths = 2..=self.most_digit_primes.min(data.len());
        let fitting = widths.filter(|&width| special(width) <= (spare / FAST_PRIME_BITS) as usize);
        let key_rows = |&width: &usize| data.len().div_ceil(width) * (data.len() + special(width));
        // The keys of nested parameters are small either way, and few digits are quicker.
        let digit_primes =
            if self.outer.is_some() { fitting.max() } else { fitting.min_by_key(key_rows) }.unwrap_or(2);
        ParameterSpec {
            base,
            levels,
            special: vec![FAST_PRIME_BITS; special(digit_primes).min(MAX_PRIMES)],
            digit_primes,
            profile: Some(self),
            ..ParameterSpec::new(ring, &[], scale_bits)
        }
    }

    fn smallest(&'static self, depth: usize, scale_bits: u32) -> Result<Parameters> {
        let on = |ring| self.spec(ring, depth, scale_bits).build();
        on(LEAST_RING).or_else(|_| on(1 << LOG_RINGS.end()))
    }
}

/// The rotations that sum the repeats of a sparse pattern.
pub(crate) fn repeats(slots: usize, ring: usize) -> impl Iterator<Item = i64> {
    (slots.ilog2()..ring.ilog2() - 1).map(|power| 1 << power)
}

impl ParameterSpec {
    /// Sizes that allow [`Evaluator::bootstrap`](crate::Evaluator::bootstrap), with `depth` products between
    /// two bootstraps. Secure ones need a ring of 2^16 or more.
    pub fn bootstrappable(ring: usize, depth: usize, scale_bits: u32) -> Self {
        PRECISE.spec(ring, depth, scale_bits)
    }

    /// The same, with the profile of [`Parameters::bootstrappable_fast`].
    pub fn bootstrappable_fast(ring: usize, depth: usize, scale_bits: u32) -> Self {
        FAST.spec(ring, depth, scale_bits)
    }
}

/// Sizes that bootstrap on a ring twice as large as `ring`, as precisely as the fast profile, but only values within 1.
/// Secure ones need a `ring` of 2^15 or more.
pub fn bootstrappable_nested(ring: usize, depth: usize, scale_bits: u32) -> ParameterSpec {
    NESTED.spec(ring, depth, scale_bits)
}

/// The product of some primes over that of others, either of which may be past a double.
pub(crate) fn ratio(over: &[u64], under: &[u64]) -> f64 {
    let bits = |primes: &[u64]| primes.iter().map(|&q| (q as f64).log2()).sum::<f64>();
    (bits(over) - bits(under)).exp2()
}

fn widest_digit(bits: &[u32], width: usize) -> u64 {
    bits.chunks(width).map(|digit| digit.iter().copied().map(u64::from).sum()).max().unwrap_or(0)
}

impl Parameters {
    /// The smallest 128-bit parameters that allow [`Evaluator::bootstrap`](crate::Evaluator::bootstrap), with
    /// `depth` products between two bootstraps, at a scale of 2^30 to 2^48.
    pub fn bootstrappable(depth: usize, scale_bits: u32) -> Result<Self> {
        PRECISE.smallest(depth, scale_bits)
    }

    /// As [`Parameters::bootstrappable`], at a scale of 2^30 to 2^36. A bootstrap is quicker, but keeps 16 bits in place
    /// of 24, and takes bounds only up to 2^16.
    pub fn bootstrappable_fast(depth: usize, scale_bits: u32) -> Result<Self> {
        FAST.smallest(depth, scale_bits)
    }

    pub(crate) fn require_bootstrapping(&self) -> Result<&'static Profile> {
        let reason =
            "they cannot bootstrap; use `Parameters::bootstrappable`, on the native backend and not on SEAL";
        self.profile.ok_or_else(|| Error::Parameters(reason.into()))
    }

    /// With a profile, sets the top levels aside for it, or finds its outer ring.
    pub(crate) fn with_bootstrapping(mut self, profile: Option<&'static Profile>) -> Result<Self> {
        if let Some(profile) = profile {
            self.require_layout_of(profile)?;
            self.scales.truncate(self.scales.len() - profile.upper_bits.len());
            self.outer = profile.outer.map(|outer| self.enclosed_by(outer).map(Arc::new)).transpose()?;
        }
        Ok(Self { profile, ..self })
    }

    /// The outer ring. It has no level, and its scale becomes our top one when its base is switched to our modulus.
    fn enclosed_by(&self, profile: &'static Profile) -> Result<Self> {
        let ours = &self.primes[..self.data_primes()];
        let base = split_bits(ours.iter().map(|&q| Modulus(q).bits()).sum());
        let outer = profile.spec_above(base, 2 * self.ring, 0, self.scale_bits).with_primes_but(ours)?;
        let scale = self.scale(self.depth()) * ratio(&outer.primes[..outer.base_primes], ours);
        Ok(Self { scales: vec![scale], profile: Some(profile), ..outer })
    }

    /// The numbers of the primes of a ModRaise that applies a stage too. Its digit is one prime, so one special prime does.
    pub(crate) fn raising_basis(&self) -> Vec<usize> {
        (0..self.data_primes()).chain([self.primes.len() - 1]).collect()
    }

    /// The parameters from ModRaise on.
    pub(crate) fn upper(&self) -> &Self {
        self.outer.as_deref().unwrap_or(self)
    }

    /// Checks that the primes are laid out for bootstrapping. The error bound rests on their sizes.
    fn require_layout_of(&self, profile: &Profile) -> Result<()> {
        let bits: Vec<u32> = self.primes().iter().map(|&q| Modulus(q).bits()).collect();
        let (data, special) = bits.split_at(self.data_primes());
        let levels =
            data.strip_prefix(profile.base_bits).and_then(|rest| rest.strip_suffix(profile.upper_bits));
        let reason = if !profile.scale_bits.contains(&self.scale_bits) {
            format!("a scale of {} to {} bits", profile.scale_bits.start(), profile.scale_bits.end())
        } else if levels.is_none_or(|levels| levels.iter().any(|&bits| bits != self.scale_bits))
            || self.base_primes != profile.base_bits.len()
            || self.scaling() != crate::Scaling::Flexible
            || special.iter().any(|&bits| bits != FAST_PRIME_BITS)
            || special.len() as u64 * u64::from(FAST_PRIME_BITS) <= widest_digit(data, self.digit_primes)
        {
            format!("the primes and the scaling that `{}` gives", profile.name)
        } else {
            return Ok(());
        };
        Err(Error::Parameters(format!("bootstrapping needs {reason}")))
    }

    /// Whether the sparse secret has a published estimate of `security`.
    pub(crate) fn sparse_secret_reaches(&self, security: Security) -> bool {
        !self.can_bootstrap() || (security == Security::Bits128 && self.upper().ring() >= LEAST_RING)
    }

    /// The levels of EvalMod. Their last scale is chosen so that the result comes out at the usual scale.
    pub(crate) fn for_reduction(&self, profile: &Profile) -> Self {
        // Making up for three quarters of the cubic term leaves the least error, T_3 / 4.
        let scale = self.scale(self.depth()) * profile.ratio() / TAU * (1.0 + 0.75 * profile.cubic());
        self.above_depth(REDUCTION_LEVELS, scale)
    }

    /// The product of the stages' scales, to coefficients and back, that gives each way its exact gain.
    pub(crate) fn fourier_gains(&self, profile: &'static Profile) -> [f64; 2] {
        let product = |primes: &[u64]| primes.iter().map(|&q| q as f64).product::<f64>();
        // Taking a real part doubles it, and the way back gains our own N/2.
        let down = product(&self.primes[..self.base_primes])
            / (profile.ratio() * 2.0 * profile.largest_bound() * self.scale(0));
        let upper = self.upper();
        let up = product(&upper.primes[upper.data_primes() - TOP_PRIMES..upper.data_primes()])
            * upper.for_reduction(profile.upper()).scale(REDUCTION_LEVELS)
            / (upper.primes[0] as f64 * SPAN * self.ring as f64);
        [down, up]
    }
}
