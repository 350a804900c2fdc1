//! What the planner needs to know of an encryptor.

use ckks_core::{Ciphertext, DryRun, Plaintext, Planner, Result, Values};

use crate::Scheme;

/// A planner for a job whose server may run either backend. It tries no ring below `least_ring`.
pub fn portable_planner(least_ring: usize) -> Planner {
    let mut planner = Planner::default();
    (planner.seal_profile, planner.least_ring) = (true, Some(least_ring));
    planner
}

impl Scheme {
    /// Stands in for this scheme in a dry run, where `encrypt` is the fresh encryption under its key.
    /// A scheme that spends a level multiplies a cached ciphertext, and its noise, by the values.
    #[doc(hidden)]
    pub fn rehearse(
        self,
        run: &DryRun,
        (len, slots): (usize, usize),
        bound: f64,
        encrypt: impl Fn(&Values<'_>) -> Result<Ciphertext>,
    ) -> Result<Ciphertext> {
        let zeros = vec![0.0; len];
        let values = |bound| Values::new(&zeros, bound).with_slots(slots);
        if self.levels() == 0 {
            return encrypt(&values(bound));
        }
        run.evaluator().mul_plain(&encrypt(&values(1.0))?, &Plaintext::encode(run.context(), &values(bound))?)
    }
}
