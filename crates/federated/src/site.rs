//! A site's part: weights in, an update out.

use std::io::Write;

use ckks_core::internal::Grid;
use ckks_core::wire::Writer;
use ckks_core::{PublicKey, Values};
use messages::{Message, Remedy, Setting};

use crate::capacity::Kind;
use crate::header::{Form, GROUP, Header, grid_bits};
use crate::{Capacity, Summary, Tensor, Weights};
use encryptors::{Choice, Result, Workload, bad_input, unfit};

/// Encrypts weights, with only the public key.
#[derive(Clone, Debug)]
pub struct Site {
    key: PublicKey,
    capacity: Capacity,
    encryptor: Choice,
}

impl Site {
    /// `key` must have room for `capacity`, as one made with its [parameters](Capacity::parameters) has.
    pub fn new(key: PublicKey, capacity: Capacity) -> Result<Self> {
        if !capacity.fits(key.context().parameters()) {
            return Err(bad_input("the public key", "was not made for this capacity; make new keys"));
        }
        Ok(Self { key, capacity, encryptor: Choice::default() })
    }

    /// Uses this encryptor, and not the fresh one.
    #[must_use]
    pub fn with_encryptor(self, encryptor: Choice) -> Self {
        Self { encryptor, ..self }
    }

    /// Writes the update of a model that was trained on `samples` samples. `name` is what errors call `sink`.
    pub fn encrypt(&self, weights: &Weights, samples: u64, sink: impl Write, name: &str) -> Result<Summary> {
        let header = self.header(weights, samples)?;
        let (scheme, slots) = (self.encryptor.scheme(), self.key.context().parameters().slots());
        if scheme.levels() > self.key.context().parameters().depth() {
            let reason = "uses a level, and these keys have none; make them with a spare level";
            return Err(unfit(scheme, Message::new(reason, &[Remedy::Set(Setting::SpareLevel)])));
        }
        let workload = Workload::Batches(header.ciphertexts(slots));
        let encryptor = self.encryptor.encryptor(self.key.clone().into(), &workload)?;

        let grid = Grid::new(self.key.context())?;
        let encrypt = |batch: &[f64], bound| match header.grid {
            0 => encryptor.encrypt_batch(batch, bound),
            bits => Ok(grid.fill(encryptor.encrypt_batch(&[], 0.0)?, &Values::new(batch, bound), bits)?),
        };

        let mut writer = Writer::new(sink, name, self.key.context(), self.key.id())?;
        writer.write_note(&header)?;
        for kind in Kind::ALL {
            // Weighting before encrypting keeps the noise from growing with the samples. The bound is
            // public, so it comes from the capacity and the samples, which are too, and never from the weights.
            let factor = kind.factor(samples);
            let bound = self.capacity.range(kind) * factor;
            let tensors = weights.tensors.values().filter(|tensor| tensor.dtype.kind() == kind);
            let mut values = tensors.flat_map(Tensor::values).map(|value| value * factor).peekable();
            while values.peek().is_some() {
                let group: Vec<_> = values.by_ref().take(GROUP * slots).collect();
                let ciphertexts = fan_out::try_map(group.chunks(slots), |batch| encrypt(batch, bound))?;
                if ciphertexts.iter().any(|ciphertext| ciphertext.error_bound() > kind.tolerance() * factor) {
                    return Err(unfit(
                        scheme,
                        "is too noisy for these ranges; use pool, or keys with smaller ranges",
                    ));
                }
                writer.write_ciphertexts(&ciphertexts)?;
            }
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
        for (name, tensor) in &weights.tensors {
            if let Some(fault) = self.fault(name, tensor) {
                return refuse(fault);
            }
        }
        if weights.tensors.values().all(|tensor| tensor.bytes.is_empty()) {
            return refuse("holds no values; check that it is the right file".into());
        }
        let form = |tensor: &Tensor| Form { dtype: tensor.dtype, shape: tensor.shape.clone() };
        let names: Vec<_> = weights.tensors.keys().collect();
        // An encryptor that multiplies has noise in proportion to the values, which no grid holds.
        let adds = self.encryptor.scheme().levels() == 0;
        Ok(Header {
            capacity: self.capacity,
            tensors: weights.tensors.iter().map(|(name, tensor)| (name.clone(), form(tensor))).collect(),
            format: weights.format.clone(),
            samples,
            updates: vec![Header::new_id()?],
            grid: if adds { grid_bits(self.key.context().parameters(), samples) } else { 0 },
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
                format!("{found}, past the key's range of ±{range:e}; make keys with a larger range"),
                &[Remedy::Raise(setting)],
            ),
            false => format!("{found}, which cannot be averaged; check whether training diverged").into(),
        })
    }
}
