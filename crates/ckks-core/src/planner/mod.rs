//! From a circuit and the error that it may have, to the smallest parameters that run it.

mod bootstrapping;
pub(crate) mod cost;
mod explanation;

use crate::operation::Counts;
use crate::parameters::bootstrap::PRECISE;
use crate::parameters::{FAST_PRIME_BITS, split_bits};
use crate::security::LOG_RINGS;
use crate::{Ciphertext, DryRun, Error, KeySet, ParameterSpec, Parameters, Result, Scaling, Security};

/// No ring carries more levels than this at a useful scale.
const MAX_DEPTH: usize = 100;
const MAX_SCALE_BITS: u32 = 60;

/// What a plan must keep to. Whatever is `None` is chosen.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Planner {
    /// The security to reach.
    pub security: Security,
    /// Keep to what the SEAL backend can run, and allow for its noisier rotations.
    pub seal_profile: bool,
    /// The bits of the scale, and of each level's prime: 20 to 60.
    pub scale_bits: Option<u32>,
    /// The bits of a single base prime: 20 to 60.
    pub first_bits: Option<u32>,
    /// How the scale is kept from level to level.
    pub scaling: Scaling,
    /// The least ring to consider.
    pub least_ring: Option<usize>,
    /// Bootstrap a circuit that is too deep for any ring. Run such a plan with [`Plan::evaluator`].
    pub bootstrap: bool,
}

/// What the planner needs to know of a circuit's result.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Outcome {
    /// The levels that are left.
    pub level: usize,
    /// The result's largest magnitude.
    pub bound: f64,
    /// The error that is set against the tolerance.
    pub error: f64,
    /// The typical error.
    pub noise: f64,
}

impl From<Ciphertext> for Outcome {
    fn from(result: Ciphertext) -> Self {
        Self {
            level: result.level(),
            bound: result.bound(),
            error: result.error_bound(),
            noise: result.noise(),
        }
    }
}

impl Outcome {
    /// The outcome once the result has gone into `totals`: that of the worst of them.
    #[must_use]
    pub fn totalled(self, totals: &crate::Totals) -> Self {
        totals.entries.iter().fold(self, |worst, (_, total)| Self {
            bound: worst.bound.max(total.bound),
            error: worst.error.max(total.decrypted_error()),
            noise: worst.noise.max(total.noise),
            ..worst
        })
    }
}

/// Parameters and keys for a circuit, and what its dry run found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plan {
    /// The parameters.
    pub parameters: Parameters,
    /// The sizes that they were built from.
    pub spec: ParameterSpec,
    /// Exactly the keys that the circuit uses.
    pub keys: KeySet,
    /// Its result's range and error.
    pub outcome: Outcome,
    #[doc(hidden)]
    pub counts: Counts,
}

impl Planner {
    /// The smallest ring, and on it the smallest primes, on which `circuit` errs by at most `tolerance`.
    ///
    /// The circuit is run dry many times, without values. It should encrypt inputs of the real shapes and
    /// bounds, and return its result. A later release may choose other parameters; stored keys keep their own.
    ///
    /// ```
    /// use ckks_core::{Planner, Values};
    ///
    /// let plan = Planner::default().plan(1e-4, |run| {
    ///     let x = run.key().encrypt(&Values::new(&[0.0; 100], 10.0))?;
    ///     run.evaluator().sum_slots(&run.evaluator().square(&x)?)
    /// })?;
    /// assert_eq!((plan.parameters.ring(), plan.parameters.depth()), (8192, 1));
    /// # Ok::<(), ckks_core::Error>(())
    /// ```
    pub fn plan<T: Into<Outcome>>(
        &self,
        tolerance: f64,
        circuit: impl Fn(&DryRun) -> Result<T>,
    ) -> Result<Plan> {
        if let Some(bits) =
            self.scale_bits.into_iter().chain(self.first_bits).find(|bits| !(20..=60).contains(bits))
        {
            return Err(Error::Parameters(format!("a prime of {bits} bits is out of range; use 20 to 60")));
        }
        let search = Search { planner: self, tolerance, circuit: &|run| circuit(run).map(Into::into) };
        match self.levelled(&search) {
            Err(Error::TooDeep { .. }) if self.bootstrap => search.bootstrapped(),
            other => other,
        }
    }

