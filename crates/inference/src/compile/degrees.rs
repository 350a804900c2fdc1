//! The least degree for each activation, and the precision that the network needs.

use std::collections::HashMap;
use std::hash::BuildHasher;

use ckks_core::{Chebyshev, Result};
use foldhash::fast::FixedState;

use super::gates::gates;
use super::intervals::image;
use crate::activation::Activation;
use crate::affine::{Interval, Lanes, reach};
use crate::link::Link;
use crate::network::{Function, Network};

/// The most that each depth allows, and a step between.
const DEGREES: [usize; 18] = [1, 3, 5, 7, 11, 15, 23, 31, 47, 63, 95, 127, 191, 255, 383, 511, 767, 1023];
/// How many of a layer's values show how well a polynomial suits it.
const SAMPLES: usize = 2048;
/// The noise that a network's gain is measured with. It is small enough to act linearly.
const PROBE: f64 = 1e-9;

/// A normalised network, and the scores that it should give.
pub struct Trial<'a> {
    pub network: &'a Network<Function>,
    pub inputs: &'a [&'a [f64]],
    pub scores: &'a [Vec<f64>],
    pub unit: f64,
    pub link: Link,
    pub slope: f64,
}

/// One polynomial for each layer.
pub struct Choice {
    pub activations: Vec<Activation>,
    /// The largest error of an output.
    pub error: f64,
    /// How much of the tolerance it may take.
    pub spent: f64,
}

/// A layer's polynomials, each with the variance that it adds to the scores.
type Ladder = Vec<(Activation, f64)>;

