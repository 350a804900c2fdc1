//! Filters, watermarks and matching of encrypted images.
//!
//! An image is cut into tiles that are encrypted, processed and decrypted one by one, so memory does not
//! grow with its size.
//!
//! ```
//! use ckks_core::{Context, Engine, Evaluator, SecretKey};
//! use imaging::{Chain, Encrypted, Format, Layout, Op, Plan, Raster};
//!
//! let image = Raster::new(Format::grey(3, 1, 0..=255), vec![0, 90, 0])?;
//! let chain = Chain::new(vec![Op::Mean(3), Op::Brightness(10.0)])?;
//!
//! // The trusted side.
//! let plan = Plan::new(&chain, image.format(), Layout::Packed, Default::default())?;
//! let secret = SecretKey::generate(&Context::new(plan.parameters, Engine::Native)?)?;
//! let encryptor = caching::Fresh(secret.public_key()?.into());
//! let before = Encrypted::new(image.format(), Layout::Packed, chain.reach(), secret.context())?;
//! let tile = before.encrypt_tile(&image, 0, &encryptor)?;
//!
//! // The untrusted side.
//! let evaluator = Evaluator::new(secret.evaluation_keys(&plan.keys)?);
//! let (after, tile) = (chain.describe(&before)?, chain.apply(&evaluator, &before, 0, tile)?);
//!
//! let mut result = Raster::blank(after.format())?;
//! after.decrypt_tile(&tile, 0, &secret, &mut result)?;
//! assert_eq!(result.samples(), [40, 40, 40]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod chain;
mod encrypted;
mod error;
mod file;
pub mod jobs;
pub mod manhattan;
pub mod matching;
mod op;
mod parse;
mod plan;
mod plane;
mod quality;
mod raster;

pub use chain::Chain;
pub use encrypted::{Encrypted, Layout};
pub use error::{Error, Result};
pub use file::ImageFile;
pub use op::{Grid, Op};
pub use plan::Plan;
pub use quality::{Detection, Quality};
pub use raster::{Format, Raster};
