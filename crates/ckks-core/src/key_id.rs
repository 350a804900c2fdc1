//! The name of a key.

use std::fmt;

/// The name that a secret key shares with all that is made from it.
///
/// It is a hash of the public key, which readers check, so whoever knows the id cannot be handed another key. Keys
/// that SEAL or release 0.1 made have a random one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct KeyId(pub(crate) [u8; 16]);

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
