//! Logistic regression by Nesterov's steps, with the table and the weights encrypted throughout.

mod circuit;
mod schedule;

use protocol::scheme::{Ciphertext, Error, EvaluationKeys, Evaluator, Result, require_memory};
use protocol::{Incoming, Outgoing};
use serde::{Deserialize, Serialize};

pub use circuit::{Circuit, MAX_FEATURES, Size};
pub use schedule::{MAX_STEPS, SERIES_ERROR, Schedule, dot};

use crate::limits::require_residues;

/// The route of [`Train`].
pub const ROUTE: &str = "/v1/train";

const MAX_KEY_BYTES: usize = 10 << 30;
/// The most residues in one polynomial.
const MAX_RESIDUES: usize = 40 << 16;

/// Evaluation keys, the first weights and the table follow, unless it only asks. It is no [`protocol::Job`], since
/// its reply is sent as it is made.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Train {
    /// All that the server learns.
    pub size: Size,
    /// Whether the server would take such a job, before gigabytes of keys are made for it.
    pub only_asks: bool,
}

/// The reply has one for each step, and then the weights.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Event {
    /// This step, from 1, is done.
    Step(usize),
    /// The training has failed.
    Error(String),
}

/// A training whose request has been read and checked.
pub struct Accepted(Option<(Circuit, Evaluator, Ciphertext, Vec<Ciphertext>)>);

impl Accepted {
    /// Reads a request, and refuses one that is past a limit or lacks a key.
    pub fn read(request: &mut Incoming<'_>) -> Result<Self> {
        let Train { size, only_asks } = request.read_note()?;
        let parameters = request.context().parameters().clone();
        let circuit = Circuit::new(size, &parameters)?;
        require_residues(&parameters, MAX_RESIDUES)?;
        let needed = circuit.keys(&parameters)?;
        let table = circuit.diagonals() * parameters.ciphertext_memory_bytes();
        require_memory(needed.memory_bytes(&parameters) + table)?;
        if only_asks {
            return Ok(Self(None));
        }
        request.limit_keys(MAX_KEY_BYTES);
        let keys: EvaluationKeys = request.read()?;
        if !keys.cover(&needed) {
            return Err(Error::Argument(
                "a key that training needs is missing; use a client of the same release as the server".into(),
            ));
        }
        let (start, diagonals) = (request.read()?, request.read_ciphertexts(circuit.diagonals())?);
        Ok(Self(Some((circuit, Evaluator::new(keys), start, diagonals))))
    }

    /// Takes the steps, and writes a note after each. It stops once the reply can no longer be written.
    pub fn run(self, reply: &mut Outgoing<'_>) -> Result<()> {
        let Some((circuit, evaluator, start, diagonals)) = self.0 else { return Ok(()) };
        match circuit.run(&evaluator, &diagonals, start, |step| reply.write_note(&Event::Step(step))) {
            Ok(weights) => reply.write(&weights),
            Err(error) => reply.write_note(&Event::Error(error.to_string())),
        }
    }
}
