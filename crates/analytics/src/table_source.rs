//! A table in the clear as a source. Each query gets new keys, and just the factors that it needs are encrypted.

use std::cell::RefCell;
use std::ops::Range;

use ckks_core::internal::{Gram, GramPlan, Total, wide};
use ckks_core::{Approximate, Context, Engine, Parameters};
use compute::products::{MAX_PASSES, Pass, Products};
use compute::query::{Factor, Query, Term};
use encryptors::{Scheme, portable_planner};
use protocol::Columns;

use crate::cohort::{Cohort, Source, Totals, Variable, Variables, require_groups};
use crate::dry_sums::moments_outcome;
use crate::scaling::Scaling;
use crate::session::{self, send_encrypted};
use crate::{Column, Error, Labels, Result, Run, Session};

/// The noise that a total may have. The hardest column is constant but for one outlier: its squared
/// deviations sum to about 0.4 however long it is, and rounding the total can add 13 times the noise.
const TOTAL_NOISE: f64 = 2.2e-9;
/// What a total with that much noise is rounded to.
const TOTAL_STEP: f64 = 1.0 / (1 << 25) as f64;
/// With the largest parameters that a table gets in slots, a pass of this many inputs and terms fits the server's limit.
const SLOT_PASS: [usize; 2] = [64, 128];

impl Session {
    /// Some equally long `columns`, in the 1 to 50 groups that `labels` make, if any. Nothing is sent yet.
    ///
    /// # Errors
    /// If the columns or the labels differ in length, or there are too many groups.
    pub fn cohort<'a>(&'a self, columns: &[Column<'a>], labels: Option<&'a Labels>) -> Result<Cohort<'a>> {
        let rows = columns.first().map_or(0, |column| column.values.len());
        if rows == 0 || columns.iter().any(|column| column.values.len() != rows) {
            return Err(Error::Argument(
                "statistics need columns of equal length, with at least one row".into(),
            ));
        }
        labels.map_or(Ok(()), |labels| require_fit(labels, rows))?;
        let variables = Variables {
            min_rows: 0,
            columns: Variable::numbered(columns.iter().map(|column| column.name), 0),
            groups: Variable::numbered(labels.iter().flat_map(|labels| &labels.values), 0),
        };
        let series = fan_out::try_map(columns, |&column| Series::new(column, labels))?.into();
        Ok(Cohort { variables, source: Box::new(TableSource { session: self, rows, series, labels }) })
    }
}

fn require_fit(labels: &Labels, rows: usize) -> Result<()> {
    let count = labels.values.len();
    if labels.rows.len() != rows || labels.rows.iter().flatten().any(|&group| group >= count) {
        return Err(Error::Argument("the labels do not fit the columns; take both from one table".into()));
    }
    require_groups(&labels.column, count)
}

/// A scaled column, less the rows that `partner` lacks.
struct Series<'a> {
    column: Column<'a>,
    partner: Option<Column<'a>>,
    has_gaps: bool,
    scaling: Scaling,
    /// Each group is scaled by its own range, so a narrow one is as precise as a wide one.
    by_group: Vec<Scaling>,
}

impl<'a> Series<'a> {
    fn new(column: Column<'a>, labels: Option<&Labels>) -> Result<Self> {
        let mut groups = vec![Vec::new(); labels.map_or(0, |labels| labels.values.len())];
        for (group, &value) in labels.iter().flat_map(|labels| &labels.rows).zip(column.values) {
            group.iter().for_each(|&group| groups[group].push(value));
        }
        let by_group = groups.iter().map(|values| Scaling::of(Column::new(column.name, values)));
        let by_group = by_group.collect::<Result<_>>()?;
        Ok(Self {
            column,
            partner: None,
            has_gaps: column.has_gaps(),
            scaling: Scaling::of(column)?,
            by_group,
        })
    }

