//! Ciphertexts that are only ever added up, in as few bits as that takes.
//!
//! Each coefficient holds one integer in its top bits, as in BFV, so decryption rounds the noise off exactly. A fresh
//! RLWE ciphertext is switched to a power-of-two modulus that keeps only those bits and a guard for the noise of a
//! sum. That is a public function of an ordinary ciphertext, so it gives nothing more away. Under the secret key
//! the second polynomial, the mask, comes from a seed, and a sum lists its terms' seeds in its place.

mod ciphertext;
mod keys;
#[cfg(test)]
mod tests;
mod torus;
mod widths;

pub use ciphertext::Compact;
pub use keys::{Decryptor, Encryptor};
pub use widths::{SCALE_BITS, Widths, is_compact, parameters};
