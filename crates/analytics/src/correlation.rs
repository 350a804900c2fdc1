//! Pearson's correlation, by pairwise complete rows.

use std::collections::HashMap;

use ckks_core::Approximate;
use serde::Serialize;

use crate::products::Term;
use crate::scaling::Scaling;
use crate::statistics::{common_rows, scaled_variance};
use crate::{Column, Error, Result, Run, Session};

/// The most columns that [`Session::correlation`] takes.
pub const MAX_CORRELATED: usize = 100;

/// The most noise in a coefficient. Six times this, and the rounding, stay within 1e-5.
const MAX_NOISE: f64 = 5e-7;

/// Pearson's correlation of each pair of some columns.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Correlation {
    /// Symmetric, and in the order asked for. `None` where two columns share under two rows, or one is constant on
    /// them.
    pub matrix: Vec<Vec<Option<f64>>>,
    /// How the job ran.
    pub run: Run,
}

/// A scaled column, less the rows that `partner` lacks.
#[derive(Clone, Copy)]
struct Series<'a> {
    column: Column<'a>,
    partner: Column<'a>,
    scaling: Scaling,
    gaps: bool,
}

impl<'a> Series<'a> {
    fn new(column: Column<'a>, partner: Column<'a>) -> Result<Self> {
        let shared = |(&x, y): (&f64, &f64)| if y.is_nan() { f64::NAN } else { x };
        let values: Vec<_> = column.values.iter().zip(partner.values).map(shared).collect();
        let scaling = Scaling::of(Column { name: column.name, values: &values })?;
        Ok(Self { column, partner, scaling, gaps: values.iter().any(|x| x.is_nan()) })
    }

    fn at(&self, row: usize) -> Option<f64> {
        let value = self.column.values[row];
        (!value.is_nan() && !self.partner.values[row].is_nan()).then(|| self.scaling.one(value))
    }

    fn varies(&self) -> bool {
        self.scaling.radius > 0.0
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Input {
    Value(usize),
    Square(usize),
    Present(usize),
    Ones,
}

impl Session {
    /// Has the server compute the correlation of each pair of up to 100 `columns`, within 1e-5.
    pub fn correlation(&self, columns: &[Column<'_>]) -> Result<Correlation> {
        let (rows, count) = (common_rows(columns)?, columns.len());
        if count > MAX_CORRELATED {
            return Err(Error::Argument(format!(
                "correlations take up to {MAX_CORRELATED} columns, not {count}; choose them with --columns"
            )));
        }
        let series = columns.iter().map(|&column| Series::new(column, column)).collect::<Result<Vec<_>>>()?;
        let mut pairs: Vec<_> = (0..count).flat_map(|i| (i..count).map(move |j| (i, j))).collect();
        // Tiles keep down how often an input is sent again.
        pairs.sort_by_key(|&(i, j)| (i / 8, j));
        let (found, mut run) = self.coefficients(rows, &series, &pairs)?;

        let mut matrix = vec![vec![None; count]; count];
        let (mut hard, mut narrowed) = (Vec::new(), Vec::new());
        for (&(i, j), found) in pairs.iter().zip(found) {
            if found.is_some() {
                (matrix[i][j], matrix[j][i]) = (found, found);
                continue;
            }
            // The shared rows span too little of a column's range. On a scale of their own they fill it.
            let pair = [Series::new(columns[i], columns[j])?, Series::new(columns[j], columns[i])?];
            if pair.iter().all(Series::varies) {
                hard.push((i, j));
                narrowed.extend(pair);
            }
        }
        if !hard.is_empty() {
            let pairs: Vec<_> = (0..hard.len()).map(|k| (2 * k, 2 * k + 1)).collect();
            let (found, second) = self.coefficients(rows, &narrowed, &pairs)?;
            run = run.plus(second);
            for ((i, j), found) in hard.into_iter().zip(found) {
                let reason =
                    format!("has a correlation with {:?} that noise hides; leave one out", columns[j].name);
                let found = Some(found.ok_or_else(|| Error::in_column(columns[i].name, reason))?);
                (matrix[i][j], matrix[j][i]) = (found, found);
            }
        }
        Ok(Correlation { matrix, run })
    }

    /// Each pair's coefficient, or `None` where it is undefined or too noisy.
    fn coefficients(
        &self,
        rows: usize,
        series: &[Series<'_>],
        pairs: &[(usize, usize)],
    ) -> Result<(Vec<Option<f64>>, Run)> {
        let all = pairs.iter().flat_map(|&pair| terms(series, pair));
        let (totals, run): (HashMap<_, _>, _) = self.totals(rows, all, |input, row| match input {
            Input::Value(k) => series[k].at(row).unwrap_or(0.0),
            Input::Square(k) => series[k].at(row).map_or(0.0, |x| x * x),
            Input::Present(k) => f64::from(series[k].at(row).is_some()),
            Input::Ones => 1.0,
        })?;
        let coefficient = |&pair: &_| pearson(terms(series, pair).map(|term| totals[&term]));
        Ok((pairs.iter().map(coefficient).collect(), run))
    }
}

/// The count, both sums, both sums of squares and the sum of products, over the rows that a pair shares.
fn terms(series: &[Series<'_>], (x, y): (usize, usize)) -> [Term<Input>; 6] {
    let mask = |k: usize| series[k].gaps.then_some(Input::Present(k));
    let squares = |k: usize, other: usize| match mask(other) {
        None => (Input::Value(k), Some(Input::Value(k))),
        mask => (Input::Square(k), mask),
    };
    [
        (mask(x).or(mask(y)).unwrap_or(Input::Ones), mask(x).and(mask(y))),
        (Input::Value(x), mask(y)),
        (Input::Value(y), mask(x)),
        squares(x, y),
        squares(y, x),
        (Input::Value(x), Some(Input::Value(y))),
    ]
}

fn pearson([count, x, y, xx, yy, xy]: [Approximate; 6]) -> Option<f64> {
    let n = count.value.round();
    if n < 2.0 {
        return None;
    }
    let (of_x, of_y) = (scaled_variance(n as usize, x, xx), scaled_variance(n as usize, y, yy));
    if of_x.value <= 0.0 || of_y.value <= 0.0 {
        return None;
    }
    let spread = (of_x.value * of_y.value).sqrt() * (n - 1.0);
    let r = (xy.value - x.value * y.value / n) / spread;
    let of_products = xy.noise.hypot((y.value * x.noise).hypot(x.value * y.noise) / n) / spread;
    let noise = of_products.hypot((of_x.noise / of_x.value).hypot(of_y.noise / of_y.value) / 2.0);
    (noise <= MAX_NOISE).then(|| Approximate::new(r, noise).rounded().clamp(-1.0, 1.0))
}
