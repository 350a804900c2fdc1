//! The frames of each public object.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::sync::Arc;

use super::frame::Kind;
use super::payload::{
    Input, MAX_PARAMETER_BYTES, max_residue_bytes, put_counts, put_reals, put_residues, take_residues,
};
use super::sealed::Frames;
use super::{Fault, Reader, Writer, purpose};
use crate::backend::{Handle, Purpose, Role, memory_bytes};
use crate::ciphertext::Position;
use crate::noise::Estimate;
use crate::shape::Shape;
use crate::{
    Ciphertext, Context, EncryptedVector, Error, EvaluationKeys, KeyId, Parameters, PublicKey, Result, Totals,
};

/// A scale and an estimate.
pub(super) const MEASURE_BYTES: usize = 32;
pub(super) const MAX_NOTE_BYTES: usize = 16 << 20;

/// The most bytes that a frame of this kind can have.
pub(super) fn max_payload(kind: Kind, parameters: &Parameters) -> usize {
    let residues = |role| max_residue_bytes(parameters, role);
    match kind {
        Kind::Parameters => MAX_PARAMETER_BYTES,
        Kind::End => 12,
        Kind::Note => MAX_NOTE_BYTES,
        Kind::Vector | Kind::EvaluationKeys => 4,
        Kind::Ciphertext => 16 + MEASURE_BYTES + residues(Role::Ciphertext),
        Kind::Totals => max_payload(Kind::Ciphertext, parameters) + MEASURE_BYTES * parameters.ring(),
        Kind::Compact => 2 * parameters.ring() * size_of::<u128>(),
        Kind::PublicKey => residues(Role::PublicKey),
        Kind::SwitchingKey => {
            let [own, outer] = [Purpose::Relinearise, Purpose::OuterRelinearise].map(Role::SwitchingKey);
            4 + residues(own).max(residues(outer))
        }
        Kind::Polynomial => parameters.packed_bytes(parameters.data_primes()),
        Kind::SecretKey => residues(Role::SecretKey),
        Kind::LockedKey => residues(Role::SecretKey) + super::secret::MAX_LOCK_BYTES,
    }
}

fn put_measure(out: &mut Vec<u8>, scale: f64, estimate: Estimate) {
    put_reals(out, &[scale, estimate.bound, estimate.noise, estimate.error]);
}

fn take_measure(input: &mut Input<'_>) -> Result<(f64, Estimate), Fault> {
    let scale = input.real("a scale", 1.0)?;
    let bound = input.real("a bound", 0.0)?;
    // Real noise is never below one unit of the scale, and decryption divides by it to round.
    let noise = input.real("the noise", scale.recip())?;
    Ok((scale, Estimate { bound, noise, error: input.real("the error", 0.0)? }))
}

impl Ciphertext {
    pub(super) fn payload(&self) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        let Position { level, pending, scale } = self.position;
        put_counts(&mut out, &[level, usize::from(pending), self.shape.slots, self.shape.len]);
        put_measure(&mut out, scale, self.estimate);
        put_residues(&mut out, &self.context, &self.handle, Role::Ciphertext)?;
        Ok(out)
    }

    pub(super) fn parse(payload: &[u8], context: &Context, key: KeyId) -> Result<Self, Fault> {
        let mut input = Input(payload);
        let parameters = context.parameters();
        let level = input.count("the level", parameters.top_level())?;
        let pending = input.count("the number of rescalings owed", level.min(1))? == 1;
        ensure!(
            level <= parameters.depth() || pending,
            Fault::Damaged,
            "a ciphertext has the extra prime and owes no rescaling"
        );
        let slots = input.count("the number of slots", parameters.slots())?;
        ensure!(slots.is_power_of_two(), Fault::Damaged, "the number of slots is {slots}");
        let shape = Shape { slots, len: input.count("the number of values", slots)? };
        let (scale, estimate) = take_measure(&mut input)?;
        let handle = take_residues(input, context, Role::Ciphertext, Some(level))?;
        let position = Position { level, pending, scale };
        Ok(Self { context: context.clone(), key, handle, position, shape, estimate }.in_range()?)
    }
}

impl Frames for Ciphertext {
    fn owner(&self) -> (&Context, KeyId) {
        (&self.context, self.key)
    }

    fn write_frames(&self, writer: &mut Writer<impl Write>) -> Result<()> {
        writer.frame(Kind::Ciphertext, &self.payload()?)
    }

    fn read_frames(reader: &mut Reader<impl Read>) -> Result<Self> {
        reader.parse(Kind::Ciphertext, Self::parse)
    }
}

impl Frames for EncryptedVector {
    fn owner(&self) -> (&Context, KeyId) {
        self.chunks[0].owner()
    }

    fn write_frames(&self, writer: &mut Writer<impl Write>) -> Result<()> {
        writer.frame(Kind::Vector, &(self.chunks.len() as u32).to_le_bytes())?;
        writer.write_ciphertexts(&self.chunks)
    }

    fn read_frames(reader: &mut Reader<impl Read>) -> Result<Self> {
        let count = reader.parse(Kind::Vector, |payload, _, _| Input(payload).u32())?;
        let chunks = reader.read_ciphertexts(count as usize)?;
        let slots = reader.context().parameters().slots();
        match chunks.split_last() {
            Some((last, full)) if last.slots() == slots && full.iter().all(|chunk| chunk.len() == slots) => {
                Ok(Self { chunks })
            }
            _ => Err(reader.damaged("a vector has gaps")),
        }
    }
}

