//! How large a modulus each ring can carry.

use std::ops::RangeInclusive;

pub(crate) const LOG_RINGS: RangeInclusive<u32> = 10..=17;

/// A level of classical security, by the 2024 Security Guidelines for Implementing Homomorphic
/// Encryption, for a uniform ternary secret.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Security {
    /// 128 bits.
    #[default]
    Bits128,
    /// 192 bits.
    Bits192,
    /// 256 bits.
    Bits256,
}

impl Security {
    /// The level in bits.
    pub fn bits(self) -> u32 {
        match self {
            Self::Bits128 => 128,
            Self::Bits192 => 192,
            Self::Bits256 => 256,
        }
    }

    /// The most bits that all primes together may have on `ring`; 0 for a ring outside the table.
    pub fn max_log_qp(self, ring: usize) -> u32 {
        let bounds = match self {
            Self::Bits128 => [26, 53, 106, 214, 430, 868, 1747, 3523],
            Self::Bits192 => [0, 36, 73, 147, 297, 597, 1199, 2411],
            Self::Bits256 => [0, 27, 56, 114, 230, 462, 929, 1866],
        };
        LOG_RINGS.zip(bounds).find(|&(log_ring, _)| ring == 1 << log_ring).map_or(0, |(_, bound)| bound)
    }

    /// The smallest ring that carries `log_qp` bits.
    pub fn smallest_ring(self, log_qp: u32) -> Option<usize> {
        LOG_RINGS.map(|log_ring| 1 << log_ring).find(|&ring| log_qp <= self.max_log_qp(ring))
    }
}
