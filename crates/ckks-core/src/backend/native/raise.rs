//! ModRaise with sparse-secret encapsulation (Bossuat, Troncoso-Pastoriza and Hubaux, 2022).
//!
//! The sparse secret is drawn for one pair of keys and then wiped. Only the first key is under it, modulo
//! the first two primes; the second is under the main secret. Each key has one digit, the first prime.

use ckks_ring::Lift;

use super::{Native, transposed, unseeded};
use crate::Result;
use crate::backend::random::random_bytes;
use crate::backend::{Handle, Poly};
use crate::parameters::bootstrap::{SPARSE_PRIMES, SPARSE_WEIGHT};

impl Native {
    pub(super) fn make_raising_keys(&self, secret: &Poly) -> Result<[Handle; 2]> {
        let mut sampler = self.sampler()?;
        let primes = self.parameters.public_key_primes();
        let sparse = sampler.sparse(SPARSE_WEIGHT);
        let sparse = self.each(primes, |i| sparse.residues(&self.primes[i]).secret());
        // The last of a key's primes is its special one.
        let mut key = |from: &Poly, to: &Poly, primes: usize| {
            let special = self.primes[primes - 1].modulus().0;
            self.encrypt_symmetric(to, random_bytes()?, 0..primes, vec![sampler.noise()], |_, i| {
                let prime = &self.primes[i];
                Some(prime.combine(&[prime.term(&from[i], prime.modulus().product([special]))], 0).secret())
            })
        };
        Ok([key(secret, &sparse, SPARSE_PRIMES)?, key(&sparse, secret, primes)?])
    }

    pub(super) fn mod_raise(&self, a: &[Poly], to_sparse: &[Poly], from_sparse: &[Poly]) -> Handle {
        unseeded(self.switch_from_q0(&self.switch_from_q0(a, to_sparse), from_sparse))
    }

    /// Takes `a` modulo the first prime as integers, and switches its key over all but the key's last prime.
    fn switch_from_q0(&self, a: &[Poly], key: &[Poly]) -> Vec<Poly> {
        let [first, second] = [0, 1].map(|k| Lift::from_residues(vec![(&self.primes[0], a[k][0].clone())]));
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
