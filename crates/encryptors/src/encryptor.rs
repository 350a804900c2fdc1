//! The one interface, and plain encryption behind it.

use std::sync::Arc;

use ckks_core::internal::EncryptedZero;
use ckks_core::wire::KeyFolder;
use ckks_core::{Ciphertext, Context, KeyId, PublicKey, SecretKey, Values};

use crate::Result;

/// A way to turn numbers into ciphertexts, on any backend. `bound` is their declared magnitude.
///
/// It is sealed: only this crate implements it.
#[expect(private_bounds, reason = "that is what seals it")]
pub trait Encryptor: Sealed + Send + Sync {
    /// One value, as a ciphertext of one slot.
    fn encrypt_value(&self, value: f64, bound: f64) -> Result<Ciphertext>;

    /// Up to `N/2` values, in one ciphertext.
    fn encrypt_batch(&self, values: &[f64], bound: f64) -> Result<Ciphertext>;

    /// One ciphertext for each value, made in parallel.
    fn encrypt_values(&self, values: &[f64], bound: f64) -> Result<Vec<Ciphertext>> {
        fan_out::try_map(values, |&value| self.encrypt_value(value, bound))
    }

    /// One ciphertext for each batch, made in parallel.
    fn encrypt_batches(&self, batches: &[&[f64]], bound: f64) -> Result<Vec<Ciphertext>> {
        fan_out::try_map(batches, |batch| self.encrypt_batch(batch, bound))
    }
}

pub(crate) trait Sealed {}

/// Either key that encrypts. Clones are cheap.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Key {
    /// Anyone's.
    Public(PublicKey),
    /// The owner's: quicker, less noisy, and half the bytes.
    Secret(Arc<SecretKey>),
}

impl Key {
    /// The secret key if `folder` has one, and else the public key. A secret key that is there but damaged,
    /// unreadable or of another pair is an error, so that its owner learns of it before encrypting more.
    pub fn from_folder<N>(folder: &KeyFolder<N>) -> Result<Self> {
        match folder.secret_path().try_exists() {
            Ok(false) => Ok(folder.keys().public_key().clone().into()),
            _ => Ok(Arc::new(folder.secret()?).into()),
        }
    }

    /// The context that it belongs to.
    pub fn context(&self) -> &Context {
        match self {
            Self::Public(key) => key.context(),
            Self::Secret(key) => key.context(),
        }
    }

    /// The name of the secret key.
    pub fn id(&self) -> KeyId {
        match self {
            Self::Public(key) => key.id(),
            Self::Secret(key) => key.id(),
        }
    }

    /// What to tell the user before encrypting, as [`PublicKey::warning`] does. One's own key needs none.
    pub fn warning(&self) -> Option<&'static str> {
        match self {
            Self::Public(key) => key.warning(),
            Self::Secret(_) => None,
        }
    }

    pub(crate) fn encrypt(&self, values: &Values<'_>) -> Result<Ciphertext> {
        Ok(match self {
            Self::Public(key) => key.encrypt(values),
            Self::Secret(key) => key.encrypt(values),
        }?)
    }

    pub(crate) fn encrypt_zero(&self) -> Result<EncryptedZero> {
        Ok(match self {
            Self::Public(key) => EncryptedZero::under_public_key(key),
            Self::Secret(key) => EncryptedZero::under_secret_key(key),
        }?)
    }
}

impl From<PublicKey> for Key {
    fn from(key: PublicKey) -> Self {
        Self::Public(key)
    }
}

impl From<Arc<SecretKey>> for Key {
    fn from(key: Arc<SecretKey>) -> Self {
        Self::Secret(key)
    }
}

/// Ordinary encryption, with nothing done ahead.
#[derive(Clone, Debug)]
pub struct Fresh(pub Key);

impl Sealed for Fresh {}

impl Encryptor for Fresh {
    fn encrypt_value(&self, value: f64, bound: f64) -> Result<Ciphertext> {
        self.0.encrypt(&Values::new(&[value], bound).with_slots(1))
    }

    fn encrypt_batch(&self, values: &[f64], bound: f64) -> Result<Ciphertext> {
        self.0.encrypt(&Values::new(values, bound))
    }
}
