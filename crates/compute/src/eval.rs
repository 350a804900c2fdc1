//! A circuit of a request's columns.

use protocol::scheme::{Circuit, Context, Error, EvaluationKeys, Evaluator, Result, working_set};
use protocol::{Incoming, Job, Outgoing};
use serde::{Deserialize, Serialize};

/// The most that a circuit's inputs, results and working set may take.
const MAX_BYTES: usize = 4 << 30;
/// The same for one that bootstraps. Each limit holds for the keys too.
const MAX_BOOTSTRAPPED_BYTES: usize = 10 << 30;

fn max_bytes(context: &Context) -> usize {
    if context.parameters().can_bootstrap() { MAX_BOOTSTRAPPED_BYTES } else { MAX_BYTES }
}

/// For each block, each of the circuit's inputs follows. The reply has the result for each block, or the one result.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Eval {
    /// How many blocks of rows there are.
    pub blocks: usize,
    /// What to compute.
    pub circuit: Circuit,
}

impl Eval {
    /// Refuses a circuit that is unsound, or would take too much memory.
    pub fn require_within_limits(&self, context: &Context) -> Result<()> {
        self.circuit.validate()?;
        let held = working_set(&self.circuit, self.blocks);
        match held.saturating_mul(context.parameters().ciphertext_memory_bytes()) <= max_bytes(context) {
            true => Ok(()),
            false => Err(Error::Argument(format!(
                "the job would hold {held} ciphertexts of {} KiB, past the limit of {} GiB; use fewer rows, less precision or a simpler formula",
                context.parameters().ciphertext_memory_bytes() >> 10,
                max_bytes(context) >> 30
            ))),
        }
    }
}

impl Job for Eval {
    const ROUTE: &'static str = "/v1/eval";

    fn serve(self, request: &mut Incoming<'_>, reply: &mut Outgoing<'_>) -> protocol::Result<()> {
        self.require_within_limits(request.context())?;
        // A deep circuit's keys are far larger than any other job's.
        request.limit_keys(max_bytes(request.context()));
        let mut evaluator = Evaluator::new(request.read::<EvaluationKeys>()?);
        if request.context().parameters().can_bootstrap() {
            evaluator = evaluator.bootstrapping_when_needed();
        }
        let blocks = (0..self.blocks).map(|_| request.read_ciphertexts(self.circuit.inputs()));
        Ok(reply.write_ciphertexts(&self.circuit.run_streamed(&evaluator, blocks)?)?)
    }
}
