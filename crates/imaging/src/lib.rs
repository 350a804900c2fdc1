//! Filters and watermarks on encrypted images.
//!
//! An image is cut into tiles that are encrypted, processed and decrypted one by one, so only one tile's
//! ciphertexts are in memory. The streams are the files of `tacit image`, and [`ImageFile`] reads and writes
//! PNG, BMP, TIFF, JPEG and DICOM.
//!
//! ```
//! use ckks_core::{Context, Engine, SecretKey};
//! use imaging::{Chain, EncryptedImage, Format, ImageEncryptor, Layout, Op, Plan, Raster};
//!
//! let image = Raster::new(Format::grey(3, 1, 0..=255), vec![0, 90, 0])?;
//! let chain = Chain::new(vec![Op::Mean(3), Op::Brightness(10.0)])?;
//!
//! // The trusted side.
//! let plan = Plan::new(&chain, image.format(), Layout::Packed, caching::Scheme::Fresh)?;
//! let secret = SecretKey::generate(&Context::new(plan.parameters, Engine::Native)?)?;
//! let (keys, mut scan) = (secret.evaluation_keys(&plan.keys)?, Vec::new());
//! ImageEncryptor::new(secret.public_key()?.into(), plan.capacity).encrypt(&image, &mut scan, "scan")?;
//!
//! // The untrusted side.
//! let mut blurred = Vec::new();
//! EncryptedImage::new(&scan[..], "scan", Engine::Native)?.process(&chain, &keys, &mut blurred, "blurred")?;
//!
//! // The trusted side again.
//! let result = EncryptedImage::new(&blurred[..], "blurred", Engine::Native)?.decrypt(&secret)?;
//! assert_eq!(result.samples(), [40, 40, 40]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod chain;
mod encrypted;
mod encryptor;
mod error;
mod file;
mod fixed;
mod jobs;
mod manhattan;
mod matching;
mod measured;
mod op;
mod parse;
mod plan;
mod plane;
mod quality;
mod raster;
#[doc(hidden)]
pub mod remote;
mod tiling;

pub use chain::Chain;
pub use encrypted::EncryptedImage;
pub use encryptor::ImageEncryptor;
pub use error::{Error, Result};
pub use file::{ImageFile, Series};
pub use measured::Measured;
pub use messages::{Remedy, Setting};
pub use op::{Grid, Op};
pub use plan::{Capacity, PURPOSE, Plan};
pub use quality::{Detection, Quality};
pub use raster::{Format, Raster};
pub use tiling::Layout;

#[doc(hidden)]
pub mod internal {
    //! What only Tacit's other crates need. Any of it may change in any release.
    pub use crate::encrypted::describe;
    pub use crate::file::{is_image, require_writable, would_be_dicom};
    pub use crate::tiling::Tiling;
}
