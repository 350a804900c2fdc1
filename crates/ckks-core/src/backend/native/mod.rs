//! Tacit's own engine. Every object is a set of [`Residues`].

mod encrypt;
mod linear;
mod nest;
mod raise;
mod switch;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use ckks_ring::{Automorphism, Embedding, Kernel, Pair, Prime, Row};

use super::random::random_bytes;
use super::{Backend, Handle, Message, Poly, Primitives, Purpose, Raising, Residues, Role, Schedule};
use crate::{Complex64, Error, Parameters, Result};

/// Below this many words of output, handing work to other threads costs more than it saves.
const PARALLEL_WORDS: usize = 1 << 17;

pub(crate) struct Native {
    parameters: Parameters,
    kernel: Kernel,
    primes: Vec<Prime>,
    /// For the ring and each subring, by the logarithm of its degree.
    embeddings: [OnceLock<Embedding>; 32],
    permutations: Mutex<HashMap<usize, Arc<Automorphism>>>,
    outer: Option<Arc<Self>>,
}

impl Native {
    pub fn new(parameters: Parameters, kernel: Kernel) -> Result<Self> {
        let prime = |&q| Prime::new(q, parameters.ring(), kernel);
        let primes = parameters.primes().iter().map(prime).collect::<Option<_>>();
        let primes = primes.ok_or_else(|| Error::Parameters("a prime has no NTT on this ring".into()))?;
        let outer = parameters
            .outer
            .as_deref()
            .map(|outer| Self::new(outer.clone(), kernel))
            .transpose()?
            .map(Arc::new);
        Ok(Self {
            parameters,
            kernel,
            primes,
            embeddings: <_>::default(),
            permutations: Mutex::default(),
            outer,
        })
    }

    /// `work(0)` to `work(count - 1)`, in parallel if the work is large enough. Each makes about a row.
    fn each<T: Send>(&self, count: usize, work: impl Fn(usize) -> T + Sync + Send) -> Vec<T> {
        self.map((0..count).collect(), 1, work)
    }

    /// `work` on each item, in parallel if the work is large enough. Each makes about `rows` rows.
    fn map<I: Send, T: Send>(
        &self,
        items: Vec<I>,
        rows: usize,
        work: impl Fn(I) -> T + Sync + Send,
    ) -> Vec<T> {
        if items.len() * rows * self.parameters.ring() >= PARALLEL_WORDS && rayon::current_num_threads() > 1 {
            fan_out::map(items, work)
        } else {
            items.into_iter().map(work).collect()
        }
    }

    /// An object whose rows at prime number `i` are `rows(prime, i)`.
    fn build<const POLYS: usize>(
        &self,
        primes: usize,
        rows: impl Fn(&Prime, usize) -> [Row; POLYS] + Sync,
    ) -> Handle {
        unseeded(transposed(self.each(primes, |i| rows(&self.primes[i], i))))
    }

    /// Calls `update` on the rows of `sum` at each prime, in place unless `sum` is shared.
    fn update(&self, sum: Handle, update: impl Fn(&Prime, usize, &mut [&mut Row]) + Sync) -> Result<Handle> {
        let mut polys = Arc::unwrap_or_clone(sum.into_shared::<Residues>()?).polys;
        let mut by_prime: Vec<Vec<&mut Row>> = polys[0].iter().map(|_| Vec::new()).collect();
        for (i, row) in polys.iter_mut().flat_map(|poly| poly.iter_mut().enumerate()) {
            by_prime[i].push(row);
        }
        self.map(by_prime.into_iter().enumerate().collect(), 1, |(i, mut rows)| {
            update(&self.primes[i], i, &mut rows)
        });
        Ok(unseeded(polys))
    }
}

fn polys(object: &Handle) -> Result<&[Poly]> {
    Ok(&object.get::<Residues>()?.polys)
}

fn unseeded(polys: Vec<Poly>) -> Handle {
    Handle::new(Residues { polys, seed: None })
}

/// From rows by prime to rows by polynomial.
fn transposed<const POLYS: usize>(by_prime: Vec<[Row; POLYS]>) -> Vec<Poly> {
    let mut polys: Vec<Poly> = (0..POLYS).map(|_| Vec::with_capacity(by_prime.len())).collect();
    for rows in by_prime {
        polys.iter_mut().zip(rows).for_each(|(poly, row)| poly.push(row));
    }
    polys
}

impl Backend for Native {
    fn name(&self) -> &'static str {
        "native"
    }

    fn kernel(&self) -> &'static str {
        self.kernel.name()
    }
}

impl Primitives for Native {
    fn secret_key(&self) -> Result<Handle> {
        let secret = self.sampler()?.ternary();
        Ok(self.build(self.primes.len(), |prime, _| [secret.residues(prime).secret()]))
    }

