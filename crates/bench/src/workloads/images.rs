//! Small square colour images, with their labels.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use federated::{Dtype, Tensor, Weights};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

pub const COLOURS: usize = 3;
/// CIFAR-10's.
pub const CLASSES: usize = 10;
pub const SIDE: usize = 32;

pub struct Images {
    /// What errors call them.
    pub name: String,
    pub side: usize,
    /// By image, row, column and colour. Never empty.
    bytes: Vec<u8>,
    pub labels: Option<Vec<usize>>,
}

impl Images {
    pub fn read(path: &Path) -> Result<Self> {
        Self::new(&Weights::read(path)?)
    }

    pub fn new(file: &Weights) -> Result<Self> {
        let name = file.name.clone();
        let images = file.tensors.get("images").with_context(|| {
            format!("{name}: there is no tensor \"images\"; save one of bytes, [count, 32, 32, 3]")
        })?;
        let (count, side) = match *images.shape() {
            [count, side, width, COLOURS] if side == width && count.min(side) > 0 => (count, side),
            ref shape @ [_, COLOURS, _, width] if width > COLOURS => {
                bail!("{name}: \"images\" is {shape:?}, with colours first; use `permute(0, 2, 3, 1)`")
            }
            ref shape => bail!("{name}: \"images\" is {shape:?}; give square ones, [count, side, side, 3]"),
        };
        ensure!(
            images.dtype() == Dtype::U8,
            "{name}: \"images\" is {:?}; save bytes (uint8) from 0 to 255, not normalised values",
            images.dtype()
        );
        let labels = |labels: &Tensor| {
            let is_class = |label: f64| label >= 0.0 && label.fract() == 0.0;
            ensure!(
                labels.values().len() == count && labels.values().all(is_class),
                "{name}: \"labels\" does not fit {count} images; give each one class, counted from 0"
            );
            Ok(labels.values().map(|label| label as usize).collect())
        };
        let labels = file.tensors.get("labels").map(labels).transpose()?;
        Ok(Self { name, side, bytes: images.values().map(|byte| byte as u8).collect(), labels })
    }

    /// Noisy stripes whose frequency is the class. A larger count gives the same images, and more.
    pub fn made_up(count: usize, side: usize) -> Self {
        let mut random = StdRng::seed_from_u64(0);
        let labels: Vec<usize> = (0..count.max(1)).map(|image| image % CLASSES).collect();
        let places = labels.iter().flat_map(|label| (0..side * side * COLOURS).map(move |at| (label, at)));
        let stripes = places.map(|(label, at)| 128.0 + 48.0 * (0.25 * ((label + 1) * at) as f64).sin());
        let bytes = stripes.map(|stripe| (stripe + random.random_range(-80.0..80.0)) as u8).collect();
        Self { name: "the made-up images".into(), side, bytes, labels: Some(labels) }
    }

    /// The bytes of each image.
    pub fn all(&self) -> Vec<&[u8]> {
        self.bytes.chunks(self.side * self.side * COLOURS).collect()
    }

    pub fn first(&self, count: usize) -> Result<Vec<&[u8]>> {
        let (mut all, name) = (self.all(), &self.name);
        ensure!((1..=all.len()).contains(&count), "{name}: --count is {count}; use 1 to {}", all.len());
        all.truncate(count);
        Ok(all)
    }

    /// How many of the first images' labels are `classes`.
    pub fn correct(&self, classes: &[usize]) -> Option<usize> {
        Some(self.labels.as_ref()?.iter().zip(classes).filter(|(label, class)| label == class).count())
    }
}
