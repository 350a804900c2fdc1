//! A model's named tensors, and safetensors files of them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use ckks_core::wire::OutputFile;
use safetensors::tensor::TensorView;
use safetensors::{Dtype as Stored, SafeTensorError, SafeTensors};

use super::{Dtype, Tensor};
use crate::{Error, Result};

const DTYPES: [(Dtype, Stored); 13] = [
    (Dtype::Bool, Stored::BOOL),
    (Dtype::U8, Stored::U8),
    (Dtype::I8, Stored::I8),
    (Dtype::U16, Stored::U16),
    (Dtype::I16, Stored::I16),
    (Dtype::U32, Stored::U32),
    (Dtype::I32, Stored::I32),
    (Dtype::U64, Stored::U64),
    (Dtype::I64, Stored::I64),
    (Dtype::F16, Stored::F16),
    (Dtype::BF16, Stored::BF16),
    (Dtype::F32, Stored::F32),
    (Dtype::F64, Stored::F64),
];

/// A model's tensors, by name.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Weights {
    /// What errors call them. It is never sent.
    pub name: String,
    /// The tensors. Their names, dtypes and shapes are **not** encrypted.
    pub tensors: BTreeMap<String, Tensor>,
    /// The `format` in a file's metadata, such as `pt`, which some loaders ask for. The rest of the
    /// metadata is dropped, since it would travel in the clear.
    pub format: Option<String>,
}

impl Weights {
    /// No tensors yet. `name` is what errors call them.
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), tensors: BTreeMap::new(), format: None }
    }

    /// Reads a safetensors file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let (name, mut bytes) = (path.as_ref().display().to_string(), Vec::new());
        let mut read = || -> io::Result<()> {
            let mut file = File::open(&path)?;
            (&mut file).take(9).read_to_end(&mut bytes)?;
            // The header is a JSON object after its length, so another kind of file is refused unread.
            if bytes.get(8) == Some(&b'{') { file.read_to_end(&mut bytes).map(drop) } else { Ok(()) }
        };
        read().map_err(|error| Error::at(&name, format!("cannot be read ({error}); check the name")))?;
        Self::parse(&name, &bytes)
    }

    /// Reads the bytes of a safetensors file.
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self> {
        let foreign = |error: SafeTensorError| {
            Error::at(
                name,
                format!("is damaged, or not a safetensors file ({error}); save the weights as one"),
            )
        };
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(foreign)?;
        let mut weights = Self::new(name);
        weights.format = header.metadata().as_ref().and_then(|metadata| metadata.get("format").cloned());
        for (tensor, view) in SafeTensors::deserialize(bytes).map_err(foreign)?.iter() {
            let &(dtype, _) = DTYPES.iter().find(|(_, stored)| *stored == view.dtype()).ok_or_else(|| {
                let reason = format!(
                    "tensor {tensor:?} is {:?}, which is not averaged; convert it to F32",
                    view.dtype()
                );
                Error::at(name, reason)
            })?;
            let (shape, bytes) = (view.shape().to_vec(), view.data().to_vec());
            weights.tensors.insert(tensor.to_owned(), Tensor { dtype, shape, bytes });
        }
        Ok(weights)
    }

    /// The bytes of a safetensors file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let unfit =
            |error: SafeTensorError| Error::at(&self.name, format!("does not fit safetensors ({error})"));
        let mut views = Vec::new();
        for (dtype, stored) in DTYPES {
            for (name, tensor) in self.tensors.iter().filter(|(_, tensor)| tensor.dtype == dtype) {
                views.push((
                    name,
                    TensorView::new(stored, tensor.shape.clone(), &tensor.bytes).map_err(unfit)?,
                ));
            }
        }
        let metadata = self.format.clone().map(|format| [("format".to_owned(), format)].into());
        safetensors::serialize(views, metadata).map_err(unfit)
    }

    /// Writes a safetensors file, whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let mut file = OutputFile::create(&path)?;
        file.write_all(&self.to_bytes()?).map_err(|error| {
            let reason = format!("cannot be written ({error}); choose another name or folder");
            Error::at(&path.as_ref().display().to_string(), reason)
        })?;
        Ok(file.commit()?)
    }
}
