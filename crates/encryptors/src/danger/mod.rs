//! The published caching schemes. **Anyone can read what they encrypt.** For research only.
//!
//! Each builds all its ciphertexts from a few that it reuses. `tacit audit` reads them without the key.
//! A cache that would take more than 1 GiB is refused.
//!
//! ```
//! # use encryptors as caching;
//! use caching::{Encryptor, danger::Radix};
//! use ckks_core::{Context, Engine, Parameters, SecretKey};
//!
//! let secret = SecretKey::generate(&Context::new(Parameters::fitting(0, 35, 255.0)?, Engine::Native)?)?;
//! let ternary = Radix::new(&secret.public_key()?.into(), 3, 255)?.randomised(false);
//! assert_eq!(secret.decrypt(&ternary.encrypt_value(200.0, 255.0)?)?[0].round(), 200.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cache;
mod full;
mod lookup;
mod nemesis;
mod powers;
mod radix;
mod radix_float;
mod scan;

pub use full::Full;
pub use nemesis::Nemesis;
pub use radix::Radix;
pub use radix_float::RadixFloat;
pub use scan::Scan;

use crate::{Choice, Encryptor, Key, Result, Scheme, Workload};

// The settings of a scheme that is chosen by name.
const RADIX: u32 = 2;
const FRACTION_DIGITS: u32 = 20;
const ZEROS: usize = 100;

/// Agrees to `scheme` even if it leaks.
pub fn allow_leaky(scheme: Scheme) -> Choice {
    Choice(scheme)
}

pub(crate) fn encryptor(scheme: Scheme, key: Key, workload: &Workload<'_>) -> Result<Box<dyn Encryptor>> {
    let Workload::Values { values, domain } = workload else {
        return match scheme {
            Scheme::Nemesis => nemesis(key),
            _ => Err(scheme.packs_no_batches()),
        };
    };
    Ok(match scheme {
        Scheme::Radix => Box::new(Radix::new(&key, RADIX, u64::try_from(*domain.end()).unwrap_or(0))?),
        Scheme::RadixFloat => {
            Box::new(RadixFloat::new(&key, RADIX, cache::magnitude(domain), FRACTION_DIGITS)?)
        }
        Scheme::Scan => Box::new(Scan::new(&key, values, domain.clone(), ZEROS)?),
        Scheme::Full => Box::new(Full::new(&key, domain.clone(), ZEROS)?),
        Scheme::Nemesis => nemesis(key)?,
        Scheme::Fresh | Scheme::Pool => Choice(scheme).encryptor(key, workload)?,
    })
}

/// A base of ones adds the least noise.
fn nemesis(key: Key) -> Result<Box<dyn Encryptor>> {
    let ones = vec![1.0; key.context().parameters().slots()];
    Ok(Box::new(Nemesis::precompute(key, &ones)?))
}
