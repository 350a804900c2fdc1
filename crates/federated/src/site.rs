//! A site's part: weights in, an update out.

use std::io::Write;
use std::sync::Arc;

use ckks_core::internal::compact::{Encryptor, is_compact};
use ckks_core::wire::Writer;
use ckks_core::{PublicKey, SecretKey};
use messages::{Message, Remedy, Setting};

use crate::capacity::Kind;
use crate::group::{Group, Span, spans};
use crate::header::{Form, Header, MAX_NAME_BYTES, is_site_name};
use crate::{Capacity, Summary, Tensor, Weights, fixed_point, slots};
use encryptors::{Choice, Result, bad_input, unfit};

/// Encrypts weights. The public key is enough.
#[derive(Clone, Debug)]
pub struct Site {
    key: PublicKey,
    secret: Option<Arc<SecretKey>>,
    capacity: Capacity,
    encryptor: Choice,
    name: Option<String>,
    round: Option<u64>,
}

impl Site {
    /// `key` must have room for `capacity`, as one made with its [parameters](Capacity::parameters) has.
    pub fn new(key: PublicKey, capacity: Capacity) -> Result<Self> {
        if !capacity.fits(key.context().parameters()) {
            return Err(bad_input("the public key", "was not made for this capacity; make new keys"));
        }
        Ok(Self { key, secret: None, capacity, encryptor: Choice::default(), name: None, round: None })
    }

    /// Uses this encryptor, and not the fresh one.
    #[must_use]
    pub fn with_encryptor(self, encryptor: Choice) -> Self {
        Self { encryptor, ..self }
    }

    /// Encrypts with the secret key, which halves an update. Keys of release 0.1, and those with a spare level,
    /// make no use of it.
    ///
    /// # Errors
    /// If it is not the public key's.
    pub fn with_secret(self, secret: Arc<SecretKey>) -> Result<Self> {
        if (secret.id(), secret.context().parameters()) != (self.key.id(), self.key.context().parameters()) {
            let reason = format!("is not that of key {}; use the two that were made together", self.key.id());
            return Err(bad_input("the secret key", reason));
        }
        Ok(Self { secret: Some(secret), ..self })
    }

    /// Puts this name on its updates, so that no sum takes two of them. It is **not** encrypted.
    ///
    /// # Errors
    /// If it is empty or long, or has a control character, or a space at an end.
    pub fn named(self, name: &str) -> Result<Self> {
        if !is_site_name(name) {
            let reason = format!(
                "{name:?} will not do; give 1 to {MAX_NAME_BYTES} bytes of text, with no space around it"
            );
            return Err(bad_input("the site's name", reason));
        }
        Ok(Self { name: Some(name.to_owned()), ..self })
    }

    /// Puts this round on its updates, so that they are added to none of another.
    #[must_use]
    pub fn in_round(self, round: u64) -> Self {
        Self { round: Some(round), ..self }
    }

    /// Writes the update of a model that was trained on `samples` samples. `name` is what errors call `sink`.
    pub fn encrypt(&self, weights: &Weights, samples: u64, sink: impl Write, name: &str) -> Result<Summary> {
        let mut header = self.header(weights, samples)?;
        let (scheme, parameters) = (self.encryptor.scheme(), self.key.context().parameters());
        if scheme.levels() > parameters.depth() {
            let reason = "uses a level, and these keys have none; make them with a spare level";
            return Err(unfit(scheme, Message::new(reason, &[Remedy::Set(Setting::SpareLevel)])));
        }
        if !scheme.takes_batches() {
            return Err(unfit(scheme, "takes single values, and an update packs batches; use fresh or pool"));
        }
        if !is_compact(parameters) {
            let encryptor = slots::Encryptor::new(&self.key, self.encryptor, &mut header)?;
            let encrypt =
                |span: Span, values: &[f64]| encryptor.encrypt(values, span.kind, &header).map(Group::Slots);
            return self.write(&header, weights, sink, name, encrypt);
        }

        // A new one for each update, since a seed serves only once.
        let encryptor = match &self.secret {
            Some(secret) => Encryptor::under_secret_key(secret)?,
            None => Encryptor::under_public_key(&self.key)?,
        };
        header.seeded = vec![encryptor.seed().is_some()];
        if let Some(seed) = encryptor.seed() {
            header.updates = vec![Header::id_of(seed)];
        }
        self.write(&header, weights, sink, name, |span, values| {
            let widths = span.widths.ok_or(ckks_core::Error::WrongContext)?;
            let ciphertexts =
                fan_out::try_map(values.chunks(span.batch).zip(span.numbers()), |(batch, number)| {
                    encryptor.encrypt(number, &fixed_point::weighted(batch, span.kind, &header), widths)
                });
            Ok(Group::Compact(ciphertexts?))
        })
    }

