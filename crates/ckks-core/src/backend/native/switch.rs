//! Hybrid key switching (Han and Ki), and the rounded divisions that it shares with rescaling.
//!
//! A polynomial is cut into digits of a few primes. ModUp extends each digit to the other primes, and it is
//! multiplied by its part of the key. ModDown divides the sum by `P`, the product of the special primes.
//! A small digit needs only some of those. It is divided by the others first, which the key multiplies back (Hwang, Seo
//! and Song). The work goes a few primes at a time, so that a row is finished while it is still in cache.

use std::borrow::Cow;
use std::sync::{Arc, PoisonError};

use ckks_ring::{Automorphism, Lift, Prime, Row, Share};

use super::{Native, polys, transposed, unseeded};
use crate::Result;
use crate::backend::{Handle, Poly};

/// How many target primes share one pass of a base conversion. More would overflow the last-level cache.
const GROUP: usize = 10;

impl Native {
    pub(super) fn permutation(&self, element: usize) -> Arc<Automorphism> {
        let mut known = self.permutations.lock().unwrap_or_else(PoisonError::into_inner);
        let new = || Arc::new(Automorphism::new(element, self.parameters.ring(), self.kernel));
        known.entry(element).or_insert_with(new).clone()
    }

    /// The product of the special primes in `basis`, modulo `prime`.
    pub(super) fn special_product(&self, prime: &Prime, basis: &[usize]) -> u64 {
        let special = basis.iter().filter(|&&i| i >= self.parameters.data_primes());
        prime.modulus().product(special.map(|&i| self.parameters.primes()[i]))
    }

    pub(super) fn divide_by_last_prime(&self, a: &[Poly]) -> Handle {
        let last = a[0].len() - 1;
        unseeded(self.map(a.iter().collect(), last, |poly| {
            self.divide_and_round(&poly[..last], vec![(&self.primes[last], Cow::Borrowed(&poly[last]))], None)
        }))
    }

    /// Key switching: `rest` plus an encryption of `poly` times the key's source secret, rescaled if asked.
    pub(super) fn key_switch(&self, poly: &Poly, key: &[Poly], rest: &[Poly], rescale: bool) -> Handle {
        let basis = self.parameters.basis(poly.len(), rescale);
        let products =
            self.mod_up(poly, &basis, |place, digits| self.key_products(&digits, key, basis[place]));
        self.divide_by_special(products, &basis, rest, rescale)
    }

    /// Hoisting: does ModUp once for all the automorphisms, which only permute the digits (Halevi and Shoup).
    pub(super) fn hoisted_automorphisms(&self, a: &[Poly], keys: &[(usize, Handle)]) -> Result<Vec<Handle>> {
        let primes = a[1].len();
        let basis = self.parameters.basis(primes, false);
        let extended = self.mod_up(&a[1], &basis, |_, digits| digits);
        let image = |(element, key): &(usize, Handle)| {
            let permutation = self.permutation(*element);
            let key = polys(key)?;
            let products = self.each(basis.len(), |place| {
                let digits = extended[place].iter().map(|row| Cow::Owned(permutation.apply(row)));
                self.key_products(&Vec::from_iter(digits), key, basis[place])
            });
            let first = self.each(primes, |i| permutation.apply(&a[0][i]));
            Ok(self.divide_by_special(products, &basis, &[first], false))
        };
        keys.iter().map(image).collect()
    }

    /// ModUp: extends the digits of `poly` to `basis`. `work` gets each place in it, and the digits at that prime.
    pub(super) fn mod_up<'a, T: Send>(
        &self,
        poly: &'a [Row],
        basis: &[usize],
        work: impl Fn(usize, Vec<Cow<'a, Row>>) -> T + Sync,
    ) -> Vec<T> {
        let width = self.parameters.digit_primes;
        let unused = &self.parameters.special()[..self.parameters.special_primes + poly.len() - basis.len()];
        let divided = |i: usize| {
            let (prime, q) = (&self.primes[i], self.primes[i].modulus());
            match unused {
                [] => Cow::Borrowed(&poly[i]),
                _ => Cow::Owned(
                    prime.combine(&[prime.term(&poly[i], q.inv(q.product(unused.iter().copied())))], 0),
                ),
            }
        };
        let digits = self.map(basis[..poly.len()].chunks(width).collect(), width, |numbers| {
            self.crt_lift(
                numbers.iter().map(|&i| (&self.primes[i], Cow::Borrowed(&poly[i]))).collect(),
                unused,
            )
        });
        // A digit needs no conversion to one of its own primes, since `poly` has that row.
        let is_own = |digit: usize, i: usize| i < poly.len() && i / width == digit;
        self.convert_base(&digits, basis, is_own, |place, rows| {
            let row = |row: Option<Row>| row.map_or_else(|| divided(basis[place]), Cow::Owned);
            work(place, rows.into_iter().map(row).collect())
        })
    }

    /// The inner product of the digits and the key, at prime `i`.
    pub(super) fn key_products(&self, digits: &[Cow<'_, Row>], key: &[Poly], i: usize) -> [Row; 2] {
        self.primes[i].dots([0, 1].map(|k| {
            digits.iter().zip(self.key_rows(key, i)).map(|(digit, rows)| (&digit[..], rows[k])).collect()
        }))
    }

    /// Each digit's two rows of a key at prime `i`.
    pub(super) fn key_rows<'a>(&self, key: &'a [Poly], i: usize) -> impl Iterator<Item = [&'a [u64]; 2]> {
        let place = self.place(&key[0], i);
        key.chunks(2).map(move |pair| [0, 1].map(|k| &pair[k][place][..]))
    }

