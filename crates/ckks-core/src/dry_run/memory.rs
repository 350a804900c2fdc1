//! The memory that a circuit takes on the native backend. It follows from sizes, and needs no calibration.

use serde::Serialize;

use crate::Parameters;
use crate::backend::{Purpose, Role, memory_bytes};

/// A prime's roots of unity, forward and back, each with its quotient.
const TABLE_ROWS: usize = 4;

/// Bytes at a circuit's peak, without the program's own and the caller's plain data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Memory {
    /// The secret, public and switching keys.
    pub keys: usize,
    /// The tables of the transforms.
    pub tables: usize,
    /// Ciphertexts, plaintexts, diagonals and the scratch of key switching.
    pub values: usize,
}

impl Memory {
    pub(crate) fn with_rows(
        parameters: &Parameters,
        keys: impl IntoIterator<Item = Purpose>,
        rows: usize,
    ) -> Self {
        let keys = keys.into_iter().map(Role::SwitchingKey).chain([Role::SecretKey, Role::PublicKey]);
        let row = parameters.ring() * size_of::<u64>();
        let outer_primes = parameters.outer.as_ref().map_or(0, |outer| outer.primes().len());
        Self {
            keys: keys.map(|role| memory_bytes(parameters, role)).sum(),
            tables: TABLE_ROWS * (parameters.primes().len() + 2 * outer_primes) * row,
            values: rows * row,
        }
    }

    /// All of it.
    pub fn total(&self) -> usize {
        self.keys + self.tables + self.values
    }
}

/// The memory for so many switching keys, and so many ciphertexts at the top level.
pub fn memory_of(parameters: &Parameters, switching_keys: u16, ciphertexts: u16) -> Memory {
    let keys = std::iter::repeat_n(Purpose::Relinearise, switching_keys.into());
    Memory::with_rows(parameters, keys, usize::from(ciphertexts) * 2 * parameters.data_primes())
}