    fn write(
        &self,
        header: &Header,
        weights: &Weights,
        sink: impl Write,
        name: &str,
        encrypt: impl Fn(Span, &[f64]) -> Result<Group>,
    ) -> Result<Summary> {
        let mut writer = Writer::new(sink, name, self.key.context(), self.key.id())?;
        writer.write_note(header)?;
        let of_kind = |kind| weights.tensors.values().filter(move |tensor| tensor.dtype.kind() == kind);
        let mut values = Kind::ALL.into_iter().flat_map(of_kind).flat_map(Tensor::values);
        for span in spans(header, self.key.context().parameters()) {
            let mut group = Vec::with_capacity(span.values);
            group.extend(values.by_ref().take(span.values));
            encrypt(span, &group)?.write(&mut writer)?;
        }
        writer.finish()?;
        Ok(header.summary())
    }

    /// The header, once everything is seen to be within the capacity.
    fn header(&self, weights: &Weights, samples: u64) -> Result<Header> {
        let refuse = |reason: Message| Err(bad_input(&weights.name, reason));
        if !(1..=self.capacity.samples).contains(&samples) {
            let reason = format!(
                "has {samples} samples, and the key's capacity is from 1 to {}; correct the count, or make \
                 keys for more samples",
                self.capacity.samples
            );
            return refuse(Message::new(reason, &[Remedy::Raise(Setting::MaxSamples)]));
        }
        if self.capacity.min_sites > 1 && self.name.is_none() {
            let reason =
                format!("is for a key that counts to {} sites; name this one", self.capacity.min_sites);
            return refuse(Message::new(reason, &[Remedy::Set(Setting::Site)]));
        }
        let faults = fan_out::map(&weights.tensors, |(name, tensor)| self.fault(name, tensor));
        if let Some(fault) = faults.into_iter().flatten().next() {
            return refuse(fault);
        }
        if weights.tensors.values().all(|tensor| tensor.bytes.is_empty()) {
            return refuse("holds no values; check that it is the right file".into());
        }
        let form = |tensor: &Tensor| Form { dtype: tensor.dtype, shape: tensor.shape.clone() };
        let names: Vec<_> = weights.tensors.keys().collect();
        Ok(Header {
            capacity: self.capacity,
            tensors: weights.tensors.iter().map(|(name, tensor)| (name.clone(), form(tensor))).collect(),
            format: weights.format.clone(),
            samples,
            updates: vec![Header::new_id()?],
            grid: 0,
            seeded: Vec::new(),
            round: self.round,
            sites: self.name.iter().cloned().collect(),
            order: weights.in_order().filter_map(|(name, _)| names.binary_search(&name).ok()).collect(),
        })
    }

    fn fault(&self, name: &str, tensor: &Tensor) -> Option<Message> {
        let (kind, range) = (tensor.dtype.kind(), self.capacity.range(tensor.dtype.kind()));
        let (position, value) = tensor.values().enumerate().find(|(_, x)| x.is_nan() || x.abs() > range)?;
        let setting = if kind == Kind::Float { Setting::WeightRange } else { Setting::IntegerRange };
        let found = format!("tensor {name:?} has {value:e} at position {position}");
        Some(match value.is_finite() {
            true => Message::new(
                format!(
                    "{found}, past the key's range of ±{range:e}; make keys with a larger range, or leave it out"
                ),
                &[Remedy::Raise(setting), Remedy::Set(Setting::Exclude)],
            ),
            false => Message::new(
                format!(
                    "{found}, which cannot be averaged; check whether training diverged, or leave out a mask"
                ),
                &[Remedy::Set(Setting::Exclude)],
            ),
        })
    }
}
