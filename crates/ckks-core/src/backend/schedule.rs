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
    /// [`Primitives::linear_map`] by a backend's simple operations.
    pub(super) fn by_parts(&self, backend: &(impl Primitives + ?Sized), a: &Handle) -> Result<Handle> {
        let moving: Vec<_> = self.babies.iter().flatten().cloned().collect();
        let mut images = backend.automorphisms(a, &moving)?.into_iter();
        let image = |baby: &Move| baby.as_ref().and_then(|_| images.next()).unwrap_or_else(|| a.clone());
        let babies: Vec<_> = self.babies.iter().map(image).collect();
        let mut sum = None;
        for GiantStep { terms, then } in &self.giants {
            for (baby, diagonal) in terms {
                sum = Some(match sum {
                    Some(sum) => backend.add_plain_product(sum, &babies[*baby], diagonal)?,
                    None => backend.mul_plain(&babies[*baby], diagonal)?,
                });
            }
            if let Some((element, key)) = then {
                sum = sum.map(|sum| backend.automorphism(&sum, *element, key)).transpose()?;
            }
        }
        let sum = sum.ok_or_else(|| Error::Argument("a map has no diagonal; give one".into()))?;
        if self.rescales { backend.rescale(&sum) } else { Ok(sum) }
    }
}
