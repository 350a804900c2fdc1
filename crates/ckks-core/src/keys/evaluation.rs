//! The keys that a server computes with.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ckks_ring::Modulus;

use crate::backend::{Handle, Purpose, Role, memory_bytes};
use crate::fourier::Fourier;
use crate::parameters::bootstrap::Profile;
use crate::{Error, LinearMap, Parameters, PublicKey};

/// Something that a circuit does, which takes keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Need {
    Products,
    Rotation(i64),
    /// A rotation at no more than this level.
    RotationUpTo(i64, usize),
    Conjugation,
    SlotSums,
    Totals,
    /// Of ciphertexts with this many slots.
    Bootstrapping(usize),
}

pub(crate) fn rotation_element(step: i64, ring: usize) -> usize {
    Modulus(2 * ring as u64).pow(3, step.rem_euclid(ring as i64 / 2) as u64) as usize
}

/// The key for `purpose`. A trimmed one can be cut from any that is larger.
pub(crate) fn key_for<T>(keys: &BTreeMap<Purpose, T>, purpose: Purpose) -> Option<&T> {
    let Purpose::Trimmed(element, _) = purpose else { return keys.get(&purpose) };
    let larger = || keys.range(purpose..=Purpose::Trimmed(element, usize::MAX)).next().map(|(_, key)| key);
    keys.get(&Purpose::Automorphism(element)).or_else(larger)
}

/// The Galois elements of totals, in the order of use.
pub(crate) fn totals_elements(ring: usize) -> impl Iterator<Item = usize> {
    (1..=ring.ilog2()).map(|power| (1 << power) + 1)
}

/// Only keys beside bootstrapping are large enough to be worth trimming, and SEAL has none of those.
fn galois(parameters: &Parameters, element: usize, primes: usize) -> Purpose {
    match parameters.can_bootstrap() && primes < parameters.data_primes() {
        true => Purpose::Trimmed(element, primes),
        false => Purpose::Automorphism(element),
    }
}

/// The keys of these steps, each on so many primes.
fn rotations(parameters: &Parameters, steps: Vec<(i64, usize)>) -> Vec<Purpose> {
    let elements =
        steps.into_iter().map(|(step, primes)| (rotation_element(step, parameters.ring()), primes));
    elements
        .filter(|&(element, _)| element != 1)
        .map(|(element, primes)| galois(parameters, element, primes))
        .collect()
}

/// The keys of ModRaise, CoeffsToSlots and EvalMod.
fn from_raising_on(parameters: &Parameters, profile: &'static Profile, slots: usize) -> Vec<Purpose> {
    let upper = parameters.upper();
    let mut purposes = vec![Purpose::Relinearise, Purpose::Automorphism(2 * upper.ring() - 1)];
    let raising = Fourier::rotations_raising(parameters, profile, slots);
    purposes.extend(raising.is_empty().then_some(Purpose::FromSparse));
    purposes.extend(raising.into_iter().map(|step| Purpose::Raising(rotation_element(step, upper.ring()))));
    purposes.extend(rotations(upper, Fourier::rotations_up(parameters, profile, slots)));
    purposes
}

/// Without the keys that can be cut from others.
fn fewest(asked: impl IntoIterator<Item = Purpose>) -> BTreeSet<Purpose> {
    let mut kept = BTreeMap::new();
    // Whole keys go first, and then trimmed ones from the largest down.
    let (trimmed, whole): (Vec<_>, Vec<_>) = BTreeSet::from_iter(asked)
        .into_iter()
        .rev()
        .partition(|purpose| matches!(purpose, Purpose::Trimmed(..)));
    for purpose in whole.into_iter().chain(trimmed) {
        if key_for(&kept, purpose).is_none() {
            kept.insert(purpose, ());
        }
    }
    kept.into_keys().collect()
}

