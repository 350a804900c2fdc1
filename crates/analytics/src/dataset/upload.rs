//! Creating a stored set, and sending rows to it.

use std::path::PathBuf;

use compute::dataset::{Mode, Part, Receipt, Settings};
use compute::store::{already_exists, require_room};
use encryptors::Workload;
use messages::{Message, Remedy, Setting, counted, quote};
use serde::Serialize;

use super::invitation::Invitation;
use super::rows::Rows;
use super::schema::INVITATION;
use super::{Bound, Dataset, Keys, Levels, Schema};
use crate::{Column, Error, Result, Run, Session, Table};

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
    /// The server gives no total while the set has fewer rows than this. It excludes `allow_score`.
    pub min_rows: usize,
    /// The label of the first upload.
    pub batch: String,
}

impl UploadOptions {
    /// The levels of each column to group by: those declared, or else those in `table`.
    fn groupings(&self, table: Option<&Table>) -> Result<Vec<Levels>> {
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
            let values = match (self.levels.iter().rfind(|levels| levels.column == *name), table) {
                (Some(declared), _) => declared.values.clone(),
                (None, Some(table)) => table.labels(name)?.values,
                (None, None) => {
                    let reason = Message::new(
                        "has no rows to take levels from; declare them",
                        &[Remedy::Set(Setting::Levels)],
                    );
                    return Err(Error::in_column(name, reason));
                }
            };
            let column = table.map_or(Ok(name.trim()), |table| table.0.resolve(name))?.to_owned();
            Ok(Levels { column, values })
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
    /// How many rows of an earlier upload they replaced.
    pub removed: usize,
    /// Whether they took the place of a damaged copy of themselves.
    pub mended: bool,
    /// How many rows the set has now.
    pub rows: usize,
    /// The upload's id, if it had rows.
    pub upload: Option<String>,
    /// For a new set, the one file to give to those who append.
    pub invitation: Option<PathBuf>,
    /// Signs that patients may now be counted twice. Show these to the user.
    #[serde(serialize_with = "texts")]
    pub warnings: Vec<Message>,
    /// How the job ran.
    pub run: Run,
}

fn texts<S: serde::Serializer>(messages: &[Message], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(messages.iter().map(|message| &message.text))
}

/// An upload's rows, its note, and its label in the clear.
struct Delivery<'a> {
    rows: Rows<'a>,
    part: Part,
    batch: &'a str,
}

impl<'a> Delivery<'a> {
    fn of(schema: &'a Schema, table: &'a Table, batch: &'a str, allows_products: bool) -> Result<Self> {
        let rows = schema.admit(table)?;
        let part = rows.part(&schema.id, schema.fingerprint(&rows, batch), allows_products);
        Ok(Self { rows, part: Part { batch: Some(schema.seal(batch)?), ..part }, batch })
    }

    fn warning(&self, receipt: &Receipt) -> Option<Message> {
        // The server cannot tell a second try from a wrong label or id.
        if matches!(self.part.mode, Mode::ReplaceBatch | Mode::Replace(_)) && receipt.removed == 0 {
            let text = "NOTHING WAS REPLACED: the data set has these very rows already, and no other upload of yours by that \
                        label or id; unless this is a second try, the rows that they correct still count, so list the \
                        uploads and name that one";
            return Some(Message::new(text, &[Remedy::Set(Setting::Upload)]));
        }
        // Release 0.1 adds other rows under a label that is taken, and programs may rely on it. So this only warns.
        if !self.batch.is_empty() && receipt.same_batch > 0 {
            let text = format!(
                "PATIENTS MAY NOW BE COUNTED TWICE: the label {} had {} of other rows, and these were added beside them; \
                 if they are a correction, send them again as a replacement",
                quote(self.batch),
                counted(receipt.same_batch, "upload")
            );
            return Some(Message::new(text, &[Remedy::Set(Setting::Replace)]));
        }
        let text = "an earlier upload has about as many rows, and these were added beside it; if they correct it, its \
                    patients are now counted twice, so replace it by its id";
        (receipt.same_size > 0).then(|| Message::new(text, &[Remedy::Set(Setting::Upload)]))
    }
}

