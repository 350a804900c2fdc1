//! The baby steps of a linear map at one prime, and their products with its diagonals.
//!
//! Both go a block at a time, so that the rotated ciphertexts never leave the cache.

use crate::prime::PAIRS_A_PASS;
use crate::{Automorphism, Pair, Prime, Row};

/// A block of all the steps takes about this much, but for the bounds on its length. Short blocks read the keys in
/// bursts that memory serves slowly.
const CACHE_WORDS: usize = 1 << 15;
const BLOCK_WORDS: (usize, usize) = (512, 2048);

/// A rotation, and the two rows of its switching key for each digit.
pub type BabyStep<'a> = (&'a Automorphism, Vec<[&'a [u64]; 2]>);

impl Prime {
    /// For each list in `sums`, the sum of its diagonals, each times the baby step whose number it comes with.
    ///
    /// `digits` are those of the second row of `input`, and a step of `None` is `input` itself. The diagonals are of one
    /// length, which may be short as in [`Prime::forward`].
    pub fn baby_sums(
        &self,
        input: [&[u64]; 2],
        digits: &[&[u64]],
        steps: &[Option<BabyStep<'_>>],
        sums: &[Vec<(usize, &[u64])>],
    ) -> Vec<[Row; 2]> {
        let words = CACHE_WORDS / (2 * steps.len()).next_power_of_two();
        let words = words.clamp(BLOCK_WORDS.0, BLOCK_WORDS.1).min(self.degree());
        let scratch = |count: usize| Vec::from_iter((0..count).map(|_| Row::scratch(words)));
        let mut images = Vec::from_iter(steps.iter().map(|_| scratch(2)));
        let (mut permuted, mut spelt) = (scratch(digits.len()), scratch(PAIRS_A_PASS));
        let mut results = Vec::from_iter(sums.iter().map(|_| [0, 1].map(|_| Row::scratch(self.degree()))));
        for start in (0..self.degree()).step_by(words) {
            for (image, step) in images.iter_mut().zip(steps) {
                let Some((permutation, key)) = step else {
                    image
                        .iter_mut()
                        .zip(input)
                        .for_each(|(out, row)| out.copy_from_slice(&row[start..][..words]));
                    continue;
                };
                permutation.write(input[0], start, &mut image[0]);
                permuted.iter_mut().zip(digits).for_each(|(out, digit)| permutation.write(digit, start, out));
                for (k, out) in image.iter_mut().enumerate() {
                    let pairs = permuted.iter().zip(key).map(|(digit, rows)| (&digit[..], &rows[k][start..]));
                    self.write_dot(out, &Vec::from_iter(pairs), k == 0);
                }
            }
            for (result, terms) in results.iter_mut().zip(sums) {
                for (pass, terms) in terms.chunks(PAIRS_A_PASS).enumerate() {
                    let mut factors: [&[u64]; PAIRS_A_PASS] = [&[]; PAIRS_A_PASS];
                    for ((factor, out), (_, diagonal)) in factors.iter_mut().zip(&mut spelt).zip(terms) {
                        let repeats = self.degree() / diagonal.len();
                        *factor = spell_out(out, &diagonal[start / repeats..], repeats);
                    }
                    for (k, row) in result.iter_mut().enumerate() {
                        let mut pairs: [Pair<'_>; PAIRS_A_PASS] = [(&[], &[]); PAIRS_A_PASS];
                        for ((pair, factor), &(step, _)) in pairs.iter_mut().zip(factors).zip(terms) {
                            *pair = (&images[step][k], factor);
                        }
                        self.write_dot(&mut row[start..][..words], &pairs[..terms.len()], pass > 0);
                    }
                }
            }
        }
        results
    }
}

/// Each of `words` so many times, in `out` unless that is once. With a length that is known, a short fill is one store.
fn spell_out<'a>(out: &'a mut [u64], words: &'a [u64], repeats: usize) -> &'a [u64] {
    fn by<const REPEATS: usize>(out: &mut [u64], words: &[u64]) {
        out.as_chunks_mut().0.iter_mut().zip(words).for_each(|(out, &word)| *out = [word; REPEATS]);
    }
    match repeats {
        1 => return words,
        2 => by::<2>(out, words),
        4 => by::<4>(out, words),
        8 => by::<8>(out, words),
        _ => out.chunks_mut(repeats).zip(words).for_each(|(out, &word)| out.fill(word)),
    }
    out
}
