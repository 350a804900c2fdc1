//! The keys that a server computes with.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ckks_ring::Modulus;

use crate::backend::{Handle, Purpose};
use crate::{Error, PublicKey};

/// Something that a circuit does, which takes keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Need {
    Products,
    Rotation(i64),
    Conjugation,
    SlotSums,
    Totals,
}

impl Need {
    /// The Galois elements that it uses, in the order of use.
    pub fn elements(self, ring: usize) -> Vec<usize> {
        let rotation =
            |step: i64| Modulus(2 * ring as u64).pow(3, step.rem_euclid(ring as i64 / 2) as u64) as usize;
        match self {
            Self::Products => vec![],
            Self::Rotation(step) => {
                Some(rotation(step)).into_iter().filter(|&element| element != 1).collect()
            }
            Self::Conjugation => vec![2 * ring - 1],
            Self::SlotSums => (0..ring.ilog2() - 1).map(|power| rotation(1 << power)).collect(),
            Self::Totals => (1..=ring.ilog2()).map(|power| (1 << power) + 1).collect(),
        }
    }

    pub fn missing(self) -> Error {
        let (purpose, call) = match self {
            Self::Products => ("products of ciphertexts".into(), "products()".into()),
            Self::Rotation(step) => (format!("a rotation by {step}"), format!("rotations([{step}])")),
            Self::Conjugation => ("conjugation".into(), "conjugation()".into()),
            Self::SlotSums => ("slot sums".into(), "slot_sums()".into()),
            Self::Totals => ("totals".into(), "totals()".to_owned()),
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

    /// All that either set has.
    pub fn union(self, other: Self) -> Self {
        self.with(other.0)
    }

    fn with(mut self, needs: impl IntoIterator<Item = Need>) -> Self {
        self.0.extend(needs);
        self
    }

    pub(crate) fn purposes(&self, ring: usize) -> impl Iterator<Item = Purpose> {
        let products = self.0.contains(&Need::Products).then_some(Purpose::Relinearise);
        self.0.iter().flat_map(move |need| need.elements(ring)).map(Purpose::Automorphism).chain(products)
    }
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
        set.purposes(self.public.context.parameters().ring())
            .all(|purpose| self.switching.contains_key(&purpose))
    }
}

impl From<PublicKey> for EvaluationKeys {
    fn from(public: PublicKey) -> Self {
        Self { public, switching: Arc::default() }
    }
}
