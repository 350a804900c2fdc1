//! Switching between the modulus `Q` and powers of two.
//!
//! Both sides meet on the torus: a coefficient `x` modulo `Q` is the fraction `x / Q`, held as a `u128` that wraps.

use ckks_ring::{Lift, Prime, Row, Term};
use zeroize::Zeroizing;

use crate::backend::Poly;
use crate::multiparty::ring::Ring;
use crate::{Context, Result};

/// A word is cut into digits of this width, which the kernels multiply.
const DIGIT_BITS: u32 = 48;

pub(super) struct Torus {
    /// Over the primes of a public key.
    pub ring: Ring,
    /// The low bits of `Q`.
    modulus: u128,
    /// For each prime `q`, the first 192 bits of its share in the CRT: `[(Q/q)^-1 mod q] / q`.
    shares: Vec<(u128, u64)>,
}

impl Torus {
    pub fn new(context: &Context) -> Result<Self> {
        let moduli = &context.parameters().primes()[..context.parameters().public_key_primes()];
        let ring = Ring::new(moduli, context)?;
        let share = |prime: &Prime| {
            let q = prime.modulus();
            let mut rest = u128::from(q.inv(q.product(moduli.iter().copied().filter(|&other| other != q.0))));
            let [high, middle, low] = [(); 3].map(|()| {
                let digit = (rest << 64) / u128::from(q.0);
                rest = (rest << 64) % u128::from(q.0);
                digit
            });
            (high << 64 | middle, low as u64)
        };
        let shares = ring.primes.iter().map(share).collect();
        let modulus = moduli.iter().fold(1_u128, |product, &q| product.wrapping_mul(q.into()));
        Ok(Self { ring, modulus, shares })
    }

    /// The coefficients of `a b`, from their NTT forms.
    pub fn product(&self, a: &[Row], b: &[Row]) -> Poly {
        let row = |(prime, (a, b)): (&Prime, (&Row, &Row))| {
            let mut row = prime.dot(&[(a, b)]).secret();
            prime.inverse(&mut row);
            row
        };
        self.ring.primes.iter().zip(a.iter().zip(b)).map(row).collect()
    }

    /// The residues of the coefficients of `lift`.
    pub fn coefficients(&self, lift: &Lift) -> Poly {
        lift.coefficients(&Vec::from_iter(&self.ring.primes)).into_iter().map(Row::secret).collect()
    }

    /// The first `count` of these coefficients, as fractions.
    pub fn fractions(&self, coefficients: &[Row], count: usize) -> Zeroizing<Box<[u128]>> {
        let mut fractions = Zeroizing::new(vec![0_u128; count].into_boxed_slice());
        for (row, &(high, low)) in coefficients.iter().zip(&self.shares) {
            for (sum, &residue) in fractions.iter_mut().zip(row.iter()) {
                let residue = u128::from(residue);
                *sum = sum
                    .wrapping_add(residue.wrapping_mul(high))
                    .wrapping_add((residue * u128::from(low)) >> 64);
            }
        }
        fractions
    }

    /// The coefficient `round(Q word / 2^bits)` for each word, and then zeros.
    ///
    /// That is `(Q word + h - r) / 2^bits`, where `h` is half of `2^bits` and `r` is the remainder. Modulo `Q` only
    /// `(h - r) / 2^bits` is left.
    pub fn scaled(&self, words: impl Iterator<Item = u128> + Clone, bits: u32) -> Poly {
        let half = 1 << (bits - 1);
        let remainder = |word: u128| self.modulus.wrapping_mul(word).wrapping_add(half) & (2 * half - 1);
        let digit = |shift: u32| {
            let of = |word| (remainder(word) >> shift) as u64 % (1 << DIGIT_BITS);
            let mut row = Row::scratch(self.ring.primes[0].degree()).secret();
            row.fill(of(0));
            row.iter_mut().zip(words.clone()).for_each(|(digit, word)| *digit = of(word));
            (row, shift)
        };
        let digits = Vec::from_iter((0..bits).step_by(DIGIT_BITS as usize).map(digit));
        let row = |prime: &Prime| {
            let q = prime.modulus();
            let one_half = q.0.div_ceil(2);
            let terms = digits.iter().map(|(row, shift)| Term {
                row,
                bits: DIGIT_BITS,
                factor: q.neg(q.pow(one_half, (bits - shift).into())),
            });
            prime.combine(&Vec::from_iter(terms), one_half).secret()
        };
        self.ring.primes.iter().map(row).collect()
    }
}

/// The nearest multiple of `2^-bits`, as a signed number of those.
#[inline]
pub(super) fn round(fraction: u128, bits: u32) -> i128 {
    let spare = u128::BITS - bits;
    fraction.wrapping_add(1 << (spare - 1)) as i128 >> spare
}
