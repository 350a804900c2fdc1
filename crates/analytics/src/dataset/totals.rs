//! Rows that were encrypted before, on a server or in shards, as a source.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::io::Read;

use ckks_core::wire::Reader;
use ckks_core::{Approximate, SecretKey};
use compute::aggregate::read_coverage;
use compute::dataset::{TotalsReply, TotalsRequest};
use compute::query::{Query, Term};

use super::Dataset;
use super::columns::{Field, Levels};
use super::replies::read_totals;
use crate::cohort::{Cohort, Source, Totals, Variable, Variables};
use crate::scaling::Scaling;
use crate::{Error, Result, Run, Session, Statistics};

/// What whoever keeps the rows has answered, once decrypted.
pub(super) struct Answered {
    pub reply: TotalsReply,
    pub sums: HashMap<Term, Approximate>,
    pub run: Run,
}

impl Answered {
    pub fn new(reply: TotalsReply, secret: &SecretKey) -> Self {
        Self { reply, sums: HashMap::new(), run: Run::new(secret.context()) }
    }

    /// Reads the answer to one pass.
    pub fn read(&mut self, reader: &mut Reader<impl Read>, terms: &[Term], secret: &SecretKey) -> Result<()> {
        let coverage = read_coverage(reader, terms.len(), self.reply.rows)?;
        self.sums.extend(terms.iter().copied().zip(read_totals(reader, &coverage, secret, &mut self.run)?));
        Ok(())
    }
}

struct Stored<F> {
    scalings: Vec<Scaling>,
    ask: F,
    /// Of the first answer, so that one cohort's statistics are all of the same rows.
    rows: OnceCell<usize>,
}

impl<F: Fn(&Query) -> Result<Answered>> Source for Stored<F> {
    fn totals(&self, query: &Query) -> Result<Totals> {
        let Answered { reply: TotalsReply { rows, gaps }, sums, run } = (self.ask)(query)?;
        if *self.rows.get_or_init(|| rows) != rows {
            return Err(Error::Conflict("rows were added between two of the statistics; ask again".into()));
        }
        let scalings =
            (0..).zip(&self.scalings).map(|(column, &scaling)| ((column, None), scaling)).collect();
        Ok(Totals { rows, gaps, sums, scalings, is_stored: true, run })
    }
}

/// All of these stored columns, in these groups. `ask` gets their totals.
pub(super) fn cohort<'a>(
    fields: &[Field],
    groups: Vec<Variable>,
    ask: impl Fn(&Query) -> Result<Answered> + 'a,
) -> Cohort<'a> {
    let columns = Variable::numbered(fields.iter().map(|field| &field.name), 0);
    let scalings = fields.iter().map(|field| field.scaling).collect();
    Cohort {
        variables: Variables { columns, groups },
        source: Box::new(Stored { scalings, ask, rows: OnceCell::new() }),
    }
}

impl Session {
    /// Every column of a stored set, grouped `by` one of the columns that [its creator named](super::UploadOptions::by).
    /// Its statistics are within 1e-5, or come with a warning.
    ///
    /// # Errors
    /// If the server has no such set, the secret key is not in its folder, or it may not be grouped by that column.
    pub fn stored_cohort<'a>(&'a self, dataset: &'a Dataset, by: Option<&str>) -> Result<Cohort<'a>> {
        let secret = dataset.folder.secret()?;
        let (_, schema) = dataset.find(&self.client)?;
        let place = format!("the data set {}", dataset.name);
        let groups = by.map_or(Ok(Vec::new()), |by| Levels::groups(&schema.by, by, &place))?;
        let columns = schema.columns.len();
        Ok(cohort(&schema.columns, groups, move |query| {
            let mut run = Run::new(secret.context());
            let answered = self.client.0.exchange::<_, Error>(
                &dataset.route("/totals"),
                (secret.context(), secret.id()),
                &mut run,
                |writer, _| {
                    Ok(writer
                        .write_note(&TotalsRequest { dataset: schema.id.clone(), terms: query.clone() })?)
                },
                |reader, run| {
                    let mut answered = Answered::new(reader.read_note()?, &secret);
                    if answered.reply.gaps.len() != columns {
                        return Err(reader.damaged("it is of other columns").into());
                    }
                    for pass in query.passes(&answered.reply.gaps) {
                        answered.read(reader, &pass, &secret)?;
                    }
                    run.seconds.extend(&answered.run.seconds);
                    Ok(answered)
                },
            )?;
            Ok(Answered { run, ..answered })
        }))
    }

    /// The statistics of every column of a stored set, within 1e-5. A column that varies too little
    /// for its bounds to hold that gets one of [`Statistics::warnings`].
    pub fn stored_statistics(&self, dataset: &Dataset) -> Result<Statistics> {
        self.stored_cohort(dataset, None)?.statistics()
    }
}
