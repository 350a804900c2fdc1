//! The published caching schemes. **Anyone can read what they encrypt.** For research only.

use crate::{Choice, Encryptor, Key, Result, Scheme, Workload};

/// Agrees to `scheme` even if it leaks.
pub fn allow_leaky(scheme: Scheme) -> Choice {
    Choice(scheme)
}

pub(crate) fn encryptor(scheme: Scheme, _: Key, _: &Workload<'_>) -> Result<Box<dyn Encryptor>> {
    Err(scheme.unfit("is not in this build; use fresh or pool"))
}
