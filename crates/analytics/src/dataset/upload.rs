//! Creating a stored set, and appending to it.

use std::ops::RangeInclusive;
use std::str::FromStr;

use caching::{Key, Workload};
use serde::Serialize;

use super::protocol::{Charter, Part, Receipt};
use super::{Dataset, Schema};
use crate::{Column, Error, Result, Run, Session, Table};

/// The values that a column may ever take. Parses from `NAME=LOW..HIGH`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Bound {
    /// The column's name.
    pub column: String,
    /// The least value.
    pub low: f64,
    /// The greatest.
    pub high: f64,
}

impl Bound {
    /// The bound of the column of this name.
    pub fn new(column: impl Into<String>, range: RangeInclusive<f64>) -> Self {
        Self { column: column.into(), low: *range.start(), high: *range.end() }
    }
}

impl FromStr for Bound {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let (column, range) = text.rsplit_once('=')?;
            // Three dots could be read two ways.
            let (low, high) = range.split_once("..").filter(|_| !range.contains("..."))?;
            Some(Self {
                column: column.trim().to_owned(),
                low: low.trim().parse().ok()?,
                high: high.trim().parse().ok()?,
            })
        };
        let is_sound =
            |bound: &Self| bound.low.is_finite() && bound.high.is_finite() && bound.low < bound.high;
        parse()
            .filter(is_sound)
            .ok_or_else(|| Error::Argument(format!("{text:?} is not a range; write one like age=0..120")))
    }
}

/// What can be chosen only when a set is created.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct UploadOptions {
    /// The columns to store, up to 200. With none named, it is every numeric one.
    pub columns: Vec<String>,
    /// Declared bounds. Any other column gets 16 times its range in the first upload.
    pub bounds: Vec<Bound>,
    /// Whether to allow `score`, through which the key's holder can read any column row by row.
    pub allow_score: bool,
}

/// What an upload did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Uploaded {
    /// The set's name.
    pub dataset: String,
    /// The set's columns.
    pub columns: Vec<String>,
    /// How many rows were added: 0 if the set had these very rows already.
    pub added: usize,
    /// How many rows the set has now.
    pub rows: usize,
    /// How the job ran.
    pub run: Run,
}

impl Session {
    /// Creates `dataset` from `table`, and writes the columns' names and bounds to its key folder.
    /// It never replaces a set.
    pub fn upload(&self, dataset: &Dataset, table: &Table, options: &UploadOptions) -> Result<Uploaded> {
        match self.client.dataset(&dataset.name) {
            Ok(info) => return Err(crate::store::already_exists(&dataset.name, info.rows)),
            Err(Error::Refused { status: 404, .. }) => {}
            Err(error) => return Err(error),
        }
        let columns = match &options.columns[..] {
            [] => table.numeric().0,
            names => names.iter().map(|name| table.column(name)).collect::<Result<_>>()?,
        };
        let schema = Schema::new(&columns, &options.bounds)?;
        let (columns, max_rows) = (schema.admit(table)?, dataset.folder.note().rows);
        crate::store::require_room(&dataset.name, 0, table.rows(), max_rows)?;
        let charter = Charter {
            id: schema.id.clone(),
            columns: columns.len(),
            max_rows,
            allows_score: options.allow_score,
        };
        // Saved first: a set whose bounds were lost could never be read.
        schema.save(dataset)?;
        self.send_part(dataset, &schema, Some(charter), &columns, "").inspect_err(|error| {
            if matches!(
                error,
                Error::Refused { status: 400..500, .. } | Error::Encryptor(_) | Error::Argument(_)
            ) {
                schema.discard(dataset);
            }
        })
    }

    /// Adds the rows of `table`, with the public key alone. The same rows under the same `batch` land only
    /// once, so it is safe to try again.
    pub fn append(&self, dataset: &Dataset, table: &Table, batch: &str) -> Result<Uploaded> {
        let (_, schema) = dataset.find(&self.client)?;
        self.send_part(dataset, &schema, None, &schema.admit(table)?, batch)
    }

    fn send_part(
        &self,
        dataset: &Dataset,
        schema: &Schema,
        charter: Option<Charter>,
        columns: &[Column<'_>],
        batch: &str,
    ) -> Result<Uploaded> {
        let (folder, rows, scheme) = (&dataset.folder, columns[0].values.len(), self.choice.scheme());
        if scheme.levels() > 0 {
            return Err(Error::Argument(format!(
                "the {scheme} encryptor uses a level, and a stored set has none to spare; use fresh or pool"
            )));
        }
        let part = Part::of(&schema.id, schema.fingerprint(columns, batch), columns);
        let key = Key::from_folder(folder)?;
        let (slots, mut run) = (folder.context().parameters().slots(), Run::new(folder.context()));
        let encryptor = self
            .choice
            .encryptor(key, &Workload::Batches(rows.div_ceil(slots) * part.ciphertexts_a_block()))?;
        let receipt: Receipt = self.client.exchange::<_, Error>(
            &dataset.route(if charter.is_some() { "" } else { "/rows" }),
            (folder.context(), folder.id()),
            &mut run,
            |writer, run| {
                if let Some(charter) = &charter {
                    writer.write_note(charter)?;
                    writer.write(folder.keys())?;
                }
                let progress = |done| (self.progress)(done, rows);
                part.write(writer, (&*encryptor, slots), (&schema.columns, columns), run, progress)
            },
            |reader, _| Ok(reader.read_note()?),
        )?;
        let columns = columns.iter().map(|column| column.name.to_owned()).collect();
        Ok(Uploaded {
            dataset: dataset.name.clone(),
            columns,
            added: if receipt.added { rows } else { 0 },
            rows: receipt.rows,
            run,
        })
    }
}
