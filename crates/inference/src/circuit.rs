//! A compiled model on ciphertexts.
//!
//! A polynomial stands for its activation only from -1 to 1. Where no proof keeps a layer inside, the circuit adds
//! the 32nd powers of its values to an alarm. All terms are positive, so an alarm below 1 shows that every value of
//! that input was inside.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fmt;
use std::sync::{Arc, OnceLock};

use ckks_core::danger::assume_error;
use ckks_core::internal::{Entries, Usage, bootstrap_reals, repeating_map, times_series};
use ckks_core::{Chebyshev, Ciphertext, Context, Evaluator, LinearMap, Plaintext, PublicKey, Result, Values};

use crate::activation::Activation;
use crate::affine::{Affine, hull, reach};
use crate::model::{ALARM_DEPTH, Model, Step};
use crate::packing::{Operand, Wire};

/// A model, and those of its weights that stay encoded.
pub struct Circuit {
    pub(crate) model: Model,
    pub(crate) context: Context,
    /// For each ciphertext of each tensor but the input.
    stages: Vec<Vec<OnceLock<Arc<Stage>>>>,
}

/// What makes one ciphertext of a layer.
struct Stage {
    maps: Vec<(Operand, LinearMap)>,
    bias: Plaintext,
}

/// No weight is shown.
impl fmt::Debug for Circuit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Circuit").finish_non_exhaustive()
    }
}

impl Circuit {
    pub(crate) fn new(model: Model, context: Context) -> Self {
        let packing = &model.packing;
        let empty = |tensor| (0..packing.ciphertexts(tensor)).map(|_| OnceLock::new()).collect();
        Self { stages: (1..packing.layouts.len()).map(empty).collect(), model, context }
    }

    pub(crate) fn is_encoded(&self) -> bool {
        self.stages.iter().flatten().all(|stage| stage.get().is_some())
    }

    /// The ciphertexts of the outputs, and then the alarm if there is one. `progress` gets the share that is done.
    pub(crate) fn evaluate(
        &self,
        evaluator: &Evaluator,
        public: &PublicKey,
        inputs: Vec<Ciphertext>,
        mut progress: impl FnMut(f64) -> Result<()>,
    ) -> Result<Vec<Ciphertext>> {
        let Model { network, packing, steps, interface, .. } = &self.model;
        let e = evaluator;
        let mut sources = vec![inputs.into_iter().map(settled).collect::<Result<Vec<_>>>()?];
        let mut alarms = BTreeMap::new();
        let mut stage = self.stage(1, 0)?;
        for (index, layer) in network.layers.iter().enumerate() {
            let (target, mut sums, mut results) = (index + 1, Vec::new(), Vec::new());
            let (count, step) = (packing.ciphertexts(target), &steps[index]);
            for number in 0..count {
                let work = || -> Result<()> {
                    sums.push(self.linear(e, &sources, target, &stage)?);
                    // Two ciphertexts share a bootstrap.
                    if sums.len() < 2 && number + 1 < count {
                        return Ok(());
                    }
                    let sums = std::mem::take(&mut sums);
                    for x in if step.bootstraps { bootstrap_reals(e, &sums)? } else { sums } {
                        let x = settled(x)?;
                        if step.is_watched {
                            let square = |x: Ciphertext, _| settled(e.square(&x)?);
                            let power = (0..ALARM_DEPTH).try_fold(e.lower(&x, ALARM_DEPTH)?, square)?;
                            let sum = plus(e, alarms.remove(&packing.period(target)), power)?;
                            alarms.insert(packing.period(target), sum);
                        }
                        results.push(activate(e, &layer.activation, &e.lower(&x, step.start)?)?);
                    }
                    Ok(())
                };
                // Gathering weights takes one thread, so it goes beside the work before it.
                let next = || self.stage(target + (number + 1) / count, (number + 1) % count);
                let (done, next) = fan_out::beside(work, next);
                stage = done.and(next)?;
                progress((index as f64 + (number + 1) as f64 / count as f64) / (steps.len() + 1) as f64)?;
            }
            sources.push(results);
            for (source, ciphertexts) in sources.iter_mut().enumerate() {
                if !network.affines().skip(index + 1).any(|later| later.parts.contains_key(&source)) {
                    ciphertexts.clear();
                }
            }
        }
        let last = steps.len() + 1;
        let rest = (1..packing.ciphertexts(last)).map(|number| self.stage(last, number));
        let outputs =
            [Ok(stage)].into_iter().chain(rest).map(|stage| self.linear(e, &sources, last, &*stage?));
        let mut results = outputs.collect::<Result<Vec<_>>>()?;
        // Each layer joins the sum once the fold has come down to its period, so that no repeat is counted.
        while let Some((period, sum)) = alarms.pop_last() {
            let next = alarms.pop_last();
            let shorter = next.as_ref().map_or(1, |&(shorter, _)| shorter);
            let sum = plus(e, next.map(|(_, sum)| sum), self.fold(e, sum, shorter, period)?)?;
            match shorter {
                1 => results.push(sum),
                _ => drop(alarms.insert(shorter, sum)),
            }
        }
        let zero =
            || public.encrypt(&Values::new(&[], interface.bound).with_slots(packing.slots()).at_level(0));
        results.iter().map(|result| rerandomised(e, result, &zero()?)).collect()
    }

