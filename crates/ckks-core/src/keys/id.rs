//! The name of a key.

use std::fmt;

use sha2::{Digest, Sha256};

use crate::backend::random::random_bytes;
use crate::backend::{Handle, Role};
use crate::{Context, Error, Result};

/// Ends an id that is a hash, so that a forged key cannot pass for one whose id is random.
const HASHED: [u8; 4] = [0x5a, 0x25, 0x6a, 0x01];

/// The name that a secret key shares with all that is made from it.
///
/// It is a hash of the public key, which readers check, so whoever knows the id cannot be handed another key. Keys
/// that SEAL or release 0.1 made have a random one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct KeyId(pub(crate) [u8; 16]);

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

    pub(crate) fn require_owns(self, made_under: Self) -> Result<()> {
        if self == made_under { Ok(()) } else { Err(Error::WrongKey { made_under, given: self }) }
    }
}

impl fmt::Display for KeyId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl fmt::Debug for KeyId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
