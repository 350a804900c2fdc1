//! The data that the scheme and a backend exchange.

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;

use ckks_ring::{Modulus, Row};

use crate::parameters::bootstrap::SPARSE_PRIMES;
use crate::{Complex64, Error, Parameters, Result};

/// A key, plaintext or ciphertext in one backend's own form. Clones share it.
#[derive(Clone, Debug)]
pub struct Handle(Arc<dyn Any + Send + Sync>);

impl Handle {
    pub(crate) fn new(object: impl Any + Send + Sync) -> Self {
        Self(Arc::new(object))
    }

    pub(crate) fn get<T: Any>(&self) -> Result<&T> {
        self.0.downcast_ref().ok_or(Error::WrongContext)
    }

    pub(crate) fn into_shared<T: Any + Send + Sync>(self) -> Result<Arc<T>> {
        self.0.downcast().map_err(|_| Error::WrongContext)
    }
}

/// A polynomial in RNS form: one row in NTT form for each prime, from the first prime on.
pub(crate) type Poly = Vec<Row>;

/// Polynomials in NTT form, with SEAL's conventions.
#[derive(Clone, Debug)]
pub struct Residues {
    pub(crate) polys: Vec<Poly>,
    /// The seed that the polynomials at odd positions were expanded from, while they are unchanged.
    pub(crate) seed: Option<[u8; 32]>,
}

/// The kind of object that a set of residues holds, which fixes its size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Two polynomials over the primes of its level.
    Ciphertext,
    /// Two polynomials over the data primes and the first special one.
    PublicKey,
    /// Two polynomials for each digit, over all primes.
    SwitchingKey(Purpose),
    /// One polynomial over all primes.
    SecretKey,
}

/// What a switching key is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    /// The relinearisation key: from the square of the secret to the secret.
    Relinearise,
    /// A Galois key: from the secret's image under `X -> X^element`.
    Automorphism(usize),
    /// From the secret to the sparse one of bootstrapping: one digit, over the first two primes.
    ToSparse,
    /// Back from that sparse secret: one digit, over the primes of a public key.
    FromSparse,
    /// The part of a Galois key that a ciphertext on so many primes uses: their digits, over their extended basis.
    Trimmed(usize, usize),
    /// Back from the sparse secret's image under a Galois element: one digit, over the data primes and the last special one.
    Raising(usize),
    /// The outer ring's relinearisation key, under a secret of its own.
    OuterRelinearise,
    /// One of its trimmed keys.
    OuterTrimmed(usize, usize),
    /// From the even or the odd coefficients of that secret.
    FromOuter(usize),
}

impl Purpose {
    /// What a key of the outer ring is called among those of the inner one.
    pub(crate) fn outside(self, outer: &Parameters) -> Self {
        match self {
            Self::Relinearise => Self::OuterRelinearise,
            Self::Automorphism(element) => Self::OuterTrimmed(element, outer.data_primes()),
            Self::Trimmed(element, primes) => Self::OuterTrimmed(element, primes),
            other => other,
        }
    }

    /// What it is called in the outer ring, if that is where nested parameters have it.
    pub(crate) fn in_outer(self) -> Option<Self> {
        match self {
            Self::OuterRelinearise => Some(Self::Relinearise),
            Self::OuterTrimmed(element, primes) => Some(Self::Trimmed(element, primes)),
            Self::Raising(_) => Some(self),
            _ => None,
        }
    }

    /// Whether making it takes the passing secrets of bootstrapping.
    pub(crate) fn is_passing(self) -> bool {
        !matches!(self, Self::Relinearise | Self::Automorphism(_) | Self::Trimmed(..))
    }
}

#[derive(Clone)]
pub(crate) enum Slots<'a> {
    Real(Cow<'a, [f64]>),
    Complex(Cow<'a, [Complex64]>),
}

impl Slots<'_> {
    pub fn len(&self) -> usize {
        match self {
            Self::Real(values) => values.len(),
            Self::Complex(values) => values.len(),
        }
    }

    /// The value at `index`, or zero past the end.
    #[inline]
    pub fn get(&self, index: usize) -> Complex64 {
        match self {
            Self::Real(values) => values.get(index).map(Complex64::from),
            Self::Complex(values) => values.get(index).copied(),
        }
        .unwrap_or_default()
    }

    pub fn to_static(&self) -> Slots<'static> {
        match self {
            Self::Real(values) => Slots::Real(values.to_vec().into()),
            Self::Complex(values) => Slots::Complex(values.to_vec().into()),
        }
    }
}

/// Checked values, and the scale and primes to encode them at.
pub struct Message<'a> {
    pub(crate) values: &'a Slots<'a>,
    /// The values are padded with zeros to this power of two, and repeated around the ring.
    pub(crate) slots: usize,
    pub(crate) bound: f64,
    pub(crate) scale: f64,
    pub(crate) primes: usize,
}

impl Message<'_> {
    #[inline]
    pub(crate) fn slot(&self, index: usize) -> Complex64 {
        self.values.get(index & (self.slots - 1))
    }
}

/// The degree of the subring in which values that repeat after `slots` are encoded.
pub(crate) fn subring(slots: usize, ring: usize) -> usize {
    (2 * slots).max(ckks_ring::Embedding::LEAST_DEGREE).min(ring)
}

/// The parameters of an object's ring, how many polynomials it has, and the numbers of its primes at most.
pub(crate) fn extent(parameters: &Parameters, role: Role) -> (&Parameters, usize, Vec<usize>) {
    if let (Role::SwitchingKey(purpose), Some(outer)) = (role, &parameters.outer)
        && let Some(purpose) = purpose.in_outer()
    {
        return extent(outer, Role::SwitchingKey(purpose));
    }
    let first = |count: usize| Vec::from_iter(0..count);
    let (polys, primes) = match role {
        Role::Ciphertext => (2, first(parameters.primes_at(parameters.top_level()))),
        Role::SwitchingKey(Purpose::ToSparse) => (2, first(SPARSE_PRIMES)),
        Role::PublicKey | Role::SwitchingKey(Purpose::FromSparse) => {
            (2, first(parameters.public_key_primes()))
        }
        Role::SwitchingKey(Purpose::Raising(_)) => (2, parameters.raising_basis()),
        Role::SwitchingKey(Purpose::Trimmed(_, primes)) => {
            (2 * primes.div_ceil(parameters.digit_primes), parameters.basis(primes, false))
        }
        Role::SwitchingKey(_) => (2 * parameters.digits(), first(parameters.primes().len())),
        Role::SecretKey => (1, first(parameters.primes().len())),
    };
    (parameters, polys, primes)
}

/// The most bytes that an object takes once it is unpacked and expanded from its seed.
pub(crate) fn memory_bytes(parameters: &Parameters, role: Role) -> usize {
    let (parameters, polys, primes) = extent(parameters, role);
    polys * primes.len() * parameters.ring() * size_of::<u64>()
}

/// The most bytes that all its polynomials take, with their residues bit-packed.
pub(crate) fn packed_bytes(parameters: &Parameters, role: Role) -> usize {
    let (parameters, polys, primes) = extent(parameters, role);
    let bits: u32 = primes.iter().map(|&i| Modulus(parameters.primes()[i]).bits()).sum();
    polys * bits as usize * parameters.ring() / 8
}
