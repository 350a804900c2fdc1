//! SlotsToCoeffs and CoeffsToSlots, each factored into a few sparse matrices.
//!
//! Slot `j` of `n` is the polynomial's value at `exp(2 pi i 3^j / 4n)`. On the first `n` coefficients, in
//! bit-reversed order, that is a radix-2 transform whose layer `b` mixes slots that differ in bit `b`. A
//! stage is several layers. The way back is the adjoint, of which the real part is `n` times the coefficient.

use std::f64::consts::TAU;
use std::ops::Range;

use crate::backend::subring;
use crate::linear::{BABIES_ALONE, Steps};
use crate::parameters::bootstrap::{Profile, TOP_PRIMES, repeats};
use crate::{Complex64, LinearMap, Parameters, Result};

/// The stages of each way, in the order of use. The way back has the adjoints of the way there.
#[derive(Debug)]
pub(crate) struct Fourier {
    pub to_coefficients: Vec<Stage>,
    pub to_slots: Vec<Stage>,
    /// The last of those with its odd diagonals conjugated, which then take the conjugate of the input. The real parts
    /// stay as they were. The imaginary parts become the upper half of the coefficients, but for the sign of `X^(N/2)`.
    pub to_both_halves: Stage,
}

#[derive(Debug)]
pub(crate) struct Stage {
    pub map: LinearMap,
    /// The scale of its diagonals.
    pub scale: f64,
    /// How many primes its input has, and whether it spends the last.
    pub primes: usize,
    pub rescales: bool,
}

/// Each stage's offsets, which are its adjoint's too.
fn offsets(slots: usize, layers: &Range<u32>) -> impl Iterator<Item = usize> {
    let sizes = (0..1 << layers.end).step_by(1 << layers.start);
    sizes.flat_map(move |size| [size, (slots - size) % slots])
}

/// The entries of a stage's first block.
fn entries(layers: &Range<u32>) -> impl Iterator<Item = (usize, usize, Complex64)> {
    let low = layers.start;
    let width = layers.len() as u32;
    let order = 4usize << layers.end;
    let roots = std::iter::successors(Some(1), move |root| Some(root * 3 % order));
    roots.take(1 << layers.end).enumerate().flat_map(move |(row, root)| {
        (0..1usize << width).map(move |part| {
            let power = part.reverse_bits() >> (usize::BITS - width);
            let entry = Complex64::cis(TAU * (root * power % order) as f64 / order as f64);
            (row, (row % (1 << low)) | (part << low), entry)
        })
    })
}

/// Each stage of one way, which starts on `primes` and spends `spent` of them as evenly as it can.
fn descent(primes: usize, spent: usize, stages: usize) -> impl Iterator<Item = (usize, bool)> {
    let left = move |done: usize| primes - done * spent / stages;
    (0..stages).map(move |done| (left(done), left(done + 1) < left(done)))
}

impl Fourier {
    pub fn new(parameters: &Parameters, profile: &'static Profile, slots: usize) -> Result<Self> {
        let ([down, up], upper, base) =
            (parameters.fourier_gains(profile), parameters.upper(), parameters.base_primes);
        let ring = parameters.ring();
        let forward = |layers: &Range<u32>| {
            LinearMap::repeating(slots, 1 << layers.end, profile.balance, entries(layers))
        };
        let to_coefficients = stages(
            profile.layers(slots, ring).collect(),
            down,
            descent(base, base - 1, profile.stages),
            forward,
        )?;

        let profile = profile.upper();
        let adjoint = |layers: &Range<u32>| {
            let entries = entries(layers).map(|(row, column, entry)| (column, row, entry.conj()));
            if !(profile.merges(slots, ring) && 1 << layers.end == slots) {
                return LinearMap::repeating(slots, 1 << layers.end, profile.balance, entries);
            }
            // Reading every repeat takes the trace.
            let repeats = move |(row, column, entry)| {
                (column..ring / 2).step_by(slots).map(move |column| (row, column, entry))
            };
            LinearMap::repeating(ring / 2, slots, BABIES_ALONE, entries.flat_map(repeats))
        };
        let to_slots = stages(
            backward(profile, slots, ring),
            up,
            descent(upper.data_primes(), TOP_PRIMES, profile.stages),
            adjoint,
        )?;
        let layers = profile.layers(slots, ring).next().unwrap_or_default();
        let entries = entries(&layers).map(|(row, column, entry)| {
            (column, row, if (row + column) % 2 == 1 { entry } else { entry.conj() })
        });
        let map = LinearMap::repeating(slots, 1 << layers.end, profile.balance, entries)?;
        let is_even = map.steps.giants.iter().all(|giant| giant.step % 2 == 0);
        ensure!(is_even, "the last matrix of {slots} slots has an odd giant step; bootstrap more slots");
        let to_both_halves = Stage { map, ..to_slots[to_slots.len() - 1] };
        Ok(Self { to_coefficients, to_slots, to_both_halves })
    }

