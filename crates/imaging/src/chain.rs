//! Running operations on an encrypted tile.

use ckks_core::internal::Integers;
use ckks_core::{Ciphertext, Evaluator};
use messages::counted;

use crate::error::require;
use crate::fixed::Precision;
use crate::op::{GRAY_WEIGHTS, MAX_REACH, Step};
use crate::plane::{Arithmetic, Plane};
use crate::tiling::{Frame, Tiling};
use crate::{Error, Format, Layout, Op, Result};

const MAX_OPS: usize = 32;

/// Operations to run in order. Nothing is rounded or clamped between them, and the edge pixels are
/// repeated outwards once, before the first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Chain {
    pub(crate) ops: Vec<Op>,
}

impl Chain {
    /// Checks each operation's numbers.
    pub fn new(ops: Vec<Op>) -> Result<Self> {
        require!(ops.len() <= MAX_OPS, "{} operations are past the limit of {MAX_OPS}; use fewer", ops.len());
        ops.iter().try_for_each(Op::validate)?;
        let chain = Self { ops };
        require!(
            chain.reach().iter().all(|&reach| reach <= MAX_REACH),
            "filters may reach {MAX_REACH} pixels in all; use narrower ones"
        );
        Ok(chain)
    }

    /// How many pixels down and across its filters reach, in all.
    pub fn reach(&self) -> [usize; 2] {
        let reach_of = |step: Step<'_>, axis: usize| {
            if let Step::Filter { weights, .. } = step { weights.size()[axis] / 2 } else { 0 }
        };
        [0, 1].map(|axis| self.steps(Format::grey(1, 1, 0..=1)).map(|step| reach_of(step, axis)).sum())
    }

    pub(crate) fn steps(&self, format: Format) -> impl Iterator<Item = Step<'_>> {
        self.ops.iter().flat_map(move |op| op.steps(format))
    }
}

/// What a step multiplies the gain by, on an image with this many colour channels.
pub(crate) fn gain_of(step: &Step<'_>, colours: usize) -> f64 {
    match step {
        Step::Filter { divisor, .. } => *divisor,
        Step::Gray if colours > 1 => GRAY_WEIGHTS.iter().sum(),
        _ => 1.0,
    }
}

fn advance(image: &mut Tiling, step: &Step<'_>) {
    match &mut image.fixed {
        Some(numbers) => numbers.advance(step, &mut image.gain, image.format.colours()),
        None => image.gain *= gain_of(step, image.format.colours()),
    }
    match step {
        Step::Filter { weights, .. } => {
            image.margin = [0, 1].map(|axis| image.margin[axis] - weights.size()[axis] / 2)
        }
        Step::Gray => image.format.colour = false,
        Step::Affine { .. } | Step::Mark { .. } => {}
    }
}

