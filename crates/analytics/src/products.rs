//! Totals of inputs and of their products: the trusted side of [`jobs::products`](crate::jobs::products).

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use ckks_core::{Approximate, KeySet, Totals};

use crate::jobs::{self, GROUP, MAX_PASSES, PRODUCTS_ROUTE, Pass, ProductsRequest};
use crate::session::{self, send_encrypted};
use crate::{Result, Run, Session, statistics};

/// With the largest parameters that a table gets, a pass of this size fits the server's limit.
const PASS_INPUTS: usize = 64;
const PASS_TERMS: usize = 128;

/// The total over all rows of one input, or of the product of two.
pub(crate) type Term<I> = (I, Option<I>);

/// Cuts `terms` into passes, each with the inputs that it needs. Neighbours should share inputs.
fn plan<I: Copy + Eq>(terms: &[Term<I>]) -> Vec<(Vec<I>, Pass)> {
    let mut passes: Vec<(Vec<I>, Pass)> = Vec::new();
    let has_room = |(_, pass): &(_, Pass)| pass.inputs + 2 <= PASS_INPUTS && pass.terms.len() < PASS_TERMS;
    for &(first, second) in terms {
        let (mut inputs, mut pass) = passes.pop_if(|last| has_room(last)).unwrap_or_default();
        let mut place = |input: I| {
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

impl Session {
    /// Has the server total `terms`, under new keys. `value(input, row)` lies in [-1, 1].
    pub(crate) fn totals<I: Copy + Eq + Hash + Sync>(
        &self,
        rows: usize,
        terms: impl IntoIterator<Item = Term<I>>,
        value: impl Fn(I, usize) -> f64 + Sync,
    ) -> Result<(HashMap<Term<I>, Approximate>, Run)> {
        let mut seen = HashSet::new();
        let terms: Vec<_> = terms.into_iter().filter(|&term| seen.insert(term)).collect();
        let passes = plan(&terms);

        let (secret, keys, mut run) =
            self.keys(statistics::parameters(self, rows)?, &KeySet::new().products().totals())?;
        let encryptor = self.encryptor(&secret, rows, passes.iter().map(|(_, pass)| pass.inputs).sum())?;
        let slots = secret.context().parameters().slots();
        let (blocks, mut done, mut totals) = (rows.div_ceil(slots), 0, Vec::new());
        for batch in passes.chunks(MAX_PASSES) {
            let request =
                ProductsRequest { blocks, passes: batch.iter().map(|(_, pass)| pass.clone()).collect() };
            totals.extend(self.client.compute(
                (PRODUCTS_ROUTE, jobs::products),
                (secret.context(), secret.id()),
                &mut run,
                |writer, run| -> Result<()> {
                    writer.write_note(&request)?;
                    writer.write(&keys)?;
                    for (inputs, _) in batch {
                        for block in session::blocks(rows, slots) {
                            for inputs in inputs.chunks(GROUP) {
                                send_encrypted(writer, &*encryptor, run, inputs, |&input| {
                                    block.clone().map(|row| value(input, row)).collect()
                                })?;
                            }
                            done += 1;
                            (self.progress)(done, passes.len() * blocks);
                        }
                    }
                    Ok(())
                },
                |reader, run| {
                    let mut all = Vec::new();
                    for _ in batch {
                        let totals: Totals = reader.read()?;
                        all.extend(run.time("decrypt", || secret.decrypt_totals(&totals))?);
                    }
                    Ok(all)
                },
            )?);
        }
        Ok((terms.into_iter().zip(totals).collect(), run))
    }
}
