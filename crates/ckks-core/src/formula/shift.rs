//! Which columns a formula can have centred without a change in its value.

use super::{Formula, Kind};

/// Whether `formula` stays the same when a constant is added to its column number `column`, as a standard score
/// does. It judges by structure, so it misses what only algebra shows, such as `mean(x^2) - mean(x)^2`.
pub fn is_shift_invariant(formula: &Formula, column: usize) -> bool {
    let mut slopes = Vec::new();
    for term in &formula.terms {
        slopes.push(slope(formula, term.kind, column, &slopes));
    }
    slopes.pop() == Some(Some(0.0))
}

/// The multiple of the constant that a term moves by, or `None` if it changes in any other way.
fn slope(formula: &Formula, kind: Kind, column: usize, slopes: &[Option<f64>]) -> Option<f64> {
    let number = |term: usize| match formula.terms[term].kind {
        Kind::Number(number) => Some(number),
        _ => None,
    };
    // Rounding must never make a slope zero, so only exact sums and normal products count.
    let sum = |a: f64, b: f64| (a == 0.0 || b == 0.0 || a == -b).then_some(a + b);
    let normal = |slope: f64| slope.is_normal().then_some(slope);
    match kind {
        Kind::Column(other) if other == column => Some(1.0),
        _ if kind.operands().iter().all(|&x| slopes[x] == Some(0.0)) => Some(0.0),
        Kind::Negation(x) => Some(-slopes[x]?),
        Kind::Mean(x) => slopes[x],
        Kind::Variance(x) => slopes[x].and(Some(0.0)),
        Kind::Sum(a, b) => sum(slopes[a]?, slopes[b]?),
        Kind::Difference(a, b) => sum(slopes[a]?, -slopes[b]?),
        Kind::Product(a, b) if number(a).is_some() => normal(number(a)? * slopes[b]?),
        Kind::Product(a, b) => normal(slopes[a]? * number(b)?),
        Kind::Quotient(a, b) => normal(slopes[a]? / number(b)?),
        _ => None,
    }
}