impl Frames for Totals {
    fn owner(&self) -> (&Context, KeyId) {
        (&self.context, self.key)
    }

    fn write_frames(&self, writer: &mut Writer<impl Write>) -> Result<()> {
        let mut out = Vec::new();
        put_counts(&mut out, &[self.level, self.entries.len()]);
        self.entries.iter().for_each(|&(scale, estimate)| put_measure(&mut out, scale, estimate));
        put_residues(&mut out, &self.context, &self.handle, Role::Ciphertext)?;
        writer.frame(Kind::Totals, &out)
    }

    fn read_frames(reader: &mut Reader<impl Read>) -> Result<Self> {
        reader.parse(Kind::Totals, |payload, context, key| {
            let mut input = Input(payload);
            let level = input.count("the level", context.parameters().top_level())?;
            let count = input.count("the number of totals", context.parameters().ring())?;
            ensure!(count != 0, Fault::Damaged, "there are no totals");
            let entries = (0..count).map(|_| take_measure(&mut input)).collect::<Result<_, _>>()?;
            let handle = take_residues(input, context, Role::Ciphertext, Some(level))?;
            Ok(Self { context: context.clone(), key, handle, level, entries })
        })
    }
}

impl Frames for PublicKey {
    fn owner(&self) -> (&Context, KeyId) {
        (&self.context, self.id)
    }

    fn write_frames(&self, writer: &mut Writer<impl Write>) -> Result<()> {
        let mut out = Vec::new();
        put_residues(&mut out, &self.context, &self.handle, Role::PublicKey)?;
        writer.frame(Kind::PublicKey, &out)
    }

    fn read_frames(reader: &mut Reader<impl Read>) -> Result<Self> {
        reader.parse(Kind::PublicKey, |payload, context, id| {
            let handle = take_residues(Input(payload), context, Role::PublicKey, None)?;
            // The residues start with their number of seeds.
            let key = Self { context: context.clone(), id, handle, is_unseeded: payload.starts_with(&[0]) };
            key.vet()?;
            Ok(key)
        })
    }
}

impl Frames for EvaluationKeys {
    fn owner(&self) -> (&Context, KeyId) {
        self.public.owner()
    }

    fn write_frames(&self, writer: &mut Writer<impl Write>) -> Result<()> {
        writer.frame(Kind::EvaluationKeys, &(self.switching.len() as u32).to_le_bytes())?;
        self.public.write_frames(writer)?;
        self.switching
            .iter()
            .try_for_each(|(&purpose, key)| write_switching_key(writer, &self.public.context, purpose, key))
    }

    fn read_frames(reader: &mut Reader<impl Read>) -> Result<Self> {
        let limit = reader.key_limit;
        let count = reader.parse(Kind::EvaluationKeys, |payload, context, _| {
            let parameters = context.parameters();
            let most = parameters.ring() * parameters.special_primes.min(1);
            let count = Input(payload).count("the number of keys", most)?;
            let each = memory_bytes(parameters, Role::SwitchingKey(Purpose::Relinearise));
            // The keys of bootstrapping differ in size, so they are counted as they come.
            if count.saturating_mul(each) > limit && !parameters.can_bootstrap() {
                let reason =
                    format!("{count} keys of {each} bytes are past the limit of {limit} bytes; send fewer");
                return Err(Error::Argument(reason).into());
            }
            Ok(count)
        })?;
        let public = PublicKey::read_frames(reader)?;
        let (mut switching, mut held) = (BTreeMap::new(), 0);
        for _ in 0..count {
            let (purpose, handle) = reader.parse(Kind::SwitchingKey, |payload, context, _| {
                let mut input = Input(payload);
                let purpose = purpose::take(&mut input, context.parameters())?;
                held += memory_bytes(context.parameters(), Role::SwitchingKey(purpose));
                if held > limit {
                    let reason = format!("the keys are past the limit of {limit} bytes; send fewer");
                    return Err(Error::Argument(reason).into());
                }
                Ok((purpose, take_residues(input, context, Role::SwitchingKey(purpose), None)?))
            })?;
            switching.insert(purpose, handle);
        }
        Ok(Self { public, switching: Arc::new(switching) })
    }
}

fn write_switching_key(
    writer: &mut Writer<impl Write>,
    context: &Context,
    purpose: Purpose,
    key: &Handle,
) -> Result<()> {
    let mut out = Vec::new();
    put_counts(&mut out, &purpose::numbers(purpose, context.parameters()));
    put_residues(&mut out, context, key, Role::SwitchingKey(purpose))?;
    writer.frame(Kind::SwitchingKey, &out)
}

/// Makes the evaluation keys of `set` and writes them, with only one for each thread in memory.
///
/// # Errors
/// As [`crate::SecretKey::evaluation_keys`], or if the writer fails. It must be under this key.
pub fn write_new_keys(
    writer: &mut Writer<impl Write>,
    secret: &crate::SecretKey,
    set: &crate::KeySet,
) -> Result<()> {
    let (context, groups) = (secret.context(), secret.switching_keys(set, rayon::current_num_threads())?);
    let count = set.purposes(context.parameters()).len();
    writer.frame(Kind::EvaluationKeys, &(count as u32).to_le_bytes())?;
    writer.write(&secret.public_key()?)?;
    for group in groups {
        group?.iter().try_for_each(|(purpose, key)| write_switching_key(writer, context, *purpose, key))?;
    }
    Ok(())
}
