//! Reading an update or a sum, which have one format.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use ckks_core::wire::Reader;
use ckks_core::{Ciphertext, Context, Engine, KeyId, SecretKey};

use super::capacity::Kind;
use super::header::Header;
use super::{Summary, Tensor, Weights};
use crate::{Error, Result};

/// One site's update, or a sum of several, of which only the start has been read.
pub struct Update<R> {
    pub(super) name: String,
    pub(super) header: Header,
    pub(super) reader: Reader<R>,
}

impl Update<File> {
    /// Opens a file.
    pub fn open(path: impl AsRef<Path>, engine: Engine) -> Result<Self> {
        Self::start(Reader::open(&path, engine)?, &path.as_ref().display().to_string())
    }
}

impl<R: Read> Update<R> {
    /// Starts to read `source`. `name` is what errors call it.
    pub fn new(source: R, name: &str, engine: Engine) -> Result<Self> {
        Self::start(Reader::new(source, name, engine)?, name)
    }

    fn start(mut reader: Reader<R>, name: &str) -> Result<Self> {
        Ok(Self { name: name.to_owned(), header: Header::read(&mut reader)?, reader })
    }

    /// The context of its ciphertexts.
    pub fn context(&self) -> &Context {
        self.reader.context()
    }

    /// The key that it is under.
    pub fn key_id(&self) -> KeyId {
        self.reader.key_id()
    }

    /// What it holds.
    pub fn summary(&self) -> Summary {
        self.header.summary()
    }

    /// The mean, weighted by samples, in the dtypes and shapes that the sites gave. Integers are rounded
    /// to the nearest, and halves to even.
    pub fn decrypt(self, secret: &SecretKey) -> Result<Weights> {
        let Self { name, header, mut reader } = self;
        if reader.key_id() != secret.id() {
            let (own, given) = (reader.key_id(), secret.id());
            let reason = format!(
                "was made under key {own}, and this is key {given}; use the keys that it was made with"
            );
            return Err(Error::at(&name, reason));
        }
        let mut means = Vec::new();
        header.read_groups(&mut reader, |kind, group| {
            let decrypted = fan_out::try_map(group.iter(), |sum| mean(secret, sum, kind, header.samples));
            means.extend(decrypted.map_err(|error| Error::at(&name, error))?.into_iter().flatten());
            Ok(())
        })?;
        reader.finish()?;

        let (mut weights, mut rest) = (Weights::new(&name), &means[..]);
        for (tensor, form) in Kind::ALL.into_iter().flat_map(|kind| header.forms(kind)) {
            let values = rest.split_off(..form.len()).unwrap_or_default();
            let mean = Tensor::new(form.dtype, &form.shape, values).map_err(|_| {
                Error::at(
                    &name,
                    format!("tensor {tensor:?} decrypts outside its dtype; an update was altered"),
                )
            })?;
            weights.tensors.insert(tensor.clone(), mean);
        }
        Ok(Weights { format: header.format, ..weights })
    }
}

impl<R> fmt::Debug for Update<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Update").field(&self.name).field(&self.header.summary()).finish()
    }
}

fn mean(secret: &SecretKey, sum: &Ciphertext, kind: Kind, samples: u64) -> Result<Vec<f64>> {
    let factor = kind.factor(samples);
    let error = sum.error_bound() / factor;
    if error > kind.tolerance() {
        return Err(Error::at("the mean", format!("may be off by {error:.1e}; encrypt the updates again")));
    }
    let means = secret.decrypt(sum)?.into_iter().map(|total| total / factor);
    Ok(match kind {
        Kind::Float => means.collect(),
        Kind::Integer => means.map(|mean| nearest_integer(mean, error)).collect(),
    })
}

/// A mean within `error` of a half counts as one, so that noise does not decide a tie.
fn nearest_integer(mean: f64, error: f64) -> f64 {
    let half = mean.floor() + 0.5;
    if (mean - half).abs() <= error { half } else { mean }.round_ties_even()
}
