//! A test of uniformity, which refuses another party's key if it is plainly degenerate.
//!
//! Every polynomial of an honest key looks uniform. A constant, sparse or small one lets the key's maker read what was
//! encrypted from far less than the ciphertext. No test can show that a key is honest: that would take a proof.

use std::collections::BTreeMap;

use ckks_ring::Prime;

use crate::backend::{Handle, Role, extent};
use crate::{Context, EvaluationKeys, KeyId, PublicKey, Result};

const BUCKETS: usize = 16;

impl PublicKey {
    /// Refuses a key that is degenerate, or is not the one that its id names.
    pub(crate) fn vet(&self) -> Result<()> {
        if self.context.backend().is_outline() {
            return Ok(());
        }
        require_uniform(&self.context, [(&self.handle, Role::PublicKey)])?;
        ensure!(
            !self.id.is_hash() || self.id == KeyId::of(&self.context, &self.handle)?,
            "the public key is not key {}, as it claims, so it was replaced; get it from its owner again",
            self.id
        );
        Ok(())
    }
}

impl EvaluationKeys {
    /// Tests the switching keys as reading has tested the public key. Call it before using one party's keys on
    /// another party's ciphertexts.
    ///
    /// # Errors
    /// If a polynomial of a key is plainly not uniform.
    pub fn vet(&self) -> Result<()> {
        let keys = self.switching.iter().map(|(&purpose, key)| (key, Role::SwitchingKey(purpose)));
        require_uniform(&self.public.context, keys)
    }
}

/// Tests each row of each key, both as values and as coefficients.
fn require_uniform<'a>(context: &Context, keys: impl IntoIterator<Item = (&'a Handle, Role)>) -> Result<()> {
    let mut known = BTreeMap::new();
    for (key, role) in keys {
        let residues = context.backend().export(key, role)?;
        let (parameters, _, numbers) = extent(context.parameters(), role);
        let prime = |&q| Prime::new(q, parameters.ring(), context.kernel());
        let primes: &Vec<_> = known
            .entry(parameters.ring())
            .or_insert_with(|| parameters.primes().iter().flat_map(prime).collect());
        let rows =
            residues.polys.iter().flat_map(|poly| poly.iter().zip(numbers.iter().map(|&i| &primes[i])));
        let verdicts = fan_out::map(rows.collect::<Vec<_>>(), |(values, prime)| {
            let mut coefficients = values.clone();
            prime.inverse(&mut coefficients);
            is_spread(values, prime) && is_spread(&coefficients, prime)
        });
        ensure!(
            !verdicts.contains(&false),
            "the key is degenerate, so it would not hide what is encrypted with it; do not use it, and ask its \
             owner for new keys"
        );
    }
    Ok(())
}

/// By Hoeffding's inequality, a bucket of a uniform row is this full with a chance of under 2^-72.
fn is_spread(row: &[u64], prime: &Prime) -> bool {
    let per_word = BUCKETS as f64 / prime.modulus().0 as f64;
    let mut counts = [0; BUCKETS];
    row.iter().for_each(|&word| counts[((word as f64 * per_word) as usize).min(BUCKETS - 1)] += 1);
    counts.iter().all(|&count| count <= row.len() / BUCKETS + 5 * (row.len().isqrt() + 1))
}

#[cfg(test)]
mod tests {
    use ckks_ring::Row;

    use super::*;
    use crate::backend::{Purpose, Residues};
    use crate::wire::Stored;
    use crate::{Engine, KeySet, Parameters, SecretKey};

    fn secret() -> SecretKey {
        let context = Context::new(Parameters::fitting(1, 30, 1.0).unwrap(), Engine::Native).unwrap();
        SecretKey::generate(&context).unwrap()
    }

    /// A key with one polynomial replaced by these coefficients. Only the first polynomial can keep the seed.
    fn forged(context: &Context, key: &Handle, poly: usize, coefficient: fn(usize) -> u64) -> Handle {
        let mut residues = key.get::<Residues>().unwrap().clone();
        residues.seed = residues.seed.filter(|_| poly == 0);
        for (row, &q) in residues.polys[poly].iter_mut().zip(context.parameters().primes()) {
            *row = Row::copy_of(&(0..row.len()).map(|i| coefficient(i) % q).collect::<Vec<_>>());
            Prime::new(q, row.len(), context.kernel()).unwrap().forward(row);
        }
        Handle::new(residues)
    }

    fn sent(key: &PublicKey) -> Result<PublicKey> {
        PublicKey::from_bytes(&key.to_bytes().unwrap(), key.context())
    }

    #[test]
    fn a_constant_sparse_or_small_polynomial_is_refused_with_or_without_a_seed() {
        let honest = secret().public_key().unwrap();
        let shapes: [fn(usize) -> u64; 5] = [
            |_| 0,
            |i| if i == 0 { 1 << 20 } else { 0 },
            |i| if i % 64 == 5 { 0x9e37_79b9_7f4a * i as u64 } else { 0 },
            |i| (i * i * 7919 % 41) as u64,
            |i| (i * i * 7919 % 3) as u64 * 0x9e37_79b9_7f4a,
        ];
        for (poly, shape) in [0, 1].into_iter().flat_map(|poly| shapes.map(|shape| (poly, shape))) {
            let handle = forged(&honest.context, &honest.handle, poly, shape);
            let error =
                sent(&PublicKey { handle, id: KeyId::random().unwrap(), ..honest.clone() }).unwrap_err();
            assert!(error.to_string().contains("degenerate"), "{error}");
        }
    }

    #[test]
    fn a_degenerate_switching_key_is_refused() {
        let mut keys = secret().evaluation_keys(&KeySet::new().products()).unwrap();
        keys.vet().unwrap();
        let key = forged(&keys.public.context, &keys.switching[&Purpose::Relinearise], 0, |_| 0);
        keys.switching = std::sync::Arc::new([(Purpose::Relinearise, key)].into());
        assert!(keys.vet().unwrap_err().to_string().contains("degenerate"));
    }

    #[test]
    fn an_unseeded_key_works_with_a_warning() {
        let honest = secret().public_key().unwrap();
        assert_eq!(sent(&honest).unwrap().warning(), None);
        let residues = Residues { seed: None, ..honest.handle.get::<Residues>().unwrap().clone() };
        let unseeded = sent(&PublicKey { handle: Handle::new(residues), ..honest }).unwrap();
        assert!(unseeded.warning().unwrap().contains("seed"));
    }

    #[test]
    fn an_id_names_one_public_key() {
        let (ours, scratch) = (secret(), tempfile::tempdir().unwrap());
        let error = sent(&PublicKey { id: ours.id(), ..secret().public_key().unwrap() }).unwrap_err();
        assert!(error.to_string().contains("replaced"), "{error}");

        ours.save(scratch.path().join("secret")).unwrap();
        for engine in Engine::available() {
            let again = SecretKey::load(scratch.path().join("secret"), engine).unwrap();
            assert_eq!(sent(&again.public_key().unwrap()).unwrap().id(), ours.id());
        }
    }

    /// A stored secret key makes its public key anew, so the way that it does so must never change.
    #[test]
    fn a_stored_secret_gives_the_same_public_key_in_every_release() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/golden/v1/keys/folder/secret.key");
        let public = SecretKey::load(path, Engine::Native).unwrap().public_key().unwrap();
        assert_eq!(
            KeyId::of(&public.context, &public.handle).unwrap().to_string(),
            "6433ecec7077217f9bcb5d175a256a01"
        );
    }
}
