//! Sums and inner products of long encrypted columns, with no evaluation key.
//!
//! A column's values are the coefficients of its plaintexts, `N` to a block. Column `i` has its own secret `s_i`, and
//! the columns of a block share one uniform polynomial `a`, as in the packing of Peikert, Vaikuntanathan and Waters. So a
//! block of a column is the one polynomial `b_i = m_i + e_i - a s_i`.
//!
//! Write `u*` for `u(1/X)`, and `<u, v>` for the inner product of coefficients, which is the constant term of `u v*`.
//! Summed over the blocks, the inner product of two columns and their noise is
//!
//! ```text
//! <b_i + a s_i, b_j + a s_j> = <b_i, b_j> + <a* b_i, s_j> + <a* b_j, s_i> + <a a* s_i, s_j>
//! ```
//!
//! The server adds up `<b_i, b_j>`, `a* b_i` and `a a*` over the blocks, and the client does the rest, in a time that
//! does not grow with the rows. A sum is an inner product with a public column of ones.

mod key;
mod plan;

use std::io::{Read, Write};

use ckks_ring::{Modulus, Prime, Row};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub use self::key::GramKey;
pub use self::plan::GramPlan;
use crate::backend::Poly;
use crate::backend::random::uniform;
use crate::integers::data_primes;
use crate::wire::{Reader, Writer};
use crate::{Context, KeyId, Result};

/// The most residues in all the inputs of a block.
const MAX_RESIDUES: usize = 1 << 24;

/// What is added up over the rows, by the numbers of its inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Total {
    /// An input.
    Sum(usize),
    /// The product of two.
    Product(usize, usize),
    /// The square of their difference.
    Distance(usize, usize),
}

impl Total {
    fn inputs(self) -> [usize; 2] {
        match self {
            Self::Sum(i) => [i, i],
            Self::Product(i, j) | Self::Distance(i, j) => [i, j],
        }
    }

    /// Its residue, from those of an input's sum and of two inputs' inner product.
    fn residue(self, q: Modulus, sum: impl Fn(usize) -> u64, product: impl Fn(usize, usize) -> u64) -> u64 {
        match self {
            Self::Sum(i) => sum(i),
            Self::Product(i, j) => product(i, j),
            Self::Distance(i, j) => {
                q.add(q.add(product(i, i), product(j, j)), q.neg(q.mul(2, product(i, j))))
            }
        }
    }
}

/// What a request asks for. For each block, each input's polynomial follows.
///
/// The reply has one polynomial with a residue for each total, then the sums of `a a*` and of `a*` times the ones, and
/// then each input's sum of `a* b`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gram {
    /// How many blocks of rows there are.
    pub blocks: usize,
    /// How many columns a block has.
    pub inputs: usize,
    /// What to add up.
    pub totals: Vec<Total>,
}

impl Gram {
    /// The most inputs in one request.
    pub const MAX_INPUTS: usize = 256;
    /// The most totals in one request.
    pub const MAX_TOTALS: usize = 4096;

    fn check(&self, context: &Context) -> Result<()> {
        let (Self { inputs, totals, .. }, parameters) = (self, context.parameters());
        let most = Self::MAX_INPUTS.min(MAX_RESIDUES / (parameters.ring() * parameters.data_primes()));
        ensure!(*inputs <= most, "{inputs} inputs are past the limit; send {most} at a time");
        let most = Self::MAX_TOTALS.min(parameters.ring());
        ensure!(totals.len() <= most, "{} totals are past the limit; ask for {most} at a time", totals.len());
        let mut named = totals.iter().flat_map(|total| total.inputs());
        ensure!(
            !totals.is_empty() && named.all(|input| input < *inputs),
            "a request needs totals, each of inputs below {inputs}"
        );
        Ok(())
    }