    fn public_key(&self, secret: &Handle) -> Result<Handle> {
        self.make_public_key(&polys(secret)?[0])
    }

    fn switching_key(&self, secret: &Handle, purpose: Purpose) -> Result<Handle> {
        self.make_switching_key(&polys(secret)?[0], purpose)
    }

    fn encode(&self, message: &Message<'_>) -> Result<Handle> {
        let plain = self.encode_lift(message);
        Ok(self.build(message.primes, |prime, _| [plain.residues(prime)]))
    }

    fn encrypt_secret(&self, secret: &Handle, message: &Message<'_>) -> Result<Handle> {
        let noisy = self.encode_lift(message) + self.sampler()?.noise();
        self.encrypt_symmetric(&polys(secret)?[0], random_bytes()?, 0..message.primes, vec![noisy], |_, _| {
            None
        })
    }

    fn encrypt_public(&self, public: &Handle, message: &Message<'_>) -> Result<Handle> {
        self.encrypt_with_public_key(polys(public)?, self.encode_lift(message), message.primes)
    }

    fn decrypt(
        &self,
        secret: &Handle,
        a: &Handle,
        scale: f64,
        reach: f64,
        count: usize,
    ) -> Result<Vec<Complex64>> {
        // No coefficient is larger than the largest slot.
        Ok(self.embedding().slots(
            &self.decrypt_to_reals(&polys(secret)?[0], polys(a)?, reach * scale)?,
            scale,
            count,
        ))
    }

    fn decrypt_coefficients(&self, secret: &Handle, a: &Handle) -> Result<Vec<f64>> {
        Ok(self.decrypt_to_reals(&polys(secret)?[0], polys(a)?, f64::INFINITY)?.reals().to_vec())
    }

    fn add(&self, a: &Handle, b: &Handle) -> Result<Handle> {
        let sum = |(a, b): (&Poly, &Poly)| self.each(a.len(), |i| self.primes[i].add(&a[i], &b[i]));
        Ok(unseeded(polys(a)?.iter().zip(polys(b)?).map(sum).collect()))
    }

    fn sub(&self, a: &Handle, b: &Handle) -> Result<Handle> {
        let (a, b) = (polys(a)?, polys(b)?);
        Ok(self.build(a[0].len(), |prime, i| [0, 1].map(|k| prime.sub(&a[k][i], &b[k][i]))))
    }

    fn negate(&self, a: &Handle) -> Result<Handle> {
        let a = polys(a)?;
        let zero = Row::zeroed(self.parameters.ring());
        Ok(self.build(a[0].len(), |prime, i| [0, 1].map(|k| prime.sub(&zero, &a[k][i]))))
    }

    fn add_plain(&self, a: &Handle, plain: &Handle) -> Result<Handle> {
        let (a, plain) = (polys(a)?, &polys(plain)?[0]);
        Ok(self.build(a[0].len(), |prime, i| [prime.add(&a[0][i], &plain[i]), a[1][i].clone()]))
    }

    fn add_constant(&self, a: &Handle, constant: f64) -> Result<Handle> {
        let a = polys(a)?;
        Ok(self.build(a[0].len(), |prime, i| {
            [prime.combine(&[prime.term(&a[0][i], 1)], prime.modulus().residue_of(constant)), a[1][i].clone()]
        }))
    }

    fn mul_plain(&self, a: &Handle, plain: &Handle) -> Result<Handle> {
        let (a, plain) = (polys(a)?, &polys(plain)?[0]);
        Ok(self.build(a[0].len(), |prime, i| prime.dots([0, 1].map(|k| vec![(&a[k][i][..], &plain[i][..])]))))
    }

    fn mul_constant(&self, a: &Handle, constant: f64) -> Result<Handle> {
        self.weighted_sum(&[(a, constant)], polys(a)?[0].len())
    }

    fn tensor(&self, a: &Handle, b: &Handle) -> Result<Handle> {
        let (a, b) = (polys(a)?, polys(b)?);
        Ok(self.build(a[0].len(), |prime, i| prime.dots([0, 1, 2].map(|k| tensor_pairs(a, b, k, i)))))
    }

    fn relinearise(&self, a: &Handle, key: &Handle) -> Result<Handle> {
        let a = polys(a)?;
        Ok(self.key_switch(&a[2], polys(key)?, &a[..2], false))
    }

    fn rescale(&self, a: &Handle) -> Result<Handle> {
        Ok(self.divide_by_last_prime(polys(a)?))
    }

    fn truncate(&self, a: &Handle, primes: usize) -> Result<Handle> {
        let Residues { polys, seed } = a.get()?;
        if polys[0].len() == primes {
            return Ok(a.clone());
        }
        let polys = polys.iter().map(|poly| poly[..primes].to_vec()).collect();
        Ok(Handle::new(Residues { polys, seed: *seed }))
    }

