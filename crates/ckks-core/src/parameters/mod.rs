//! An editable description of parameters, and the checked ones that it builds.

pub(crate) mod bootstrap;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use ckks_ring::{MAX_PRIME_BITS, Modulus, is_ntt_prime, ntt_primes};

use self::bootstrap::Profile;
use crate::security::LOG_RINGS;
use crate::{Error, Result, Scaling, Security};

const PRIME_BITS: RangeInclusive<u32> = 16..=MAX_PRIME_BITS;
/// The last scale may be wider than any prime, if several base primes hold it.
const SCALE_BITS: RangeInclusive<u32> = 16..=128;
/// Primes up to this width take the fastest kernels.
pub(crate) const FAST_PRIME_BITS: u32 = 50;
pub(crate) const MAX_PRIMES: usize = 192;

/// Parameters by the sizes of their primes, in bits.
///
/// ```
/// // SEAL's [60, 40, 40, 60], at a scale of 2^40.
/// let parameters = ckks_core::ParameterSpec::new(8192, &[60, 40, 40, 60], 40).build()?;
/// assert_eq!(parameters.depth(), 2);
/// # Ok::<(), ckks_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ParameterSpec {
    /// The ring degree `N`, a power of two from 2^10 to 2^17. A ciphertext has `N/2` slots.
    pub ring: usize,
    /// log2 of the scale at the last level.
    pub scale_bits: u32,
    /// The primes that stay to the end. They hold the scale and the result's magnitude.
    pub base: Vec<u32>,
    /// One prime for each product in depth, the last spent first. Best as wide as the scale.
    pub levels: Vec<u32>,
    /// The primes that only keys use. Products of ciphertexts and rotations need at least one.
    pub special: Vec<u32>,
    /// How many primes make one digit in key switching. Best with as many special primes.
    pub digit_primes: usize,
    /// The security to insist on.
    pub security: Security,
    /// How the scale is kept from level to level.
    pub scaling: Scaling,
    /// The kind of bootstrapping whose primes come above the levels.
    pub(crate) profile: Option<&'static Profile>,
}

impl ParameterSpec {
    /// From a list in SEAL's order: the base prime, the levels, and last the special prime.
    pub fn new(ring: usize, prime_bits: &[u32], scale_bits: u32) -> Self {
        let (base, rest) = prime_bits.split_at(prime_bits.len().min(1));
        let (levels, special) = rest.split_at(rest.len().saturating_sub(1));
        Self {
            ring,
            scale_bits,
            base: base.to_vec(),
            levels: levels.to_vec(),
            special: special.to_vec(),
            digit_primes: 1,
            security: Security::default(),
            scaling: Scaling::default(),
            profile: None,
        }
    }

    /// `depth` levels as wide as the scale, and one special prime as wide as any other.
    pub(crate) fn levelled(ring: usize, base: Vec<u32>, depth: usize, scale_bits: u32) -> Self {
        let special = vec![base.iter().copied().fold(scale_bits, u32::max)];
        Self { base, levels: vec![scale_bits; depth], special, ..Self::new(ring, &[], scale_bits) }
    }

    /// Picks the primes, and checks them against the security table.
    pub fn build(&self) -> Result<Parameters> {
        let parameters = self.build_unchecked()?;
        parameters.require(self.security)?;
        Ok(parameters)
    }

    pub(crate) fn build_unchecked(&self) -> Result<Parameters> {
        self.with_primes_but(&[])?.with_bootstrapping(self.profile)
    }

    /// Picks primes that are not `taken`.
    fn with_primes_but(&self, taken: &[u64]) -> Result<Parameters> {
        let extra = self.scaling.extra_prime_bits();
        let above = self.profile.map_or(extra.as_slice(), |profile| profile.upper_bits);
        let sizes = [&self.base[..], &self.levels, above, &self.special].concat();
        check_sizes(self.ring, &sizes)?;
        // Like SEAL, give the largest prime of each size to its last use.
        let mut supplies = BTreeMap::new();
        let mut primes = vec![0; sizes.len()];
        for (prime, &bits) in primes.iter_mut().zip(&sizes).rev() {
            let supply = supplies.entry(bits).or_insert_with(|| ntt_primes(bits, self.ring));
            *prime = supply.find(|q| !taken.contains(q)).ok_or_else(|| {
                Error::Parameters(format!(
                    "a ring of {} has too few primes of {bits} bits; use wider ones",
                    self.ring
                ))
            })?;
        }
        let Self { ring, scale_bits, digit_primes, scaling, .. } = *self;
        let counts = [self.base.len(), self.special.len(), digit_primes];
        Parameters::assemble(ring, scale_bits, primes, counts, scaling)
    }
}