/// `step` with whole weights, as [`FixedPoint::advance`](crate::fixed::FixedPoint::advance) takes it to be.
fn whole(step: Step<'_>, precision: Precision) -> Step<'_> {
    match step {
        Step::Filter { weights, divisor } => {
            let factor = precision.factor(weights.values());
            Step::Filter { weights: weights.whole(factor), divisor: divisor * factor }
        }
        Step::Affine { factor, offset } => {
            Step::Affine { factor: (factor * precision.factor(&[factor])).round(), offset }
        }
        Step::Gray | Step::Mark { .. } => step,
    }
}

/// One step on the colour planes, after which they have this `gain`. A dry run has no `frame`, and takes every pixel
/// to be marked.
pub(crate) fn run(
    arithmetic: Arithmetic<'_>,
    step: &Step<'_>,
    mut planes: Vec<Plane>,
    gain: f64,
    layout: Layout,
    frame: Option<Frame>,
) -> ckks_core::Result<Vec<Plane>> {
    let evaluator = arithmetic.evaluator;
    if matches!(step, Step::Gray) && planes.len() > 1 {
        let (rest, columns) = (planes.split_off(1), planes[0].0[0].len());
        let grey = planes.remove(0).map(|index, red| {
            let [green, blue] = [0, 1].map(|channel| &rest[channel].0[index / columns][index % columns]);
            evaluator.weighted_sum(&[&red, green, blue].into_iter().zip(GRAY_WEIGHTS).collect::<Vec<_>>())
        });
        return Ok(vec![grey?]);
    }
    let change = |plane: Plane| match *step {
        Step::Filter { ref weights, .. } => plane.filter(arithmetic, weights, layout == Layout::Packed),
        Step::Affine { factor, offset } => plane.map(|_, a| {
            let scaled = if factor == 1.0 { a } else { evaluator.mul_scalar(&a, factor)? };
            arithmetic.add_scalar(scaled, offset * gain)
        }),
        Step::Mark { corner, pattern } => {
            let largest = pattern.largest() * gain;
            plane.map(|index, a| {
                let mark = |row: usize, column: usize| {
                    pattern.get(row.wrapping_sub(corner[0]), column.wrapping_sub(corner[1]))
                };
                let marks = frame.map_or(vec![largest], |frame| {
                    frame.gather(index, |y, x| mark(y, x).unwrap_or(0.0) * gain)
                });
                if marks.iter().all(|&mark| mark == 0.0) {
                    return Ok(a);
                }
                arithmetic.add(a, &marks, largest)
            })
        }
        Step::Gray => Ok(plane),
    };
    planes.into_iter().map(change).collect()
}

fn too_deep(error: ckks_core::Error) -> Error {
    match error {
        ckks_core::Error::Depth { available, .. } => {
            Error::past_keys(&format!("they have {}", counted(available, "level")))
        }
        ckks_core::Error::Range { .. } => Error::past_keys("its values outgrow their range"),
        ckks_core::Error::MissingKey { .. } => Error::past_keys("they cannot rotate"),
        other => other.into(),
    }
}

impl Tiling {
    /// What the image will be after `chain`, or why the chain does not fit it.
    pub fn after(&self, chain: &Chain) -> Result<Self> {
        let ([down, across], [below, beside]) = (chain.reach(), self.margin);
        if down > below || across > beside {
            return Err(Error::TooDeep(format!(
                "the chain reaches {}, and the margin left in this image is {}; encrypt it again with a larger \
                 reach",
                counted(down.max(across), "pixel"),
                below.min(beside)
            )));
        }
        let mut image = self.clone();
        for step in chain.steps(image.format) {
            if let Step::Mark { corner, pattern } = step {
                pattern.require_inside(image.format, corner)?;
            }
            advance(&mut image, &step);
        }
        Ok(image)
    }

    /// Runs `chain` on the ciphertexts of tile number `tile`.
    pub fn apply(
        &self,
        chain: &Chain,
        evaluator: &Evaluator,
        tile: usize,
        ciphertexts: Vec<Ciphertext>,
    ) -> Result<Vec<Ciphertext>> {
        // On one of the pool's threads, the many small maps below need not each wait for a thread to wake.
        fan_out::join(|| self.apply_here(chain, evaluator, tile, ciphertexts), || ()).0
    }

    fn apply_here(
        &self,
        chain: &Chain,
        evaluator: &Evaluator,
        tile: usize,
        ciphertexts: Vec<Ciphertext>,
    ) -> Result<Vec<Ciphertext>> {
        self.after(chain)?;
        let integers = self.fixed.map(|_| Integers::new(evaluator.context()));
        let arithmetic = Arithmetic { evaluator, integers: integers.as_ref() };
        self.require_tile(tile, &ciphertexts)?;
        let (mut image, mut rest) = (self.clone(), ciphertexts.into_iter());
        let [rows, columns] = image.frame(tile, 0).block;
        let mut plane = || Plane((0..rows).map(|_| rest.by_ref().take(columns).collect()).collect());
        let mut planes: Vec<_> = (0..image.format.colours()).map(|_| plane()).collect();
        for step in chain.steps(image.format) {
            let frame = image.frame(tile, 0);
            advance(&mut image, &step);
            image.require_exact(evaluator.context())?;
            let step = match image.fixed {
                Some(numbers) => whole(step, numbers.precision),
                None => step,
            };
            planes =
                run(arithmetic, &step, planes, image.gain, image.layout, Some(frame)).map_err(too_deep)?;
        }
        let colours: Vec<_> = planes.into_iter().flat_map(|plane| plane.0).flatten().collect();
        colours.iter().try_for_each(|ciphertext| image.require_precise(ciphertext, image.gain))?;
        Ok(colours.into_iter().chain(rest).collect())
    }
}
