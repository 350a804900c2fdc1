//! Taking checked tensors out of a safetensors file.

use anyhow::{Context, Result, ensure};
use federated::{Dtype, Weights};

/// No trained weight is near this, and sums of products of smaller ones stay finite.
const LARGEST: f64 = 1e12;

/// A model's tensors, which a loader takes one by one.
pub struct Tensors(Weights);

impl Tensors {
    /// Drops what PyTorch adds: counters, and the prefixes of `DataParallel`, `torch.compile` and Lightning.
    pub fn new(mut weights: Weights) -> Self {
        weights.tensors.retain(|name, _| !name.ends_with("num_batches_tracked"));
        let shared = |weights: &Weights| {
            let first = weights.tensors.keys().next()?;
            let prefix = &first[..=first.find('.')?];
            weights.tensors.keys().all(|name| name.starts_with(prefix)).then_some(prefix.len())
        };
        while let Some(length) = shared(&weights) {
            let tensors = weights.tensors.into_iter();
            weights.tensors = tensors.map(|(name, tensor)| (name[length..].to_owned(), tensor)).collect();
        }
        Self(weights)
    }

    pub fn file(&self) -> &str {
        &self.0.name
    }

    pub fn has_prefix(&self, prefix: &str) -> bool {
        self.0.tensors.keys().any(|name| name.starts_with(prefix))
    }

    /// The shape of a tensor that has `AXES` axes, none of them empty.
    pub fn shape<const AXES: usize>(&self, name: &str) -> Result<[usize; AXES]> {
        let shape = self.0.tensors.get(name).with_context(|| self.missing(name))?.shape();
        shape.try_into().ok().filter(|_| !shape.contains(&0)).with_context(|| {
            format!("{}: {name:?} has the shape {shape:?}; it needs {AXES} axes, none empty", self.file())
        })
    }

    pub fn take(&mut self, name: &str, shape: &[usize]) -> Result<Vec<f64>> {
        let tensor = self.0.tensors.remove(name).with_context(|| self.missing(name))?;
        let (file, found, dtype) = (self.file(), tensor.shape(), tensor.dtype());
        ensure!(
            found == shape,
            "{file}: {name:?} has the shape {found:?}, and the network needs {shape:?}; check that these \
             weights are for this network"
        );
        ensure!(
            matches!(dtype, Dtype::F16 | Dtype::BF16 | Dtype::F32 | Dtype::F64),
            "{file}: {name:?} is {dtype:?}; export floats, not a quantised model"
        );
        for (position, value) in tensor.values().enumerate() {
            ensure!(
                value.abs() < LARGEST,
                "{file}: {name:?} is {value:e} at position {position}; {}",
                match dtype {
                    Dtype::F16 => "half precision ends at 65504, so export the model before `.half()`",
                    _ => "export a checkpoint from before the training diverged",
                }
            );
        }
        Ok(tensor.values().collect())
    }

    /// Refuses tensors that were not taken: ignoring them would compute another network.
    pub fn finish(self) -> Result<()> {
        let Some(name) = self.0.tensors.keys().next() else { return Ok(()) };
        anyhow::bail!(
            "{}: the network has no place for {name:?}; export the one that docs/research/networks.md describes",
            self.file()
        )
    }

    fn missing(&self, name: &str) -> String {
        format!(
            "{}: there is no tensor {name:?}; export the weights as docs/research/networks.md shows",
            self.file()
        )
    }
}