    fn levelled(&self, search: &Search<'_>) -> Result<Plan> {
        let mut least_bits = 0;
        let mut nearest = None;
        for ring in
            LOG_RINGS.map(|log_ring| 1 << log_ring).filter(|&ring| ring >= self.least_ring.unwrap_or(0))
        {
            // Noise grows with the ring, so no larger one does with fewer bits.
            if least_bits > self.security.max_log_qp(ring) && ring < 1 << LOG_RINGS.end() {
                continue;
            }
            match search.on_ring(ring) {
                Ok(plan) if plan.parameters.require(self.security).is_ok() => {
                    return Ok(search.with_wider_digits(plan));
                }
                Ok(plan) => (least_bits, nearest) = (plan.parameters.log_qp(), Some(search.too_deep(&plan))),
                // Too few slots for the inputs, or too few primes of a size: a larger ring may do.
                Err(error @ (Error::Argument(_) | Error::Parameters(_))) => {
                    nearest = nearest.filter(|_| least_bits > 0).or(Some(error))
                }
                Err(error) => return Err(error),
            }
        }
        Err(nearest.unwrap_or_else(|| Error::Parameters("no ring is that large; use at most 2^17".into())))
    }

    /// The outcome of `circuit` at the widest scale, where noise is negligible, on a ring of at least `least_ring`.
    pub(crate) fn quiet_outcome<T: Into<Outcome>>(
        &self,
        least_ring: usize,
        circuit: impl Fn(&DryRun) -> Result<T>,
    ) -> Result<Outcome> {
        let search = Search { planner: self, tolerance: 0.0, circuit: &|run| circuit(run).map(Into::into) };
        match search.quietest(least_ring.max(1 << 13)) {
            Err(Error::TooDeep { .. }) if self.bootstrap => {
                Ok(search.bootstrapped_at(*PRECISE.scale_bits.end())?.outcome)
            }
            other => Ok(other?.0),
        }
    }
}

struct Search<'a> {
    planner: &'a Planner,
    tolerance: f64,
    circuit: &'a dyn Fn(&DryRun) -> Result<Outcome>,
}