    /// Where prime `i` is in an extended polynomial, which may lack the last data primes and the first special ones.
    pub(super) fn place(&self, poly: &Poly, i: usize) -> usize {
        if i < self.parameters.data_primes() { i } else { i + poly.len() - self.primes.len() }
    }

    /// `products / P + rest`, rounded. With `rescale`, one division takes the last prime too.
    fn divide_by_special(
        &self,
        products: Vec<[Row; 2]>,
        basis: &[usize],
        rest: &[Poly],
        rescale: bool,
    ) -> Handle {
        let primes = rest[0].len();
        let polys = transposed(products).into_iter().enumerate().collect();
        unseeded(self.map(polys, basis.len(), |(k, poly)| {
            self.mod_down(poly, basis, primes - usize::from(rescale), rest.get(k))
        }))
    }

    /// ModDown: divides `poly + P rest` by all the primes of `basis` but its first `kept`, and rounds.
    pub(super) fn mod_down(&self, mut poly: Poly, basis: &[usize], kept: usize, rest: Option<&Poly>) -> Poly {
        let with_rest = |(&i, row): (&usize, Row)| {
            let prime = &self.primes[i];
            let term = rest
                .and_then(|rest| rest.get(i))
                .map(|rest| prime.term(rest, self.special_product(prime, basis)));
            let sum = term.map(|term| prime.combine(&[prime.term(&row, 1), term], 0));
            (prime, Cow::Owned(sum.unwrap_or(row)))
        };
        let dropped = basis[kept..].iter().zip(poly.split_off(kept)).map(with_rest).collect();
        self.divide_and_round(&poly, dropped, rest.map(|rest| (rest, basis)))
    }

    /// `(x + P rest) / D`, rounded, where `D` is the product of the dropped primes. `kept` has the rows of
    /// `x` at the first primes, and `dropped` those of the whole sum. `rest` comes with the basis that gives `P`.
    fn divide_and_round(
        &self,
        kept: &[Row],
        dropped: Vec<(&Prime, Cow<'_, Row>)>,
        rest: Option<(&Poly, &[usize])>,
    ) -> Poly {
        let divisors: Vec<u64> = dropped.iter().map(|(prime, _)| prime.modulus().0).collect();
        let quotient = |i: usize, remainder: Vec<Option<Row>>| {
            let prime = &self.primes[i];
            let q = prime.modulus();
            let inverse = q.inv(q.product(divisors.iter().copied()));
            let mut terms = vec![prime.term(&kept[i], inverse)];
            terms.extend(remainder.iter().flatten().map(|row| prime.term(row, q.neg(inverse))));
            terms.extend(rest.map(|(rest, basis)| {
                prime.term(&rest[i], q.mul(self.special_product(prime, basis), inverse))
            }));
            prime.combine(&terms, 0)
        };
        self.convert_base(
            &[self.crt_lift(dropped, &[])],
            &Vec::from_iter(0..kept.len()),
            |_, _| false,
            quotient,
        )
    }

    /// [`Lift::from_residues`], times the inverses of `divisors`, with its inverse NTTs on all threads.
    pub(super) fn crt_lift(&self, residues: Vec<(&Prime, Cow<'_, Row>)>, divisors: &[u64]) -> Lift {
        let moduli: Vec<u64> = residues.iter().map(|(prime, _)| prime.modulus().0).collect();
        Lift::from_shares(
            self.map(residues, 1, |(prime, row)| Share::new(prime, row.into_owned(), &moduli, divisors)),
        )
    }

    /// Base conversion. `work` gets each place in `basis`, and each lift's row at that prime. A row is `None` if
    /// `skip` holds for the numbers of its lift and its prime.
    fn convert_base<T: Send>(
        &self,
        lifts: &[Lift],
        basis: &[usize],
        skip: impl Fn(usize, usize) -> bool + Sync,
        work: impl Fn(usize, Vec<Option<Row>>) -> T + Sync,
    ) -> Vec<T> {
        let groups = match lifts.iter().all(|lift| lift.rows() == 1) {
            true => basis.len(),
            false => basis.len().div_ceil(GROUP).next_multiple_of(rayon::current_num_threads()),
        };
        let places = Vec::from_iter(0..basis.len());
        let size = basis.len().div_ceil(groups);
        let group = |places: &[usize]| {
            let mut rows: Vec<_> = places.iter().map(|&place| (place, vec![None; lifts.len()])).collect();
            for (number, lift) in lifts.iter().enumerate() {
                let wanted = rows.iter_mut().filter(|(place, _)| !skip(number, basis[*place]));
                let (primes, slots): (Vec<_>, Vec<_>) =
                    wanted.map(|(place, rows)| (&self.primes[basis[*place]], &mut rows[number])).unzip();
                slots.into_iter().zip(lift.coefficients(&primes)).for_each(|(slot, row)| *slot = Some(row));
            }
            self.map(rows, lifts.len(), |(place, mut rows)| {
                rows.iter_mut().flatten().for_each(|row| self.primes[basis[place]].forward(row));
                work(place, rows)
            })
        };
        self.map(places.chunks(size).collect(), size * lifts.len(), group).into_iter().flatten().collect()
    }
}