    /// The server's half: reads the blocks, and writes the reply.
    ///
    /// # Errors
    /// If the request is damaged, or past a limit.
    pub fn compute(&self, request: &mut Reader<impl Read>, reply: &mut Writer<impl Write>) -> Result<()> {
        self.check(request.context())?;
        let primes = data_primes(request.context());
        let zero = || Poly::from_iter(primes.iter().map(|prime| Row::zeroed(prime.degree())));
        let (mut totals, mut masks_squared, mut masks) = (zero(), zero(), zero());
        let mut crossed = Vec::from_iter((0..self.inputs).map(|_| zero()));
        let ones = Poly::from_iter(primes.iter().map(ones));
        for block in 0..self.blocks {
            let inputs = request.read_polynomials(self.inputs)?;
            let mask = mask(&primes, request.key_id(), block);
            let conjugate = Poly::from_iter(mask.iter().map(conjugate));
            let factors = inputs.iter().chain([&mask, &ones]);
            fan_out::map(
                crossed.iter_mut().chain([&mut masks_squared, &mut masks]).zip(factors),
                |(sum, b)| {
                    (0..primes.len()).for_each(|k| primes[k].add_dot(&mut sum[k], &[(&conjugate[k], &b[k])]));
                },
            );
            add_totals(&primes, &mut totals, &self.totals, |k, i, j| {
                inner_product(&primes[k], &inputs[i][k], &j.map_or(&ones, |j| &inputs[j])[k])
            });
        }
        reply.write_polynomials([&totals, &masks_squared, &masks].into_iter().chain(&crossed), Ok)
    }
}

/// Adds to the residue of each total. `product(k, i, j)` is that of inputs `i` and `j`, or of `i` and the ones, modulo
/// prime number `k`.
fn add_totals(
    primes: &[Prime],
    sums: &mut Poly,
    totals: &[Total],
    product: impl Fn(usize, usize, Option<usize>) -> u64 + Sync,
) {
    let residues = fan_out::map(totals, |total| {
        let residue = |k: usize| {
            total.residue(primes[k].modulus(), |i| product(k, i, None), |i, j| product(k, i, Some(j)))
        };
        Vec::from_iter((0..primes.len()).map(residue))
    });
    for (place, residues) in residues.into_iter().enumerate() {
        for ((prime, row), residue) in primes.iter().zip(&mut *sums).zip(residues) {
            row[place] = prime.modulus().add(row[place], residue);
        }
    }
}

/// A block's uniform polynomial. The key's id is random and is used for one request, so it serves as the seed.
fn mask(primes: &[Prime], key: KeyId, block: usize) -> Poly {
    let seed = Sha256::new().chain_update("the masks of a key").chain_update(key.0).finalize().into();
    let row = |(k, prime): (usize, &Prime)| uniform(&seed, block, k, prime.modulus().0, prime.degree());
    primes.iter().enumerate().map(row).collect()
}

fn ones(prime: &Prime) -> Row {
    let mut row = Row::scratch(prime.degree());
    row.fill(1);
    prime.forward(&mut row);
    row
}

/// `u(1/X)`, whose NTT form is that of `u` backwards.
fn conjugate(row: &Row) -> Row {
    let mut image = row.clone();
    image.reverse();
    image
}

/// The inner product of two polynomials' coefficients, from their NTT forms.
fn inner_product(prime: &Prime, u: &[u64], v: &[u64]) -> u64 {
    // This many products of 60-bit words fit 128 bits.
    const RUN: usize = 256;
    let (mut low, mut high) = (0u128, 0u128);
    for (u, v) in u.as_chunks::<RUN>().0.iter().zip(v.as_chunks::<RUN>().0.iter().rev()) {
        let sum: u128 = u.iter().zip(v.iter().rev()).map(|(&u, &v)| u128::from(u) * u128::from(v)).sum();
        (low, high) = (low + u128::from(sum as u64), high + (sum >> 64));
    }
    let q = prime.modulus();
    let reduced = |wide: u128| (wide % u128::from(q.0)) as u64;
    let sum = q.add(reduced(low), q.mul(reduced(high), reduced(1 << 64)));
    // The prime is 1 modulo the degree, which gives the degree's inverse.
    q.mul(sum, q.0 - (q.0 - 1) / prime.degree() as u64)
}