impl Search<'_> {
    fn spec(&self, ring: usize, depth: usize, scale_bits: u32, base: Vec<u32>) -> ParameterSpec {
        let Planner { security, scaling, .. } = *self.planner;
        ParameterSpec { security, scaling, ..ParameterSpec::levelled(ring, base, depth, scale_bits) }
    }

    fn run(&self, spec: ParameterSpec) -> Result<Plan> {
        let parameters = spec.build_unchecked()?;
        let run = DryRun::without_values(parameters.clone(), self.planner.seal_profile)?;
        let outcome = (self.circuit)(&run)?;
        Ok(Plan { parameters, spec, keys: run.keys_used(), outcome, counts: run.counts() })
    }

    /// The outcome at the widest scale with room to spare, and the levels that were used.
    fn quietest(&self, ring: usize) -> Result<(Outcome, usize)> {
        // Finding a hundred primes takes far longer than a shallow circuit's dry run.
        if let Ok(plan) = self.run(self.spec(ring, 2, MAX_SCALE_BITS, vec![FAST_PRIME_BITS; 3])) {
            return Ok((plan.outcome, 2usize.saturating_sub(plan.outcome.level)));
        }
        match self.run(self.spec(ring, MAX_DEPTH, MAX_SCALE_BITS, vec![FAST_PRIME_BITS; 12])) {
            Ok(plan) => Ok((plan.outcome, MAX_DEPTH.saturating_sub(plan.outcome.level))),
            Err(Error::Depth { .. }) => {
                Err(Error::TooDeep { depth: None, scale_bits: 0, can_have: MAX_DEPTH })
            }
            Err(Error::Range { .. }) => {
                Err(Error::Imprecise { error: f64::INFINITY, tolerance: self.tolerance })
            }
            Err(other) => Err(other),
        }
    }

    /// The least primes on `ring`, whether or not they are secure there.
    fn on_ring(&self, ring: usize) -> Result<Plan> {
        let (quiet, depth) = self.quietest(ring)?;
        let is_small = depth <= 2 && quiet.bound < 1e9;
        let roomy = |depth, scale_bits| {
            let run = |primes| self.run(self.spec(ring, depth, scale_bits, vec![FAST_PRIME_BITS; primes]));
            match run(if is_small { 2 } else { 12 }) {
                Err(Error::Range { .. }) if is_small => run(12),
                other => other,
            }
        };
        let widest = self.planner.scale_bits.unwrap_or(MAX_SCALE_BITS);
        let mut too_few = self.planner.scale_bits.map_or(19, |bits| bits - 1);
        let mut best = roomy(depth, widest)?;
        let least_error = best.outcome.error;
        while self.is_precise(&best) && best.spec.scale_bits - too_few > 1 {
            let middle = (best.spec.scale_bits + too_few) / 2;
            match roomy(depth, middle) {
                Ok(plan) if self.is_precise(&plan) => best = plan,
                _ => too_few = middle,
            }
        }
        // The real base primes change the noise of key switching a little, so check again with them.
        for scale_bits in best.spec.scale_bits..=widest {
            let plan = self.with_least_base(ring, depth, scale_bits, best.outcome)?;
            if self.is_precise(&plan) {
                return Ok(plan);
            }
        }
        Err(Error::Imprecise { error: least_error.max(self.tolerance), tolerance: self.tolerance })
    }

    fn with_least_base(&self, ring: usize, depth: usize, scale_bits: u32, outcome: Outcome) -> Result<Plan> {
        if let Some(bits) = self.planner.first_bits {
            return self.run(self.spec(ring, depth, scale_bits, vec![bits]));
        }
        let mut bits =
            scale_bits + (outcome.bound + outcome.error).clamp(1.0, 1e150).log2().ceil() as u32 + 2;
        loop {
            match self.run(self.spec(ring, depth, scale_bits, split_bits(bits))) {
                // A value along the way needs more room than the result.
                Err(Error::Range { bound, capacity, .. }) if bits < 600 => {
                    bits += (bound / capacity).min(1e150).log2() as u32 + 1
                }
                other => return other,
            }
        }
    }

    /// Spends the modulus that the ring has to spare on special primes, which make key switching quicker.
    fn with_wider_digits(&self, plan: Plan) -> Plan {
        if self.planner.seal_profile || plan.keys == KeySet::new() {
            return plan;
        }
        let wider = (2..=plan.parameters.data_primes() / 3).rev().find_map(|digit_primes| {
            let special = vec![plan.spec.special[0]; digit_primes];
            let spec = ParameterSpec { digit_primes, special, ..plan.spec.clone() };
            spec.build().and_then(|_| self.run(spec)).ok().filter(|wider| self.is_precise(wider))
        });
        wider.unwrap_or(plan)
    }

    fn is_precise(&self, plan: &Plan) -> bool {
        plan.outcome.error <= self.tolerance
    }

    fn too_deep(&self, plan: &Plan) -> Error {
        let depth = plan.parameters.depth();
        let scale_bits = plan.spec.scale_bits;
        let over = plan.parameters.log_qp() - self.planner.security.max_log_qp(plan.parameters.ring());
        let can_have = depth.saturating_sub(over.div_ceil(scale_bits) as usize);
        Error::TooDeep { depth: Some(depth), scale_bits, can_have }
    }
}
