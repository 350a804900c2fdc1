//! The parameters, the packing and the places of bootstraps that cost least.

use std::collections::{BTreeMap, BTreeSet};

use ckks_core::internal::{bootstrapping_limits, map_rotations};
use ckks_core::{ParameterSpec, Security};

use super::layouts::pack;
use crate::activation::Activation;
use crate::interface::{Chain, Keys, Sizes};
use crate::model::{ALARM_DEPTH, Step};
use crate::network::Network;
use crate::packing::Packing;

const RINGS: [usize; 5] = [1 << 12, 1 << 13, 1 << 14, 1 << 15, 1 << 16];
/// Primes up to this width take the fastest kernels.
const FAST_BITS: u32 = 50;
const MAX_BOOTSTRAPPED_DEPTH: u8 = 20;
/// The primes that bootstrapping puts above the levels.
const UPPER_PRIMES: usize = 11;
/// The most of the variance that is allowed for noise which fast bootstraps may take.
const BOOTSTRAPS_SHARE: f64 = 0.9;
/// The time of a bootstrap that two ciphertexts share, over that of one alone.
const PAIR: f64 = 1.4;
const MAX_KEY_BYTES: usize = 12 << 30;
const MAX_KEPT_BYTES: usize = 1 << 30;
/// Keys are made, sent and held. A gigabyte of them counts as this many seconds of each batch.
const KEY_SECONDS: f64 = 0.3;

/// What a network asks of its parameters.
pub struct Needs<'a> {
    pub network: &'a Network<Activation>,
    pub input: &'a [usize],
    /// How many inputs share a ciphertext, unless the cost is to decide.
    pub batch: Option<usize>,
    /// For each layer, how large an input can make its values.
    pub reaches: &'a [f64],
    /// The noise of a rescaling times this must stay below 1.
    pub rescaling: f64,
    /// The same for a bootstrap, unless none is precise enough.
    pub bootstrapping: Option<f64>,
    /// The largest magnitude that the last level must hold.
    pub capacity: f64,
}

pub struct Schedule {
    pub sizes: Sizes,
    pub packing: Packing,
    pub steps: Vec<Step>,
    /// The level of the input.
    pub level: usize,
    pub keys: Keys,
    pub keeps_weights: bool,
    /// Seconds over the root of the batch, which weighs one row's wait against a long table's.
    pub cost: f64,
}

/// One tensor's linear maps.
struct Work {
    maps: usize,
    diagonals: usize,
    /// After how many slots they repeat.
    period: usize,
    /// Without a bootstrap after them, and with one.
    rotations: [Vec<i64>; 2],
}

