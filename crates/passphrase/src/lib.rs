//! Passphrases for secret keys and identities: Argon2id makes a key of one, and ChaCha20-Poly1305 encrypts under it.
//!
//! Nothing here reads the terminal or the environment.
//!
//! ```
//! use ckks_core::wire::KeyFolder;
//! use ckks_core::{Context, Engine, KeySet, Parameters, SecretKey};
//! use passphrase::Passphrase;
//!
//! # let scratch = tempfile::tempdir().unwrap();
//! # let path = scratch.path().join("keys");
//! let passphrase = Passphrase::new("five words drawn by dice")?;
//! let secret = SecretKey::generate(&Context::new(Parameters::fitting(0, 40, 120.0)?, Engine::Native)?)?;
//! KeyFolder::create_locked(&path, "ages", (), &secret, &KeySet::new(), Some(&passphrase))?;
//!
//! let mut folder = KeyFolder::<()>::open(&path, "ages", Engine::Native)?;
//! assert!(folder.secret().is_err());
//! folder.unlock(&passphrase)?;
//! assert_eq!(folder.secret()?.id(), secret.id());
//! # Ok::<(), ckks_core::Error>(())
//! ```

use std::fmt;

use argon2::{Algorithm, Argon2, Block, Params, Version};
use ckks_core::wire::{Fault, Lock};
use ckks_core::{Error, Result};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey};
use ring::rand::{SecureRandom, SystemRandom};
use unicode_normalization::UnicodeNormalization;
use zeroize::Zeroizing;

const VERSION: u32 = 1;
/// Memory in KiB, passes and lanes: the second choice that RFC 9106 recommends.
const COSTS: [u32; 3] = [64 << 10, 3, 4];
/// A file states its own costs, so that a later release can raise them. These bound what one can ask for.
const MAX_COSTS: [u32; 3] = [2 << 20, 16, 16];
const SALT_START: usize = 16;
const HEADER_BYTES: usize = 32;
const MAX_BYTES: usize = 1024;

/// A passphrase. It is wiped when dropped, and never printed.
#[derive(Clone)]
pub struct Passphrase(Zeroizing<String>);

impl Passphrase {
    /// Spaces count. An accent is the same whether it was typed as part of its letter or after it.
    ///
    /// # Errors
    /// If `text` is empty, or longer than 1024 bytes.
    pub fn new(text: &str) -> Result<Self> {
        if !(1..=MAX_BYTES).contains(&text.len()) {
            let fault = if text.is_empty() { "empty" } else { "longer than 1024 bytes" };
            return Err(Error::Argument(format!("the passphrase is {fault}; give a few words")));
        }
        // Normalising at most triples the length, and growing would leave copies behind.
        let mut normal = Zeroizing::new(String::with_capacity(3 * text.len()));
        normal.extend(text.nfc());
        Ok(Self(normal))
    }

    fn key(&self, header: &[u8; HEADER_BYTES]) -> Result<LessSafeKey, Fault> {
        let [version, costs @ ..]: [u32; 4] =
            std::array::from_fn(|word| u32::from_le_bytes(std::array::from_fn(|i| header[4 * word + i])));
        if version != VERSION {
            return Err(Fault::Version(version.try_into().unwrap_or(u16::MAX)));
        }
        let unfit = || Fault::Damaged("the costs of its passphrase are out of range".into());
        if costs.iter().zip(MAX_COSTS).any(|(&cost, most)| cost > most) {
            return Err(unfit());
        }
        let [kib, passes, lanes] = costs;
        let params = Params::new(kib, passes, lanes, None).map_err(|_| unfit())?;
        // The crate would not wipe memory of its own.
        let mut memory = Zeroizing::new(Vec::new());
        memory.try_reserve_exact(params.block_count()).map_err(std::io::Error::from)?;
        memory.resize(params.block_count(), Block::default());
        let mut key = Zeroizing::new([0; 32]);
        Argon2::new(Algorithm::Argon2id, Version::V0x13, params)
            .hash_password_into_with_memory(
                self.0.as_bytes(),
                &header[SALT_START..],
                &mut *key,
                &mut **memory,
            )
            .map_err(|_| unfit())?;
        Ok(LessSafeKey::new(UnboundKey::new(&CHACHA20_POLY1305, &*key).map_err(|_| unfit())?))
    }
}

/// Each salt gives a key that encrypts only once.
fn nonce() -> Nonce {
    Nonce::assume_unique_for_key([0; 12])
}

impl Lock for Passphrase {
    fn lock(&self, secret: &[u8], label: &[u8]) -> Result<Vec<u8>, Fault> {
        let mut header = [0; HEADER_BYTES];
        let [kib, passes, lanes] = COSTS;
        header[..SALT_START]
            .copy_from_slice([VERSION, kib, passes, lanes].map(u32::to_le_bytes).as_flattened());
        SystemRandom::new()
            .fill(&mut header[SALT_START..])
            .map_err(|_| Error::Randomness("for a salt".into()))?;
        let mut body = Zeroizing::new(secret.to_vec());
        let tag = (self.key(&header)?)
            .seal_in_place_separate_tag(nonce(), Aad::from(label), &mut body)
            .map_err(|_| Error::Argument("the secret is too long to encrypt".into()))?;
        let mut locked = [&header, &body[..], tag.as_ref()].concat();
        locked.extend(crc32fast::hash(&locked).to_le_bytes());
        Ok(locked)
    }

    fn unlock(&self, locked: &[u8], label: &[u8]) -> Result<Vec<u8>, Fault> {
        let (header, body) = parts(locked)?;
        let mut body = Zeroizing::new(body.to_vec());
        let secret = self.key(header)?.open_in_place(nonce(), Aad::from(label), &mut body);
        Ok(secret.map_err(|_| Fault::WrongPassphrase)?.to_vec())
    }
}

/// Checks, without its passphrase, that what a [`Passphrase`] locked has not been damaged by accident.
///
/// # Errors
/// If its checksum is wrong.
#[doc(hidden)]
pub fn require_whole(locked: &[u8]) -> Result<(), Fault> {
    parts(locked).map(drop)
}

/// The header and what follows it. The checksum tells a damaged file from a wrong passphrase.
fn parts(locked: &[u8]) -> Result<(&[u8; HEADER_BYTES], &[u8]), Fault> {
    locked
        .split_last_chunk()
        .filter(|(rest, checksum)| crc32fast::hash(rest).to_le_bytes() == **checksum)
        .and_then(|(rest, _)| rest.split_first_chunk())
        .ok_or_else(|| Fault::Damaged("the checksum of a locked key is wrong".into()))
}

impl fmt::Debug for Passphrase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Passphrase").finish_non_exhaustive()
    }
}
