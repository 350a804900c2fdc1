//! ModRaise with sparse-secret encapsulation (Bossuat, Troncoso-Pastoriza and Hubaux, 2022).
//!
//! The sparse secret is drawn for one set of keys and then wiped. Only the first key is under it, modulo
//! the first two primes. The keys to it and from it have one digit, the first prime. So a rotation on the way back is far cheaper than
//! any after it, and ModRaise can apply a linear map too (Yan et al., 2025).

use std::borrow::Cow;
use std::sync::Arc;

use ckks_ring::{Lift, Row};

use super::{Native, polys, transposed, unseeded};
use crate::backend::random::random_bytes;
use crate::backend::{
    Backend, GiantStep, Handle, Poly, Primitives, Purpose, Raising, Role, Schedule, extent,
};
use crate::parameters::bootstrap::{SPARSE_PRIMES, SPARSE_WEIGHT};
use crate::{Error, Result};

struct Passing {
    sparse: Lift,
    /// The rows of the sparse secret on the ring of ModRaise.
    raised: Poly,
    outer: Option<Handle>,
}

impl Raising for Native {
    fn passing_secrets(&self) -> Result<Handle> {
        let (upper, sparse) = (self.upper(), self.sampler()?.sparse(SPARSE_WEIGHT));
        let spread = if self.outer.is_some() { sparse.spread() } else { sparse.clone() };
        let raised = upper.each(upper.primes.len(), |i| spread.residues(&upper.primes[i]).secret());
        Ok(Handle::new(Passing {
            sparse,
            raised,
            outer: self.outer.as_deref().map(Self::secret_key).transpose()?,
        }))
    }

    fn passing_key(&self, secret: &Handle, passing: &Handle, purpose: Purpose) -> Result<Handle> {
        let (Passing { sparse, raised, outer }, upper) = (passing.get()?, self.upper());
        let (own, dense) = (&polys(secret)?[0], &polys(outer.as_ref().unwrap_or(secret))?[0]);
        match purpose {
            Purpose::ToSparse => {
                let sparse = self.each(SPARSE_PRIMES, |i| sparse.residues(&self.primes[i]).secret());
                self.key_of_one_digit(&sparse, purpose, |i| own[i].clone())
            }
            Purpose::FromSparse => upper.key_of_one_digit(dense, purpose, |i| raised[i].clone()),
            Purpose::Raising(element) => {
                upper.key_of_one_digit(dense, purpose, |i| upper.permutation(element).apply(&raised[i]))
            }
            Purpose::FromOuter(parity) => self.key_from_outer(own, &upper.small(dense), parity),
            _ => upper.make_switching_key(dense, purpose.in_outer().ok_or(Error::WrongContext)?),
        }
    }

    fn to_sparse(&self, a: &Handle, key: &Handle) -> Result<Handle> {
        Ok(unseeded(self.switch_from_q0(polys(a)?, polys(key)?)))
    }

    fn raise(&self, a: &Handle, from_sparse: &Handle) -> Result<Handle> {
        Ok(unseeded(self.switch_from_q0(polys(a)?, polys(from_sparse)?)))
    }

    fn raise_and_map(&self, a: &Handle, schedule: &Schedule) -> Result<Handle> {
        ensure!(
            matches!(schedule.giants[..], [GiantStep { then: None, .. }])
                && schedule.babies.iter().all(Option::is_some),
            "ModRaise cannot take a giant step; give it baby steps alone"
        );
        let sparse = polys(a)?;
        let ([first, second], basis) =
            ([0, 1].map(|k| self.small(&sparse[k])), self.parameters.raising_basis());
        let sums = self.each(basis.len(), |place| {
            let prime = &self.primes[basis[place]];
            let first = first.residues_times(prime, self.special_product(prime, &basis));
            let digits = [Cow::Owned(second.residues(prime))];
            // Every step has a key, so none reads the second row itself.
            self.baby_sums_at(basis[place], [&first, &first], &digits, schedule)?
                .pop()
                .ok_or(Error::WrongContext)
        });
        let sums = transposed(sums.into_iter().collect::<Result<_>>()?);
        let kept = self.parameters.data_primes() - usize::from(schedule.rescales);
        Ok(unseeded(self.map(sums, basis.len(), |poly| self.mod_down(poly, &basis, kept, None))))
    }

    fn outer(&self) -> Option<Arc<dyn Backend>> {
        Some(self.outer.clone()?)
    }

    fn enter_outer(&self, a: &Handle) -> Result<Handle> {
        Ok(unseeded(polys(a)?.iter().map(|poly| self.spread(poly)).collect()))
    }

    fn leave_outer(&self, a: &Handle, [even, odd]: &[Handle; 2]) -> Result<Handle> {
        self.halved(polys(a)?, [polys(even)?, polys(odd)?])
    }
}

impl Native {
    pub(super) fn upper(&self) -> &Self {
        self.outer.as_deref().unwrap_or(self)
    }

    /// A polynomial whose coefficients fit the first prime.
    fn small(&self, poly: &Poly) -> Lift {
        Lift::from_residues(vec![(&self.primes[0], poly[0].clone())])
    }

    /// From the secret whose rows `source` gives. The last of the key's primes is its special one.
    fn key_of_one_digit(
        &self,
        secret: &Poly,
        purpose: Purpose,
        source: impl Fn(usize) -> Row + Sync,
    ) -> Result<Handle> {
        let (parameters, _, primes) = extent(&self.parameters, Role::SwitchingKey(purpose));
        let special = parameters.primes()[primes[primes.len() - 1]];
        self.encrypt_symmetric(secret, random_bytes()?, primes, vec![self.sampler()?.noise()], |_, i| {
            let prime = &self.primes[i];
            Some(
                prime
                    .combine(&[prime.term(&source(i).secret(), prime.modulus().product([special]))], 0)
                    .secret(),
            )
        })
    }

    /// Takes `a` modulo the first prime as integers, and switches its key over all but the key's last prime.
    fn switch_from_q0(&self, a: &[Poly], key: &[Poly]) -> Vec<Poly> {
        let [first, second] = [0, 1].map(|k| self.small(&a[k]));
        let basis = Vec::from_iter(0..key[0].len());
        let first = first.times(self.primes[basis.len() - 1].modulus().0);
        let products = transposed(self.each(basis.len(), |i| {
            let prime = &self.primes[i];
            let second = second.residues(prime);
            let mut rows = [0, 1].map(|k| prime.dot(&[(&second, &key[k][i])]));
            prime.add_assign(&mut rows[0], &first.residues(prime));
            rows
        }));
        products.into_iter().map(|poly| self.mod_down(poly, &basis, basis.len() - 1, None)).collect()
    }
}