/// Checked parameters: a ring, its primes and the scale of each level.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameters {
    ring: usize,
    pub(crate) scale_bits: u32,
    /// Base, level and special primes, in that order.
    primes: Vec<u64>,
    pub(crate) base_primes: usize,
    pub(crate) special_primes: usize,
    pub(crate) digit_primes: usize,
    scaling: Scaling,
    scales: Vec<f64>,
    pub(crate) profile: Option<&'static Profile>,
    /// The ring of bootstrapping, if the profile is nested. It follows from the rest, and is never stored.
    pub(crate) outer: Option<Arc<Self>>,
    /// How many ternary shares add up to the secret. It changes only the estimates of noise, and is never stored.
    pub(crate) parties: usize,
}

impl Parameters {
    /// The smallest 128-bit parameters for `depth` products at a scale of `2^scale_bits`, with results
    /// up to `largest` in magnitude. A result keeps about `scale_bits - 18` bits after the point.
    pub fn fitting(depth: usize, scale_bits: u32, largest: f64) -> Result<Self> {
        let is_magnitude = largest.is_finite() && largest >= 0.0;
        ensure!(
            is_magnitude,
            Error::Parameters,
            "the largest result is given as {largest}; give a finite magnitude"
        );
        check_scale(scale_bits, PRIME_BITS)?;
        // One bit for the sign, and one because primes fall short of their power of two.
        let base_bits = scale_bits + largest.max(1.0).log2().ceil() as u32 + 2;
        let spec = ParameterSpec::levelled(0, split_bits(base_bits), depth.min(MAX_PRIMES), scale_bits);
        let log_qp = spec.base.iter().chain(&spec.levels).chain(&spec.special).sum();
        let ring = spec.security.smallest_ring(log_qp).unwrap_or(1 << LOG_RINGS.end());
        ParameterSpec { ring, ..spec }.build()
    }

    /// Checks given primes, which may come from a file, and works out the scales.
    pub(crate) fn assemble(
        ring: usize,
        scale_bits: u32,
        primes: Vec<u64>,
        [base_primes, special_primes, digit_primes]: [usize; 3],
        scaling: Scaling,
    ) -> Result<Self> {
        check_sizes(ring, &primes.iter().map(|&q| Modulus(q).bits()).collect::<Vec<_>>())?;
        check_scale(scale_bits, SCALE_BITS)?;
        let mut seen = BTreeSet::new();
        if let Some(q) = primes.iter().find(|&&q| !is_ntt_prime(q, ring) || !seen.insert(q)) {
            return Err(Error::Parameters(format!(
                "{q} is repeated, or is not a prime that is 1 modulo {}",
                2 * ring
            )));
        }
        let data_primes = primes.len().saturating_sub(special_primes);
        ensure!(
            (1..=data_primes).contains(&base_primes),
            Error::Parameters,
            "there is no base prime; give at least one"
        );
        ensure!(
            (1..=data_primes).contains(&digit_primes),
            Error::Parameters,
            "a digit has {digit_primes} primes; use from 1 to {data_primes}"
        );
        let extra = usize::from(scaling.extra_prime_bits().is_some());
        let Some(levels) = primes.get(base_primes..data_primes - extra) else {
            return Err(Error::Parameters(format!(
                "{scaling} scaling needs a prime above the base; add one"
            )));
        };
        ensure!(
            !scaling.is_fixed() || levels.iter().all(|&q| Modulus(q).bits() == scale_bits),
            Error::Parameters,
            "{scaling} scaling needs level primes as wide as the scale; give each {scale_bits} bits"
        );
        let last = 2f64.powi(scale_bits as i32);
        let scales =
            if scaling.is_fixed() { vec![last; levels.len() + 1] } else { flexible_scales(last, levels) };
        Ok(Self {
            ring,
            scale_bits,
            primes,
            base_primes,
            special_primes,
            digit_primes,
            scaling,
            scales,
            profile: None,
            outer: None,
            parties: 1,
        })
    }

    pub(crate) fn shared_by(self, parties: usize) -> Self {
        Self { parties, ..self }
    }

    /// The same primes, with the `depth` that come above the levels as the only levels, ending at `scale`.
    pub(crate) fn above_depth(&self, depth: usize, scale: f64) -> Self {
        let base_primes = self.primes_at(self.depth());
        let scales = flexible_scales(scale, &self.primes[base_primes..][..depth]);
        Self { base_primes, scales, ..self.clone() }
    }

    pub(crate) fn require(&self, security: Security) -> Result<()> {
        let ring = self.ring;
        let log_qp = self.log_qp();
        let bound = security.max_log_qp(ring);
        if log_qp > bound {
            let ring_needed = security.smallest_ring(log_qp);
            return Err(Error::Insecure { ring, log_qp, bound, security: security.bits(), ring_needed });
        }
        ensure!(
            self.sparse_secret_reaches(security),
            Error::Parameters,
            "bootstrapping has an estimate only for 128-bit security; ask for that"
        );
        self.outer.iter().try_for_each(|outer| outer.require(security))
    }

    /// The ring degree `N`.
    pub fn ring(&self) -> usize {
        self.ring
    }

