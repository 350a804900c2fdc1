//! Bootstrapping: SlotsToCoeffs, ModRaise, CoeffsToSlots and EvalMod, in that order.
//!
//! SlotsToCoeffs comes first, so that it runs on only a few primes, and every value gets the same
//! precision. Real parts go to the lower half of the coefficients and imaginary parts to the
//! upper; `X^(N/2)`, which is `i` and `-i` in alternate slots, moves between the halves at no cost.
//! Under nested parameters, the last three steps are on the outer ring.

use std::f64::consts::TAU;
use std::sync::{Arc, PoisonError};

use super::Evaluator;
use crate::backend::{Handle, Purpose, Schedule};
use crate::ciphertext::Position;
use crate::fourier::{Fourier, Stage};
use crate::keys::{Need, rotation_element};
use crate::noise::Estimate;
use crate::parameters::bootstrap::{self, Profile, REDUCTION_LEVELS, SLACK, SPAN};
use crate::shape::Shape;
use crate::{Chebyshev, Ciphertext, Result};

/// The cosine is taken of a quarter of the angle, and the double-angle formula is then applied twice.
const DOUBLINGS: i32 = 2;

impl Evaluator {
    /// The same values with all their levels back. It needs [`Parameters::bootstrappable`] and
    /// [`KeySet::bootstrapping`] for the ciphertext's slots, and takes seconds.
    ///
    /// It adds an error of about 2^-24 of the bound, or of 1 if that is more, and refuses a bound past 2^20. Under
    /// [`Parameters::bootstrappable_fast`] those are 2^-16 and 2^16.
    /// The first call for a number of slots also builds tables, which clones of the evaluator share.
    ///
    /// [`Parameters::bootstrappable`]: crate::Parameters::bootstrappable
    /// [`Parameters::bootstrappable_fast`]: crate::Parameters::bootstrappable_fast
    /// [`KeySet::bootstrapping`]: crate::KeySet::bootstrapping
    pub fn bootstrap(&self, a: &Ciphertext) -> Result<Ciphertext> {
        let (bootstrap, backend) = (Bootstrap::new(self, &[a])?, self.backend());
        let a = &self.lower(a, 0)?;
        let (scaled, conjugate) = bootstrap.scaled(a)?;
        let imaginary =
            self.quarter_turn(&backend.sub(&conjugate, &scaled)?, self.parameters().base_primes)?;
        let parts = bootstrap.run(&[backend.add_into(conjugate, &scaled)?, imaginary])?;
        let imaginary =
            self.quarter_turn(&parts[1], self.parameters().primes_at(self.parameters().depth()))?;
        bootstrap.finish(a, &backend.add_into(imaginary, &parts[0])?)
    }

    /// As [`Evaluator::bootstrap`], for the real parts alone, in about three quarters of the time.
    pub fn bootstrap_real(&self, a: &Ciphertext) -> Result<Ciphertext> {
        Ok(bootstrap_reals(self, std::slice::from_ref(a))?.remove(0))
    }

    /// This evaluator, but bootstrapping an operand that has too few levels instead of refusing it.
    #[must_use]
    pub fn bootstrapping_when_needed(&self) -> Self {
        Self { bootstraps: true, ..self.clone() }
    }

    /// `a`, bootstrapped if that was asked for and it has fewer than `levels` left.
    pub(super) fn with_levels(&self, a: &Ciphertext, levels: usize) -> Result<Ciphertext> {
        match self.bootstraps && a.level() < levels.min(self.parameters().depth()) {
            true => self.bootstrap(a),
            false => Ok(a.clone()),
        }
    }
}

/// [`Evaluator::bootstrap_real`] of each. Two at a time share a bootstrap, and so the larger of their bounds.
pub fn bootstrap_reals(e: &Evaluator, all: &[Ciphertext]) -> Result<Vec<Ciphertext>> {
    let mut results = Vec::new();
    for pair in all.chunks(2) {
        let bootstrap = Bootstrap::new(e, &Vec::from_iter(pair))?;
        let pair = pair.iter().map(|a| e.lower(a, 0)).collect::<Result<Vec<_>>>()?;
        let doubled = |a| bootstrap.scaled(a).and_then(|(a, conjugate)| e.backend().add_into(conjugate, &a));
        let parts = bootstrap.run(&pair.iter().map(doubled).collect::<Result<Vec<_>>>()?)?;
        for (a, part) in pair.iter().zip(parts) {
            results.push(bootstrap.finish(a, &part)?);
        }
    }
    Ok(results)
}

/// One bootstrap. Outside EvalMod it works on handles, since the values overflow the modulus on purpose.
struct Bootstrap<'a> {
    evaluator: &'a Evaluator,
    /// That of the outer ring, if there is one.
    outer: Option<Evaluator>,
    profile: &'static Profile,
    slots: usize,
    /// What the values are divided by on the way in, and multiplied by on the way out.
    unit: f64,
}

