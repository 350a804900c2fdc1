//! The CIFAR-10 ResNets of He, Zhang, Ren and Sun (2016), from PyTorch's tensors and on plain floats.

use anyhow::{Result, ensure};
use federated::{Dtype, Tensor, Weights};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::convolution::Convolution;
use crate::workloads::images::{CLASSES, COLOURS};
use crate::workloads::tensors::Tensors;

/// PyTorch's default for batch normalisation, which a state dict does not record.
const EPSILON: f64 = 1e-5;
const NORM: [&str; 4] = ["weight", "bias", "running_mean", "running_var"];

#[derive(Debug)]
pub struct Network {
    /// Each is followed by a ReLU.
    pub layers: Vec<Layer>,
    /// It takes the mean of the last layer's pixels to the logits.
    pub head: Layer,
}

/// A convolution with its batch normalisation folded in.
#[derive(Debug)]
pub struct Layer {
    pub name: String,
    pub convolution: Convolution,
    pub bias: Vec<f64>,
    /// It is applied to the input of the layer before, and added.
    pub shortcut: Option<Convolution>,
}

/// A layer's place in the architecture.
struct Design {
    convolution: String,
    norm: String,
    shape: [usize; 4],
    stride: usize,
    /// The block's input channels and stride, if the layer ends a block.
    shortcut: Option<(usize, usize)>,
}

/// Three stages of `blocks` blocks. Each stage after the first halves the side and doubles the channels.
fn designs(width: usize, blocks: usize) -> Vec<Design> {
    let design = |block: &str, index: usize, outputs, inputs, stride, shortcut| Design {
        convolution: format!("{block}conv{index}"),
        norm: format!("{block}bn{index}"),
        shape: [outputs, inputs, 3, 3],
        stride,
        shortcut,
    };
    let mut all = vec![design("", 1, width, COLOURS, 1, None)];
    for (stage, block) in (0..3).flat_map(|stage| (0..blocks).map(move |block| (stage, block))) {
        let (name, outputs) = (format!("layer{}.{block}.", stage + 1), width << stage);
        let stride = if stage > 0 && block == 0 { 2 } else { 1 };
        all.push(design(&name, 1, outputs, outputs / stride, stride, None));
        all.push(design(&name, 2, outputs, outputs, 1, Some((outputs / stride, stride))));
    }
    all
}

impl Network {
    /// The width, the number of blocks and the number of classes are those of the tensors.
    pub fn new(weights: Weights) -> Result<Self> {
        let mut tensors = Tensors::new(weights);
        let ([width, ..], [classes, _]) =
            (tensors.shape::<4>("conv1.weight")?, tensors.shape("linear.weight")?);
        ensure!(
            width >= COLOURS && width.is_multiple_of(2),
            "{}: \"conv1.weight\" has {width} outputs; use an even number from 4, such as 16",
            tensors.file()
        );
        let blocks = 1 + (1..).take_while(|block| tensors.has_prefix(&format!("layer1.{block}."))).count();
        let layers = designs(width, blocks).into_iter().map(|design| Layer::new(design, &mut tensors));
        let (layers, features) = (layers.collect::<Result<_>>()?, 4 * width);
        let matrix = tensors.take("linear.weight", &[classes, features])?;
        let head = Layer {
            name: "linear".into(),
            convolution: Convolution::new([classes, features, 1], 1, |o, i, _| matrix[o * features + i]),
            bias: tensors.take("linear.bias", &[classes])?,
            shortcut: None,
        };
        tensors.finish().map(|()| Self { layers, head })
    }

    /// The channels of the first stage.
    pub fn width(&self) -> usize {
        self.layers[0].convolution.outputs
    }

    /// The logits of a normalised image. `activate` gets each layer's index and values, to apply a ReLU.
    pub fn forward(&self, image: Vec<f64>, mut activate: impl FnMut(usize, &mut [f64])) -> Vec<f64> {
        let (mut before, mut current) = (Vec::new(), image);
        for (index, layer) in self.layers.iter().enumerate() {
            let mut next = layer.apply(&current, &before);
            activate(index, &mut next);
            (before, current) = (current, next);
        }
        let features = self.head.convolution.inputs;
        let total = |channel: usize| current[channel..].iter().step_by(features).sum::<f64>();
        let means = (0..features).map(|channel| total(channel) / (current.len() / features) as f64);
        self.head.apply(&means.collect::<Vec<_>>(), &[])
    }
}

impl Layer {
    fn new(design: Design, tensors: &mut Tensors) -> Result<Self> {
        let Design { convolution: name, norm, shape: shape @ [outputs, inputs, ..], stride, shortcut } =
            design;
        let kernel = tensors.take(&format!("{name}.weight"), &shape)?;
        let [gain, shift, mean, variance] =
            NORM.map(|part| tensors.take(&format!("{norm}.{part}"), &[outputs]));
        let (gain, shift, mean, variance) = (gain?, shift?, mean?, variance?);
        ensure!(
            variance.iter().all(|&variance| variance >= 0.0),
            "{}: \"{norm}.running_var\" has a negative variance; export the weights again",
            tensors.file()
        );
        let factors: Vec<f64> = (0..outputs).map(|o| gain[o] / (variance[o] + EPSILON).sqrt()).collect();
        let weight = |o: usize, i: usize, place: usize| factors[o] * kernel[(o * inputs + i) * 9 + place];
        // The paper's option A: the block's input, between as many channels of zeros on either side.
        let shortcut = shortcut.map(|(inputs, stride)| {
            Convolution::new([outputs, inputs, 1], stride, |o, i, _| {
                f64::from(o == i + (outputs - inputs) / 2)
            })
        });
        Ok(Self {
            name,
            convolution: Convolution::new([outputs, inputs, 3], stride, weight),
            bias: (0..outputs).map(|o| shift[o] - factors[o] * mean[o]).collect(),
            shortcut,
        })
    }

    fn apply(&self, input: &[f64], before: &[f64]) -> Vec<f64> {
        let Convolution { inputs, stride, .. } = self.convolution;
        let mut output = self.bias.repeat(input.len() / inputs / (stride * stride));
        self.convolution.add(input, &mut output);
        if let Some(shortcut) = &self.shortcut {
            shortcut.add(before, &mut output);
        }
        output
    }
}

/// Seeded random weights, of a size that keeps activations near 1. ResNet-20 has a width of 16 and 3 blocks.
pub fn made_up(width: usize, blocks: usize) -> Result<Weights> {
    let (mut weights, mut random) = (Weights::new("the made-up weights"), StdRng::seed_from_u64(0));
    let mut add = |name: String, shape: &[usize], centre: f64, spread: f64| {
        let values = (0..shape.iter().product()).map(|_| centre + random.random_range(-spread..spread));
        let tensor = Tensor::new(Dtype::F32, shape, &values.collect::<Vec<_>>());
        tensor.map(|tensor| drop(weights.tensors.insert(name, tensor)))
    };
    for Design { convolution, norm, shape, .. } in designs(width, blocks) {
        add(format!("{convolution}.weight"), &shape, 0.0, (0.4 / shape[1] as f64).sqrt())?;
        for (part, centre) in NORM.into_iter().zip([0.8, 0.0, 0.0, 1.0]) {
            add(format!("{norm}.{part}"), &shape[..1], centre, 0.2)?;
        }
    }
    add("linear.weight".into(), &[CLASSES, 4 * width], 0.0, 0.5)?;
    add("linear.bias".into(), &[CLASSES], 0.0, 0.5)?;
    Ok(weights)
}