/// What an append must bring: the names of a set's columns, and the levels of those that it may be grouped by.
/// It needs only the key folder's public files.
///
/// # Errors
/// If the server has no such set, or the key folder is another's.
pub fn stored_columns(session: &Session, dataset: &Dataset) -> Result<(Vec<String>, Vec<Levels>)> {
    let (_, schema) = dataset.find(&session.client)?;
    Ok((schema.columns.into_iter().map(|field| field.name).collect(), schema.by))
}

impl Session {
    /// Creates `dataset` from `table`, and writes the columns' names and bounds, and an invitation, to its key folder.
    /// It never replaces a set.
    pub fn upload(&self, dataset: &Dataset, table: &Table, options: &UploadOptions) -> Result<Uploaded> {
        self.require_absent(dataset)?;
        let columns = match &options.columns[..] {
            [] => table.numeric().0,
            names => names.iter().map(|name| table.column(name)).collect::<Result<_>>()?,
        };
        let schema = Schema::new(&columns, &options.bounds, options.groupings(Some(table))?)?;
        let first = Delivery::of(&schema, table, &options.batch, !options.no_correlation)?;
        self.create(dataset, &schema, options, Some(&first))
    }

    /// Creates `dataset` with no rows. Its columns are those that `options` has bounds for.
    ///
    /// # Errors
    /// If the set exists, or a column lacks its bounds or its levels.
    pub fn declare(&self, dataset: &Dataset, options: &UploadOptions) -> Result<Uploaded> {
        self.require_absent(dataset)?;
        let mut columns: Vec<Column<'_>> = Vec::new();
        for name in options.columns.iter().chain(options.bounds.iter().map(|bound| &bound.column)) {
            if name.trim().is_empty() {
                return Err(Error::Argument("a column has no name; give it one".into()));
            }
            if columns.iter().all(|column| column.name != name) {
                columns.push(Column::new(name, &[]));
            }
        }
        self.create(
            dataset,
            &Schema::new(&columns, &options.bounds, options.groupings(None)?)?,
            options,
            None,
        )
    }

    fn require_absent(&self, dataset: &Dataset) -> Result<()> {
        match self.client.dataset(&dataset.name) {
            Ok(info) => Err(already_exists(&dataset.name, info.rows).into()),
            Err(Error::Refused { status: 404, .. }) => Ok(()),
            Err(error) => Err(error),
        }
    }

    fn create(
        &self,
        dataset: &Dataset,
        schema: &Schema,
        options: &UploadOptions,
        first: Option<&Delivery<'_>>,
    ) -> Result<Uploaded> {
        let settings = Settings {
            id: schema.id.clone(),
            columns: schema.columns.len(),
            max_rows: dataset.folder()?.note().rows,
            allows_score: options.allow_score,
            allows_products: !options.no_correlation,
            groups: Levels::count(&schema.by),
            min_rows: options.min_rows,
        };
        settings.require_consistent()?;
        require_room(&dataset.name, 0, first.map_or(0, |first| first.part.rows), settings.max_rows)?;
        // Saved first: a set whose bounds were lost could never be read.
        schema.save(dataset)?;
        let invitation = Schema::path(dataset, &schema.id, INVITATION)?;
        let saved = Invitation::new(dataset, schema, &settings).save(dataset.public(), &invitation);
        saved.inspect_err(|_| schema.discard(dataset))?;
        let uploaded = self.send(dataset, schema, Some(&settings), first).inspect_err(|error| {
            // After a lost reply, a retry can be refused although the set was made.
            let is_absent = || !self.client.dataset(&dataset.name).is_ok_and(|info| info.id == schema.id);
            let is_refused = matches!(
                error,
                Error::Refused { status: 400..500 | 507, .. } | Error::Encryptor(_) | Error::Argument(_)
            );
            if is_refused && is_absent() {
                schema.discard(dataset);
            }
        })?;
        Ok(Uploaded { invitation: Some(invitation), ..uploaded })
    }

