//! What a plan will cost, from its counts.

use super::Plan;
use crate::backend::{Purpose, Role, packed_bytes};
use crate::cost::calibration::Calibration;
use crate::cost::{Prediction, Source};
use crate::operation::{Counts, Operation};
use crate::{DryRun, Engine, KeySet, Parameters, Result};

impl Plan {
    /// The bytes of a ciphertext that the secret key encrypts; the public key's take twice that.
    pub fn ciphertext_bytes(&self) -> usize {
        packed_bytes(&self.parameters, Role::Ciphertext) / 2
    }

    /// The bytes of the evaluation keys, as they are sent.
    pub fn key_bytes(&self) -> usize {
        key_bytes(&self.parameters, &self.keys)
    }

    /// The time for one thread of this machine to make the keys and run the circuit. It comes
    /// from the stored calibration if that fits, and otherwise from a glance at the machine.
    pub fn predict(&self, engine: Engine) -> Result<(Prediction, Source)> {
        predict(&self.parameters, &self.keys, self.counts.clone(), engine)
    }
}

impl DryRun {
    /// As [`Plan::predict`], for all that has run so far.
    pub fn predict(&self, engine: Engine) -> Result<(Prediction, Source)> {
        predict(self.context().parameters(), &self.keys_used(), self.counts(), engine)
    }
}

/// The bytes of evaluation keys, as they are sent.
pub fn key_bytes(parameters: &Parameters, keys: &KeySet) -> usize {
    let keys = keys.purposes(parameters).into_iter().map(Role::SwitchingKey);
    // Every second polynomial is sent as a seed.
    keys.chain([Role::PublicKey]).map(|role| packed_bytes(parameters, role) / 2).sum()
}

fn predict(
    parameters: &Parameters,
    keys: &KeySet,
    mut counts: Counts,
    engine: Engine,
) -> Result<(Prediction, Source)> {
    for purpose in keys.purposes(parameters) {
        let operation = match purpose {
            Purpose::ToSparse => continue,
            Purpose::FromSparse | Purpose::Raising(_) => Operation::PublicKey,
            _ => Operation::SwitchingKey,
        };
        let outer = parameters.outer.as_ref().filter(|_| purpose.in_outer().is_some());
        let primes = parameters.data_primes() + outer.map_or(0, |outer| outer.data_primes());
        *counts.entry((operation, primes)).or_default() += 1;
    }
    let (calibration, source) = Calibration::stored_or_glance(engine, 1, &counts)?;
    Ok((calibration.predict(parameters, &counts)?, source))
}
