//! ResNet-20 under encryption: for each layer a linear map, a bootstrap and a polynomial.

mod circuit;
mod convolution;
mod network;
#[cfg(test)]
mod tests;

use std::f64::consts::PI;

use anyhow::{Result, bail, ensure};
use ckks_core::{Chebyshev, Ciphertext, DryRun, Engine, Evaluator, KeySet, Parameters, SecretKey};

pub use network::{Network, made_up};

use super::classify::Classifier;
use super::images::{COLOURS, Images};

/// The highest even degree that takes eight levels.
const RELU_DEGREE: usize = 254;
/// Between bootstraps: the ReLU, and the next convolution.
pub const DEPTH: usize = 9;
pub const SCALE_BITS: u32 = 40;
/// How many images the intervals are taken from, at most.
const CALIBRATION_IMAGES: usize = 100;

/// What a network needs that its weights do not say.
#[derive(Clone, Debug, clap::Args)]
pub struct Settings {
    /// Each ReLU's interval, as a multiple of the largest input that calibration saw
    #[arg(long, value_name = "FACTOR", default_value_t = Self::default().margin)]
    pub margin: f64,
    /// What training subtracted from red, green and blue, on a scale of 0 to 1
    #[arg(long, value_name = "R,G,B", value_delimiter = ',', default_values_t = Self::default().mean)]
    pub mean: Vec<f64>,
    /// What training then divided them by
    #[arg(long, value_name = "R,G,B", value_delimiter = ',', default_values_t = Self::default().std)]
    pub std: Vec<f64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { margin: 1.5, mean: vec![0.485, 0.456, 0.406], std: vec![0.229, 0.224, 0.225] }
    }
}

/// A network, ready for images of one size.
#[derive(Debug)]
pub struct ResNet {
    network: Network,
    settings: Settings,
    parameters: Parameters,
    side: usize,
    /// For each layer, the magnitude up to which its polynomial is a ReLU.
    ranges: Vec<f64>,
    /// On -1..1. A ReLU commutes with scaling, so it serves every range.
    relu: Chebyshev,
}

impl ResNet {
    /// Takes the ranges from the first of the `calibration` images. `parameters` must bootstrap, and leave
    /// [`DEPTH`] levels.
    pub fn new(
        network: Network,
        calibration: &Images,
        settings: Settings,
        parameters: Parameters,
    ) -> Result<Self> {
        let (Settings { margin, mean, std }, Images { name, side, .. }) = (&settings, calibration);
        ensure!((1.0..=100.0).contains(margin), "--margin is {margin}; use 1 to 100");
        let are_colours = |values: &[f64], least| {
            values.len() == COLOURS && values.iter().all(|value| (least..=1.0).contains(value))
        };
        ensure!(are_colours(mean, 0.0), "--mean is {mean:?}; give three numbers from 0 to 1, not to 255");
        ensure!(are_colours(std, 1e-3), "--std is {std:?}; give three numbers from 0.001 to 1, not to 255");
        let (width, slots) = (network.width(), parameters.slots());
        ensure!(
            side.is_multiple_of(4) && side * side * width <= slots,
            "{name}: the side is {side}; with {width} channels in {slots} slots, use a multiple of 4 up to {}",
            (slots / width).isqrt() / 4 * 4
        );
        let classes = network.head.bias.len();
        ensure!(classes <= side * side * width, "{classes} classes are too many for images of side {side}");
        let mut model =
            Self { network, settings, parameters, side: *side, ranges: Vec::new(), relu: relu()? };
        let images = calibration.all().into_iter().take(CALIBRATION_IMAGES);
        let peaks = fan_out::map(images, |image| model.exact(image).1);
        for (index, layer) in model.network.layers.iter().enumerate() {
            let peak = peak(peaks.iter().map(|peaks| &peaks[index]));
            ensure!(
                peak < 1e9,
                "{} reaches {peak:.1e}, as no trained layer does; check the weights",
                layer.name
            );
            // A layer that is zero throughout still needs an interval.
            model.ranges.push(model.settings.margin * peak.max(1e-3));
        }
        Ok(model)
    }

