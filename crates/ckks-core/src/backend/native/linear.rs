//! Linear maps with double hoisting (Bossuat, Mouchet, Troncoso-Pastoriza and Hubaux, 2021).
//!
//! The baby steps share one ModUp. Their results stay multiplied by `P`, over the special primes
//! too, through the products and the sums; only a giant step's second polynomial, and the total, go through ModDown.

use std::borrow::Cow;
use std::sync::Arc;
use std::vec::IntoIter;

use ckks_ring::{Automorphism, Lift, Row};

use super::{Native, polys, transposed, unseeded};
use crate::Result;
use crate::backend::{Handle, Message, Move, Poly, Schedule, subring};

/// A plaintext over the extended basis, which includes the special primes. Its rows are only as long as its subring.
enum Diagonal {
    Coefficients(Lift),
    /// In the order of that basis.
    Rows(Poly),
}

/// The permutation and the switching key of a [`Move`].
type KeyedMove<'a> = Option<(Arc<Automorphism>, &'a [Poly])>;

impl Native {
    pub(super) fn diagonal(&self, message: &Message<'_>, keep: bool) -> Handle {
        let embedding = self.embedding_of(subring(message.slots, self.parameters.ring()));
        let coefficients = embedding.coefficients(|j| message.slot(j), message.scale);
        let lift = Lift::from_reals(coefficients, message.bound * message.scale, self.kernel);
        let basis = self.parameters.basis(message.primes, false);
        Handle::new(match keep {
            true => Diagonal::Rows(basis.into_iter().map(|i| lift.residues(&self.primes[i])).collect()),
            false => Diagonal::Coefficients(lift),
        })
    }

    pub(super) fn double_hoisted(&self, parts: &[(&Handle, &Schedule)]) -> Result<Handle> {
        let (primes, schedule) = (polys(parts[0].0)?[0].len(), parts[0].1);
        let basis = self.parameters.basis(primes, false);
        let parts = parts.iter().map(|(a, schedule)| self.baby_sums(polys(a)?, schedule, &basis));
        let mut parts = parts.collect::<Result<Vec<_>>>()?;
        let mut sum: Vec<[Row; 2]> = Vec::new();
        for giant in &schedule.giants {
            for part in &mut parts {
                let terms = part.iter_mut().flat_map(Iterator::next).zip(&basis).enumerate().collect();
                sum = self.map(terms, 2, |(place, (mut rows, &i))| {
                    let so_far = sum.get(place).into_iter().flatten();
                    rows.iter_mut().zip(so_far).for_each(|(row, more)| self.primes[i].add_assign(row, more));
                    rows
                });
            }
            let Some((permutation, key)) = self.resolve(&giant.then)? else { continue };
            let [first, second]: [Poly; 2] = transposed(sum).try_into().unwrap_or_default();
            let second = self.mod_down(second, &basis, primes, None);
            let second = self.each(primes, |i| permutation.apply(&second[i]));
            sum = self.mod_up(&second, &basis, |place, digits| {
                let i = basis[place];
                let mut rows = self.key_products(&digits, key, i);
                self.primes[i].add_assign(&mut rows[0], &permutation.apply(&first[place]));
                rows
            });
        }
        let kept = primes - usize::from(schedule.rescales);
        Ok(unseeded(self.map(transposed(sum), basis.len(), |poly| self.mod_down(poly, &basis, kept, None))))
    }

    /// For each prime, each giant step's sum of terms.
    fn baby_sums(&self, a: &[Poly], schedule: &Schedule, basis: &[usize]) -> Result<Vec<IntoIter<[Row; 2]>>> {
        let at_prime = |place: usize, digits: Vec<Cow<'_, Row>>| {
            let i = basis[place];
            let prime = &self.primes[i];
            let special = self.special_product(prime, basis);
            let times_special = [0, 1].map(|k| match a[k].get(i) {
                Some(row) => prime.combine(&[prime.term(row, special)], 0),
                None => Row::zeroed(prime.degree()),
            });
            Ok(self.baby_sums_at(i, times_special.each_ref(), &digits, schedule)?.into_iter())
        };
        let sums = match schedule.babies.iter().any(Option::is_some) {
            true => self.mod_up(&a[1], basis, at_prime),
            false => self.each(basis.len(), |place| at_prime(place, Vec::new())),
        };
        sums.into_iter().collect()
    }

    /// Those sums at prime `i`, from the rows there of the input times `P`, and of its digits.
    pub(super) fn baby_sums_at<'a>(
        &self,
        i: usize,
        input: [&Row; 2],
        digits: &[Cow<'_, Row>],
        schedule: &'a Schedule,
    ) -> Result<Vec<[Row; 2]>> {
        let prime = &self.primes[i];
        let row = |(baby, diagonal): &'a (usize, Handle)| match diagonal.get()? {
            Diagonal::Coefficients(lift) => Ok((*baby, Cow::Owned(lift.residues(prime)))),
            Diagonal::Rows(rows) => Ok((*baby, Cow::Borrowed(&rows[self.place(rows, i)]))),
        };
        let rows = schedule.giants.iter().map(|giant| giant.terms.iter().map(row).collect());
        let rows: Vec<Vec<_>> = rows.collect::<Result<_>>()?;
        let sums = rows.iter().map(|terms| terms.iter().map(|(baby, row)| (*baby, &row[..])).collect());
        let babies = schedule.babies.iter().map(|baby| self.resolve(baby)).collect::<Result<Vec<_>>>()?;
        let steps = Vec::from_iter(babies.iter().map(|baby| {
            baby.as_ref().map(|(permutation, key)| (&**permutation, self.key_rows(key, i).collect()))
        }));
        let digits = Vec::from_iter(digits.iter().map(|digit| &digit[..]));
        Ok(prime.baby_sums(input.map(|row| &row[..]), &digits, &steps, &Vec::from_iter(sums)))
    }

    fn resolve<'a>(&self, step: &'a Move) -> Result<KeyedMove<'a>> {
        step.as_ref().map(|(element, key)| Ok((self.permutation(*element), polys(key)?))).transpose()
    }
}
