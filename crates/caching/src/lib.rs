//! Encryptors that do their work ahead of the data, and [federated averaging](fed).
//!
//! [`Pool`] is the safe one. The published caching schemes, which reveal their plaintexts, are in [`danger`].
//!
//! ```
//! use caching::{Encryptor, Pool};
//! use ckks_core::{Context, Engine, Parameters, SecretKey};
//!
//! let secret = SecretKey::generate(&Context::new(Parameters::fitting(0, 35, 255.0)?, Engine::Native)?)?;
//! let pool = Pool::new(secret.public_key()?.into(), 16 << 20);
//! pool.fill()?; // while there is nothing else to do
//!
//! let pixel = pool.encrypt_value(200.0, 255.0)?;
//! assert_eq!(secret.decrypt(&pixel)?[0].round(), 200.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[doc(hidden)]
pub mod audit;
pub mod danger;
mod encryptor;
mod error;
pub mod fed;
mod planning;
mod pool;
mod scheme;

pub use encryptor::{Encryptor, Fresh, Key};
pub use error::{Error, Result};
#[doc(hidden)]
pub use planning::portable_planner;
pub use pool::Pool;
#[doc(hidden)]
pub use scheme::Workload;
pub use scheme::{Choice, Scheme};
