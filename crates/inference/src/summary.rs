//! What a compiled model does, and what it will cost.

use ckks_core::internal::{Operation, key_bytes};
use ckks_core::{DryRun, Engine};
use messages::counted;
use serde::Serialize;

use crate::circuit::Circuit;
use crate::{Model, Result};

const FEW_INPUTS: usize = 50;

/// The compiler's choices, and what to expect of them.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The shape of one input.
    pub shape: Vec<usize>,
    /// The columns that it takes, in order, if it was calibrated on a table.
    pub features: Option<Vec<String>>,
    /// If it takes images: the mean and the deviation that scale pixels of 0 to 1.
    pub pixels: Option<[Vec<f64>; 2]>,
    /// How many outputs it has.
    pub outputs: usize,
    /// Its activations, in order.
    pub layers: Vec<LayerSummary>,
    /// How many inputs the error was measured on.
    pub calibration: usize,
    /// The largest error of an output on those, without the noise of encryption.
    pub error: f64,
    /// What error and noise together may come to.
    pub tolerance: f64,
    /// Whether clients flood the outputs.
    pub flooded: bool,
    /// The ring degree. A deep model may bootstrap on one twice as large, with a modulus of its own.
    pub ring: usize,
    /// The bits of all primes together.
    pub log_qp: u32,
    /// The levels, or those between bootstraps.
    pub depth: usize,
    /// The bits of each level's prime.
    pub scale_bits: u32,
    /// How many inputs are computed together, in the time of one.
    pub batch: usize,
    /// The bootstraps that a batch takes.
    pub bootstraps: u64,
    /// The time of a batch on one thread of this machine, by the cost model.
    pub seconds: f64,
    /// The server's memory, with one client's keys.
    pub memory_bytes: usize,
    /// The evaluation keys, as a client sends them once.
    pub key_bytes: usize,
    /// The request for a batch.
    pub bytes_up: usize,
    /// Its reply.
    pub bytes_down: usize,
}

/// One activation.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LayerSummary {
    /// Its ONNX node.
    pub node: String,
    /// How many values it has.
    pub values: usize,
    /// The degree of its polynomial.
    pub degree: usize,
    /// Whether an input can leave its interval, which then sets off the alarm.
    pub watched: bool,
}

impl Model {
    /// What to tell the owner, if the calibration was too small to say much of other inputs.
    pub fn warning(&self) -> Option<String> {
        (self.calibration < FEW_INPUTS && !self.steps.is_empty()).then(|| {
            format!(
                "the error was measured on only {}, so others may have a larger one, or no prediction; calibrate on {FEW_INPUTS} or more",
                counted(self.calibration, "input")
            )
        })
    }

    /// Runs the circuit dry, and times this machine for about a second.
    ///
    /// # Errors
    /// If the circuit does not fit its parameters, or this machine's memory.
    pub fn summary(&self) -> Result<Summary> {
        let interface = &self.interface;
        let parameters = interface.parameters()?;
        let run = DryRun::new(parameters.clone())?;
        let inputs = interface.encrypt(run.key(), &[vec![0.0; interface.domain.len()]])?;
        let circuit = Circuit::new(self.clone(), run.context().clone());
        circuit.evaluate(run.evaluator(), &run.key().public_key()?, inputs, |_| Ok(()))?;

        let (prediction, _) = run.predict(Engine::Native)?;
        let is_once = |operation| {
            use Operation::*;
            matches!(operation, Tables | SecretKey | PublicKey | SwitchingKey | EncryptSecret)
                || (self.keeps_weights && matches!(operation, EncodeDiagonal | ExpandDiagonal))
        };
        let shares = prediction.breakdown.iter().filter(|share| !is_once(share.operation));
        let (spec, keys) = (interface.sizes.spec(), interface.keys.set());
        let polynomial = |level: usize| {
            let bits = spec.base.iter().sum::<u32>() as usize + level * spec.scale_bits as usize;
            bits * spec.ring / 8
        };
        let layers = self.network.layers.iter().zip(&self.steps).map(|(layer, step)| LayerSummary {
            node: layer.name.clone(),
            values: layer.affine.len(),
            degree: layer.activation.degree(),
            watched: step.is_watched,
        });
        Ok(Summary {
            shape: interface.domain.shape.clone(),
            features: interface.domain.features.clone(),
            pixels: interface.domain.pixels.clone().map(|pixels| [pixels.mean, pixels.std]),
            outputs: interface.outputs,
            layers: layers.collect(),
            calibration: self.calibration,
            error: self.error,
            tolerance: interface.tolerance,
            flooded: interface.is_flooded(),
            ring: parameters.ring(),
            log_qp: parameters.log_qp(),
            depth: parameters.depth(),
            scale_bits: spec.scale_bits,
            batch: interface.batch,
            bootstraps: run.bootstraps(),
            seconds: shares.map(|share| share.seconds).sum(),
            // A dry run counts every key as whole.
            memory_bytes: run.memory().total() + keys.memory_bytes(&parameters)
                - run.keys_used().memory_bytes(&parameters),
            key_bytes: key_bytes(&parameters, &keys),
            bytes_up: interface.input_ciphertexts() * polynomial(interface.level),
            bytes_down: interface.result_ciphertexts() * 2 * polynomial(0),
        })
    }
}