impl<'a> Bootstrap<'a> {
    /// Checks the inputs and the keys first, so that no bootstrap fails halfway.
    fn new(evaluator: &'a Evaluator, inputs: &[&Ciphertext]) -> Result<Self> {
        let parameters = evaluator.parameters();
        let (mut reach, mut slots) = (0f64, 1);
        for a in inputs {
            (reach, slots) = (reach.max(evaluator.check(a)?.estimate.reach()), slots.max(a.slots()));
        }
        let profile = parameters.require_bootstrapping()?;
        let largest = profile.largest_bound();
        let unit = (reach / SLACK).max(1.0).log2().ceil().exp2();
        ensure!(
            unit <= largest,
            "the values can reach ±{reach:.3e}, and bootstrapping takes at most ±{largest}; scale them \
                 down, or declare a tighter bound"
        );
        let outer = evaluator.context.outer().map(|context| {
            let keys = evaluator
                .switching
                .iter()
                .filter_map(|(purpose, key)| Some((purpose.in_outer()?, key.clone())));
            Evaluator { context, public: None, switching: Arc::new(keys.collect()), ..evaluator.clone() }
        });
        let slots = profile.working_slots(slots, parameters.ring());
        let this = Self { evaluator, outer, profile, slots, unit };
        for purpose in this.need().purposes(parameters) {
            this.key(evaluator, purpose)?;
        }
        Ok(this)
    }

    /// What an input is multiplied by, once it is at the last level.
    fn factor(&self, a: &Ciphertext) -> f64 {
        self.profile.largest_bound() / self.unit * (self.evaluator.parameters().scale(0) / a.position.scale)
    }

    /// That product, and its conjugate.
    fn scaled(&self, a: &Ciphertext) -> Result<(Handle, Handle)> {
        let e = self.evaluator;
        let scaled = e.backend().mul_constant(&a.handle, self.factor(a).round())?;
        let conjugate = self.conjugate(e, &scaled, a.primes())?;
        Ok((scaled, conjugate))
    }

    /// Refreshes one or two real `parts`, which come doubled. The second goes in the upper half of the coefficients.
    fn run(&self, parts: &[Handle]) -> Result<Vec<Handle>> {
        let (e, fourier) = (self.evaluator, &*self.fourier()?);
        let (raising, has_upper) = (e.backend().raising()?, parts.len() > 1);
        let coefficients = self.slots_to_coefficients(parts, &fourier.to_coefficients)?;
        let coefficients = raising.to_sparse(&coefficients, &self.key(e, Purpose::ToSparse)?)?;
        let Some(outer) = &self.outer else { return self.refreshed(e, &coefficients, fourier, has_upper) };
        let parts = self.refreshed(outer, &raising.enter_outer(&coefficients)?, fourier, has_upper)?;
        let keys = [self.key(e, Purpose::FromOuter(0))?, self.key(e, Purpose::FromOuter(1))?];
        parts.iter().map(|part| raising.leave_outer(part, &keys)).collect()
    }

    /// The ciphertext of the refreshed `values` of `a`.
    fn finish(&self, a: &Ciphertext, values: &Handle) -> Result<Ciphertext> {
        let (e, parameters, factor) = (self.evaluator, self.evaluator.parameters(), self.factor(a));
        let added = parameters.bootstrapping_error(self.profile).times(Estimate::constant(self.unit, 1.0));
        // The multiplier is an integer, unless `compact` has left the ciphertext at another scale.
        let estimate = a.estimate.with_drift((factor.round() / factor - 1.0).abs()).plus(added);
        let position = Position::settled(parameters, parameters.depth());
        let handle = e.backend().mul_constant(values, self.unit)?;
        e.finalise(Ciphertext { handle, position, estimate, ..a.clone() })
    }

    fn slots_to_coefficients(&self, parts: &[Handle], stages: &[Stage]) -> Result<Handle> {
        let (e, first, rest) = (self.evaluator, &stages[0], &stages[1..]);
        let mut whole = self.stage(e, &parts[0], first)?;
        if let Some(upper) = parts.get(1) {
            let upper = e.quarter_turn(&self.stage(e, upper, first)?, rest[0].primes)?;
            whole = e.backend().add_into(whole, &upper)?;
        }
        rest.iter().try_fold(whole, |whole, stage| self.stage(e, &whole, stage))
    }

    /// ModRaise, CoeffsToSlots and EvalMod, on the ring of `e`.
    fn refreshed(
        &self,
        e: &Evaluator,
        a: &Handle,
        fourier: &Fourier,
        has_upper: bool,
    ) -> Result<Vec<Handle>> {
        let (backend, stages) = (e.backend(), &fourier.to_slots);
        let (shared, last) = (&stages[1..stages.len() - 1], &stages[stages.len() - 1]);
        let raised = self.raise(e, a, &stages[0])?;
        let whole = shared.iter().try_fold(raised, |whole, stage| self.stage(e, &whole, stage))?;
        let halves = match has_upper {
            true => self.both_halves(e, &whole, &fourier.to_both_halves)?,
            false => self.stage(e, &whole, last)?,
        };
        drop(whole);
        let conjugate = self.conjugate(e, &halves, last.primes - 1)?;
        let upper = has_upper.then(|| e.quarter_turn(&backend.sub(&conjugate, &halves)?, last.primes - 1));
        let lower = backend.add_into(conjugate, &halves);
        drop(halves);
        [lower].into_iter().chain(upper).map(|half| self.eval_mod(e, half?)).collect()
    }

