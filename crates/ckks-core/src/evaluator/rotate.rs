//! Moving values between slots.

use super::Evaluator;
use crate::backend::{Handle, Move, Purpose};
use crate::keys::{Need, rotation_element};
use crate::shape::Shape;
use crate::{Ciphertext, Result};

impl Evaluator {
    /// Slot `i` of the result is slot `i + step` of `a`, wrapping at [`Ciphertext::slots`]. All slots
    /// of the result count as values.
    pub fn rotate(&self, a: &Ciphertext, step: i64) -> Result<Ciphertext> {
        let rotated =
            match self.rotation_key(self.check(a)?.slots(), step, a.primes(), Need::Rotation(step))? {
                Some((element, key)) => self.apply(a, element, &key)?,
                None => a.clone(),
            };
        Ciphertext { shape: Shape::full(a.slots()), ..rotated }.in_range()
    }

    /// One rotation of `a` for each step. They share most of their work.
    pub fn rotate_many(&self, a: &Ciphertext, steps: &[i64]) -> Result<Vec<Ciphertext>> {
        let a = Ciphertext { shape: Shape::full(a.slots()), ..self.check(a)?.clone() };
        let key = |&step: &i64| self.rotation_key(a.slots(), step, a.primes(), Need::Rotation(step));
        let keys = steps.iter().map(key).collect::<Result<Vec<_>>>()?;
        let moving: Vec<_> = keys.iter().flatten().cloned().collect();
        let mut images = self.backend().automorphisms(&a.handle, &moving)?.into_iter();
        let image = |key: &Option<_>| match key.as_ref().and_then(|_| images.next()) {
            Some(handle) => self.after_switch(a.clone(), handle).in_range(),
            None => Ok(a.clone()),
        };
        keys.iter().map(image).collect()
    }

    /// The complex conjugate of every value.
    pub fn conjugate(&self, a: &Ciphertext) -> Result<Ciphertext> {
        let element = 2 * self.parameters().ring() - 1;
        let key = self.switching_key(Need::Conjugation, Purpose::Automorphism(element))?;
        self.apply(self.check(a)?, element, &key)?.in_range()
    }

    /// The sum of the values, as one value that repeats along any other operand.
    pub fn sum_slots(&self, a: &Ciphertext) -> Result<Ciphertext> {
        self.sum_slots_by(a, 2)
    }

    /// The same, with a key for each power of `radix`, a power of two. Each key is used `radix - 1` times.
    pub(crate) fn sum_slots_by(&self, a: &Ciphertext, radix: usize) -> Result<Ciphertext> {
        let mut sum = self.check(a)?.clone();
        for step in (0..a.slots().ilog2()).step_by(radix.ilog2() as usize).map(|power| 1 << power) {
            let part = sum.clone();
            for _ in 1..radix.min(a.slots() / step) {
                let rotated = self.rotate(&sum, step as i64).map_err(|error| match error {
                    crate::Error::MissingKey { .. } => Need::SlotSums.missing(),
                    other => other,
                })?;
                sum.handle = self.backend().add(&part.handle, &rotated.handle)?;
                sum.estimate = part.estimate.plus(rotated.estimate);
                sum.estimate.bound = sum.estimate.bound.min(a.bound() * a.len() as f64);
            }
        }
        self.finalise(Ciphertext { shape: Shape::full(1), ..sum })
    }

    /// `None` if the rotation moves nothing in a pattern of `slots`. The key holds at least so many `primes`.
    pub(super) fn rotation_key(&self, slots: usize, step: i64, primes: usize, need: Need) -> Result<Move> {
        if step.rem_euclid(slots as i64) == 0 {
            return Ok(None);
        }
        let element = rotation_element(step, self.parameters().ring());
        Ok(Some((element, self.switching_key(need, Purpose::Trimmed(element, primes))?)))
    }

    fn apply(&self, a: &Ciphertext, element: usize, key: &Handle) -> Result<Ciphertext> {
        Ok(self.after_switch(a.clone(), self.backend().automorphism(&a.handle, element, key)?))
    }
}
