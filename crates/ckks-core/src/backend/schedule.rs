//! A linear map as a backend sees it.

use super::{Handle, Primitives};
use crate::{Error, Result};

/// A Galois element and its key, or `None` for the identity.
pub(crate) type Move = Option<(usize, Handle)>;

/// The baby-step giant-step method: baby steps rotate the input, and giant steps sum by Horner's rule.
pub struct Schedule {
    pub(crate) babies: Vec<Move>,
    pub(crate) giants: Vec<GiantStep>,
    /// Whether the sum is divided by its last prime.
    pub(crate) rescales: bool,
}

/// Adds its terms to the running sum, and then rotates the sum.
pub(crate) struct GiantStep {
    /// A baby step's place in the list, and the diagonal that multiplies it.
    pub terms: Vec<(usize, Handle)>,
    pub then: Move,
}

impl Schedule {
    /// The part of the map that the `wanted` baby steps make, by their place in the list. Every giant step stays.
    pub(crate) fn only(&self, wanted: impl Fn(usize) -> bool) -> Self {
        let kept = Vec::from_iter((0..self.babies.len()).filter(|&baby| wanted(baby)));
        let term =
            |(baby, diagonal): &(usize, Handle)| Some((kept.binary_search(baby).ok()?, diagonal.clone()));
        let giant = |giant: &GiantStep| GiantStep {
            terms: giant.terms.iter().filter_map(term).collect(),
            then: giant.then.clone(),
        };
        Self {
            babies: kept.iter().map(|&baby| self.babies[baby].clone()).collect(),
            giants: self.giants.iter().map(giant).collect(),
            rescales: self.rescales,
        }
    }

    /// [`Primitives::linear_map`] by a backend's simple operations.
    pub(super) fn by_parts(
        backend: &(impl Primitives + ?Sized),
        parts: &[(&Handle, &Self)],
    ) -> Result<Handle> {
        let babies = parts.iter().map(|(a, schedule)| schedule.images(backend, a));
        let (babies, first) = (babies.collect::<Result<Vec<_>>>()?, parts[0].1);
        let mut sum = None;
        for (number, giant) in first.giants.iter().enumerate() {
            for ((_, schedule), babies) in parts.iter().zip(&babies) {
                for (baby, diagonal) in &schedule.giants[number].terms {
                    sum = Some(match sum {
                        Some(sum) => backend.add_plain_product(sum, &babies[*baby], diagonal)?,
                        None => backend.mul_plain(&babies[*baby], diagonal)?,
                    });
                }
            }
            if let Some((element, key)) = &giant.then {
                sum = sum.map(|sum| backend.automorphism(&sum, *element, key)).transpose()?;
            }
        }
        let sum = sum.ok_or_else(|| Error::Argument("a map has no diagonal; give one".into()))?;
        if first.rescales { backend.rescale(&sum) } else { Ok(sum) }
    }

    /// `a` after each baby step.
    fn images(&self, backend: &(impl Primitives + ?Sized), a: &Handle) -> Result<Vec<Handle>> {
        let moving: Vec<_> = self.babies.iter().flatten().cloned().collect();
        let mut images = backend.automorphisms(a, &moving)?.into_iter();
        let image = |baby: &Move| baby.as_ref().and_then(|_| images.next()).unwrap_or_else(|| a.clone());
        Ok(self.babies.iter().map(image).collect())
    }
}
