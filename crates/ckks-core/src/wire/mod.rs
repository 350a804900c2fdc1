//! The one format for files and requests: a stream of checksummed frames that starts with its parameters.
//!
//! ```
//! use ckks_core::wire::Stored;
//! use ckks_core::{Ciphertext, Context, Engine, Parameters, SecretKey, Values};
//!
//! let context = Context::new(Parameters::fitting(0, 40, 10.0)?, Engine::Native)?;
//! let secret = SecretKey::generate(&context)?;
//! let mut bytes = secret.encrypt(&Values::new(&[1.5], 10.0))?.to_bytes()?;
//! assert!((secret.decrypt(&Ciphertext::from_bytes(&bytes, &context)?)?[0] - 1.5).abs() < 1e-6);
//!
//! bytes[1000] ^= 1;
//! assert!(Ciphertext::from_bytes(&bytes, &context).unwrap_err().to_string().contains("damaged"));
//! # Ok::<(), ckks_core::Error>(())
//! ```
//!
//! | To store or send | Use |
//! |---|---|
//! | one public object | [`Stored`] |
//! | a secret key | [`SecretKey::save`](crate::SecretKey::save) and [`load`](crate::SecretKey::load) |
//! | a secret key with its evaluation keys | [`KeyFolder`] |
//! | many objects, or bytes whose parameters the receiver does not know yet | [`Writer`] and [`Reader`] |
//!
//! Every later release reads what this one writes, on any engine.

mod descriptor;
pub(crate) mod file;
mod folder;
pub(crate) mod frame;
pub(crate) mod inspect;
pub(crate) mod objects;
pub(crate) mod payload;
mod purpose;
pub(crate) mod reader;
pub(crate) mod rehearsal;
mod secret;
pub(crate) mod writer;

use std::io::{Read, Write};
use std::path::Path;

use file::OutputFile;
pub use folder::KeyFolder;
pub use reader::Reader;
pub use secret::Lock;
pub use writer::Writer;

pub use crate::error::Fault;

use crate::{Ciphertext, Context, EncryptedVector, Engine, EvaluationKeys, KeyId, PublicKey, Result, Totals};

mod sealed {
    use super::{Context, KeyId, Read, Reader, Result, Write, Writer};

    pub trait Frames: Sized {
        fn owner(&self) -> (&Context, KeyId);
        fn write_frames(&self, writer: &mut Writer<impl Write>) -> Result<()>;
        fn read_frames(reader: &mut Reader<impl Read>) -> Result<Self>;
    }
}

/// An object that holds no secret, and can be written and read. Sealed.
pub trait Stored: sealed::Frames {
    /// A whole stream with only this object.
    fn to_bytes(&self) -> Result<Vec<u8>> {
        write_alone(self, Vec::new(), "the bytes")
    }

    /// Reads what [`Stored::to_bytes`] gave, which must have the parameters of `context`.
    fn from_bytes(bytes: &[u8], context: &Context) -> Result<Self> {
        Reader::in_context(bytes, "the bytes", context)?.read_last()
    }

    /// Writes a file, whole or not at all.
    fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        write_alone(self, OutputFile::create(path)?, &path.display().to_string())?.commit()
    }

    /// Reads a file, into a new context with the file's parameters.
    fn load(path: impl AsRef<Path>, engine: Engine) -> Result<Self> {
        Reader::open(path, engine)?.read_last()
    }
}

impl Stored for Ciphertext {}
impl Stored for EncryptedVector {}
impl Stored for EvaluationKeys {}
impl Stored for PublicKey {}
impl Stored for Totals {}

fn write_alone<W: Write>(object: &impl Stored, sink: W, name: &str) -> Result<W> {
    let (context, key) = object.owner();
    let mut writer = Writer::new(sink, name, context, key)?;
    writer.write(object)?;
    writer.finish()
}
