//! Scalar arithmetic on public constants, and the search for primes. Not constant-time: residues
//! go through the kernels instead.

/// The widest prime that the kernels take: lazy values reach `16 q`, which must fit a word.
pub const MAX_PRIME_BITS: u32 = 60;

/// An odd modulus.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Modulus(pub u64);

impl Modulus {
    /// The bit length.
    pub fn bits(self) -> u32 {
        u64::BITS - self.0.leading_zeros()
    }

    /// `a + b`, for reduced operands.
    pub fn add(self, a: u64, b: u64) -> u64 {
        (a + b) % self.0
    }

    /// `-a`, for a reduced operand.
    pub fn neg(self, a: u64) -> u64 {
        (self.0 - a) % self.0
    }

    /// `a * b`, for any operands.
    pub fn mul(self, a: u64, b: u64) -> u64 {
        (u128::from(a) * u128::from(b) % u128::from(self.0)) as u64
    }

    /// The product of all `factors`.
    pub fn product(self, factors: impl IntoIterator<Item = u64>) -> u64 {
        factors.into_iter().fold(1, |product, factor| self.mul(product, factor))
    }

    /// `base` to the power `exponent`.
    pub fn pow(self, mut base: u64, mut exponent: u64) -> u64 {
        let mut power = 1;
        while exponent > 0 {
            if exponent & 1 == 1 {
                power = self.mul(power, base);
            }
            base = self.mul(base, base);
            exponent >>= 1;
        }
        power
    }

    /// `1 / a`, for a prime modulus.
    pub fn inv(self, a: u64) -> u64 {
        self.pow(a, self.0 - 2)
    }

    /// The residue of the integer nearest to a finite `value` of any size.
    pub fn residue_of(self, value: f64) -> u64 {
        let magnitude = value.abs().round();
        let shift = ((magnitude.to_bits() >> 52) as i32 - 1023 - 62).max(0);
        let residue = self.mul((magnitude * 0.5f64.powi(shift)) as u64, self.pow(2, shift as u64));
        if value < 0.0 { self.neg(residue) } else { residue }
    }

    /// The smallest primitive root of unity of a power-of-two `order`, as SEAL chooses it.
    pub(crate) fn smallest_root(self, order: u64) -> u64 {
        let is_primitive = |&root: &u64| self.pow(root, order / 2) == self.0 - 1;
        let root = (2..self.0).map(|g| self.pow(g, (self.0 - 1) / order)).find(is_primitive).unwrap_or(1);
        let step = self.mul(root, root);
        let odd_powers = std::iter::successors(Some(root), |&power| Some(self.mul(power, step)));
        odd_powers.take(order as usize / 2).min().unwrap_or(root)
    }

    /// Miller-Rabin with the first twelve primes as bases, which is exact below 2^64.
    fn is_prime(self) -> bool {
        const BASES: [u64; 12] = [2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37];
        if let Some(&divisor) = BASES.iter().find(|&&base| self.0.is_multiple_of(base)) {
            return self.0 == divisor;
        }
        let twos = (self.0 - 1).trailing_zeros();
        BASES.iter().all(|&base| {
            let start = self.pow(base, (self.0 - 1) >> twos);
            let squares = std::iter::successors(Some(start), |&x| Some(self.mul(x, x)));
            start == 1 || squares.take(twos as usize).any(|x| x == self.0 - 1)
        })
    }
}

/// Whether `q` is a prime that the kernels take and that has an NTT of size `degree`.
pub fn is_ntt_prime(q: u64, degree: usize) -> bool {
    q > 1 && q >> MAX_PRIME_BITS == 0 && q % (2 * degree as u64) == 1 && Modulus(q).is_prime()
}

/// The primes of exactly `bits` bits that have an NTT of size `degree`, largest first.
pub fn ntt_primes(bits: u32, degree: usize) -> impl Iterator<Item = u64> {
    let step = 2 * degree as u64;
    let top = if bits <= MAX_PRIME_BITS { 1u64 << bits } else { 0 };
    let multiples = (top / 2).div_ceil(step)..top / step;
    multiples.rev().map(move |k| k * step + 1).filter(move |&q| is_ntt_prime(q, degree))
}
