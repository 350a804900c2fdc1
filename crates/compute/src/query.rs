//! What a statistic asks of encrypted rows: the totals of some terms.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

/// The most terms that are added up in one pass over stored rows.
const PASS_TERMS: usize = 256;

/// A number from -1 to 1 in each row. One ciphertext holds it for a block of rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Factor {
    /// 1 for a row in this group, and 0 for any other.
    Group(usize),
    /// A column's scaled value to a power, and 0 where it is missing. The power 0 is the column's mask.
    Power(usize, u8),
}

/// The product of up to two factors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Term(Option<Factor>, Option<Factor>);

impl From<Factor> for Term {
    fn from(factor: Factor) -> Self {
        Self(Some(factor), None)
    }
}

impl Term {
    /// The empty product, whose total is the number of rows.
    pub const ONE: Self = Self(None, None);

    /// `a` times `b`, written the same way in either order.
    pub fn product(a: Factor, b: Factor) -> Self {
        match (a, b) {
            (Factor::Power(x, p), Factor::Power(y, q)) if x == y => {
                Factor::Power(x, p.saturating_add(q)).into()
            }
            _ => Self(Some(a.min(b)), Some(a.max(b))),
        }
    }

    /// A column's power, in one group or in all rows.
    pub fn power(column: usize, power: u8, group: Option<usize>) -> Self {
        let power = Factor::Power(column, power);
        group.map_or(power.into(), |group| Self::product(Factor::Group(group), power))
    }

    /// A column's sum, sum of squares and count, in one group or in all rows.
    pub fn moments(column: usize, group: Option<usize>) -> [Self; 3] {
        [1, 2, 0].map(|power| Self::power(column, power, group))
    }

    /// Its factors.
    pub fn factors(self) -> impl Iterator<Item = Factor> {
        self.0.into_iter().chain(self.1)
    }

    /// The same term without the masks of columns that have no gaps, which are 1 in every row.
    #[must_use]
    pub fn simplified(self, has_gaps: impl Fn(usize) -> bool) -> Self {
        let mut factors =
            self.factors().filter(|&f| !matches!(f, Factor::Power(column, 0) if !has_gaps(column)));
        Self(factors.next(), factors.next())
    }

    /// What to add, or the two things to multiply. A power on its own is split, so that no square is sent for it.
    pub fn operands(self) -> Option<(Factor, Option<Factor>)> {
        let mut factors = self.factors();
        Some(match (factors.next()?, factors.next()) {
            (Factor::Power(column, power @ 2..), None) => {
                (Factor::Power(column, power.div_ceil(2)), Some(Factor::Power(column, power / 2)))
            }
            operands => operands,
        })
    }
}

/// The terms to total over all rows. A source works through them in order, so neighbours should share factors.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Query(pub Vec<Term>);

impl FromIterator<Term> for Query {
    fn from_iter<I: IntoIterator<Item = Term>>(terms: I) -> Self {
        Self(terms.into_iter().collect())
    }
}

impl Query {
    /// Each column's sum, sum of squares and count. It is the one query of release 0.1.
    pub fn moments(columns: usize) -> Self {
        (0..columns).flat_map(|column| Term::moments(column, None)).collect()
    }

    /// The terms that have to be computed, once each, on columns that have `gaps` or not.
    pub fn distinct(&self, gaps: &[bool]) -> Vec<Term> {
        let mut seen = HashSet::from([Term::ONE]);
        let simplified = self.0.iter().map(|term| term.simplified(|column| gaps[column]));
        simplified.filter(|&term| seen.insert(term)).collect()
    }

    /// Those terms, in as many passes over stored rows as their sums' memory calls for.
    pub fn passes(&self, gaps: &[bool]) -> Vec<Vec<Term>> {
        self.distinct(gaps).chunks(PASS_TERMS).map(<[_]>::to_vec).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::Factor::{Group, Power};
    use super::*;

    #[test]
    fn a_term_is_computed_once_however_it_is_asked_for() {
        let query = Query(vec![
            Term::product(Power(0, 1), Power(1, 0)),
            Term::power(0, 1, None),
            Term::product(Power(0, 1), Power(0, 1)),
            Term::product(Power(1, 0), Power(0, 2)),
            Term::power(1, 0, None),
            Term::power(1, 0, Some(3)),
            Term::product(Power(1, 1), Power(0, 0)),
        ]);
        let operands: Vec<_> = query.distinct(&[true, false]).into_iter().flat_map(Term::operands).collect();
        assert_eq!(
            operands,
            [
                (Power(0, 1), None),
                (Power(0, 1), Some(Power(0, 1))),
                (Group(3), None),
                (Power(0, 0), Some(Power(1, 1)))
            ]
        );
    }
}
