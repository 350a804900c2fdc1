//! The key that only encrypts.

use super::encrypt_with;
use crate::backend::Handle;
use crate::{Ciphertext, Context, KeyId, Result, Values};

/// Encrypts, and cannot decrypt. Safe to give to anyone.
#[derive(Clone, Debug)]
pub struct PublicKey {
    pub(crate) context: Context,
    pub(crate) id: KeyId,
    pub(crate) handle: Handle,
}

impl PublicKey {
    /// The context that it belongs to.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The name of its secret key.
    pub fn id(&self) -> KeyId {
        self.id
    }

    /// Encrypts up to `N/2` values.
    pub fn encrypt(&self, values: &Values<'_>) -> Result<Ciphertext> {
        let (backend, noise) = (self.context.backend(), self.context.parameters().public_encryption_noise());
        encrypt_with(&self.context, self.id, values, noise, |message| {
            backend.encrypt_public(&self.handle, message)
        })
    }
}
