//! SlotsToCoeffs and CoeffsToSlots, each factored into a few sparse matrices.
//!
//! Slot `j` of `n` is the polynomial's value at `exp(2 pi i 3^j / 4n)`. On the first `n` coefficients, in
//! bit-reversed order, that is a radix-2 transform whose layer `b` mixes slots that differ in bit `b`. A
//! stage is several layers. The way back is the adjoint, of which the real part is `n` times the coefficient.

use std::f64::consts::TAU;
use std::ops::Range;

use crate::backend::subring;
use crate::linear::Steps;
use crate::parameters::bootstrap::{Profile, TOP_PRIMES};
use crate::{Complex64, LinearMap, Parameters, Result};

/// The stages of each way, in the order of use. The way back has the adjoints of the way there.
#[derive(Debug)]
pub(crate) struct Fourier {
    pub to_coefficients: Vec<Stage>,
    pub to_slots: Vec<Stage>,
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
    pub fn new(parameters: &Parameters, profile: &Profile, slots: usize) -> Result<Self> {
        let (mut there, mut back) = (Vec::new(), Vec::new());
        for layers in profile.layers(slots) {
            let period = 1 << layers.end;
            let adjoint = entries(&layers).map(|(row, column, entry)| (column, row, entry.conj()));
            back.insert(0, (LinearMap::repeating(slots, period, profile.balance, adjoint)?, period));
            there.push((LinearMap::repeating(slots, period, profile.balance, entries(&layers))?, period));
        }
        let way = |maps: Vec<(LinearMap, usize)>, gain: f64, primes: usize, spent: usize| {
            let mut left = gain;
            let stages = maps.into_iter().zip(descent(primes, spent, profile.stages)).zip(1..);
            Vec::from_iter(stages.map(|(((map, period), (primes, rescales)), number)| {
                // A longer period has more coefficients to round, so it gets more of the gain.
                let share = (period as f64 / profile.mean_period(slots)).sqrt();
                let scale = gain.powf((profile.stages as f64).recip()) * share;
                let scale = if number == profile.stages { left } else { scale };
                left /= scale;
                Stage { map, scale, primes, rescales }
            }))
        };
        let ([down, up], base) = (parameters.fourier_gains(profile), parameters.base_primes);
        Ok(Self {
            to_coefficients: way(there, down, base, base - 1),
            to_slots: way(back, up, parameters.data_primes(), TOP_PRIMES),
        })
    }

    /// The rotations of all stages, each with the primes that it has on the way back, which has more.
    pub fn rotations(parameters: &Parameters, profile: &Profile, slots: usize) -> Vec<(i64, usize)> {
        let stages = Vec::from_iter(profile.layers(slots)).into_iter().rev();
        let stages = stages.zip(descent(parameters.data_primes(), TOP_PRIMES, profile.stages));
        let rotations = stages.flat_map(|(layers, (primes, _))| {
            let steps = Steps::new(&offsets(slots, &layers).collect(), slots, profile.balance);
            Vec::from_iter(steps.rotations().map(|step| (step, primes)))
        });
        rotations.collect()
    }

    /// About how many bytes the stages' diagonals take.
    pub fn bytes(parameters: &Parameters, profile: &Profile, slots: usize) -> usize {
        let words = |layers: Range<u32>| {
            (2 << layers.len()).min(slots >> layers.start) * subring(1 << layers.end, parameters.ring())
        };
        // The longest diagonals are the last on the way there, and the first on the way back.
        let rows = parameters.basis(2, false).len() + parameters.primes().len();
        profile.layers(slots).map(words).sum::<usize>() * rows * size_of::<u64>()
    }
}
