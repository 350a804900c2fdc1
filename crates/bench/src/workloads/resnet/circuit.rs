//! The network on ciphertexts.
//!
//! A feature map is one ciphertext, in which each pixel's channels are side by side. A stride of 2 moves
//! nothing: a pixel that stays takes over the slots of its dropped neighbour for its doubled channels. So
//! a convolution, with or without a stride, is three bands of diagonals, and a shortcut is one diagonal.
//! The maps never read the slots that hold no pixel.

use ckks_core::{Ciphertext, Evaluator, LinearMap, Plaintext, Result, SecretKey, Values, danger};

use super::convolution::Convolution;
use super::network::Layer;
use super::{ResNet, peak};
use crate::workloads::images::COLOURS;

/// The error that a layer is taken to have, as a share of its range. The tracked worst case grows a
/// hundredfold with each layer and the real error does not, which every run checks against plain floats.
const ERROR: f64 = 1e-6;

/// Where a feature map's values are, and in what unit.
#[derive(Clone, Copy)]
struct Layout {
    slots: usize,
    side: usize,
    /// The slots from one row to the next, and from one column to the next.
    steps: [usize; 2],
    /// A slot holds its value divided by this.
    unit: f64,
}

impl Layout {
    fn of_image(model: &ResNet) -> Self {
        let (side, width) = (model.side, model.network.width());
        let unit = peak(&model.normalised(&[[0; COLOURS], [255; COLOURS]].concat()));
        Self { slots: (side * side * width).next_power_of_two(), side, steps: [side * width, width], unit }
    }

    fn after(self, stride: usize, unit: f64) -> Self {
        Self { side: self.side / stride, steps: self.steps.map(|step| step * stride), unit, ..self }
    }

    fn slot(self, [y, x]: [usize; 2]) -> usize {
        y * self.steps[0] + x * self.steps[1]
    }

    /// The slots of a plain feature map.
    fn pack(self, values: &[f64]) -> Vec<f64> {
        let mut slots = vec![0.0; self.slots];
        for (pixel, channels) in values.chunks(values.len() / (self.side * self.side)).enumerate() {
            let own = &mut slots[self.slot([pixel / self.side, pixel % self.side])..];
            own.iter_mut().zip(channels).for_each(|(slot, value)| *slot = value / self.unit);
        }
        slots
    }
}

/// An encrypted feature map.
#[derive(Clone)]
struct Features {
    values: Ciphertext,
    layout: Layout,
}

impl Features {
    fn convolve(&self, e: &Evaluator, convolution: &Convolution, to: Layout) -> Result<Ciphertext> {
        let (from, outputs) = (self.layout, convolution.outputs);
        let entries = convolution.links(from.side).flat_map(|(pixel, tap, source)| {
            let (row, column, factor) = (to.slot(pixel), from.slot(source), from.unit / to.unit);
            let used = tap.weights.iter().enumerate().filter(|&(_, &weight)| weight != 0.0);
            used.map(move |(at, weight)| (row + at % outputs, column + at / outputs, weight * factor))
        });
        e.transform(&self.values, &LinearMap::from_entries(from.slots, entries)?)
    }

    /// `layer` up to its ReLU. `before` is the input of the layer before.
    fn apply(&self, e: &Evaluator, layer: &Layer, before: &Self, unit: f64) -> Result<Self> {
        let layout = self.layout.after(layer.convolution.stride, unit);
        let mut sum = self.convolve(e, &layer.convolution, layout)?;
        if let Some(shortcut) = &layer.shortcut {
            sum = e.add(&sum, &before.convolve(e, shortcut, layout)?)?;
        }
        let bias = layout.pack(&layer.bias.repeat(layout.side * layout.side));
        let bias = Values::new(&bias, peak(&bias)).with_slots(layout.slots).at_level(1);
        let values = e.add_plain(&sum, &Plaintext::encode(e.context(), &bias)?)?.assume_bound(1.0)?;
        Ok(Self { values, layout })
    }

    /// The mean of the pixels, as a map of one pixel. Adding one row or column at a time takes two keys.
    fn pooled(&self, e: &Evaluator) -> Result<Self> {
        let (Layout { side, steps, unit, .. }, mut values) = (self.layout, self.values.clone());
        for step in steps {
            let more = |sum: Ciphertext, _| e.add(&e.rotate(&sum, step as i64)?, &values);
            values = (1..side).try_fold(values.clone(), more)?;
        }
        Ok(Self { values, layout: Layout { side: 1, unit: unit / (side * side) as f64, ..self.layout } })
    }
}

pub fn encrypt(model: &ResNet, secret: &SecretKey, image: &[u8]) -> Result<Ciphertext> {
    let layout = Layout::of_image(model);
    let slots = layout.pack(&model.normalised(image));
    secret.encrypt(&Values::new(&slots, 1.0).with_slots(layout.slots).at_level(1))
}

pub fn evaluate(
    model: &ResNet,
    e: &Evaluator,
    image: &Ciphertext,
    progress: &dyn Fn(f64),
) -> Result<Ciphertext> {
    let mut current = Features { values: image.clone(), layout: Layout::of_image(model) };
    let mut before = current.clone();
    for (index, (layer, &range)) in model.network.layers.iter().zip(&model.ranges).enumerate() {
        let Features { values, layout } = current.apply(e, layer, &before, range)?;
        let fresh = e.bootstrap_real(&danger::assume_error(values, ERROR)?)?;
        let active = e.lower(&e.polynomial(&fresh, &model.relu)?, 1)?;
        (before, current) = (current, Features { values: danger::assume_error(active, ERROR)?, layout });
        progress((index + 1) as f64 / model.ranges.len() as f64);
    }
    Ok(current.pooled(e)?.apply(e, &model.network.head, &before, largest_logit(model))?.values)
}

pub fn decrypt(model: &ResNet, secret: &SecretKey, logits: &Ciphertext) -> Result<Vec<f64>> {
    let (values, unit) = (secret.decrypt(logits)?, largest_logit(model));
    Ok(values.iter().take(model.network.head.bias.len()).map(|value| value * unit).collect())
}

/// No logit is larger while the last ReLU keeps to its interval.
fn largest_logit(model: &ResNet) -> f64 {
    let Layer { convolution, bias, .. } = &model.network.head;
    let (weights, range) = (&convolution.taps[0].weights, model.ranges[model.ranges.len() - 1]);
    let row =
        |class: usize| weights[class..].iter().step_by(bias.len()).map(|weight| weight.abs()).sum::<f64>();
    (0..bias.len()).map(|class| bias[class].abs() + range * row(class)).fold(1.0, f64::max)
}
