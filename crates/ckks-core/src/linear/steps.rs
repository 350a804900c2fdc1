//! Splitting a map's offsets into baby and giant steps.

use std::collections::{BTreeMap, BTreeSet};

/// The weight of a giant step in baby steps, and the most of those. A giant step takes as long as about five, because it
/// needs its own ModUp, but it needs no key of its own. A baby step does, which can take over a hundred megabytes.
pub(crate) type Balance = (usize, usize);
/// Stored keys depend on it.
pub(crate) const FEW_KEYS: Balance = (2, 16);
pub(crate) const BABIES_ALONE: Balance = (1 << 16, 1 << 16);

/// Each offset as a giant step plus a baby step, all modulo the number of slots.
#[derive(Clone, Debug)]
pub(crate) struct Steps {
    pub babies: Vec<usize>,
    /// From the largest down.
    pub giants: Vec<Giant>,
}

#[derive(Clone, Debug)]
pub(crate) struct Giant {
    pub step: usize,
    /// The rotation that Horner's rule makes after it: the gap to the next giant step, or to zero.
    pub gap: usize,
    /// Its baby steps, by their place in the list.
    pub babies: Vec<usize>,
}

impl Steps {
    /// The cheapest split at a power of two, with the baby steps either side of zero or all above it.
    pub fn new(offsets: &BTreeSet<usize>, slots: usize, (giant_cost, most_babies): Balance) -> Self {
        let moduli = (0..=slots.ilog2()).map(|power| 1 << power);
        let splits = moduli.flat_map(|modulus| [0, modulus / 2].map(|below| (modulus, below)));
        let cost = |steps: &Self| {
            steps.babies.iter().filter(|&&baby| baby != 0).count()
                + giant_cost * steps.giants.iter().filter(|giant| giant.gap != 0).count()
        };
        let has_few_babies = |&(modulus, below): &(usize, usize)| {
            let mut babies = BTreeSet::new();
            offsets
                .iter()
                .all(|offset| !babies.insert((offset + below) % modulus) || babies.len() <= most_babies)
        };
        splits
            .filter(has_few_babies)
            .map(|(modulus, below)| Self::split(offsets, slots, modulus, below))
            .min_by_key(cost)
            .unwrap_or_else(|| Self::split(offsets, slots, 1, 0))
    }

    fn split(offsets: &BTreeSet<usize>, slots: usize, modulus: usize, below: usize) -> Self {
        let mut groups: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for offset in offsets {
            let giant = (offset + below) / modulus * modulus % slots;
            groups.entry(giant).or_default().push((offset + slots - giant) % slots);
        }
        let babies = Vec::from_iter(groups.values().flatten().copied().collect::<BTreeSet<_>>());
        let giant = |(&step, own): (&usize, &Vec<usize>)| Giant {
            step,
            gap: step - groups.range(..step).next_back().map_or(0, |(&next, _)| next),
            babies: own.iter().map(|baby| babies.partition_point(|other| other < baby)).collect(),
        };
        Self { giants: groups.iter().rev().map(giant).collect(), babies }
    }

    /// The rotations that need a key.
    pub fn rotations(&self) -> impl Iterator<Item = i64> {
        let steps = self.babies.iter().copied().chain(self.giants.iter().map(|giant| giant.gap));
        steps.filter(|&step| step != 0).map(|step| step as i64)
    }
}
