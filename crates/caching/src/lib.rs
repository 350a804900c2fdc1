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

pub use encryptors::{Choice, Encryptor, Error, Fresh, Key, Pool, Remedy, Result, Scheme, Setting, danger};

pub mod fed {
    //! Federated averaging: sites encrypt their weights, an aggregator with no key adds them up, and the
    //! key's owner decrypts the mean, weighted by samples.
    //!
    //! The secret key can read a single update too, so its holder must not be the aggregator.
    //!
    //! ```
    //! use caching::fed::{Capacity, Dtype, Site, Sum, Tensor, Update, Weights};
    //! use ckks_core::{Context, Engine, SecretKey};
    //!
    //! let capacity = Capacity::default();
    //! let secret = SecretKey::generate(&Context::new(capacity.parameters()?, Engine::Native)?)?;
    //! let site = Site::new(secret.public_key()?, capacity)?;
    //!
    //! let mut updates = Vec::new();
    //! for (bias, samples) in [(1.0, 300), (5.0, 100)] {
    //!     let (mut weights, mut bytes) = (Weights::new("model"), Vec::new());
    //!     weights.tensors.insert("bias".into(), Tensor::new(Dtype::F32, &[1], &[bias])?);
    //!     site.encrypt(&weights, samples, &mut bytes, "update")?;
    //!     updates.push(bytes);
    //! }
    //!
    //! let mut sum = Vec::new();
    //! Sum::of(updates.iter().map(|bytes| Update::new(&bytes[..], "update", Engine::Native)))?.write(&mut sum, "sum")?;
    //!
    //! let mean = Update::new(&sum[..], "sum", Engine::Native)?.decrypt(&secret)?;
    //! assert!(mean.tensors["bias"].values().all(|bias| (bias - 2.0).abs() < 1e-5));
    //! # Ok::<(), Box<dyn std::error::Error>>(())
    //! ```

    pub use federated::{Capacity, Dtype, PURPOSE, Site, Sum, Summary, Tensor, Update, Weights};
}
