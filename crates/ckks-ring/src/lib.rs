//! Arithmetic in `Z_q[X]/(X^N + 1)` for primes of up to 60 bits, on vector kernels chosen at run time.
//!
//! This crate is internal to Tacit and makes no promise of stability: use `ckks-core`. Its callers
//! validate sizes first, so a row of the wrong length is a bug in the caller, and panics.
//!
//! No branch and no memory index depends on the value of a residue or a coefficient.
//!
//! ```
//! use ckks_ring::{Kernel, Prime, Row, ntt_primes};
//!
//! let q = ntt_primes(40, 1024).next().unwrap();
//! let prime = Prime::new(q, 1024, Kernel::from_environment()?).unwrap();
//!
//! // X^512 * X^512 = -1
//! let mut x = Row::zeroed(1024);
//! x[512] = 1;
//! prime.forward(&mut x);
//! let mut square = prime.dot(&[(&x, &x)]);
//! prime.inverse(&mut square);
//! assert_eq!(square[0], q - 1);
//! # Ok::<(), ckks_ring::KernelError>(())
//! ```

mod baby_steps;
mod embedding;
mod galois;
mod kernel;
mod lift;
mod modulus;
mod pool;
mod prime;
mod row;

pub use baby_steps::BabyStep;
pub use embedding::Embedding;
pub use galois::Automorphism;
pub use kernel::pointwise::{Pair, Term};
pub use kernel::{Kernel, KernelError};
pub use lift::{Lift, Share};
pub use modulus::{MAX_PRIME_BITS, Modulus, is_ntt_prime, ntt_primes};
pub use prime::Prime;
pub use row::Row;

/// Loops that read the same rows take this many positions at a time, so that the rows are fetched once.
/// Longer blocks read each row in bursts, which memory serves more slowly.
const BLOCK_WORDS: usize = 128;

/// The ranges of positions that make up a row of `len` words.
#[inline(always)]
fn blocks(len: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
    (0..len).step_by(BLOCK_WORDS).map(move |start| start..len.min(start + BLOCK_WORDS))
}

/// `index` with its low `log2(size)` bits reversed.
fn bit_reverse(index: usize, size: usize) -> usize {
    index.reverse_bits() >> (usize::BITS - size.ilog2())
}