impl Trial<'_> {
    /// The cheapest polynomials that keep `tolerance`, or else the error of the best.
    pub fn choose(&self, tolerance: f64) -> Result<Result<Choice, f64>> {
        let ladders = self.ladders()?;
        // Each layer trades variance for work at one price, and a search finds the highest price that passes.
        let rungs = |price: f64| -> Vec<usize> {
            let loss = |(activation, variance): &(Activation, f64)| {
                variance + price.exp() * (activation.depth().pow(2) as f64 + activation.products() / 2.0)
            };
            let best = |ladder: &Ladder| {
                (0..ladder.len()).min_by(|&a, &b| loss(&ladder[a]).total_cmp(&loss(&ladder[b])))
            };
            ladders.iter().filter_map(best).collect()
        };
        let activations = |rungs: &[usize]| {
            Vec::from_iter(ladders.iter().zip(rungs).map(|(ladder, &rung)| ladder[rung].0.clone()))
        };
        let mut known = HashMap::new();
        let mut errors = |price: f64| {
            *known.entry(rungs(price)).or_insert_with_key(|rungs| {
                let functions = fan_out::map(activations(rungs), |activation| activation.plain());
                self.errors(
                    &self.network.outputs(self.inputs, |layer, values| functions[layer].apply(values)),
                )
            })
        };
        let likely = 2.0 * (tolerance / self.slope).ln();
        let [mut passes, mut fails] = [likely - 24.0, likely + 4.0];
        while fails - passes > 0.2 {
            let price = (passes + fails) / 2.0;
            let [largest, borderline] = errors(price);
            *(if largest.max(borderline) <= tolerance { &mut passes } else { &mut fails }) = price;
        }
        let [error, borderline] = errors(passes);
        Ok(match error.max(borderline) {
            worst if worst > tolerance => Err(worst),
            spent => Ok(Choice { activations: activations(&rungs(passes)), error, spent }),
        })
    }

    /// The largest error of an output, and twice the typical one at the link's steepest. A confident classifier hides
    /// its errors in the first, and a borderline input would meet the second.
    fn errors(&self, scores: &[Vec<f64>]) -> [f64; 2] {
        let mut largest: f64 = 0.0;
        for (got, want) in scores.iter().zip(self.scores) {
            let got = self.link.apply(&Vec::from_iter(got.iter().map(|score| score * self.unit)));
            for (got, want) in got.iter().zip(self.link.apply(want)) {
                largest = largest.max(if got.is_nan() { f64::INFINITY } else { (got - want).abs() });
            }
        }
        let typical = self.variance(scores).sqrt();
        [largest, if self.link == Link::Identity { 0.0 } else { 2.0 * self.slope * typical }]
    }

    fn variance(&self, scores: &[Vec<f64>]) -> f64 {
        let pairs = scores.iter().flatten().zip(self.scores.iter().flatten());
        mean_square(pairs.map(|(got, want)| got * self.unit - want))
    }

    /// The first inputs, which are enough to compare the layers.
    fn probes(&self) -> &[&[f64]] {
        &self.inputs[..self.inputs.len().min((self.inputs.len() / 8).clamp(16, 1024))]
    }

    fn exact(&self, layer: usize) -> &Function {
        &self.network.layers[layer].activation
    }

    fn ladders(&self) -> Result<Vec<Ladder>> {
        let mut samples = vec![Vec::new(); self.network.layers.len()];
        for chunk in self.probes().chunks(crate::affine::LANES) {
            self.network.forward(chunk, |layer, values| {
                let step = (values.len() * self.probes().len() / SAMPLES) | 1;
                samples[layer].extend(values.as_flattened().iter().step_by(step));
                self.exact(layer).apply(values);
            });
        }
        fan_out::try_map(samples.iter().enumerate(), |(layer, samples)| self.ladder(layer, samples))
    }

    fn ladder(&self, layer: usize, samples: &[f64]) -> Result<Ladder> {
        let Function::Other(function) = self.exact(layer) else { return Ok(vec![(Activation::Square, 0.0)]) };
        let whole = Chebyshev::interpolate(&**function, -1.0..=1.0, Chebyshev::MAX_DEGREE)?;
        // What is only rounding error, such as a ReLU's odd terms, would cost products.
        let mut coefficients: Vec<f64> =
            whole.coefficients().iter().map(|&c| if c.abs() < 1e-13 { 0.0 } else { c }).collect();
        coefficients.resize(Chebyshev::MAX_DEGREE + 1, 0.0);
        let series = |degree: usize| Chebyshev::new(coefficients[..=degree].to_vec(), -1.0..=1.0);
        let mut rungs = DEGREES
            .into_iter()
            .map(|degree| series(degree).map(Activation::Series))
            .collect::<Result<Vec<_>>>()?;
        if self.exact(layer).is_homogeneous() {
            rungs.extend(gates([-function(-1.0), function(1.0)])?);
        }
        let local = |rung: &Activation| mean_square(samples.iter().map(|&x| rung.at(x) - function(x)));
        let mut ladder: Ladder = rungs.into_iter().map(|rung| (rung.clone(), local(&rung))).collect();

        // One polynomial in an exact network shows how much of this layer's error reaches the scores.
        let (probe, local) =
            ladder.iter().find(|(_, local)| *local < 1e-6).unwrap_or(&ladder[DEGREES.len() - 1]);
        let probe = probe.plain();
        let activate =
            |at: usize, values: &mut [Lanes]| if at == layer { &probe } else { self.exact(at) }.apply(values);
        let gain = self.variance(&self.network.outputs(self.probes(), activate)) / local.max(1e-30);
        ladder.iter_mut().for_each(|(_, variance)| *variance *= gain);
        Ok(ladder)
    }

    /// The largest error of a score, over the noise that one rescaling adds to a slot, and over that of one bootstrap.
    pub fn noise_gains(&self, activations: &[Activation]) -> [f64; 2] {
        let layers = &self.network.layers;
        // A fold adds up the noise of every repeat.
        let folded = |affine: &crate::affine::Affine| {
            let longest = affine.parts.values().map(|matrix| matrix.columns).max().unwrap_or(1);
            2.0 * (1.0 + longest as f64 / affine.len() as f64).sqrt()
        };
        let rescaling = self.carried(0.25, |layer, x| {
            let degree = activations[layer].steepest() as f64;
            // An error in T_2 counts most where the series is steepest in that, which is at a kink.
            let after = 1.0 + degree.log2().max(1.0) / 2.0 + (degree / 8.0).min(0.5 / x.abs());
            [folded(&layers[layer].affine), after]
        });
        let bootstrapping = self.carried(0.0, |_, _| [1.0, 0.0]);
        // Noise has long tails, and decryption rounds to 48 times it or less.
        [8.0 * rescaling.hypot(folded(&self.network.output)) + 34.0, 8.0 * bootstrapping]
    }

    /// The noise in the scores, from so much in the inputs, and from `sizes` before and after each activation.
    fn carried(&self, input: f64, sizes: impl Fn(usize, f64) -> [f64; 2] + Sync) -> f64 {
        let noise =
            |seed: (usize, u64)| PROBE * (FixedState::default().hash_one(seed) as i64 as f64 / 2f64.powi(62));
        let noisy = |x: &mut f64, index: usize, size: f64| *x += size * noise((index, x.to_bits()));
        let mut inputs: Vec<Vec<f64>> = self.probes().iter().map(|input| input.to_vec()).collect();
        inputs.iter_mut().flatten().enumerate().for_each(|(index, x)| noisy(x, index, input));
        let got = self.network.outputs(&Vec::from_iter(inputs.iter().map(Vec::as_slice)), |layer, values| {
            for (index, x) in values.as_flattened_mut().iter_mut().enumerate() {
                let [before, after] = sizes(layer, *x);
                noisy(x, index, before);
                *x = self.exact(layer).at(*x);
                noisy(x, index, after);
            }
        });
        let want = self.network.outputs(self.probes(), |layer, values| self.exact(layer).apply(values));
        let pairs = got.iter().flatten().zip(want.iter().flatten());
        mean_square(pairs.map(|(got, want)| (got - want) / PROBE)).sqrt()
    }
}

/// How large each layer's values can be, and how large a score, if no layer before has left its interval.
pub fn reaches(network: &Network<Activation>, inputs: usize) -> (Vec<f64>, f64) {
    let mut reaches = Vec::new();
    let scores = network.bounds(vec![[-1.0, 1.0]; inputs], |layer, bounds| {
        reaches.push(bounds.iter().map(|&bound| reach(bound).abs()).max_by(f64::total_cmp).unwrap_or(0.0));
        let activation = &network.layers[layer].activation;
        let plain = activation.plain();
        // A series ripples between the samples by about its last terms.
        let (clip, ripple): (Interval, f64) = match activation {
            Activation::Square => ([f64::NEG_INFINITY, f64::INFINITY], 0.0),
            _ => ([-1.0, 1.0], 1e-3 + 1.0 / (1 + activation.degree()) as f64),
        };
        for bound in bounds {
            let [low, high] = image(&plain, bound.map(|end| end.max(clip[0]).min(clip[1])));
            *bound = [low - ripple, high + ripple];
        }
    });
    (reaches, scores.into_iter().map(reach).fold(0.0, f64::max))
}

fn mean_square(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value * value, count + 1.0));
    if sum.is_nan() { f64::INFINITY } else { sum / count }
}
