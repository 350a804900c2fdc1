//! A scheme that can make only so many ciphertexts makes some of them twice.

use std::collections::HashMap;

use super::{Known, Reader};

/// Two masks that were drawn apart agree on this many residues with a chance below 2^-300.
const COMPARED: usize = 8;

pub(super) struct Repeats<'a>(HashMap<&'a [u64], &'a [u8]>);

impl<'a> Repeats<'a> {
    pub fn learn(known: &'a [Known<'a>]) -> Self {
        Self(known.iter().map(|known| (&known.mask[..COMPARED], known.pixels)).collect())
    }
}

impl Reader for Repeats<'_> {
    fn read(&self, mask: &[u64]) -> Option<Vec<u8>> {
        self.0.get(&mask[..COMPARED]).map(|pixels| pixels.to_vec())
    }
}
