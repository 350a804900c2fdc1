//! The operations that touch a secret: encoding, encryption, key generation and decryption.

use ckks_ring::{Embedding, Lift, Row};

use super::{Native, transposed};
use crate::backend::random::{Sampler, derived_key, random_bytes, uniform};
use crate::backend::{Handle, Message, Poly, Purpose, Residues, Role, Slots, extent};
use crate::{Error, Result};

impl Native {
    pub(super) fn sampler(&self) -> Result<Sampler> {
        Sampler::new(self.parameters.ring(), self.kernel)
    }

    pub(super) fn embedding(&self) -> &Embedding {
        self.embedding_of(self.parameters.ring())
    }

    pub(super) fn embedding_of(&self, degree: usize) -> &Embedding {
        self.embeddings[degree.ilog2() as usize].get_or_init(|| Embedding::new(degree, self.kernel))
    }

    /// The integer polynomial whose slots are nearest to the scaled values.
    pub(super) fn encode_lift(&self, message: &Message<'_>) -> Lift {
        if message.values.len() == 0 {
            return Lift::default();
        }
        let coefficients = self.embedding().coefficients(|j| message.slot(j), message.scale);
        // No coefficient is larger than the largest slot.
        Lift::from_reals(coefficients, message.bound * message.scale, self.kernel)
    }

    pub(super) fn plus_message(&self, poly: &Poly, message: &Message<'_>) -> Poly {
        if message.slots == 1 && matches!(message.values, Slots::Real(_)) {
            // One real value in every slot is a constant polynomial, whose NTT is itself in every place.
            let value = message.slot(0).re * message.scale;
            let bound = message.bound * message.scale;
            return self.each(message.primes, |i| {
                let prime = &self.primes[i];
                prime.combine(&[prime.term(&poly[i], 1)], Lift::residue_of_secret(value, bound, prime))
            });
        }
        let plain = self.encode_lift(message);
        self.each(message.primes, |i| self.primes[i].add(&poly[i], &plain.residues(&self.primes[i]).secret()))
    }

    /// RLWE encryption: for each `m` of `messages`, the pair `(m + extra - a s, a)` with a seeded uniform `a`.
    /// `extra` is called with the index of the pair and the index of the prime.
    pub(super) fn encrypt_symmetric(
        &self,
        secret: &Poly,
        seed: [u8; 32],
        primes: impl IntoIterator<Item = usize>,
        messages: Vec<Lift>,
        extra: impl Fn(usize, usize) -> Option<Row> + Sync,
    ) -> Result<Handle> {
        let zero = Row::zeroed(self.parameters.ring());
        let primes = Vec::from_iter(primes);
        let pair = |(number, message): (usize, Lift)| {
            let message = -message;
            transposed(self.map(primes.clone(), 1, |i| {
                let prime = &self.primes[i];
                let a = uniform(&seed, 2 * number + 1, i, prime.modulus().0, prime.degree());
                // Without `extra` the row ends as `-b`, which is public, so it needs no wiping.
                let mut minus_b = message.residues(prime);
                let extra = extra(number, i);
                minus_b.set_secret(extra.is_some());
                prime.add_dot(&mut minus_b, &[(&a, &secret[i])]);
                [prime.sub(extra.as_ref().unwrap_or(&zero), &minus_b), a]
            }))
        };
        let polys = messages.into_iter().enumerate().flat_map(pair).collect();
        Ok(Handle::new(Residues { polys, seed: Some(seed) }))
    }

    /// An encryption of zero whose seed and noise are hashes of the secret, so that a secret has one public key.
    pub(super) fn make_public_key(&self, secret: &Poly) -> Result<Handle> {
        let seed = *derived_key("the seed of a public key", &secret[0]);
        let noise_key = derived_key("the noise of a public key", &secret[0]);
        let noise = Sampler::keyed(&noise_key, self.parameters.ring(), self.kernel).noise();
        self.encrypt_symmetric(secret, seed, 0..self.parameters.public_key_primes(), vec![noise], |_, _| None)
    }

