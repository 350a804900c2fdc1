//! Plain matrices times encrypted vectors.

use super::Evaluator;
use crate::backend::{GiantStep, Move, Schedule};
use crate::ciphertext::Position;
use crate::keys::Need;
use crate::noise::Estimate;
use crate::shape::Shape;
use crate::{Ciphertext, LinearMap, Result};

impl Evaluator {
    /// `map` times the vector `a`, in one level. It needs [`LinearMap::keys`].
    pub fn transform(&self, a: &Ciphertext, map: &LinearMap) -> Result<Ciphertext> {
        let most = self.parameters().slots();
        let given = a.slots();
        ensure!(
            map.slots <= most && given == map.slots,
            "the map has {} slots and the ciphertext {given}; make both with the same number, at most {most}",
            map.slots
        );
        let mut a = self.factor(a)?;
        if let Some(step) = map.paired {
            let other = self.rotate(&a, step as i64)?;
            a.handle = self.backend().add_into(self.quarter_turn(&other.handle, a.primes())?, &a.handle)?;
            a.estimate = a.estimate.plus(other.estimate);
        }
        let position = Position::product(self.parameters(), a.level())?;
        let scale = position.scale / a.position.scale;

        let input = self.after_switch(a.clone(), a.handle.clone()).estimate;
        let count = map.diagonals() as f64;
        let rounding = Estimate::encoded(self.parameters(), map.norms.entry, scale);
        let giant_steps =
            (map.steps.giants.len() as f64).sqrt() * self.context.switching_noise(position.level);
        let estimate = Estimate {
            bound: map.norms.sum * input.bound,
            noise: (map.norms.length * input.noise).hypot(count.sqrt() * rounding.noise * input.bound),
            error: map.norms.sum * input.error + count * rounding.error * input.reach(),
        };
        let shape = Shape { slots: map.slots, len: map.rows };
        let estimate = estimate.with_noise(giant_steps / position.scale);
        let product = Ciphertext { position, shape, estimate, ..a }.in_range()?;

        let primes = product.primes();
        let key =
            |step: usize| self.rotation_key(map.slots, step as i64, primes, Need::Rotation(step as i64));
        let schedule = self.schedule(map, primes, scale, true, key)?;
        let handle = self.backend().linear_map(&[(&product.handle, &schedule)])?;
        self.finalise(self.after_rescale(Ciphertext { handle, ..product }))
    }

    /// `map`, encoded at `scale`, as a backend takes it. `key` gives the key of a rotation.
    pub(super) fn schedule(
        &self,
        map: &LinearMap,
        primes: usize,
        scale: f64,
        rescales: bool,
        key: impl Fn(usize) -> Result<Move>,
    ) -> Result<Schedule> {
        let babies = map.steps.babies.iter().map(|&step| key(step)).collect::<Result<_>>()?;
        let gap = |gap: usize| if gap == 0 { Ok(None) } else { key(gap) };
        let gaps = map.steps.giants.iter().map(|giant| gap(giant.gap)).collect::<Result<Vec<_>>>()?;
        let encoded = map.encoded(&self.context, primes, scale)?;
        let mut diagonals = encoded.diagonals.iter().cloned();
        let giants = map.steps.giants.iter().zip(gaps).map(|(giant, then)| GiantStep {
            terms: giant.babies.iter().copied().zip(&mut diagonals).collect(),
            then,
        });
        Ok(Schedule { babies, giants: giants.collect(), rescales })
    }
}