impl Need {
    pub fn purposes(self, parameters: &Parameters) -> Vec<Purpose> {
        let ring = parameters.ring();
        let (all, usable) = (parameters.data_primes(), parameters.primes_at(parameters.depth()));
        let galois = |element, primes| galois(parameters, element, primes);
        let rotations = |steps| rotations(parameters, steps);
        match self {
            Self::Products => vec![Purpose::Relinearise],
            Self::Rotation(step) => rotations(vec![(step, usable)]),
            Self::RotationUpTo(step, level) => {
                rotations(vec![(step, parameters.primes_at(level.min(parameters.depth())))])
            }
            Self::Conjugation => vec![galois(2 * ring - 1, all)],
            Self::SlotSums => rotations((0..ring.ilog2() - 1).map(|power| (1 << power, usable)).collect()),
            Self::Totals => totals_elements(ring).map(Purpose::Automorphism).collect(),
            Self::Bootstrapping(slots) => {
                // Making this key is what refuses parameters that cannot bootstrap.
                let Some(profile) = parameters.profile else { return vec![Purpose::ToSparse] };
                let slots = profile.working_slots(slots, ring);
                let mut purposes = rotations(Fourier::rotations_down(parameters, profile, slots));
                purposes.push(Purpose::ToSparse);
                let upper = from_raising_on(parameters, profile, slots);
                match &parameters.outer {
                    None => purposes.extend(upper),
                    Some(outer) => {
                        purposes.extend([
                            galois(2 * ring - 1, parameters.base_primes),
                            Purpose::FromOuter(0),
                            Purpose::FromOuter(1),
                        ]);
                        purposes.extend(fewest(upper).into_iter().map(|purpose| purpose.outside(outer)));
                    }
                }
                purposes
            }
        }
    }

    pub fn missing(self) -> Error {
        let (purpose, call) = match self {
            Self::Products => ("products of ciphertexts".into(), "products()".into()),
            Self::Rotation(step) | Self::RotationUpTo(step, _) => {
                (format!("a rotation by {step}"), format!("rotations([{step}])"))
            }
            Self::Conjugation => ("conjugation".into(), "conjugation()".into()),
            Self::SlotSums => ("slot sums".into(), "slot_sums()".into()),
            Self::Totals => ("totals".into(), "totals()".to_owned()),
            Self::Bootstrapping(slots) => {
                (format!("bootstrapping {slots} slots"), format!("bootstrapping({slots})"))
            }
        };
        Error::MissingKey { purpose, remedy: format!("`KeySet::{call}`") }
    }
}

/// Which evaluation keys to make. Each is large, so ask only for what the circuit uses; a
/// [`DryRun`](crate::DryRun) finds that out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct KeySet(pub(crate) BTreeSet<Need>);

impl KeySet {
    /// Enough for sums, and for products with plaintexts and scalars.
    pub fn new() -> Self {
        Self::default()
    }

    /// Products of two ciphertexts.
    pub fn products(self) -> Self {
        self.with([Need::Products])
    }

    /// Rotations by exactly these steps.
    pub fn rotations(self, steps: impl IntoIterator<Item = i64>) -> Self {
        self.with(steps.into_iter().map(Need::Rotation))
    }

    /// Complex conjugation.
    pub fn conjugation(self) -> Self {
        self.with([Need::Conjugation])
    }

    /// [`Evaluator::sum_slots`](crate::Evaluator::sum_slots): rotations by every power of two.
    pub fn slot_sums(self) -> Self {
        self.with([Need::SlotSums])
    }

    /// [`Evaluator::totals`](crate::Evaluator::totals).
    pub fn totals(self) -> Self {
        self.with([Need::Totals])
    }

    /// [`Evaluator::bootstrap`](crate::Evaluator::bootstrap) on ciphertexts of `slots` slots.
    pub fn bootstrapping(self, slots: usize) -> Self {
        self.with([Need::Bootstrapping(slots), Need::Products])
    }