    /// How many values one ciphertext holds.
    pub fn slots(&self) -> usize {
        self.ring / 2
    }

    /// How many products can follow one another.
    pub fn depth(&self) -> usize {
        self.scales.len() - 1
    }

    /// How the scale is kept from level to level.
    pub fn scaling(&self) -> Scaling {
        self.scaling
    }

    /// The depth, and one more if there is an extra prime.
    pub(crate) fn top_level(&self) -> usize {
        self.depth() + usize::from(self.scaling.extra_prime_bits().is_some())
    }

    /// Whether they came from [`Parameters::bootstrappable`] or [`Parameters::bootstrappable_fast`].
    pub fn can_bootstrap(&self) -> bool {
        self.profile.is_some()
    }

    /// The bits of all primes together.
    pub fn log_qp(&self) -> u32 {
        self.primes.iter().map(|&q| Modulus(q).bits()).sum()
    }

    /// The highest security level reached; `None` only for parameters from [`danger`](crate::danger).
    pub fn security(&self) -> Option<Security> {
        [Security::Bits256, Security::Bits192, Security::Bits128]
            .into_iter()
            .find(|&level| self.require(level).is_ok())
    }

    /// The base, level and special primes, in that order.
    pub fn primes(&self) -> &[u64] {
        &self.primes
    }

    /// The bytes of memory that a new ciphertext takes.
    pub fn ciphertext_memory_bytes(&self) -> usize {
        2 * self.data_primes() * self.ring * size_of::<u64>()
    }

    /// The largest magnitude that a ciphertext can hold at the last level.
    pub fn capacity(&self) -> f64 {
        self.capacity_at(0, self.scale(0))
    }

    pub(crate) fn capacity_at(&self, level: usize, scale: f64) -> f64 {
        let modulus: f64 = self.primes[..self.primes_at(level)].iter().map(|&q| q as f64).product();
        // The cap keeps every scaled value, and every sum of them, a finite float.
        modulus.min(2f64.powi(900)) / 2.0 / scale
    }

    /// The scale of a ciphertext at `level` with no rescaling pending.
    pub(crate) fn scale(&self, level: usize) -> f64 {
        self.scales[level]
    }

    /// How many primes a ciphertext at `level` has.
    pub(crate) fn primes_at(&self, level: usize) -> usize {
        self.base_primes + level
    }

    /// The prime that rescaling at `level` divides by.
    pub(crate) fn last_prime(&self, level: usize) -> f64 {
        self.primes[self.primes_at(level) - 1] as f64
    }

    pub(crate) fn data_primes(&self) -> usize {
        self.primes.len() - self.special_primes
    }

    pub(crate) fn special(&self) -> &[u64] {
        &self.primes[self.data_primes()..]
    }

    /// A public key spans the data primes and the first special one.
    pub(crate) fn public_key_primes(&self) -> usize {
        self.data_primes() + self.special_primes.min(1)
    }

    /// The bytes of a polynomial over the first `primes` primes, with its residues bit-packed.
    pub(crate) fn packed_bytes(&self, primes: usize) -> usize {
        self.primes[..primes].iter().map(|&q| Modulus(q).bits() as usize * self.ring / 8).sum()
    }

    pub(crate) fn digits(&self) -> usize {
        self.data_primes().div_ceil(self.digit_primes)
    }
}

/// A product at one level must rescale to exactly the scale of the next. From the bottom up, each
/// scale is a geometric mean, which converges; from the top down the scales would diverge.
fn flexible_scales(last: f64, levels: &[u64]) -> Vec<f64> {
    let mut scales = vec![last];
    for (below, &q) in levels.iter().enumerate() {
        scales.push((scales[below] * q as f64).sqrt());
    }
    scales
}

/// The sizes of as few fast primes as make `bits` together.
pub(crate) fn split_bits(bits: u32) -> Vec<u32> {
    let count = bits.div_ceil(FAST_PRIME_BITS);
    (0..count).map(|i| (bits + i) / count).collect()
}

fn check_sizes(ring: usize, prime_bits: &[u32]) -> Result<()> {
    ensure!(
        ring.is_power_of_two() && LOG_RINGS.contains(&ring.ilog2()),
        Error::Parameters,
        "the ring is {ring}; use a power of two from 2^10 to 2^17"
    );
    ensure!(
        prime_bits.len() <= MAX_PRIMES,
        Error::Parameters,
        "there are over {MAX_PRIMES} primes; use fewer levels"
    );
    match prime_bits.iter().find(|bits| !PRIME_BITS.contains(bits)) {
        Some(bits) => Err(Error::Parameters(format!("a prime has {bits} bits; use {PRIME_BITS:?}"))),
        None => Ok(()),
    }
}

fn check_scale(bits: u32, allowed: RangeInclusive<u32>) -> Result<()> {
    ensure!(allowed.contains(&bits), Error::Parameters, "the scale has {bits} bits; use {allowed:?}");
    Ok(())
}