    fn automorphism(&self, a: &Handle, element: usize, key: &Handle) -> Result<Handle> {
        let a = polys(a)?;
        let permutation = self.permutation(element);
        let image = transposed(self.each(a[0].len(), |i| [0, 1].map(|k| permutation.apply(&a[k][i]))));
        Ok(self.key_switch(&image[1], polys(key)?, &image[..1], false))
    }

    fn is_transparent(&self, a: &Handle) -> Result<bool> {
        Ok(polys(a)?[1].iter().any(|row| row.iter().all(|&word| word == 0)))
    }

    fn export(&self, object: &Handle, _: Role) -> Result<Arc<Residues>> {
        object.clone().into_shared()
    }

    fn import(&self, residues: Residues, _: Role) -> Result<Handle> {
        Ok(Handle::new(residues))
    }

    fn add_message(&self, mut a: Residues, message: &Message<'_>) -> Result<Handle> {
        a.polys[0] = self.plus_message(&a.polys[0], message);
        Ok(Handle::new(a))
    }

    fn add_into(&self, sum: Handle, a: &Handle) -> Result<Handle> {
        let a = polys(a)?;
        self.update(sum, |prime, i, rows| {
            rows.iter_mut().zip(a).for_each(|(row, a)| prime.add_assign(row, &a[i]))
        })
    }

    fn add_tensor(&self, sum: Handle, a: &Handle, b: &Handle) -> Result<Handle> {
        let (a, b) = (polys(a)?, polys(b)?);
        self.update(sum, |prime, i, rows| {
            rows.iter_mut().enumerate().for_each(|(k, row)| prime.add_dot(row, &tensor_pairs(a, b, k, i)));
        })
    }

    fn add_plain_product(&self, sum: Handle, a: &Handle, plain: &Handle) -> Result<Handle> {
        let (a, plain) = (polys(a)?, &polys(plain)?[0]);
        self.update(sum, |prime, i, rows| {
            rows.iter_mut().zip(a).for_each(|(row, a)| prime.add_dot(row, &[(&a[i], &plain[i])]));
        })
    }

    fn weighted_sum(&self, terms: &[(&Handle, f64)], primes: usize) -> Result<Handle> {
        let terms =
            terms.iter().map(|&(a, constant)| Ok((polys(a)?, constant))).collect::<Result<Vec<_>>>()?;
        Ok(self.build(primes, |prime, i| {
            [0, 1].map(|k| {
                let terms = terms
                    .iter()
                    .map(|&(a, constant)| prime.term(&a[k][i], prime.modulus().residue_of(constant)));
                prime.combine(&terms.collect::<Vec<_>>(), 0)
            })
        }))
    }

    fn relinearise_rescale(&self, a: &Handle, key: &Handle) -> Result<Handle> {
        let a = polys(a)?;
        Ok(self.key_switch(&a[2], polys(key)?, &a[..2], true))
    }

    fn sum_of_products(
        &self,
        pairs: &[[&Handle; 2]],
        addend: Option<&Handle>,
        primes: usize,
        key: &Handle,
    ) -> Result<Handle> {
        let pairs = pairs.iter().map(|[a, b]| Ok((polys(a)?, polys(b)?))).collect::<Result<Vec<_>>>()?;
        let addend = addend.map(polys).transpose()?.unwrap_or_default();
        let sum = transposed(self.each(primes, |i| {
            let products = |k| pairs.iter().flat_map(|&(a, b)| tensor_pairs(a, b, k, i)).collect();
            let mut rows = self.primes[i].dots([0, 1, 2].map(products));
            rows.iter_mut().zip(addend).for_each(|(row, poly)| self.primes[i].add_assign(row, &poly[i]));
            rows
        }));
        Ok(self.key_switch(&sum[2], polys(key)?, &sum[..2], true))
    }

    fn automorphisms(&self, a: &Handle, keys: &[(usize, Handle)]) -> Result<Vec<Handle>> {
        self.hoisted_automorphisms(polys(a)?, keys)
    }

    fn encode_diagonal(&self, message: &Message<'_>, keep: bool) -> Result<Handle> {
        Ok(self.diagonal(message, keep))
    }

    fn linear_map(&self, parts: &[(&Handle, &Schedule)]) -> Result<Handle> {
        self.double_hoisted(parts)
    }

    fn raising(&self) -> Result<&dyn Raising> {
        Ok(self)
    }
}

/// The products that make up the coefficient of `s^power` in `a * b`, at prime number `i`.
fn tensor_pairs<'a>(a: &'a [Poly], b: &'a [Poly], power: usize, i: usize) -> Vec<Pair<'a>> {
    (power.saturating_sub(1)..=power.min(1)).map(|k| (&a[k][i][..], &b[power - k][i][..])).collect()
}
