//! Say what to compute, and get the parameters and the circuit that compute it.
//!
//! ```
//! use ckks_core::formula::{Formula, Goal};
//! use ckks_core::{Context, Engine, SecretKey};
//!
//! let formula = Formula::parse("mean(dose * weight)")?;
//! let planned = formula.plan(&Goal::new(vec![0.0..=2.0, 40.0..=150.0], 3))?;
//! assert!(planned.promised_bits >= 20.0);
//!
//! let secret = SecretKey::generate(&Context::new(planned.plan.parameters.clone(), Engine::Native)?)?;
//! let evaluator = planned.plan.evaluator(secret.evaluation_keys(&planned.plan.keys)?);
//! let blocks = planned.encrypt(&secret, &[&[1.0, 0.5, 2.0], &[60.0, 80.0, 100.0]])?;
//! let results = planned.circuit().run(&evaluator, &blocks)?; // The untrusted side.
//! let (values, error_bound) = planned.decrypt(&secret, &results)?;
//! assert!((values[0] - 100.0).abs() <= error_bound);
//! # Ok::<(), ckks_core::Error>(())
//! ```

mod circuit;
mod compile;
mod interval;
mod parse;
mod plan;
mod run;

use std::ops::Range;

pub use circuit::Circuit;
pub use plan::{FormulaPlan, Goal, Limit};
pub use run::Measured;

use crate::{Function, Result};

/// Numbers, columns, `+ - * / ^`, and the functions `sum`, `mean`, `var`, `std`, `sqrt`, `exp`, `log`,
/// `abs`, `sigmoid`, `tanh`, `sign` and `relu`. It has one value for each row, or one in all.
#[derive(Clone, Debug, PartialEq)]
pub struct Formula {
    text: String,
    /// Operands come before what uses them, each is used once, and the last is the whole.
    terms: Vec<Term>,
    columns: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
struct Term {
    kind: Kind,
    span: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Number(f64),
    Column(usize),
    Negation(usize),
    Sum(usize, usize),
    Difference(usize, usize),
    Product(usize, usize),
    Quotient(usize, usize),
    Power(usize, usize),
    Call(Function, usize),
    Total(usize),
    Mean(usize),
    Variance(usize),
}

impl Formula {
    /// Reads a formula. A syntax error points at its place.
    pub fn parse(text: &str) -> Result<Self> {
        parse::parse(text)
    }

    /// The columns that it names, in order of first use.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    fn text_of(&self, term: usize) -> &str {
        self.text[self.terms[term].span.clone()].trim()
    }

    /// The values in the clear, on equally long `columns` that stand for `rows` rows. `call` is given each
    /// function's term and its arguments, and may replace what the function gives.
    fn evaluate(
        &self,
        columns: &[&[f64]],
        rows: usize,
        mut call: impl FnMut(usize, &[f64]) -> Option<Vec<f64>>,
    ) -> Vec<f64> {
        let mut values: Vec<Vec<f64>> = Vec::with_capacity(self.terms.len());
        let mean = |x: &[f64]| x[0] + x.iter().map(|value| value - x[0]).sum::<f64>() / x.len() as f64;
        for (index, term) in self.terms.iter().enumerate() {
            let mut take = |term: usize| std::mem::take(&mut values[term]);
            let mut pair = |a: usize, b: usize, f: fn(f64, f64) -> f64| {
                let (a, b) = (take(a), take(b));
                (0..a.len().max(b.len())).map(|row| f(a[row % a.len()], b[row % b.len()])).collect()
            };
            let value = match term.kind {
                Kind::Number(number) => vec![number],
                Kind::Column(column) => columns[column].to_vec(),
                Kind::Sum(a, b) => pair(a, b, |a, b| a + b),
                Kind::Difference(a, b) => pair(a, b, |a, b| a - b),
                Kind::Product(a, b) => pair(a, b, |a, b| a * b),
                Kind::Quotient(a, b) => pair(a, b, |a, b| a / b),
                Kind::Power(a, b) => call(index, &values[a]).unwrap_or_else(|| {
                    let (a, b) = (&values[a], &values[b]);
                    (0..a.len().max(b.len())).map(|row| a[row % a.len()].powf(b[row % b.len()])).collect()
                }),
                Kind::Negation(x) => take(x).into_iter().map(|x| -x).collect(),
                Kind::Call(function, x) => {
                    let x = take(x);
                    call(index, &x).unwrap_or_else(|| x.iter().map(|&x| function.at(x)).collect())
                }
                Kind::Total(x) => vec![mean(&take(x)) * rows as f64],
                Kind::Mean(x) => vec![mean(&take(x))],
                Kind::Variance(x) => {
                    let (x, centre) = (&values[x], mean(&values[x]));
                    vec![x.iter().map(|x| (x - centre).powi(2)).sum::<f64>() / (x.len().max(2) - 1) as f64]
                }
            };
            values.push(value);
        }
        values.pop().unwrap_or_default()
    }
}
