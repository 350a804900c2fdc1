//! How a new key gets its id.

use sha2::{Digest, Sha256};

use crate::backend::random::random_bytes;
use crate::backend::{Handle, Role};
use crate::{Context, KeyId, Result};

/// Ends an id that is a hash, so that a forged key cannot pass for one whose id is random.
const HASHED: [u8; 4] = [0x5a, 0x25, 0x6a, 0x01];

impl KeyId {
    pub(crate) fn random() -> Result<Self> {
        random_bytes().map(Self)
    }

    /// Twelve bytes of the SHA-256 of a public key's primes and residues, and then the mark of a hash.
    pub(crate) fn of(context: &Context, public_key: &Handle) -> Result<Self> {
        let mut hash = Sha256::new();
        for poly in &context.backend().export(public_key, Role::PublicKey)?.polys {
            for (row, prime) in poly.iter().zip(context.parameters().primes()) {
                hash.update(prime.to_le_bytes());
                hash.update(row.iter().map(|word| word.to_le_bytes()).collect::<Vec<_>>().as_flattened());
            }
        }
        let mut id = [0; 16];
        id[..12].copy_from_slice(&hash.finalize()[..12]);
        id[12..].copy_from_slice(&HASHED);
        Ok(Self(id))
    }

    pub(crate) fn is_hash(self) -> bool {
        self.0.ends_with(&HASHED)
    }
}
