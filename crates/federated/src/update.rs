//! Reading an update or a sum, which have one format.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use ckks_core::internal::Grid;
use ckks_core::internal::compact::{Decryptor, is_compact};
use ckks_core::wire::Reader;
use ckks_core::{Context, Engine, KeyId, SecretKey};

use crate::capacity::Kind;
use crate::group::{Group, spans};
use crate::header::{Header, of_round};
use crate::{Capacity, Summary, Tensor, Weights, fixed_point, slots};
use encryptors::{Result, bad_input};

/// One site's update, or a sum of several, of which only the start has been read.
pub struct Update<R> {
    pub(crate) name: String,
    pub(crate) header: Header,
    pub(crate) reader: Reader<R>,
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

    /// The capacity that it states for its key.
    pub fn capacity(&self) -> Capacity {
        self.header.capacity
    }

    /// Why its mean may depend on the noise of encryption, if it may. Show this to the key's owner. With `None`, the
    /// mean is the same however often the weights are encrypted, but for a chance of 2^-64 for each coefficient.
    pub fn warning(&self) -> Option<String> {
        let cause = match self.header.grid {
            _ if is_compact(self.context().parameters()) => return None,
            0 => "holds an update from release 0.1, or from an encryptor that leaks",
            bits if bits < Grid::bits_for(self.context().parameters(), self.header.updates.len()) => {
                "holds too many updates for these keys and its smallest site"
            }
            _ => return None,
        };
        Some(format!(
            "{} {cause}, so its mean may show some noise, which helps an attack on the key; make new keys for \
             the next round",
            self.name
        ))
    }

    /// Checks that it states the key's own `capacity`, which [`Update::decrypt`] takes its bounds from.
    ///
    /// # Errors
    /// If it is under `key`, and states another.
    pub fn require_capacity(self, key: KeyId, capacity: Capacity) -> Result<Self> {
        match self.key_id() == key && self.header.capacity != capacity {
            true => Err(bad_input(
                &self.name,
                "states another capacity than its key has; add the updates up again",
            )),
            false => Ok(self),
        }
    }

    /// Checks that it is of this round.
    ///
    /// # Errors
    /// If it is of another, or of none.
    pub fn require_round(self, round: u64) -> Result<Self> {
        if self.header.round == Some(round) {
            return Ok(self);
        }
        let found = of_round(self.header.round);
        Err(bad_input(&self.name, format!("is {found}, and not of round {round}; get that round's sum")))
    }

    /// The mean, weighted by samples, in the dtypes, shapes and order that the sites gave. Integers are rounded
    /// to the nearest, and halves to even.
    ///
    /// # Errors
    /// If it is damaged, is under another key, has fewer sites than its capacity demands, or holds what its header
    /// rules out.
    pub fn decrypt(self, secret: &SecretKey) -> Result<Weights> {
        let Self { name, header, mut reader } = self;
        if reader.key_id() != secret.id() {
            let (own, given) = (reader.key_id(), secret.id());
            let reason = format!(
                "was made under key {own}, and this is key {given}; use the keys that it was made with"
            );
            return Err(bad_input(&name, reason));
        }
        let (sites, least) = (header.sites.len(), header.capacity.min_sites);
        if least > 1 && sites < least {
            let reason =
                format!("holds {sites} of the {least} sites that its key demands; add more sites' updates");
            return Err(bad_input(&name, reason));
        }
        let parameters = secret.context().parameters();
        if reader.context().parameters() != parameters {
            return Err(reader.damaged("its parameters are not its key's").into());
        }
        let (grid, decryptor, seeds) =
            (Grid::new(secret.context())?, Decryptor::new(secret)?, header.seeds());
        let mut means = Vec::new();
        for span in spans(&header, parameters) {
            let decrypted = match Group::read(&mut reader, &header, span)? {
                Group::Slots(sums) => {
                    fan_out::try_map(sums, |sum| slots::mean(&grid, secret, &sum, span.kind, &header))
                }
                Group::Compact(sums) => fan_out::try_map(sums.iter().zip(span.numbers()), |(sum, number)| {
                    fixed_point::means(&decryptor.decrypt(number, sum, &seeds)?, span.kind, &header)
                }),
            };
            let decrypted = decrypted.map_err(|error| bad_input(&name, error.to_string()))?;
            decrypted.iter().for_each(|part| means.extend_from_slice(part));
        }
        reader.finish()?;

        let (mut weights, mut rest) = (Weights::new(&name), &means[..]);
        for (tensor, form) in Kind::ALL.into_iter().flat_map(|kind| header.forms(kind)) {
            let values = rest.split_off(..form.len()).unwrap_or_default();
            let altered = || format!("tensor {tensor:?} decrypts outside its dtype; an update was altered");
            let mean =
                Tensor::new(form.dtype, &form.shape, values).map_err(|_| bad_input(&name, altered()))?;
            weights.tensors.insert(tensor.clone(), mean);
        }
        let names: Vec<_> = header.tensors.keys().collect();
        let order = header.order.iter().map(|&place| names[place].clone()).collect();
        Ok(Weights { format: header.format, order, ..weights })
    }
}

impl<R> fmt::Debug for Update<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Update").field(&self.name).field(&self.header.summary()).finish()
    }
}