    /// [`Fourier::to_both_halves`]. Its giant steps are even, so an odd diagonal has an odd baby step.
    fn both_halves(&self, e: &Evaluator, a: &Handle, stage: &Stage) -> Result<Handle> {
        let (schedule, babies) = (self.schedule(e, stage)?, &stage.map.steps.babies);
        let [even, odd] = [0, 1].map(|parity| schedule.only(|baby| babies[baby] % 2 == parity));
        e.backend().linear_map(&[(a, &even), (&self.conjugate(e, a, stage.primes)?, &odd)])
    }

    /// ModRaise, the trace, and the `first` stage of CoeffsToSlots.
    fn raise(&self, e: &Evaluator, a: &Handle, first: &Stage) -> Result<Handle> {
        let (parameters, backend) = (e.parameters(), e.backend());
        if self.profile.upper().merges(self.slots, self.evaluator.parameters().ring()) {
            let key = |step: usize| {
                let element = rotation_element(step as i64, parameters.ring());
                Ok(Some((element, self.key(e, Purpose::Raising(element))?)))
            };
            let schedule = e.schedule(&first.map, first.primes, first.scale, first.rescales, key)?;
            return backend.raising()?.raise_and_map(a, &schedule);
        }
        let mut whole = backend.raising()?.raise(a, &self.key(e, Purpose::FromSparse)?)?;
        // The trace (SubSum) cancels what ModRaise added to the coefficients that sparse packing does not use.
        for step in bootstrap::repeats(self.slots, parameters.ring()) {
            if let Some((element, key)) =
                e.rotation_key(parameters.slots(), step, parameters.data_primes(), self.need())?
            {
                whole = backend.add_into(backend.automorphism(&whole, element, &key)?, &whole)?;
            }
        }
        self.stage(e, &whole, first)
    }

    /// EvalMod: from `x / SPAN` to `sin(2 pi x)`. It evaluates `cos(2 pi (x - 1/4))`, whose series is even.
    fn eval_mod(&self, e: &Evaluator, x: Handle) -> Result<Handle> {
        let context = e.context.viewed_as(e.parameters().for_reduction(self.profile.upper()));
        let position = Position::settled(context.parameters(), REDUCTION_LEVELS);
        let (shape, estimate) = (Shape::full(self.slots), Estimate { bound: 1.0, ..Estimate::default() });
        let x = Ciphertext { context: context.clone(), key: e.key, handle: x, position, shape, estimate };
        let e = Evaluator { context, bootstraps: false, ..e.clone() };

        let double = |cosine: Ciphertext| e.add_scalar(&e.mul(&e.add(&cosine, &cosine)?, &cosine)?, -1.0);
        let angle = |double: f64| TAU * SPAN * ((double + 1.0) / 2.0).sqrt() / 2f64.powi(DOUBLINGS);
        let series = Chebyshev::interpolate(|double| angle(double).cos(), -1.0..=1.0, self.profile.degree)?;
        let cosine = e.polynomial(&double(e.add_scalar(&x, -0.25 / SPAN)?)?.assume_bound(1.0)?, &series)?;
        let sine = (0..DOUBLINGS).try_fold(cosine, |cosine, _| double(cosine))?;
        Ok(e.lower(&sine, 0)?.handle)
    }

    fn fourier(&self) -> Result<Arc<Fourier>> {
        let mut known = self.evaluator.fourier.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(fourier) = known.get(&self.slots) {
            return Ok(fourier.clone());
        }
        Ok(known
            .entry(self.slots)
            .or_insert(Arc::new(Fourier::new(self.evaluator.parameters(), self.profile, self.slots)?))
            .clone())
    }

    fn stage(&self, e: &Evaluator, a: &Handle, stage: &Stage) -> Result<Handle> {
        e.backend().linear_map(&[(a, &self.schedule(e, stage)?)])
    }

    fn schedule(&self, e: &Evaluator, stage: &Stage) -> Result<Schedule> {
        let key = |step: usize| e.rotation_key(stage.map.slots, step as i64, stage.primes, self.need());
        e.schedule(&stage.map, stage.primes, stage.scale, stage.rescales, key)
    }

    fn conjugate(&self, e: &Evaluator, a: &Handle, primes: usize) -> Result<Handle> {
        let element = 2 * e.parameters().ring() - 1;
        e.backend().automorphism(a, element, &self.key(e, Purpose::Trimmed(element, primes))?)
    }

    fn need(&self) -> Need {
        Need::Bootstrapping(self.slots)
    }

    fn key(&self, e: &Evaluator, purpose: Purpose) -> Result<Handle> {
        e.switching_key(self.need(), purpose)
    }
}
