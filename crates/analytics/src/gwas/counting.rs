//! Cutting a study into the tiles of [`compute::gwas`], and reading its counts.

use std::ops::Range;
use std::time::Instant;

use ckks_core::{Ciphertext, Complex64, Plan, SecretKey, Values};
use compute::BATCH;
use compute::gwas::{CountAlleles, MAX_GROUPS, Tally};
use encryptors::portable_planner;

use super::Study;
use super::study::Snp;
use crate::{Error, Result, Run, Session};

/// The client splits a study so that a request has about this many tiles at most.
const TILES_A_REQUEST: usize = 1 << 14;
/// Under a half, so that rounding gives the count itself.
const TOLERANCE: f64 = 0.25;
/// What a rotation costs, where encrypting, sending and multiplying a tile costs 1.
const ROTATION_COST: usize = 2;

/// How a study is cut into tiles.
#[derive(Clone, Copy, Debug)]
struct Tiling {
    width: usize,
    people_a_tile: usize,
    blocks: usize,
}

impl Tiling {
    /// Wide tiles need more copies of the labels, and narrow ones more rotations.
    fn cheapest(people: usize, snps: usize, slots: usize) -> Self {
        let tiling = |width: usize| {
            let people_a_tile = slots / width;
            Self { width, people_a_tile, blocks: people.div_ceil(people_a_tile) }
        };
        let cost = |tiling: &Self| {
            let (groups, rotations) = (snps.div_ceil(tiling.width), tiling.people_a_tile.ilog2() as usize);
            let labels = groups.div_ceil(tiling.groups_a_request());
            // Each rotation also needs a key, which costs about as much as using it twice.
            tiling.blocks * (groups + labels) + 2 * ROTATION_COST * (groups + 1) * (rotations + 1)
        };
        (0..=slots.ilog2()).map(|power| tiling(1 << power)).min_by_key(cost).unwrap_or(tiling(slots))
    }

    fn groups_a_request(self) -> usize {
        (TILES_A_REQUEST / self.blocks).clamp(1, MAX_GROUPS)
    }

    fn encrypt_labels(self, key: &SecretKey, is_case: &[bool]) -> ckks_core::Result<Ciphertext> {
        let label = |slot: usize| f64::from(is_case.get(slot / self.width) == Some(&true));
        key.encrypt(&Values::new(&(0..self.width * self.people_a_tile).map(label).collect::<Vec<_>>(), 1.0))
    }

    fn encrypt_tile(
        self,
        key: &SecretKey,
        snps: &[Snp],
        people: Range<usize>,
    ) -> ckks_core::Result<Ciphertext> {
        let mut slots = vec![Complex64::ZERO; self.width * self.people_a_tile];
        for (at, snp) in snps.iter().enumerate() {
            for (slot, copies) in slots[at..].iter_mut().step_by(self.width).zip(&snp.copies[people.clone()])
            {
                *slot =
                    copies.map_or(Complex64::ZERO, |first| Complex64::new(first.into(), (2 - first).into()));
            }
        }
        key.encrypt(&Values::complex(&slots, 2.0))
    }
}

fn plan(people: usize, snps: usize) -> ckks_core::Result<Plan> {
    portable_planner(4096).plan(TOLERANCE, |run| {
        let tiling = Tiling::cheapest(people, snps, run.context().parameters().slots());
        let (tile, labels) =
            (tiling.encrypt_tile(run.key(), &[], 0..0)?, tiling.encrypt_labels(run.key(), &[])?);
        let mut tally = Tally::new(run.evaluator());
        (0..tiling.blocks).try_for_each(|_| tally.add(&tile, &labels))?;
        // The controls are a difference, so their range and their error are the larger.
        tally.finish(run.evaluator(), tiling.width).map(|[_, controls]| controls)
    })
}

impl Session {
    /// For each SNP, in cases and then in controls, the count of each allele.
    pub(super) fn count_alleles(&self, study: &Study) -> Result<(Vec<[[u64; 2]; 2]>, Run)> {
        let (people, start) = (study.is_case.len(), Instant::now());
        let (plan, planning) = (plan(people, study.snps.len())?, start.elapsed());
        let tiling = Tiling::cheapest(people, study.snps.len(), plan.parameters.slots());
        let (secret, keys, mut run) = self.keys(plan.parameters, &plan.keys)?;
        run.add_time("plan", planning);

        let groups: Vec<_> = study.snps.chunks(tiling.width).collect();
        let (mut counts, mut sent, tiles) = (Vec::new(), 0, groups.len() * tiling.blocks);
        for groups in groups.chunks(tiling.groups_a_request()) {
            let Tiling { blocks, width, people_a_tile } = tiling;
            self.client.0.run::<_, _, Error>(
                &CountAlleles { blocks, groups: groups.len(), width },
                &keys,
                &mut run,
                |writer, run| {
                    // A tall study has few tiles in a block, so several blocks are encrypted side by side.
                    let firsts: Vec<_> = (0..people).step_by(people_a_tile).collect();
                    for firsts in firsts.chunks(BATCH.div_ceil(groups.len())) {
                        let parts = 1 + groups.len();
                        let encrypt = |at: usize| {
                            let block = firsts[at / parts]..people.min(firsts[at / parts] + people_a_tile);
                            match (at % parts).checked_sub(1) {
                                None => tiling.encrypt_labels(&secret, &study.is_case[block]),
                                Some(group) => tiling.encrypt_tile(&secret, groups[group], block),
                            }
                        };
                        let all =
                            run.time("encrypt", || fan_out::try_map(0..firsts.len() * parts, encrypt))?;
                        writer.write_ciphertexts(&all)?;
                        sent += firsts.len() * groups.len();
                        (self.progress)(sent, tiles);
                    }
                    Ok(())
                },
                |reader, run| {
                    for group in groups {
                        let mut next = || -> Result<_> {
                            let sums: Ciphertext = reader.read()?;
                            let values = run.time("decrypt", || secret.decrypt_complex(&sums))?;
                            let exact = values.get(..group.len()).filter(|_| sums.error_bound() <= TOLERANCE);
                            let exact =
                                exact.and_then(|values| values.iter().map(whole).collect::<Option<Vec<_>>>());
                            Ok(exact.ok_or_else(|| reader.damaged("its counts are not whole numbers"))?)
                        };
                        let (cases, controls) = (next()?, next()?);
                        counts.extend(cases.into_iter().zip(controls).map(<[_; 2]>::from));
                    }
                    Ok(())
                },
            )?;
        }
        Ok((counts, run))
    }
}

/// Both counts in a slot, if they are counts.
fn whole(slot: &Complex64) -> Option<[u64; 2]> {
    let count = |x: f64| (x >= -TOLERANCE && (x - x.round()).abs() <= TOLERANCE).then_some(x.round() as u64);
    Some([count(slot.re)?, count(slot.im)?])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_and_tall_studies_fill_their_ciphertexts() {
        for (people, snps) in [(200, 16_384), (100_000, 20), (1_000_000, 1), (5_000, 5_000)] {
            let slots = plan(people, snps).unwrap().parameters.slots();
            let tiling = Tiling::cheapest(people, snps, slots);
            let sent = tiling.blocks * snps.div_ceil(tiling.width) * slots;
            assert!(slots <= 4096 && sent * 10 <= people * snps * 11, "{people} x {snps}: {tiling:?}");
        }
    }
}
