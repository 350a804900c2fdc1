//! The names and bounds of a stored set's columns, which stay in the key folder.

use std::fs::{self, File};
use std::path::PathBuf;

use ckks_core::wire::{OutputFile, Reader, Writer};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::protocol::{MAX_COLUMNS, valid_name};
use super::{Bound, Dataset};
use crate::scaling::{Scaling, range};
use crate::{Column, Error, Result, Table};

/// Bounds that are not declared are this many times as wide as the first upload's range.
const ROOM: f64 = 16.0;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Schema {
    pub id: String,
    /// Keys the hash that names an upload, so that the server cannot test guesses at its rows.
    salt: [u8; 32],
    pub columns: Vec<Field>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Field {
    pub name: String,
    low: f64,
    high: f64,
    pub scaling: Scaling,
}

impl Field {
    fn new(column: Column<'_>, declared: Option<&Bound>) -> Result<Self> {
        if declared.is_none() && column.values.iter().all(|value| value.is_nan()) {
            return Err(Error::in_column(
                column.name,
                "has no values to take bounds from; declare them with --bound",
            ));
        }
        let (low, high) =
            declared.map_or_else(|| default_bounds(column.values), |bound| (bound.low, bound.high));
        if !(low < high && low.is_finite() && high.is_finite()) {
            return Err(Error::in_column(
                column.name,
                format!("cannot have the bounds {low:e}..{high:e}; declare others with --bound"),
            ));
        }
        Self::spanning(&Bound { column: column.name.to_owned(), low, high })
    }

    /// A column within exactly these bounds, which may be equal.
    pub fn spanning(&Bound { ref column, low, high }: &Bound) -> Result<Self> {
        if !(low <= high && low.is_finite() && high.is_finite()) {
            return Err(Error::in_column(
                column,
                format!("cannot have the bounds {low:e}..{high:e}; give finite ones"),
            ));
        }
        let scaling = Scaling::of(Column { name: column, values: &[low, high] })?;
        scaling.require_normal(column)?;
        Ok(Self { name: column.clone(), low, high, scaling })
    }

    pub fn first_outside(&self, values: &[f64]) -> Option<usize> {
        values.iter().position(|&value| value < self.low || value > self.high)
    }
}

fn default_bounds(values: &[f64]) -> (f64, f64) {
    let (low, high) = range(values);
    // A column that is constant so far could be anything of its own size.
    let width = if low < high {
        high - low
    } else if low == 0.0 {
        1.0
    } else {
        low.abs()
    };
    (low - (ROOM - 1.0) / 2.0 * width, high + (ROOM - 1.0) / 2.0 * width)
}

impl Schema {
    pub fn new(columns: &[Column<'_>], bounds: &[Bound]) -> Result<Self> {
        if !(1..=MAX_COLUMNS).contains(&columns.len()) {
            let count = columns.len();
            return Err(Error::Argument(format!(
                "a stored set has 1 to {MAX_COLUMNS} columns, not {count}; choose them with --columns"
            )));
        }
        if let Some(stray) =
            bounds.iter().find(|bound| columns.iter().all(|column| column.name != bound.column))
        {
            return Err(Error::in_column(
                &stray.column,
                "has a bound, but is not one of the numeric columns to upload",
            ));
        }
        let field = |&column: &Column<'_>| {
            Field::new(column, bounds.iter().rfind(|bound| bound.column == column.name))
        };
        Ok(Self {
            id: hex(&random()?[..16]),
            salt: random()?,
            columns: columns.iter().map(field).collect::<Result<_>>()?,
        })
    }

    /// The table's columns in the set's order, with every value inside its bounds.
    pub fn admit<'a>(&self, table: &'a Table) -> Result<Vec<Column<'a>>> {
        let admit = |field @ Field { name, low, high, .. }: &Field| {
            let column = table.column(name)?;
            let Some(row) = field.first_outside(column.values) else {
                return Ok(column);
            };
            let (value, line, file) = (column.values[row], table.line(row), table.name());
            Err(Error::in_column(
                name,
                format!(
                    "has {value:?} in row {} (line {line} of {file}), outside its bounds {low:?}..{high:?}; correct it, or make a new set with --bound",
                    row + 1
                ),
            ))
        };
        self.columns.iter().map(admit).collect()
    }

    /// The same for the same rows and batch, and for no others. Servers store it, so it must never change.
    pub fn fingerprint(&self, columns: &[Column<'_>], batch: &str) -> String {
        let mut hash = Sha256::new().chain_update(self.salt).chain_update(Sha256::digest(batch));
        for values in columns.iter().flat_map(|column| column.values.chunks(1024)) {
            let canonical = |value: &f64| if value.is_nan() { u64::MAX } else { (value + 0.0).to_bits() };
            hash.update(values.iter().map(canonical).flat_map(u64::to_le_bytes).collect::<Vec<_>>());
        }
        hex(&hash.finalize()[..16])
    }

    /// The id is in the name, so no file is ever replaced: not by a second try, and not by a set on another server.
    fn path(dataset: &Dataset, id: &str) -> Result<PathBuf> {
        Ok(dataset.path.join(format!("{}.{}.columns", dataset.name, valid_name(id)?)))
    }

    pub fn save(&self, dataset: &Dataset) -> Result<()> {
        let (path, folder) = (Self::path(dataset, &self.id)?, &dataset.folder);
        let mut writer = Writer::new(
            OutputFile::create(&path)?,
            &path.display().to_string(),
            folder.context(),
            folder.id(),
        )?;
        writer.write_note(self)?;
        Ok(writer.finish()?.commit()?)
    }

    /// Removes the file of a set that the server is known not to have.
    pub fn discard(&self, dataset: &Dataset) {
        Self::path(dataset, &self.id).into_iter().for_each(|path| drop(fs::remove_file(path)));
    }

    pub fn load(dataset: &Dataset, id: &str) -> Result<Self> {
        let (path, folder) = (Self::path(dataset, id)?, &dataset.folder);
        let name = path.display().to_string();
        let file = File::open(&path).map_err(|error| {
            Error::Argument(format!(
                "{name}: {error}; copy it from the key folder that made the first upload"
            ))
        })?;
        let mut reader = Reader::under_key(file, &name, folder.context(), folder.id())?;
        let schema: Self = reader.read_note()?;
        if schema.id != id {
            return Err(reader.damaged("it describes another data set").into());
        }
        Ok(reader.finish().map(|()| schema)?)
    }
}

pub(super) fn random() -> Result<[u8; 32]> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| ckks_core::Error::Randomness(error.to_string()))?;
    Ok(bytes)
}

pub(super) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