    /// One ciphertext of a tensor, from its sources.
    fn linear(
        &self,
        e: &Evaluator,
        sources: &[Vec<Ciphertext>],
        target: usize,
        stage: &Stage,
    ) -> Result<Ciphertext> {
        let (affine, step) = self.maker(target);
        let mut sum = None;
        for ((source, number), map) in &stage.maps {
            let product = e.transform(&e.lower(&sources[*source][*number], step.level)?, map)?;
            sum = Some(plus(e, sum, product)?);
        }
        let packing = &self.model.packing;
        let sum = sum.ok_or(ckks_core::Error::WrongContext)?;
        let sum = self.fold(e, sum, packing.period(target), packing.span(target, affine))?;
        settled(e.add_plain(&sum, &stage.bias)?)
    }

    fn fold(&self, e: &Evaluator, x: Ciphertext, period: usize, span: usize) -> Result<Ciphertext> {
        self.model.packing.fold(period, span).try_fold(x, |x, step| plus(e, Some(e.rotate(&x, step)?), x))
    }

    /// The function that makes a tensor, and its levels.
    fn maker(&self, target: usize) -> (&Affine, &Step) {
        let Model { network, steps, .. } = &self.model;
        let affine = network.layers.get(target - 1).map_or(&network.output, |layer| &layer.affine);
        (affine, steps.get(target - 1).unwrap_or(&Step::OUTPUT))
    }

    fn stage(&self, target: usize, number: usize) -> Result<Arc<Stage>> {
        let kept = &self.stages[target - 1][number];
        if let Some(stage) = kept.get() {
            return Ok(stage.clone());
        }
        let stage = Arc::new(self.gather(target, number)?);
        Ok(if self.model.keeps_weights { kept.get_or_init(|| stage).clone() } else { stage })
    }

    fn gather(&self, target: usize, number: usize) -> Result<Stage> {
        let (packing, (affine, step)) = (&self.model.packing, self.maker(target));
        let (batch, slots) = (packing.batch, packing.slots());
        let rows = packing.span(target, affine) * batch;
        // Naming the last row makes every slot count as a value.
        let empty = || {
            Entries::new(slots, rows)
                .and_then(|mut entries| entries.add(rows - 1, 0, 0.0.into()).map(|()| entries))
        };
        let (mut entries, mut wires) = (BTreeMap::<Operand, Entries>::new(), Vec::new());
        let mut bias = vec![0.0; packing.period(target)];
        let places = packing.layouts[target].places.iter().enumerate();
        let mut own = Vec::from_iter(places.filter(|&(_, &place)| place as usize / packing.width == number));
        // In this order each diagonal is written from start to end.
        own.sort_unstable_by_key(|&(_, place)| place);
        for (row, &place) in own {
            bias[place as usize % packing.width] = affine.bias[row];
            wires.clear();
            packing.wires(target, affine, row, |wire| wires.push(wire));
            for wires in wires.chunk_by(|a, b| a.operand == b.operand) {
                let entries = match entries.entry(wires[0].operand) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(place) => place.insert(empty()?),
                };
                for &Wire { place, offset, weight, .. } in wires {
                    for row in place * batch..(place + 1) * batch {
                        entries.add(row, (row + offset * batch) & (slots - 1), weight.into())?;
                    }
                }
            }
        }
        if let Some(&source) = affine.parts.keys().next().filter(|_| entries.is_empty()) {
            entries.insert((source, 0), empty()?);
        }
        let usage = Usage { is_reused: self.model.keeps_weights, precedes_bootstrap: step.bootstraps };
        let maps = fan_out::map(entries, |(operand, entries)| (operand, repeating_map(entries, usage)));
        let bias: Vec<f64> = (0..slots).map(|slot| bias[slot / batch % bias.len()]).collect();
        let values = Values::new(&bias, reach(hull(bias.iter().copied()))).with_slots(slots);
        let bias = Plaintext::encode(&self.context, &values.at_level(step.level.saturating_sub(1)))?;
        Ok(Stage { maps, bias })
    }
}

fn activate(e: &Evaluator, activation: &Activation, x: &Ciphertext) -> Result<Ciphertext> {
    let apply = |x: Ciphertext, series: &Chebyshev| settled(e.rescale(&e.polynomial(&x, series)?)?);
    match activation {
        Activation::Square => settled(e.square(x)?),
        Activation::Series(series) => apply(x.clone(), series),
        Activation::Gated(stages) => {
            let (narrowing, last) = stages.split_at(stages.len() - 1);
            let step = narrowing.iter().try_fold(x.clone(), apply)?;
            settled(e.rescale(&times_series(e, x, &step, &last[0])?)?)
        }
    }
}

fn plus(e: &Evaluator, sum: Option<Ciphertext>, term: Ciphertext) -> Result<Ciphertext> {
    settled(match sum {
        Some(sum) => e.add(&settled(sum)?, &settled(term)?)?,
        None => term,
    })
}

/// The evaluator's worst case would grow a hundredfold with each layer. The compiler has measured the real noise, and
/// a value past 1 is the alarm's business.
fn settled(x: Ciphertext) -> Result<Ciphertext> {
    assume_error(x.assume_bound(1.0)?, 0.0)
}

/// A result with a fresh encryption of `zero` added, and with the bound of that, which the interface gives.
pub(crate) fn rerandomised(e: &Evaluator, result: &Ciphertext, zero: &Ciphertext) -> Result<Ciphertext> {
    e.add(&assume_error(e.lower(result, 0)?.assume_bound(0.0)?, 0.0)?, zero)
}