    fn beside(column: Column<'a>, partner: Column<'a>) -> Result<Self> {
        let shared = |(&x, y): (&f64, &f64)| if y.is_nan() { f64::NAN } else { x };
        let values: Vec<_> = column.values.iter().zip(partner.values).map(shared).collect();
        let Series { has_gaps, scaling, by_group, .. } =
            Series::new(Column::new(column.name, &values), None)?;
        Ok(Self { column, partner: Some(partner), has_gaps, scaling, by_group })
    }

    /// With `labels`, each row is on its group's scale.
    fn powers(&self, power: u8, rows: Range<usize>, labels: Option<&Labels>) -> Vec<f64> {
        if self.partner.is_none() && labels.is_none() {
            return self.scaling.powers(&self.column.values[rows], power);
        }
        let scaling = |row: usize| match (self.partner, labels) {
            (Some(partner), _) if partner.values[row].is_nan() => None,
            (_, Some(labels)) => labels.rows[row].map(|group| self.by_group[group]),
            _ => Some(self.scaling),
        };
        rows.map(|row| scaling(row).map_or(0.0, |scaling| scaling.power(self.column.values[row], power)))
            .collect()
    }
}

struct TableSource<'a> {
    session: &'a Session,
    rows: usize,
    series: RefCell<Vec<Series<'a>>>,
    labels: Option<&'a Labels>,
}

/// What is encrypted: a factor, and whether its term is within a group.
type Input = (Factor, bool);

/// An input's values in some rows.
type Values<'a> = &'a (dyn Fn(Input, Range<usize>) -> Vec<f64> + Sync);

impl TableSource<'_> {
    /// The totals of `terms`, from inner products in coefficients.
    fn by_gram(&self, terms: &[Term], values: Values<'_>) -> Result<(Vec<Approximate>, Run)> {
        let total = |&(a, b): &(usize, Option<usize>)| b.map_or(Total::Sum(a), |b| Total::Product(a, b));
        let passes = passes(terms, [Gram::MAX_INPUTS, Gram::MAX_TOTALS]);
        let totals =
            Vec::from_iter(passes.iter().map(|(_, pass)| Vec::from_iter(pass.terms.iter().map(total))));
        let plan = GramPlan::flooded(self.rows, &totals.concat(), TOTAL_STEP)?;
        let context = Context::new(plan.parameters.clone(), Engine::Native)?;
        let (mut sums, mut run, progress) = (Vec::new(), Run::new(&context), &self.session.progress);
        for (number, ((inputs, _), totals)) in passes.iter().zip(&totals).enumerate() {
            let columns = Columns {
                context: &context,
                plan: &plan,
                inputs: inputs.len(),
                totals,
                values: &|input, rows| values(inputs[input], rows),
                progress: &|done| progress(number * plan.blocks() + done, passes.len() * plan.blocks()),
            };
            sums.extend(self.session.client.0.totals(&columns, &mut run)?);
        }
        Ok((sums, run))
    }

    /// The same from a circuit on slots, which any engine and any encryptor can run.
    fn in_slots(&self, terms: &[Term], values: Values<'_>) -> Result<(Vec<Approximate>, Run)> {
        let (&Self { session, rows, .. }, passes) = (self, passes(terms, SLOT_PASS));
        let (secret, keys, mut run) = session.keys(parameters(session, rows)?, &compute::dataset::keys())?;
        let encryptor = session.encryptor(&secret, rows, passes.iter().map(|(_, pass)| pass.inputs).sum())?;
        let blocks: Vec<_> = session::blocks(rows, secret.context().parameters().slots()).collect();
        let mut done = 0;
        let mut sums = Vec::new();
        for batch in passes.chunks(MAX_PASSES) {
            session.client.0.run::<_, _, Error>(
                &Products {
                    blocks: blocks.len(),
                    passes: batch.iter().map(|(_, pass)| pass.clone()).collect(),
                },
                &keys,
                &mut run,
                |writer, run| {
                    for (inputs, _) in batch {
                        for block in &blocks {
                            send_encrypted(writer, &*encryptor, run, inputs, |&input| {
                                values(input, block.clone())
                            })?;
                            done += 1;
                            (session.progress)(done, passes.len() * blocks.len());
                        }
                    }
                    Ok(())
                },
                |reader, run| {
                    for (_, pass) in batch {
                        let of_term = |(_, second): &(_, Option<_>)| match second {
                            None => wide::Rows { added: rows, multiplied: 0 },
                            Some(_) => wide::Rows { added: 0, multiplied: rows },
                        };
                        let totals = wide::flood_totals(
                            reader.read()?,
                            &Vec::from_iter(pass.terms.iter().map(of_term)),
                        )?;
                        sums.extend(run.time("decrypt", || secret.decrypt_totals(&totals))?);
                    }
                    Ok(())
                },
            )?;
        }
        Ok((sums, run))
    }
}

