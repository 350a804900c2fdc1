//! Arithmetic on whole polynomials. An operation works modulo as many primes as its first operand has.

use ckks_ring::{Lift, Prime, Row};

use crate::backend::Poly;
use crate::backend::random::{Sampler, uniform};
use crate::{Context, Error, Result};

/// The width of the words that [`lift`] cuts integers into.
pub(super) const DIGIT_BITS: u32 = 48;

#[derive(Debug)]
pub(crate) struct Ring {
    pub primes: Vec<Prime>,
}

impl Ring {
    pub fn new(moduli: &[u64], context: &Context) -> Result<Self> {
        let prime = |&q| Prime::new(q, context.parameters().ring(), context.kernel());
        let primes = moduli.iter().map(prime).collect::<Option<_>>();
        Ok(Self {
            primes: primes.ok_or_else(|| Error::Parameters("a prime has no NTT on this ring".into()))?,
        })
    }

    pub fn sampler(&self) -> Result<Sampler> {
        Sampler::new(self.primes[0].degree(), self.primes[0].kernel())
    }

    /// `lift` modulo the first `count` primes. It is wiped when dropped.
    pub fn reduce(&self, lift: &Lift, count: usize) -> Poly {
        self.primes[..count].iter().map(|prime| lift.residues(prime).secret()).collect()
    }

    /// The integer polynomial of least magnitude that has these residues.
    pub fn lift(&self, poly: Poly) -> Lift {
        Lift::from_residues(self.primes.iter().zip(poly).collect())
    }

    /// That polynomial's coefficients, as floats.
    pub fn reals(&self, poly: Poly) -> Result<Row> {
        Lift::reals_from_residues(self.primes.iter().zip(poly).collect()).ok_or(Error::WrongContext)
    }

    /// The uniform polynomial with this `number` among those of `seed`.
    pub fn uniform(&self, seed: &[u8; 32], number: usize, count: usize) -> Poly {
        let row = |(i, prime): (usize, &Prime)| uniform(seed, number, i, prime.modulus().0, prime.degree());
        self.primes[..count].iter().enumerate().map(row).collect()
    }

    pub fn add(&self, mut a: Poly, b: &[Row]) -> Poly {
        self.add_assign(&mut a, b);
        a
    }

    pub fn add_assign(&self, a: &mut [Row], b: &[Row]) {
        a.iter_mut().zip(b).zip(&self.primes).for_each(|((a, b), prime)| prime.add_assign(a, b));
    }

    /// `a - b`, which is wiped when dropped.
    pub fn sub(&self, a: &[Row], b: &[Row]) -> Poly {
        a.iter().zip(b).zip(&self.primes).map(|((a, b), prime)| prime.sub(a, b).secret()).collect()
    }

    /// `a` times the integer whose residues `factor` gives. It is wiped when dropped.
    pub fn times(&self, a: &[Row], factor: impl Fn(&Prime) -> u64) -> Poly {
        let row = |(a, prime): (&Row, &Prime)| prime.combine(&[prime.term(a, factor(prime))], 0).secret();
        a.iter().zip(&self.primes).map(row).collect()
    }

    pub fn negate(&self, a: &[Row]) -> Poly {
        self.times(a, |prime| prime.modulus().0 - 1)
    }

    /// `sum + a b`.
    pub fn add_product(&self, mut sum: Poly, a: &[Row], b: &[Row]) -> Poly {
        for (i, (row, prime)) in sum.iter_mut().zip(&self.primes).enumerate() {
            prime.add_dot(row, &[(&a[i], &b[i])]);
        }
        sum
    }

    /// `(u b + e0 + plain, u a + e1)`, for the public key `(b, a)`.
    pub fn encrypt(&self, key: &[Poly], plain: Poly) -> Result<[Poly; 2]> {
        let count = plain.len();
        let mut sampler = self.sampler()?;
        let ephemeral = self.reduce(&sampler.ternary(), count);
        let mut noisy = |key| self.add_product(self.reduce(&sampler.noise(), count), &ephemeral, key);
        Ok([self.add(noisy(&key[0]), &plain), noisy(&key[1])])
    }
}

/// The polynomial with these coefficients, whose number is a power of two.
pub(super) fn lift(coefficients: &[i128]) -> Lift {
    const BIAS: u64 = 1 << DIGIT_BITS;
    let digit = |place: u32| {
        let mut row = Row::scratch(coefficients.len()).secret();
        for (word, coefficient) in row.iter_mut().zip(coefficients) {
            let digit = (coefficient.unsigned_abs() >> (place * DIGIT_BITS)) as u64 % BIAS;
            *word = BIAS.wrapping_add_signed(digit as i64 * coefficient.signum() as i64);
        }
        shifted(Lift::from_biased(row, BIAS), place * DIGIT_BITS)
    };
    digit(0) + digit(1) + digit(2)
}

/// `lift` times `2^bits`.
pub(super) fn shifted(lift: Lift, bits: u32) -> Lift {
    (0..bits / DIGIT_BITS).fold(lift.times(1 << (bits % DIGIT_BITS)), |lift, _| lift.times(1 << DIGIT_BITS))
}