impl Needs<'_> {
    /// `None` if no parameters hold the network.
    pub fn cheapest(&self) -> Option<Schedule> {
        let (_, depth) = self.steps(None)?;
        let fitting =
            RINGS.into_iter().map(|ring| self.levelled(ring, depth)).filter(|sizes| !sizes.is_empty());
        let mut choices: Vec<Vec<Sizes>> = fitting.take(2).collect();
        if let Some(gain) = self.bootstrapping.filter(|_| depth > MAX_BOOTSTRAPPED_DEPTH.into()) {
            let at_any_depth = |ring, chain: Chain| {
                let depths = 2..=MAX_BOOTSTRAPPED_DEPTH;
                Vec::from_iter(depths.filter_map(|depth| self.bootstrapped(ring, depth, &chain, gain)))
            };
            let whole = [Chain::FastBootstrapping, Chain::PreciseBootstrapping];
            choices.push(whole.into_iter().flat_map(|chain| at_any_depth(1 << 16, chain)).collect());
            choices.push(at_any_depth(1 << 15, Chain::NestedBootstrapping));
        }
        let mut schedules = Vec::new();
        for sizes in choices.into_iter().filter(|sizes| !sizes.is_empty()) {
            for packing in self.packings(sizes[0].ring / 2) {
                let work = self.work(&packing);
                let options = sizes.iter().filter_map(|sizes| self.schedule(sizes, &packing, &work));
                schedules.extend(options.min_by(|a, b| a.cost.total_cmp(&b.cost)));
            }
        }
        schedules.into_iter().min_by(|a, b| a.cost.total_cmp(&b.cost))
    }

    /// The scale at which rescalings take this `share` of the variance that is allowed.
    fn scale_bits(&self, ring: usize, share: f64) -> u32 {
        // A rescaling adds about N / 4 to a slot. Below ten bits more than the ring's, primes run short.
        let least = self.rescaling / share.sqrt() * ring as f64 / 4.2;
        least.log2().ceil().clamp(f64::from(ring.ilog2() + 10), 99.0) as u32
    }

    /// The narrowest way to hold `depth` levels between bootstraps of one kind, if those are precise enough.
    fn bootstrapped(&self, ring: usize, depth: u8, chain: &Chain, gain: f64) -> Option<Sizes> {
        let least = self.scale_bits(ring, 1.0).max(30);
        let suffices = |sizes: &Sizes| {
            sizes.spec().build().and_then(|built| bootstrapping_limits(&built)).is_ok_and(|(noise, wrap)| {
                let share = (noise * gain).powi(2);
                // A value that the sine wraps round would pass the alarm.
                self.reaches.iter().all(|&reach| reach < wrap)
                    && share <= BOOTSTRAPS_SHARE
                    && self.scale_bits(ring, 1.0 - share) <= sizes.scale_bits
            })
        };
        let sizes = |scale_bits| Sizes { ring, scale_bits, depth, chain: chain.clone() };
        match chain {
            Chain::PreciseBootstrapping => Some(sizes(least)),
            _ => (least..least + 3).map(sizes).find(suffices),
        }
    }

    /// The ways to hold `depth` levels on a ring, with digits of one prime or more.
    fn levelled(&self, ring: usize, depth: usize) -> Vec<Sizes> {
        let split = |bits: u32| {
            let count = bits.div_ceil(FAST_BITS);
            Vec::from_iter((0..count).map(|at| (bits + at) / count))
        };
        let scale_bits = self.scale_bits(ring, 1.0);
        let base = split(scale_bits + self.capacity.log2().ceil().min(200.0) as u32 + 2);
        let data = [&base[..], &vec![scale_bits; depth]].concat();
        let sizes = |digit_primes: usize| {
            // Three bits more keep the noise of a key switch below that of a rescaling.
            let special = split(data.chunks(digit_primes).map(|digit| digit.iter().sum::<u32>()).max()? + 3);
            let fits = data.iter().chain(&special).sum::<u32>() <= Security::Bits128.max_log_qp(ring);
            let depth = depth.try_into().ok().filter(|_| fits)?;
            Some(Sizes {
                ring,
                scale_bits,
                depth,
                chain: Chain::Levelled { base: base.clone(), special, digit_primes },
            })
        };
        (1..=data.len().min(16)).filter_map(sizes).collect()
    }

    fn packings(&self, slots: usize) -> Vec<Packing> {
        if let Some(batch) = self.batch {
            return vec![pack(self.network, self.input, slots / batch, batch)];
        }
        let sizes = self.network.affines().map(|affine| affine.len()).chain([self.input.iter().product()]);
        let widest = sizes.max().unwrap_or(1).next_power_of_two().min(slots);
        let widths = (0..4).map(|halvings| widest >> halvings).filter(|&width| width > 0);
        widths.map(|width| pack(self.network, self.input, width, slots / width)).collect()
    }

    /// Each layer's levels, and the input's. With a `top` level, a layer that would run out is bootstrapped to it.
    fn steps(&self, top: Option<usize>) -> Option<(Vec<Step>, usize)> {
        let layers = &self.network.layers;
        let mut steps = vec![Step::default(); layers.len()];
        let mut left = vec![top.unwrap_or(usize::MAX)];
        for ((step, layer), reach) in steps.iter_mut().zip(layers).zip(self.reaches) {
            let escapes = !(..=0.999).contains(reach);
            // A square holds everywhere, but a bootstrap does not.
            step.is_watched = escapes && (top.is_some() || !matches!(layer.activation, Activation::Square));
            step.start = if step.is_watched { ALARM_DEPTH } else { 0 };
            let needed = step.start.max(layer.activation.depth() + 1);
            let level = layer.affine.parts.keys().map(|&source| left[source]).min()? - 1;
            step.bootstraps = level < needed;
            let level = if step.bootstraps { top.filter(|&top| top >= needed)? } else { level };
            left.push(level - layer.activation.depth());
        }
        // From the end back, nothing runs at a higher level than it must.
        let mut wanted = vec![1; layers.len() + 1];
        for (index, (step, layer)) in steps.iter_mut().zip(layers).enumerate().rev() {
            step.start = step.start.max(wanted[index + 1] + layer.activation.depth());
            step.level = if step.bootstraps { 1 } else { step.start + 1 };
            layer.affine.parts.keys().for_each(|&source| wanted[source] = wanted[source].max(step.level));
        }
        Some((steps, wanted[0]))
    }

    fn work(&self, packing: &Packing) -> Vec<Work> {
        fan_out::map(self.network.affines().zip(1..), |(affine, target)| {
            let maps = packing.diagonals(target, affine, 0..affine.len());
            let rotations = [false, true].map(|bootstraps| {
                let steps =
                    maps.iter().flat_map(|offsets| map_rotations(offsets, packing.slots(), bootstraps));
                packing.fold(packing.period(target), packing.span(target, affine)).chain(steps).collect()
            });
            Work {
                maps: maps.len(),
                diagonals: maps.iter().map(BTreeSet::len).sum(),
                period: packing.span(target, affine) * packing.batch,
                rotations,
            }
        })
    }

    fn schedule(&self, sizes: &Sizes, packing: &Packing, work: &[Work]) -> Option<Schedule> {
        let spec = sizes.spec();
        let is_levelled = matches!(sizes.chain, Chain::Levelled { .. });
        let (steps, level) = self.steps((!is_levelled).then_some(sizes.depth.into()))?;
        let stages = || work.iter().zip(steps.iter().chain([&Step::OUTPUT]));
        let watched = (0..steps.len()).filter(|&layer| steps[layer].is_watched);
        let alarm = packing.fold(1, watched.map(|layer| packing.period(layer + 1)).max().unwrap_or(1));
        let mut rotations = BTreeMap::from_iter(alarm.map(|by| (by, 0)));
        for (work, step) in stages() {
            for &by in &work.rotations[usize::from(step.bootstraps)] {
                let level = rotations.entry(by).or_default();
                *level = step.level.max(*level);
            }
        }
        let keys = Keys {
            products: !steps.is_empty(),
            rotations: rotations.into_iter().collect(),
            bootstrapping: steps.iter().any(|step| step.bootstraps).then_some(packing.slots()),
        };
        let key_bytes = keys.set().memory_bytes(&spec.build().ok()?);

        let (mut used, mut encoded) = (0.0, 0.0);
        for (work, step) in stages() {
            // Before a bootstrap, two diagonals make one.
            let rows = (work.diagonals >> usize::from(step.bootstraps)) as f64 * basis(&spec, step.level);
            used += rows;
            // A diagonal that repeats is encoded in a subring.
            encoded += rows * (2.0 * work.period as f64 / spec.ring as f64);
        }
        let keeps_weights = encoded * (spec.ring * size_of::<u64>()) as f64 <= MAX_KEPT_BYTES as f64;
        let mut transforms = 0.3 * used + if keeps_weights { 0.0 } else { 1.2 * encoded };
        for (work, step) in stages() {
            let rotations = work.rotations[usize::from(step.bootstraps)].len() as f64;
            transforms += 0.7 * rotations * switch(&spec, step.level)
                + 4.0 * work.maps as f64 * basis(&spec, step.level);
        }
        for (index, (step, layer)) in steps.iter().zip(&self.network.layers).enumerate() {
            let depth = layer.activation.depth();
            let activation = layer.activation.products() * switch(&spec, step.start - depth / 2);
            let alarm =
                if step.is_watched { ALARM_DEPTH as f64 * switch(&spec, ALARM_DEPTH / 2) } else { 0.0 };
            let bootstrap = if step.bootstraps { bootstrap(&sizes.chain, &spec) } else { 0.0 };
            let count = packing.ciphertexts(index + 1);
            let bootstraps = (count / 2) as f64 * PAIR + (count % 2) as f64;
            transforms += count as f64 * (activation + alarm) + bootstraps * bootstrap;
        }
        // Only comparisons matter, so one figure for a butterfly serves every machine.
        let seconds = transforms * (spec.ring * spec.ring.ilog2() as usize) as f64 * 3e-10;
        let cost = (seconds + KEY_SECONDS * key_bytes as f64 / 1e9) / (packing.batch as f64).sqrt();
        (key_bytes <= MAX_KEY_BYTES).then(|| Schedule {
            sizes: sizes.clone(),
            packing: packing.clone(),
            steps,
            level,
            keys,
            keeps_weights,
            cost,
        })
    }
}

