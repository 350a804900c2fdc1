//! The ring's automorphisms, which move slots.

use crate::{Row, bit_reverse};

/// The map `a(X) -> a(X^element)`. On NTT form it is a permutation, the same for every prime.
#[derive(Debug)]
pub struct Automorphism {
    sources: Vec<u32>,
}

impl Automorphism {
    /// The automorphism of an odd `element` below `2 * degree`.
    pub fn new(element: usize, degree: usize) -> Self {
        let source = |position| {
            let exponent = (2 * bit_reverse(position, degree) + 1).wrapping_mul(element) % (2 * degree);
            bit_reverse(exponent / 2, degree) as u32
        };
        Self { sources: (0..degree).map(source).collect() }
    }

    /// The image of a row in NTT form.
    pub fn apply(&self, row: &[u64]) -> Row {
        let mut image = Row::scratch(self.sources.len());
        // The mask changes no index; it lets the compiler drop the bounds check.
        let mask = self.sources.len() - 1;
        let row = &row[..=mask];
        for (word, &source) in image.iter_mut().zip(&self.sources) {
            *word = row[source as usize & mask];
        }
        image
    }
}
