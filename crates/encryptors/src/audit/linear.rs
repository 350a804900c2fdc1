//! If a mask is a linear combination of known masks, its pixels are that combination of their pixels.

use ckks_core::Parameters;
use ckks_ring::Modulus;

use super::{Known, Reader};

/// Residues that are left out of the solving, to test the solution. Each passes by luck once in 2^41.
const CHECKS: usize = 4;

/// The known ciphertexts in reduced row echelon form, modulo the first prime.
pub(super) struct Span {
    modulus: Modulus,
    /// How many residues are solved for. A row has these, then the checks, then the pixels.
    solved: usize,
    width: usize,
    /// Each row, with the column in which it has 1 and all others have 0.
    rows: Vec<(usize, Vec<u64>)>,
}

impl Span {
    /// Gauss-Jordan elimination.
    pub fn learn(parameters: &Parameters, known: &[Known<'_>]) -> Self {
        let (modulus, solved) = (Modulus(parameters.primes()[0]), known.len());
        let clear = |row: &mut [u64], pivot: usize, by: &[u64]| {
            let factor = modulus.neg(row[pivot]);
            row.iter_mut().zip(by).for_each(|(x, &y)| *x = modulus.add(*x, modulus.mul(factor, y)));
        };
        let mut rows: Vec<(usize, Vec<u64>)> = Vec::new();
        for Known { mask, pixels } in known {
            let mut row = mask[..solved + CHECKS].to_vec();
            row.extend(pixels.iter().copied().map(u64::from));
            rows.iter().for_each(|(pivot, by)| clear(&mut row, *pivot, by));
            let Some(pivot) = row[..solved].iter().position(|&x| x != 0) else { continue };
            let inverse = modulus.inv(row[pivot]);
            row.iter_mut().for_each(|x| *x = modulus.mul(*x, inverse));
            rows.iter_mut().for_each(|(_, other)| clear(other, pivot, &row));
            rows.push((pivot, row));
        }
        Self { modulus, solved, width: known.first().map_or(0, |known| known.pixels.len()), rows }
    }
}

impl Reader for Span {
    fn read(&self, mask: &[u64]) -> Option<Vec<u8>> {
        // Only one combination of the rows can give the mask: its own residues at the pivots.
        let combined = |column: usize| {
            let terms = self.rows.iter().map(|(pivot, row)| self.modulus.mul(mask[*pivot], row[column]));
            terms.fold(0, |sum, term| self.modulus.add(sum, term))
        };
        let first_pixel = self.solved + CHECKS;
        if !(self.solved..first_pixel).all(|column| combined(column) == mask[column]) {
            return None;
        }
        (first_pixel..first_pixel + self.width).map(|column| combined(column).try_into().ok()).collect()
    }
}