/// About how many rows a key switch at `level` works on. A short digit leaves out some special primes.
fn basis(spec: &ParameterSpec, level: usize) -> f64 {
    let primes = spec.base.len() + level;
    (primes + (spec.special.len() * primes.min(spec.digit_primes)).div_ceil(spec.digit_primes)) as f64
}

/// The work of a key switch at `level`, in transforms of one row.
fn switch(spec: &ParameterSpec, level: usize) -> f64 {
    basis(spec, level) * (1.4 * (spec.base.len() + level).div_ceil(spec.digit_primes) as f64 + 3.0)
}

/// The same for a bootstrap, which takes as long as so many key switches on all primes.
fn bootstrap(chain: &Chain, spec: &ParameterSpec) -> f64 {
    match chain {
        Chain::PreciseBootstrapping => 42.0 * switch(spec, spec.levels.len() + UPPER_PRIMES),
        Chain::NestedBootstrapping => {
            // The outer ring's rows are twice as long, and it holds our modulus in its widest primes.
            let bits: u32 = spec.base.iter().chain(&spec.levels).sum();
            let depth = (bits.div_ceil(FAST_BITS) as usize).saturating_sub(spec.base.len());
            let outer = ParameterSpec::bootstrappable_fast(2 * spec.ring, depth, FAST_BITS);
            2.0 * 25.0 * switch(&outer, depth + UPPER_PRIMES)
        }
        _ => 26.0 * switch(spec, spec.levels.len() + UPPER_PRIMES),
    }
}
