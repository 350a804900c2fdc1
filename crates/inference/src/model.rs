//! A compiled model, and its file.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use ckks_core::internal::OutputFile;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::activation::Activation;
use crate::affine::LANES;
use crate::inputs::{Inputs, Refusal};
use crate::interface::Interface;
use crate::network::{Function, Network};
use crate::packing::{Layout, Packing};
use crate::{Error, Result};

/// The alarm sums powers of 2^5.
pub(crate) const ALARM_DEPTH: usize = 5;
/// No layout has more places.
pub(crate) const MAX_PLACES: usize = 1 << 23;
const MAGIC: &[u8; 8] = b"TACITNET";
const VERSION: u8 = 1;

/// A model that is ready for encrypted inputs. It holds the weights, so it is for its owner and its server alone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Model {
    pub(crate) interface: Interface,
    /// Every input and activation of it is meant to lie within 1.
    pub(crate) network: Network<Activation>,
    pub(crate) packing: Packing,
    pub(crate) steps: Vec<Step>,
    /// Whether its weights are few enough to stay encoded between requests.
    pub(crate) keeps_weights: bool,
    /// The largest error of an output on the calibration inputs, and how many of those there were.
    pub(crate) error: f64,
    pub(crate) calibration: usize,
}

/// The levels of one layer.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Step {
    /// That of its sources, when they meet its weights.
    pub level: usize,
    /// Whether the sums are bootstrapped.
    pub bootstraps: bool,
    /// That at which its activation starts.
    pub start: usize,
    /// Whether its values go into the alarm.
    pub is_watched: bool,
}

impl Step {
    /// That of the outputs, which have no activation.
    pub const OUTPUT: Self = Self { level: 1, bootstraps: false, start: 0, is_watched: false };
}

impl Model {
    /// The largest file.
    pub const MAX_BYTES: usize = 1 << 30;

    /// What a client is told of it.
    pub fn interface(&self) -> &Interface {
        &self.interface
    }

    /// Its file.
    ///
    /// # Errors
    /// If that would be past [`Model::MAX_BYTES`].
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let body = postcard::to_allocvec(self).ok().filter(|body| body.len() < Self::MAX_BYTES - 64);
        let body = body
            .ok_or(Error::Model("the compiled model is past the limit of 1 GiB; use a smaller one".into()))?;
        Ok([MAGIC, &[VERSION][..], &Sha256::digest(&body), &body].concat())
    }

    /// Reads the file at `path`.
    ///
    /// # Errors
    /// As [`Model::read`].
    pub fn open(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let unreadable =
            |error| Error::Model(format!("cannot read {name} ({error}); name another file").into());
        Self::read(File::open(path).map_err(unreadable)?, &name)
    }

    /// Whether the file at `path` starts as a compiled model does.
    pub fn is_at(path: &Path) -> bool {
        let mut magic = [0; 8];
        path.is_file()
            && File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
            && magic == *MAGIC
    }

    /// Writes its file, which only its owner can read.
    ///
    /// # Errors
    /// If that cannot be written, or would be past [`Model::MAX_BYTES`].
    pub fn save(&self, path: &Path) -> Result<()> {
        let mut file = OutputFile::private(path)?;
        let unwritable = |error| {
            Error::Model(format!("cannot write {} ({error}); choose another place", path.display()).into())
        };
        file.write_all(&self.to_bytes()?).map_err(unwritable)?;
        Ok(file.commit()?)
    }

    /// Reads its file. `name` is what errors call it.
    ///
    /// # Errors
    /// If that is no compiled model, is damaged, or is from a later release.
    pub fn read(mut file: impl Read, name: &str) -> Result<Self> {
        let digest = Self::read_digest(&mut file, name)?;
        Self::read_body(file, name, digest)
    }

    /// Reads the start of a file, which tells it from any other.
    pub(crate) fn read_digest(file: &mut impl Read, name: &str) -> Result<[u8; 32]> {
        let mut header = [0; 9];
        let mut digest = [0; 32];
        let is_whole = file.read_exact(&mut header).and_then(|()| file.read_exact(&mut digest)).is_ok();
        let reason = match header {
            [magic @ .., _] if !is_whole || magic != *MAGIC => {
                "is no compiled model; compile its ONNX file first"
            }
            [.., VERSION] => return Ok(digest),
            _ => "was compiled by a later release; upgrade Tacit",
        };
        Err(Error::Model(format!("{name}: {reason}").into()))
    }

    pub(crate) fn read_body(file: impl Read, name: &str, digest: [u8; 32]) -> Result<Self> {
        let mut body = Vec::new();
        let is_whole = file.take(Self::MAX_BYTES as u64).read_to_end(&mut body).is_ok()
            && Sha256::digest(&body) == digest;
        let model = is_whole.then(|| postcard::from_bytes(&body).ok()).flatten().filter(Self::is_sound);
        model.ok_or_else(|| {
            Error::Model(format!("{name}: is cut short or damaged; copy or compile it again").into())
        })
    }

    fn is_sound(&self) -> bool {
        let Self { interface, network, packing, steps, .. } = self;
        let sizes = [interface.domain.len()].into_iter().chain(network.affines().map(|affine| affine.len()));
        let is_inside = |layout: &Layout| {
            layout.extent <= MAX_PLACES
                && Layout::new(layout.places.iter().map(|&place| place as usize)).extent == layout.extent
        };
        interface.parameters().is_ok()
            && network.is_sound(interface.domain.len())
            && network.layers.iter().all(|layer| layer.activation.is_sound())
            && steps.len() == network.layers.len()
            && (packing.width, packing.batch) == (interface.width, interface.batch)
            && packing.layouts.iter().map(|layout| layout.places.len()).eq(sizes)
            && packing.layouts.iter().all(is_inside)
            && (!packing.is_spread || network.can_spread())
            && network.affines().next().is_some_and(|first| packing.placement(first) == interface.placement)
    }

    /// The outputs that encryption would give, but for its noise, computed in the clear.
    ///
    /// # Errors
    /// If the inputs have another shape than the model's, or lack one of its columns.
    pub fn dry_run(&self, inputs: &Inputs) -> Result<Vec<Result<Vec<f64>, Refusal>>> {
        let inputs = self.interface.domain.arrange(inputs)?;
        let functions: Vec<Function> =
            self.network.layers.iter().map(|layer| layer.activation.plain()).collect();
        let rows: Vec<&[f64]> = inputs.rows().collect();
        let run = |rows: &[&[f64]]| {
            let normalised: Vec<_> = rows.iter().map(|row| self.interface.domain.normalise(row)).collect();
            let lanes: Vec<&[f64]> =
                normalised.iter().zip(rows).map(|(row, &raw)| row.as_deref().unwrap_or(raw)).collect();
            let mut alarms = [0.0; LANES];
            let scores = self.network.forward(&lanes, |layer, values| {
                for (lane, value) in values.iter_mut().flat_map(|lanes| lanes.iter_mut().enumerate()) {
                    if self.steps[layer].is_watched {
                        alarms[lane] += value.powi(1 << ALARM_DEPTH);
                    }
                    *value = functions[layer].at(*value);
                }
            });
            let results = normalised.into_iter().zip(scores).zip(alarms);
            let finish = |scores, alarm| self.interface.finish(scores, alarm).ok_or(Refusal::Unlike);
            results.map(|((row, scores), alarm)| row.and_then(|_| finish(scores, alarm))).collect::<Vec<_>>()
        };
        Ok(fan_out::map(rows.chunks(LANES), run).concat())
    }
}
