//! Creating a stored set, and appending to it.

use compute::dataset::{Part, Receipt, Settings};
use compute::store::{already_exists, require_room};
use encryptors::{Key, Workload};
use serde::Serialize;

use super::rows::Rows;
use super::{Bound, Dataset, Levels, Schema};
use crate::{Error, Result, Run, Session, Table};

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
    /// The columns that statistics may be grouped by, each of up to 50 values and all of up to 100. The key's holder
    /// learns the totals of each group, however small.
    pub by: Vec<String>,
    /// Declared levels. Any other column of `by` gets those of the first upload, and an append can bring no new one.
    pub levels: Vec<Levels>,
    /// Whether the set gives only each column's count, mean and variance. Uploads with gaps are then half as large.
    pub no_correlation: bool,
}

impl UploadOptions {
    /// The levels of each column to group by.
    fn groupings(&self, table: &Table) -> Result<Vec<Levels>> {
        if self.no_correlation && !self.by.is_empty() {
            return Err(Error::Argument(
                "a set with groups gives correlations too; allow those, or name no groups".into(),
            ));
        }
        if let Some(stray) = self.levels.iter().find(|levels| !self.by.contains(&levels.column)) {
            return Err(Error::in_column(
                &stray.column,
                "has levels, but is not one of the columns to group by",
            ));
        }
        let levels = |name: &String| {
            let values = match self.levels.iter().rfind(|levels| levels.column == *name) {
                Some(declared) => declared.values.clone(),
                None => table.labels(name)?.values,
            };
            Ok(Levels { column: table.0.resolve(name)?.to_owned(), values })
        };
        self.by.iter().map(levels).collect()
    }
}

/// What an upload did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Uploaded {
    /// The set's name.
    pub dataset: String,
    /// The set's columns.
    pub columns: Vec<String>,
    /// The columns that the set may be grouped by, which were stored too.
    pub by: Vec<String>,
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
            Ok(info) => return Err(already_exists(&dataset.name, info.rows).into()),
            Err(Error::Refused { status: 404, .. }) => {}
            Err(error) => return Err(error),
        }
        let columns = match &options.columns[..] {
            [] => table.numeric().0,
            names => names.iter().map(|name| table.column(name)).collect::<Result<_>>()?,
        };
        let schema = Schema::new(&columns, &options.bounds, options.groupings(table)?)?;
        let rows = schema.admit(table)?;
        let settings = Settings {
            id: schema.id.clone(),
            columns: columns.len(),
            max_rows: dataset.folder.note().rows,
            allows_score: options.allow_score,
            allows_products: !options.no_correlation,
            groups: Levels::count(&schema.by),
        };
        require_room(&dataset.name, 0, table.rows(), settings.max_rows)?;
        let part = rows.part(&schema.id, schema.fingerprint(&rows, ""), settings.allows_products);
        // Saved first: a set whose bounds were lost could never be read.
        schema.save(dataset)?;
        self.send_part(dataset, &schema, Some(settings), &rows, &part).inspect_err(|error| {
            if matches!(
                error,
                Error::Refused { status: 400..500, .. } | Error::Encryptor(_) | Error::Argument(_)
            ) {
                schema.discard(dataset);
            }
        })
    }

    /// What an append must bring: the names of a set's columns, and the levels of those that it may be grouped by.
    /// It needs only the key folder's public files.
    ///
    /// # Errors
    /// If the server has no such set, or the key folder is another's.
    pub fn stored_columns(&self, dataset: &Dataset) -> Result<(Vec<String>, Vec<Levels>)> {
        let (_, schema) = dataset.find(&self.client)?;
        Ok((schema.columns.into_iter().map(|field| field.name).collect(), schema.by))
    }

    /// Adds the rows of `table`, with the public key alone. The same rows under the same `batch` land only
    /// once, so it is safe to try again.
    pub fn append(&self, dataset: &Dataset, table: &Table, batch: &str) -> Result<Uploaded> {
        let (info, schema) = dataset.find(&self.client)?;
        let rows = schema.admit(table)?;
        let part = rows.part(&schema.id, schema.fingerprint(&rows, batch), info.allows_products);
        self.send_part(dataset, &schema, None, &rows, &part)
    }

    fn send_part(
        &self,
        dataset: &Dataset,
        schema: &Schema,
        settings: Option<Settings>,
        rows: &Rows<'_>,
        part: &Part,
    ) -> Result<Uploaded> {
        let (folder, scheme) = (&dataset.folder, self.choice.scheme());
        if scheme.levels() > 0 {
            return Err(Error::Argument(format!(
                "the {scheme} encryptor uses a level, and a stored set has none to spare; use fresh or pool"
            )));
        }
        let key = Key::from_folder(folder)?;
        let (slots, mut run) = (folder.context().parameters().slots(), Run::new(folder.context()));
        let encryptor = self
            .choice
            .encryptor(key, &Workload::Batches(part.rows.div_ceil(slots) * part.factors().len()))?;
        let receipt: Receipt = self.client.0.exchange::<_, Error>(
            &dataset.route(if settings.is_some() { "" } else { "/rows" }),
            (folder.context(), folder.id()),
            &mut run,
            |writer, run| {
                if let Some(settings) = &settings {
                    writer.write_note(settings)?;
                    writer.write(folder.keys())?;
                }
                let progress = |done| (self.progress)(done, part.rows);
                rows.write(part, writer, (&*encryptor, slots), run, progress)
            },
            |reader, _| Ok(reader.read_note()?),
        )?;
        Ok(Uploaded {
            dataset: dataset.name.clone(),
            columns: schema.columns.iter().map(|field| field.name.clone()).collect(),
            by: schema.by.iter().map(|levels| levels.column.clone()).collect(),
            added: if receipt.added { part.rows } else { 0 },
            rows: receipt.rows,
            run,
        })
    }
}