    /// The bytes of memory that these keys take, with the tables of any bootstrapping.
    pub fn memory_bytes(&self, parameters: &Parameters) -> usize {
        let tables = |need: &Need| match (*need, parameters.profile) {
            (Need::Bootstrapping(slots), Some(profile)) => {
                Fourier::bytes(parameters, profile, profile.working_slots(slots, parameters.ring()))
            }
            _ => 0,
        };
        let keys = self.purposes(parameters).into_iter().map(Role::SwitchingKey).chain([Role::PublicKey]);
        keys.map(|role| memory_bytes(parameters, role)).chain(self.0.iter().map(tables)).sum()
    }

    /// All that either set has.
    pub fn union(self, other: Self) -> Self {
        self.with(other.0)
    }

    fn with(mut self, needs: impl IntoIterator<Item = Need>) -> Self {
        self.0.extend(needs);
        self
    }

    pub(crate) fn purposes(&self, parameters: &Parameters) -> BTreeSet<Purpose> {
        fewest(self.0.iter().flat_map(|need| need.purposes(parameters)))
    }
}

/// Keys for rotations by these steps, each at no more than its level. Beside bootstrapping they are far smaller.
pub fn rotations_up_to(steps: impl IntoIterator<Item = (i64, usize)>) -> KeySet {
    KeySet::new().with(steps.into_iter().map(|(step, level)| Need::RotationUpTo(step, level)))
}

/// A public key, and the switching keys of a [`KeySet`]. They cannot decrypt. Clones are cheap.
#[derive(Clone, Debug)]
pub struct EvaluationKeys {
    pub(crate) public: PublicKey,
    pub(crate) switching: Arc<BTreeMap<Purpose, Handle>>,
}

impl EvaluationKeys {
    /// The public key among them.
    pub fn public_key(&self) -> &PublicKey {
        &self.public
    }

    /// Whether they have every key of `set`.
    pub fn cover(&self, set: &KeySet) -> bool {
        let purposes = set.purposes(self.public.context.parameters());
        purposes.into_iter().all(|purpose| key_for(&self.switching, purpose).is_some())
    }
}

impl From<PublicKey> for EvaluationKeys {
    fn from(public: PublicKey) -> Self {
        Self { public, switching: Arc::default() }
    }
}

impl LinearMap {
    /// The keys that it needs.
    pub fn keys(&self) -> KeySet {
        KeySet::new().rotations(self.steps.rotations().chain(self.paired.map(|step| step as i64)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Keys for bootstrapping are too large for a golden file.
    #[test]
    fn stored_keys_for_bootstrapping_still_cover_it() {
        let parameters = &Parameters::bootstrappable(9, 40).unwrap();
        // The rotations that release 0.1 made keys for, by the number of slots.
        for (slots, steps) in [
            (16, "1 2 4 8 14 15 16 32 64 128 256 512 1024 2048 4096 8192 16384"),
            (1024, "1 2 3 4 8 16 24 32 64 128 192 256 928 1012 1024 2048 4096 8192 16384"),
            (
                32768,
                "1 2 3 4 5 6 7 8 16 32 48 64 80 96 112 128 512 1024 1536 2048 2560 3072 3584 \
                 4096 31872 32744",
            ),
        ] {
            let steps = steps.split_whitespace().map(|step| step.parse().unwrap());
            let elements = steps.map(|step| rotation_element(step, 1 << 16)).chain([(2 << 16) - 1]);
            let stored = BTreeMap::from_iter(elements.map(|element| (Purpose::Automorphism(element), ())));
            let missing = Need::Bootstrapping(slots).purposes(parameters).into_iter();
            let missing = Vec::from_iter(missing.filter(|&purpose| key_for(&stored, purpose).is_none()));
            assert_eq!(
                missing,
                [Purpose::ToSparse, Purpose::Relinearise, Purpose::FromSparse],
                "{slots} slots"
            );
        }
    }
}
