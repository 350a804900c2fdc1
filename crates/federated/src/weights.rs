//! A model's named tensors, and safetensors files of them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use ckks_core::internal::OutputFile;
use glob::Pattern;
use messages::{Message, Remedy, Setting};
use safetensors::tensor::{Metadata, TensorInfo};
use serde_json::{from_value, json};

use crate::Tensor;
use encryptors::{Error, Result, bad_input};

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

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
    /// The tensors' names in the model's own order, if it is known. It is **not** encrypted.
    pub order: Vec<String>,
}

impl Weights {
    /// No tensors yet. `name` is what errors call them.
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), tensors: BTreeMap::new(), format: None, order: Vec::new() }
    }

    /// The tensors that [`Weights::order`] names, in that order, and then any others by name.
    pub fn in_order(&self) -> impl Iterator<Item = (&String, &Tensor)> {
        let mut seen = BTreeSet::new();
        let names = self.order.iter().chain(self.tensors.keys()).filter(move |&name| seen.insert(name));
        names.filter_map(|name| self.tensors.get_key_value(name))
    }

    /// Reads a safetensors file.
    ///
    /// # Errors
    /// If it cannot be read, is damaged, or has a dtype that is not averaged. Its header is checked first.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Self::read_without(path, &[])
    }

    /// As [`Weights::read`], but leaves out the tensors that `excluded` names. There `*` stands for any text.
    ///
    /// # Errors
    /// Also if one of `excluded` names no tensor.
    pub fn read_without(path: impl AsRef<Path>, excluded: &[&str]) -> Result<Self> {
        let name = path.as_ref().display().to_string();
        let file = File::open(&path).map_err(|error| unreadable(&name, error))?;
        let metadata = file.metadata().map_err(|error| unreadable(&name, error))?;
        Self::from_stream(&name, BufReader::new(file), metadata.is_file().then_some(metadata.len()), excluded)
    }

    /// Reads the bytes of a safetensors file.
    ///
    /// # Errors
    /// If it is damaged, or has a dtype that is not averaged.
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self> {
        Self::from_stream(name, bytes, Some(bytes.len() as u64), &[])
    }

    /// A pipe has no `size`, and is read no further than its header says.
    fn from_stream(name: &str, mut source: impl Read, size: Option<u64>, excluded: &[&str]) -> Result<Self> {
        let foreign = |cause: &dyn Display| {
            bad_input(
                name,
                format!("is damaged, or not a safetensors file ({cause}); save the weights as one"),
            )
        };
        let failed = |error: io::Error| match error.kind() {
            io::ErrorKind::UnexpectedEof => foreign(&"it ends early"),
            _ => unreadable(name, error),
        };
        let mut length = [0; 8];
        source.read_exact(&mut length).map_err(failed)?;
        let length = u64::from_le_bytes(length);
        if length > MAX_HEADER_BYTES.min(size.unwrap_or(u64::MAX)) {
            return Err(foreign(&"its header's length is impossible"));
        }
        let header: Metadata =
            serde_json::from_reader(source.by_ref().take(length)).map_err(|error| foreign(&error))?;
        let stated = (8 + length).saturating_add(header.data_len() as u64);
        if let Some(size) = size.filter(|&size| size != stated) {
            return Err(foreign(&format!("it has {size} bytes, and its header says {stated}")));
        }

        let tensors = header.tensors();
        if let Some(pattern) =
            excluded.iter().find(|pattern| !tensors.keys().any(|tensor| names(pattern, tensor)))
        {
            return Err(bad_input(
                name,
                format!("has no tensor {pattern:?} to leave out; check its spelling"),
            ));
        }
        let mut layout = Vec::new();
        for (tensor, info) in tensors {
            let unknown = |_| {
                let reason = format!(
                    "tensor {tensor:?} is {:?}, which is not averaged; convert it to F32, or leave it out",
                    info.dtype
                );
                bad_input(name, Message::new(reason, &[Remedy::Set(Setting::Exclude)]))
            };
            let is_kept = !excluded.iter().any(|pattern| names(pattern, &tensor));
            // `Dtype` is serialised under the format's own names.
            let dtype = is_kept.then(|| from_value(json!(info.dtype)).map_err(unknown)).transpose()?;
            layout.push((info.data_offsets, tensor, dtype, info.shape.clone()));
        }
        layout.sort_by(|a, b| (a.0, &a.1).cmp(&(b.0, &b.1)));

        let mut weights = Self::new(name);
        weights.format = header.metadata().as_ref().and_then(|metadata| metadata.get("format").cloned());
        for ((start, end), tensor, dtype, shape) in layout {
            let mut bytes = Vec::new();
            source.by_ref().take((end - start) as u64).read_to_end(&mut bytes).map_err(failed)?;
            if bytes.len() < end - start {
                return Err(foreign(&"it ends early"));
            }
            let Some(dtype) = dtype else { continue };
            weights.order.push(tensor.clone());
            weights.tensors.insert(tensor, Tensor { dtype, shape, bytes });
        }
        match source.read(&mut [0]).map_err(failed)? {
            0 => Ok(weights),
            _ => Err(foreign(&"it goes on past its last tensor")),
        }
    }

    /// The bytes of a safetensors file. The tensors keep their order, but wider dtypes come first, since loaders
    /// need each to be aligned.
    ///
    /// # Errors
    /// If a shape is too large for the format.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let unfit =
            |error: &dyn Display| bad_input(&self.name, format!("does not fit safetensors ({error})"));
        let mut tensors: Vec<_> = self.in_order().collect();
        tensors.sort_by_key(|(_, tensor)| Reverse(tensor.dtype.bytes()));
        let mut layout = Vec::new();
        let mut end = 0;
        for &(name, tensor) in &tensors {
            let dtype = from_value(json!(tensor.dtype)).map_err(|error| unfit(&error))?;
            let data_offsets = (end, end + tensor.bytes.len());
            end = data_offsets.1;
            layout.push((name.clone(), TensorInfo { dtype, shape: tensor.shape.clone(), data_offsets }));
        }
        let metadata = self.format.clone().map(|format| [("format".to_owned(), format)].into());
        let header = Metadata::new(metadata, layout).map_err(|error| unfit(&error))?;
        let mut header = serde_json::to_vec(&header).map_err(|error| unfit(&error))?;
        header.resize(header.len().next_multiple_of(8), b' ');
        let mut bytes = [&(header.len() as u64).to_le_bytes()[..], &header].concat();
        bytes.reserve_exact(end);
        tensors.iter().for_each(|(_, tensor)| bytes.extend_from_slice(&tensor.bytes));
        Ok(bytes)
    }

    /// Writes a safetensors file, whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let mut file = OutputFile::create(&path)?;
        file.write_all(&self.to_bytes()?).map_err(|error| {
            let reason = format!("cannot be written ({error}); choose another name or folder");
            bad_input(&path.as_ref().display().to_string(), reason)
        })?;
        Ok(file.commit()?)
    }
}

fn names(pattern: &str, tensor: &str) -> bool {
    pattern == tensor || Pattern::new(pattern).is_ok_and(|pattern| pattern.matches(tensor))
}

fn unreadable(name: &str, error: io::Error) -> Error {
    bad_input(name, format!("cannot be read ({error}); check the name"))
}