    /// Adds the rows of `table`, with the public key alone. The same rows under the same `batch` land only
    /// once, so it is safe to try again, and that mends a damaged copy. Show the user its [terms](Session::terms) first.
    ///
    /// Other rows under a `batch` that is taken are added with a [warning](Uploaded::warnings), or refused if the set
    /// was opened by invitation.
    pub fn append(&self, dataset: &Dataset, table: &Table, batch: &str) -> Result<Uploaded> {
        let mode = match dataset.keys {
            Keys::Folder(_) => Mode::Add,
            Keys::Invited(..) => Mode::NewBatch,
        };
        self.deliver(dataset, table, batch, mode)
    }

    /// Puts the rows of `table` in place of the upload with the id `upload`, or else of the one labelled `batch`, in
    /// one step. It is safe to try again, and then [warns](Uploaded::warnings) that nothing was replaced.
    ///
    /// # Errors
    /// If this token has no such upload, or several under that label.
    pub fn replace(
        &self,
        dataset: &Dataset,
        table: &Table,
        batch: &str,
        upload: Option<&str>,
    ) -> Result<Uploaded> {
        let mode = match upload {
            Some(id) => Mode::Replace(id.to_owned()),
            None if batch.is_empty() => {
                return Err(Error::Argument("name the upload to replace, by its label or its id".into()));
            }
            None => Mode::ReplaceBatch,
        };
        self.deliver(dataset, table, batch, mode)
    }

    fn deliver(&self, dataset: &Dataset, table: &Table, batch: &str, mode: Mode) -> Result<Uploaded> {
        let (info, schema) = dataset.find(&self.client)?;
        let mut delivery = Delivery::of(&schema, table, batch, info.allows_products)?;
        match (info.allows_corrections, mode) {
            (true, mode) => delivery.part.mode = mode,
            (false, Mode::Add | Mode::NewBatch) => delivery.part.batch = None,
            (false, _) => {
                return Err(Error::Argument(
                    "the server is of release 0.1, and replaces no upload; have it upgraded".into(),
                ));
            }
        }
        self.send(dataset, &schema, None, Some(&delivery))
    }

    fn send(
        &self,
        dataset: &Dataset,
        schema: &Schema,
        settings: Option<&Settings>,
        delivery: Option<&Delivery<'_>>,
    ) -> Result<Uploaded> {
        let (public, scheme) = (dataset.public(), self.choice.scheme());
        if scheme.levels() > 0 {
            return Err(Error::Argument(format!(
                "the {scheme} encryptor uses a level, and a stored set has none to spare; use fresh or pool"
            )));
        }
        let (slots, mut run) = (public.context().parameters().slots(), Run::new(public.context()));
        let part = delivery.map(|delivery| &delivery.part);
        let batches = part.map_or(0, |part| part.rows.div_ceil(slots) * part.factors().len());
        // With no rows nothing is encrypted, so a locked secret key need not be opened.
        let key = if part.is_some() { dataset.key()? } else { public.clone().into() };
        let encryptor = self.choice.encryptor(key, &Workload::Batches(batches))?;
        let receipt: Receipt = self.client.0.exchange::<_, Error>(
            &dataset.route(if settings.is_some() { "" } else { "/rows" }),
            (public.context(), public.id()),
            &mut run,
            |writer, run| {
                if let Some(settings) = settings {
                    writer.write_note(settings)?;
                    writer.write(dataset.folder()?.keys())?;
                }
                let Some(Delivery { rows, part, .. }) = delivery else { return Ok(writer.write_note(&())?) };
                let progress = |done| (self.progress)(done, part.rows);
                rows.write(part, writer, (&*encryptor, slots), run, progress)
            },
            |reader, _| Ok(reader.read_note()?),
        )?;
        Ok(Uploaded {
            dataset: dataset.name.clone(),
            columns: schema.columns.iter().map(|field| field.name.clone()).collect(),
            by: schema.by.iter().map(|levels| levels.column.clone()).collect(),
            added: part.filter(|_| receipt.added).map_or(0, |part| part.rows),
            removed: receipt.removed,
            mended: receipt.mended,
            rows: receipt.rows,
            upload: part.map(|part| part.id.clone()),
            invitation: None,
            warnings: Vec::from_iter(delivery.and_then(|delivery| delivery.warning(&receipt))),
            run,
        })
    }
}