    /// The rotations of SlotsToCoeffs, each with its primes.
    pub fn rotations_down(parameters: &Parameters, profile: &Profile, slots: usize) -> Vec<(i64, usize)> {
        let stages = profile.layers(slots, parameters.ring()).map(|layers| (layers, parameters.base_primes));
        rotations(stages, profile, slots)
    }

    /// Those of the trace and of CoeffsToSlots, but for any that ModRaise makes.
    pub fn rotations_up(
        parameters: &Parameters,
        profile: &'static Profile,
        slots: usize,
    ) -> Vec<(i64, usize)> {
        let (profile, ring, all) = (profile.upper(), parameters.ring(), parameters.upper().data_primes());
        let primes = descent(all, TOP_PRIMES, profile.stages).map(|(primes, _)| primes);
        let stages = backward(profile, slots, ring).into_iter().zip(primes);
        match profile.merges(slots, ring) {
            true => rotations(stages.skip(1), profile, slots),
            false => repeats(slots, ring)
                .map(|step| (step, all))
                .chain(rotations(stages, profile, slots))
                .collect(),
        }
    }

    /// Those that ModRaise makes, if it applies the first stage.
    pub fn rotations_raising(parameters: &Parameters, profile: &'static Profile, slots: usize) -> Vec<i64> {
        let (profile, ring) = (profile.upper(), parameters.ring());
        let first = profile.layers(slots, ring).last().filter(|_| profile.merges(slots, ring));
        first.into_iter().flat_map(|layers| (0..ring as i64 / 2).step_by(1 << layers.start)).collect()
    }

    /// About how many bytes the stages' diagonals take.
    pub fn bytes(parameters: &Parameters, profile: &'static Profile, slots: usize) -> usize {
        let ring = parameters.ring();
        let words = |profile: &Profile| {
            let read = if profile.merges(slots, ring) { ring / 2 } else { slots };
            let diagonals = |layers: &Range<u32>| (2 << layers.len()).min(read >> layers.start);
            profile
                .layers(slots, ring)
                .map(|layers| diagonals(&layers) * subring(1 << layers.end, ring))
                .sum::<usize>()
        };
        // The longest diagonals are the last on the way there, and the first on the way back.
        let there = words(profile) * parameters.basis(2, false).len();
        let back = words(profile.upper()) * parameters.upper().primes().len();
        (there + back) * size_of::<u64>()
    }
}

/// The layers of each stage of CoeffsToSlots.
fn backward(profile: &Profile, slots: usize, ring: usize) -> Vec<Range<u32>> {
    Vec::from_iter(profile.layers(slots, ring)).into_iter().rev().collect()
}

/// The stages of one way, whose scales come to `gain` together.
fn stages(
    layers: Vec<Range<u32>>,
    gain: f64,
    descent: impl Iterator<Item = (usize, bool)>,
    map: impl Fn(&Range<u32>) -> Result<LinearMap>,
) -> Result<Vec<Stage>> {
    // A longer period has more coefficients to round, so it gets more of the gain.
    let share = |layers: &Range<u32>| (f64::from(layers.end) / 2.0).exp2();
    let each = (gain / layers.iter().map(share).product::<f64>()).powf((layers.len() as f64).recip());
    let stage = |(layers, (primes, rescales))| {
        Ok(Stage { map: map(layers)?, scale: each * share(layers), primes, rescales })
    };
    layers.iter().zip(descent).map(stage).collect()
}

fn rotations(
    stages: impl Iterator<Item = (Range<u32>, usize)>,
    profile: &Profile,
    slots: usize,
) -> Vec<(i64, usize)> {
    let rotations = stages.flat_map(|(layers, primes)| {
        let steps = Steps::new(&offsets(slots, &layers).collect(), slots, profile.balance);
        Vec::from_iter(steps.rotations().map(|step| (step, primes)))
    });
    rotations.collect()
}
