//! Encryptors that do their work ahead of the data.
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
pub use planning::portable_planner;
pub use pool::Pool;
pub use scheme::{Choice, Scheme, Workload};
