//! The trusted side of a sharded table.

use std::io::Write;

use caching::Fresh;
use ckks_core::wire::{Reader, Writer};
use ckks_core::{EncryptedVector, PublicKey, SecretKey};
use serde::{Deserialize, Serialize};

use super::Listing;
use crate::dataset::protocol::{MAX_COLUMNS, Part, ScoreReply};
use crate::dataset::query::weights;
use crate::dataset::replies::{Logit, expect_scores, read_scores};
use crate::dataset::schema::{Field, hex, random};
use crate::dataset::{Bound, Capacity, blocks};
use crate::{Column, Error, Model, Result, Run};

/// A sealed byte is encrypted as a multiple of this.
const BYTE_STEP: f64 = 1.0 / 256.0;

/// A table's column names, the ranges that all its shards share, and their rows. Keep it from workers.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Layout {
    pub(super) listing: Listing,
    pub(super) fields: Vec<Field>,
}

impl Layout {
    /// For columns that keep to `ranges`, in shards of this many rows. The nearer a range is to its column's least and
    /// greatest value, the more precise the result; they may be equal.
    pub fn new(ranges: &[Bound], shards: Vec<usize>, capacity: Capacity) -> Result<Self> {
        let (columns, rows) = (ranges.len(), shards.iter().fold(0, |sum: usize, &n| sum.saturating_add(n)));
        if !(1..=MAX_COLUMNS).contains(&columns) {
            return Err(Error::Argument(format!(
                "a sharded table has 1 to {MAX_COLUMNS} columns, not {columns}; choose which to encrypt"
            )));
        }
        if rows == 0 {
            return Err(Error::Argument("the table has no rows; give it at least one".into()));
        }
        if rows > capacity.rows {
            return Err(Error::Argument(format!(
                "the table has {rows} rows, and its keys have room for {}; make keys with a larger --max-rows",
                capacity.rows
            )));
        }
        let fields = ranges.iter().map(Field::spanning).collect::<Result<_>>()?;
        Ok(Self { listing: Listing { id: hex(&random()?[..16]), columns, shards }, fields })
    }

    /// Writes shard number `shard`, from its columns in order, with NaN for a missing cell. `name` is what errors
    /// call `sink`.
    pub fn encrypt(
        &self,
        shard: usize,
        columns: &[Vec<f64>],
        key: &PublicKey,
        sink: impl Write,
        name: &str,
    ) -> Result<()> {
        let changed = |how: String| {
            Error::Argument(format!("{name}: {how}; keep the table from changing while it is encrypted"))
        };
        let rows = self.listing.shards.get(shard).copied();
        if columns.len() != self.fields.len() || columns.iter().any(|values| Some(values.len()) != rows) {
            return Err(changed("has other rows or columns than were counted".into()));
        }
        let mut named = Vec::new();
        for (field, values) in self.fields.iter().zip(columns) {
            if let Some(row) = field.first_outside(values) {
                return Err(changed(format!(
                    "column {:?} is outside its range in row {}",
                    field.name,
                    row + 1
                )));
            }
            named.push(Column { name: &field.name, values });
        }
        let (context, encryptor) = (key.context(), Fresh(key.clone().into()));
        let mut writer = Writer::new(sink, name, context, key.id())?;
        Part::of(&self.listing.id, shard.to_string(), &named).write(
            &mut writer,
            (&encryptor, context.parameters().slots()),
            (&self.fields, &named),
            &mut Run::new(context),
            drop,
        )?;
        Ok(writer.finish().map(drop)?)
    }

    /// The bytes of the [`Manifest`](super::Manifest). The layout in it is encrypted, a byte a slot, so that the secret key
    /// alone reads a result.
    pub fn manifest(&self, key: &PublicKey) -> Result<Vec<u8>> {
        let mut json = serde_json::to_vec(self).map_err(|error| Error::Argument(error.to_string()))?;
        // Its length would tell something of the names and ranges.
        json.resize(json.len().next_multiple_of(key.context().parameters().slots()), b' ');
        let mut writer = Writer::new(Vec::new(), "the manifest", key.context(), key.id())?;
        writer.write_note(&self.listing)?;
        writer.write(&seal_bytes(&json, key)?)?;
        Ok(writer.finish()?)
    }

    pub(super) fn unseal(sealed: &EncryptedVector, secret: &SecretKey) -> Result<Self> {
        serde_json::from_slice(&unseal_bytes(sealed, secret)?)
            .map_err(|_| Error::Argument("the manifest holds no layout; encrypt the table again".into()))
    }

    pub(super) fn rows(&self) -> usize {
        self.listing.shards.iter().sum()
    }

    /// What workers need of `model`: for each column, its weight on the scaled values if it is a feature.
    pub fn weights(&self, model: &Model) -> Result<Vec<Option<f64>>> {
        Ok(weights(&self.fields, model, "the shards")?.0)
    }

    /// The probabilities of one shard's rows, from what [`Manifest::score`](super::Manifest::score) gave.
    pub fn decrypt_scores(
        &self,
        shard: usize,
        bytes: &[u8],
        model: &Model,
        secret: &SecretKey,
    ) -> Result<Vec<Option<f64>>> {
        let name = format!("the scores of shard {shard}");
        let mut reader = Reader::under_key(bytes, &name, secret.context(), secret.id())?;
        let (id, scored): (String, usize) = reader.read_note()?;
        let (mut weights, intercept) = weights(&self.fields, model, "the shards")?;
        weights.retain(Option::is_some);
        let (mut probabilities, mut run) = (Vec::new(), Run::new(secret.context()));
        for masks in reader.read_note::<ScoreReply>()?.masks {
            let gaps: Vec<_> = (0..weights.len()).map(|feature| feature < masks).collect();
            expect_scores(&mut reader, &gaps, |rehearsal, block, results| {
                blocks::score(rehearsal.evaluator(), block, &weights, results).map(drop)
            })?;
            let (logit, masks) = (Logit { unit: 1.0, intercept }, (masks > 0).then_some(masks));
            probabilities.extend(read_scores(&mut reader, secret, logit, masks, &mut run)?);
        }
        if (&id, scored, Some(&probabilities.len()))
            != (&self.listing.id, shard, self.listing.shards.get(shard))
        {
            return Err(reader.damaged("they are of other rows").into());
        }
        Ok(reader.finish().map(|()| probabilities)?)
    }
}

/// Encrypts a byte in each slot.
pub(super) fn seal_bytes(bytes: &[u8], key: &PublicKey) -> Result<EncryptedVector> {
    let values: Vec<f64> = bytes.iter().map(|&byte| f64::from(byte) * BYTE_STEP).collect();
    Ok(key.encrypt_vector(&values, 1.0)?)
}

pub(super) fn unseal_bytes(sealed: &EncryptedVector, secret: &SecretKey) -> Result<Vec<u8>> {
    Ok(secret.decrypt_vector(sealed)?.iter().map(|x| (x / BYTE_STEP).round() as u8).collect())
}