impl Source for TableSource<'_> {
    fn totals(&self, query: &Query) -> Result<Totals> {
        let &Self { session, rows, labels, .. } = self;
        let series = &self.series.borrow()[..];
        let values = |(factor, is_grouped): Input, rows: Range<usize>| match factor {
            Factor::Power(column, power) => series[column].powers(power, rows, labels.filter(|_| is_grouped)),
            Factor::Group(group) => rows
                .map(|row| f64::from(labels.is_some_and(|labels| labels.rows[row] == Some(group))))
                .collect(),
        };
        let gaps: Vec<_> = series.iter().map(|series| series.has_gaps).collect();
        let terms = query.distinct(&gaps);
        let (sums, run) = match (session.engine, session.choice.scheme()) {
            (Engine::Native, Scheme::Fresh) => self.by_gram(&terms, &values),
            _ => self.in_slots(&terms, &values),
        }?;
        let scalings = series.iter().enumerate().flat_map(|(column, series)| {
            let groups =
                (0..).zip(&series.by_group).map(move |(group, &scaling)| ((column, Some(group)), scaling));
            groups.chain([((column, None), series.scaling)])
        });
        let sums = terms.into_iter().zip(sums).collect();
        Ok(Totals { rows, gaps, sums, scalings: scalings.collect(), is_stored: false, run })
    }

    fn narrow(&self, pair: [usize; 2]) -> Result<Option<[usize; 2]>> {
        let mut series = self.series.borrow_mut();
        let [x, y] = pair.map(|at| series[at].column);
        let pair = [Series::beside(x, y)?, Series::beside(y, x)?];
        Ok(pair.iter().all(|series| series.scaling.radius > 0.0).then(|| {
            series.extend(pair);
            [series.len() - 2, series.len() - 1]
        }))
    }
}

/// Cuts `terms` into passes, each with the inputs that it needs.
fn passes(terms: &[Term], [most_inputs, most_terms]: [usize; 2]) -> Vec<(Vec<Input>, Pass)> {
    let mut passes: Vec<(Vec<Input>, Pass)> = Vec::new();
    let has_room = |(_, pass): &(_, Pass)| pass.inputs + 2 <= most_inputs && pass.terms.len() < most_terms;
    for (first, second) in terms.iter().filter_map(|term| term.operands()) {
        let (mut inputs, mut pass) = passes.pop_if(|last| has_room(last)).unwrap_or_default();
        let mut place = |factor: Factor| {
            let input = (factor, matches!(first, Factor::Group(_)));
            inputs.iter().position(|&known| known == input).unwrap_or_else(|| {
                inputs.push(input);
                inputs.len() - 1
            })
        };
        pass.terms.push((place(first), second.map(place)));
        pass.inputs = inputs.len();
        passes.push((inputs, pass));
    }
    passes
}

/// Parameters that are flooded, unless the scheme leaks anyway. For that it plans one column's totals, which are as
/// large and as noisy as those of any product of two.
fn parameters(session: &Session, rows: usize) -> Result<Parameters> {
    if !session.choice.scheme().leaks() {
        return Ok(wide::parameters(rows)?);
    }
    let plan = portable_planner(8192).plan(TOTAL_NOISE, |run| {
        let slots = run.context().parameters().slots();
        moments_outcome(run.evaluator(), &session.rehearse(run, slots)?, rows.div_ceil(slots))
    })?;
    Ok(plan.parameters)
}