    /// A relinearisation key or a Galois key.
    pub(super) fn make_switching_key(&self, secret: &Poly, purpose: Purpose) -> Result<Handle> {
        match purpose {
            Purpose::Automorphism(element) | Purpose::Trimmed(element, _) => {
                self.hybrid_key(secret, purpose, |i| self.permutation(element).apply(&secret[i]))
            }
            Purpose::Relinearise => {
                self.hybrid_key(secret, purpose, |i| self.primes[i].dot(&[(&secret[i], &secret[i])]))
            }
            _ => Err(Error::WrongContext),
        }
    }

    /// For each digit, it encrypts `P` times the secret whose rows `source` gives modulo that digit's primes, and zero
    /// modulo all others.
    pub(super) fn hybrid_key(
        &self,
        secret: &Poly,
        purpose: Purpose,
        source: impl Fn(usize) -> Row + Sync,
    ) -> Result<Handle> {
        let mut sampler = self.sampler()?;
        let (parameters, polys, primes) = extent(&self.parameters, Role::SwitchingKey(purpose));
        let noises = (0..polys / 2).map(|_| sampler.noise()).collect();
        self.encrypt_symmetric(secret, random_bytes()?, primes, noises, |digit, i| {
            (i < parameters.data_primes() && i / parameters.digit_primes == digit).then(|| {
                let prime = &self.primes[i];
                let special = prime.modulus().product(parameters.special().iter().copied());
                prime.combine(&[prime.term(&source(i).secret(), special)], 0).secret()
            })
        })
    }

    /// `(u b + e0 + m, u a + e1)`. With a special prime `p`, it encrypts `p m` modulo `p Q` and
    /// divides by `p` (ModDown), which leaves only the noise of rounding.
    pub(super) fn encrypt_with_public_key(&self, key: &[Poly], plain: Lift, primes: usize) -> Result<Handle> {
        let mut sampler = self.sampler()?;
        let ephemeral = sampler.ternary();
        let last = self.parameters.data_primes();
        let special = self.primes.get(last).map(|special| (special, ephemeral.residues(special).secret()));
        let divisor = special.as_ref().map_or(1, |(special, _)| special.modulus().0);
        let [first, second] = [0, 1].map(|k| {
            let noise = sampler.noise();
            let Some((special, ephemeral)) = &special else { return noise };
            let mut row = noise.residues(special).secret();
            special.add_dot(&mut row, &[(ephemeral, &key[k][last])]);
            noise + -Lift::from_residues(vec![(special, row)])
        });
        let addends = [first + plain.times(divisor), second];
        Ok(self.build(primes, |prime, i| {
            let inverse = prime.modulus().inv(divisor);
            let ephemeral = ephemeral.residues_times(prime, inverse).secret();
            [0, 1].map(|k| {
                let mut row = addends[k].residues_times(prime, inverse);
                prime.add_dot(&mut row, &[(&ephemeral, &key[k][i])]);
                row
            })
        }))
    }

    /// The coefficients of `c0 + c1 s`, as floats. The CRT rebuilds them from as few primes as hold the public
    /// bound `reach`, and from all if another prime disagrees. So the time shows only whether that bound was false.
    pub(super) fn decrypt_to_reals(&self, secret: &Poly, ciphertext: &[Poly], reach: f64) -> Result<Row> {
        let row = |i: usize| {
            let mut row = ciphertext[0][i].clone().secret();
            self.primes[i].add_dot(&mut row, &[(&ciphertext[1][i], &secret[i])]);
            row
        };
        let crt_lift = |count| {
            Lift::with_reals(self.each(count, |i| (&self.primes[i], row(i)))).ok_or(Error::WrongContext)
        };
        let primes = ciphertext[0].len();
        let moduli = self.parameters.primes();
        // One factor of 2 is for the sign, and one for a complex slot's two parts.
        let holds = |&count: &usize| moduli[..count].iter().map(|&q| q as f64).product::<f64>() > 4.0 * reach;
        let few = (1..primes).find(holds).unwrap_or(primes);
        let (lift, reals) = crt_lift(few)?;
        let differences = self.each(primes - few, |place| {
            let (got, want) = (lift.residues(&self.primes[few + place]).secret(), row(few + place));
            self.kernel.vectorise(
                #[inline(always)]
                || got.iter().zip(want.iter()).fold(0, |bits, (got, want)| bits | (got ^ want)),
            )
        });
        let agree = differences.into_iter().fold(0, |all, bits| all | bits) == 0;
        Ok(if agree { reals } else { crt_lift(primes)?.1 })
    }
}
