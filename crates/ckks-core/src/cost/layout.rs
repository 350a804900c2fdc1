//! The sizes in a set of parameters that decide the cost, and the amount of work in each operation.

use std::ops::Range;

use ckks_ring::Modulus;
use serde::{Deserialize, Serialize};

use crate::Parameters;
use crate::operation::Operation;
use crate::parameters::{FAST_PRIME_BITS, MAX_PRIMES};
use crate::security::LOG_RINGS;

/// The most kinds of work that one operation has.
pub(super) const TERMS: usize = 6;
/// The size of a call's fixed cost, in words, for the fit to start from.
const CALL_WORDS: f64 = 1024.0;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Layout {
    pub ring: usize,
    /// How many data primes and special primes there are, and how many primes a digit has.
    pub data: usize,
    pub special: usize,
    pub digit: usize,
    /// The places of the primes that are too wide for the fast kernels.
    pub wide: Vec<usize>,
    /// For each number of primes from 1, the special primes that a key switch leaves out, alone and with a rescaling.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unused: Vec<[usize; 2]>,
}

impl Layout {
    pub fn of(parameters: &Parameters) -> Self {
        let primes = parameters.primes();
        let unused = |primes| {
            [false, true]
                .map(|rescales| parameters.special_primes - parameters.special_in_use(primes, rescales))
        };
        Self {
            unused: (1..=parameters.data_primes())
                .map(unused)
                .filter(|_| parameters.special_primes > 1)
                .collect(),
            ring: parameters.ring(),
            data: parameters.data_primes(),
            special: parameters.special_primes,
            digit: parameters.digit_primes,
            wide: (0..primes.len()).filter(|&i| Modulus(primes[i]).bits() > FAST_PRIME_BITS).collect(),
        }
    }

    /// Whether real parameters could have this layout. One that was read from a file needs the check.
    pub fn is_possible(&self) -> bool {
        self.ring.is_power_of_two()
            && LOG_RINGS.contains(&self.ring.ilog2())
            && [self.data, self.special, self.wide.len()].iter().all(|&count| count <= MAX_PRIMES)
            && (1..=self.data).contains(&self.digit)
    }

    /// The rows at these primes, where a wide one counts as `wide` rows.
    fn rows(&self, primes: Range<usize>, wide: f64) -> f64 {
        primes.len() as f64 + (wide - 1.0) * self.wide.iter().filter(|i| primes.contains(i)).count() as f64
    }

    fn special_rows(&self, wide: f64) -> f64 {
        self.rows(self.data..self.data + self.special, wide)
    }

    /// Each kind of work in `operation` on `primes`, in words. What a word of each kind costs is fitted.
    pub fn terms(&self, operation: Operation, primes: usize, wide: f64) -> [f64; TERMS] {
        use Operation::*;
        let unused = match (operation, primes.checked_sub(1).and_then(|at| self.unused.get(at))) {
            (Tables | SecretKey | PublicKey | SwitchingKey, _) | (_, None) => 0,
            (_, Some(unused)) => unused[usize::from(operation == RelineariseRescale)].min(self.special),
        };
        let used = self.special - unused;
        let (data, special) =
            (self.rows(0..primes, wide), self.rows(self.data + unused..self.data + self.special, wide));
        let basis = data + special;
        let digits = primes.div_ceil(self.digit) as f64;
        // The layers of an NTT, relative to those on a ring of 2^14.
        let log = f64::from(self.ring.ilog2()) / 14.0;
        // A base conversion from several primes has one more term, for the multiple of their product.
        let addends = |primes: usize| (primes + usize::from(primes > 1)) as f64;
        let extend = |first: usize| {
            let own = first..primes.min(first + self.digit);
            addends(own.len()) * (basis - self.rows(own, wide))
        };
        let up: f64 = (0..primes).step_by(self.digit).map(extend).sum();
        let down = |dropped: usize| addends(dropped) * data;
        let rows: &[f64] = match operation {
            Add | AddInto | Negate | AddPlain | AddConstant | MulPlain | AddPlainProduct | MulConstant
            | WeightedTerm | Tensor | AddTensor | Truncate => &[data],
            MulDiagonal => &[basis],
            Encode | EncryptSecret | EncryptPublic | Raise | Rescale => &[log, data * log],
            Decrypt => &[log, data * log, data * primes as f64],
            Tables | SecretKey | PublicKey | EncodeDiagonal | ExpandDiagonal => {
                &[log, data * log, special * log]
            }
            SwitchingKey => &[digits, digits * basis * log],
            BabyStep => &[basis, digits * basis],
            Hoist => &[data * log, digits * basis * log, up],
            HoistedAutomorphism | LinearMap => &[data * log, special * log, digits * basis, down(used)],
            Relinearise | Automorphism | GiantStep => {
                &[data * log, special * log, digits * basis * log, up, down(used)]
            }
            RelineariseRescale => &[data * log, special * log, digits * basis * log, up, down(used + 1)],
        };
        let mut terms = [0.0; TERMS];
        terms[0] = CALL_WORDS;
        terms[1..].iter_mut().zip(rows).for_each(|(term, rows)| *term = rows * self.ring as f64);
        terms
    }

    /// Coordinates in which layouts that use the caches and kernels alike are close together.
    pub fn place(&self, primes: usize) -> [f64; 4] {
        let wide_share =
            (self.rows(0..primes, 2.0) + self.special_rows(2.0)) / (primes + self.special) as f64 - 1.0;
        let [ring, primes, digit] = [self.ring, primes, self.digit].map(|size| (size as f64).log2());
        [1.5 * ring, 1.5 * primes, 0.7 * digit, 2.0 * wide_share]
    }
}
