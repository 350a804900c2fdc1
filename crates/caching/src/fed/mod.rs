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

mod capacity;
mod header;
#[doc(hidden)]
pub mod remote;
mod site;
mod sum;
mod tensor;
mod update;
mod weights;

pub use capacity::Capacity;
pub use header::Summary;
pub use site::Site;
pub use sum::Sum;
pub use tensor::{Dtype, Tensor};
pub use update::Update;
pub use weights::Weights;

/// What a [`KeyFolder`](ckks_core::wire::KeyFolder) whose note is a [`Capacity`] is for.
pub const PURPOSE: &str = "fed";