    fn normalised(&self, image: &[u8]) -> Vec<f64> {
        let colours = self.settings.mean.iter().zip(&self.settings.std).cycle();
        image.iter().zip(colours).map(|(&byte, (mean, std))| (f64::from(byte) / 255.0 - mean) / std).collect()
    }

    /// The logits with true ReLUs, and the largest magnitude that each ReLU met.
    fn exact(&self, image: &[u8]) -> (Vec<f64>, Vec<f64>) {
        let mut peaks = Vec::new();
        let logits = self.network.forward(self.normalised(image), |_, values| {
            peaks.push(peak(&*values));
            values.iter_mut().for_each(|value| *value = value.max(0.0));
        });
        (logits, peaks)
    }
}

impl Classifier for ResNet {
    type Logits = Ciphertext;

    fn plain(&self, image: &[u8]) -> Vec<f64> {
        self.exact(image).0
    }

    fn polynomial(&self, image: &[u8]) -> Result<Vec<f64>> {
        let mut outside = None;
        let logits = self.network.forward(self.normalised(image), |index, values| {
            let (peak, range) = (peak(&*values), self.ranges[index]);
            outside = outside.or((peak > range).then_some((index, peak, range)));
            values.iter_mut().for_each(|value| *value = range * self.relu.at(*value / range));
        });
        let Some((index, peak, range)) = outside else { return Ok(logits) };
        bail!(
            "the ReLU after {} meets {peak:.2}, outside its interval of ±{range:.2}; raise --margin, or give \
             --calibration images more like this one",
            self.network.layers[index].name
        )
    }

    fn plan(&self, engine: Engine) -> Result<(Parameters, KeySet)> {
        ensure!(engine == Engine::Native, "the {} backend cannot bootstrap; use native", engine.name());
        let run = DryRun::new(self.parameters.clone())?;
        // Any image takes the same keys. One far outside the ranges would only overflow, and is not read.
        let image = self.encrypt(run.key(), &vec![128; self.side * self.side * COLOURS])?;
        self.evaluate(run.evaluator(), &image, &|_| ())?;
        Ok((self.parameters.clone(), run.keys_used()))
    }

    fn encrypt(&self, secret: &SecretKey, image: &[u8]) -> ckks_core::Result<Ciphertext> {
        circuit::encrypt(self, secret, image)
    }

    fn evaluate(
        &self,
        e: &Evaluator,
        image: &Ciphertext,
        progress: &dyn Fn(f64),
    ) -> ckks_core::Result<Ciphertext> {
        circuit::evaluate(self, e, image, progress)
    }

    fn decrypt(&self, secret: &SecretKey, logits: &Ciphertext) -> ckks_core::Result<Vec<f64>> {
        circuit::decrypt(self, secret, logits)
    }
}

/// The start of the ReLU's Chebyshev series. Its error has a mean of zero, and is large only near the
/// kink; that of a minimax polynomial is smaller there, and as large everywhere else.
fn relu() -> ckks_core::Result<Chebyshev> {
    let coefficient = |degree: usize| match degree {
        0 => 1.0 / PI,
        1 => 0.5,
        _ if degree % 2 == 1 => 0.0,
        _ => (if degree % 4 == 2 { 2.0 } else { -2.0 }) / PI / (degree * degree - 1) as f64,
    };
    Chebyshev::new((0..=RELU_DEGREE).map(coefficient).collect(), -1.0..=1.0)
}

/// The largest magnitude; not a number if any value is not.
fn peak<'a>(values: impl IntoIterator<Item = &'a f64>) -> f64 {
    values.into_iter().map(|value| value.abs()).max_by(f64::total_cmp).unwrap_or(0.0)
}
