//! Choosing an encryptor by name, and what fits where.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use ckks_core::Blank;

use crate::{Encryptor, Error, Fresh, Key, Pool, Result, danger};

/// What a pool that is chosen by name may hold.
const POOL_BYTES: usize = 64 << 20;

/// The encryptors, by the names that `--encryptor` takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scheme {
    /// [`Fresh`].
    #[default]
    Fresh,
    /// [`Pool`].
    Pool,
    /// Rache, and iCHEETAH's radix cache. Leaks.
    Radix,
    /// Rache+, for fractions and negative numbers. Leaks.
    RadixFloat,
    /// iCHEETAH's cache of the values that occur. Leaks.
    Scan,
    /// iCHEETAH's cache of every possible value. Leaks.
    Full,
    /// Nemesis. Leaks.
    Nemesis,
}

impl Scheme {
    /// Every scheme, the safe ones first.
    pub const ALL: &[Self] =
        &[Self::Fresh, Self::Pool, Self::Radix, Self::RadixFloat, Self::Scan, Self::Full, Self::Nemesis];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Fresh => "fresh",
            Self::Pool => "pool",
            Self::Radix => "radix",
            Self::RadixFloat => "radix-float",
            Self::Scan => "scan",
            Self::Full => "full",
            Self::Nemesis => "nemesis",
        }
    }

    /// Whether its ciphertexts can be read without the key.
    pub fn leaks(self) -> bool {
        !matches!(self, Self::Fresh | Self::Pool)
    }

    /// Whether it can put many values in one ciphertext.
    pub fn takes_batches(self) -> bool {
        matches!(self, Self::Fresh | Self::Pool | Self::Nemesis)
    }

    /// How many levels it spends on encrypting, which the parameters must have to spare.
    #[doc(hidden)]
    pub fn levels(self) -> usize {
        usize::from(self == Self::Nemesis)
    }

    pub(crate) fn packs_no_batches(self) -> Error {
        self.unfit("takes single values, and this job packs batches; use fresh or pool")
    }
}

impl fmt::Display for Scheme {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Scheme {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|scheme| scheme.name() == name)
            .ok_or_else(|| Error::UnknownEncryptor(name.to_owned()))
    }
}

/// What an encryptor is about to be given, so that it can prepare.
#[derive(Clone, Debug)]
pub enum Workload<'a> {
    /// This many batches.
    Batches(usize),
    /// These values, one a ciphertext.
    Values {
        /// The values.
        values: &'a [f64],
        /// What they could be, such as 0 to 255.
        domain: RangeInclusive<i64>,
    },
}

/// A scheme that its user has agreed to. The default is [`Fresh`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Choice(pub(crate) Scheme);

impl Choice {
    /// Refuses a scheme that leaks; [`danger::allow_leaky`] does not.
    pub fn safe(scheme: Scheme) -> Result<Self> {
        if scheme.leaks() { Err(Error::Leaky(scheme)) } else { Ok(Self(scheme)) }
    }

    /// The scheme.
    pub fn scheme(self) -> Scheme {
        self.0
    }

    /// Builds the encryptor with its usual settings, or says why it does not fit `workload`.
    #[doc(hidden)]
    pub fn encryptor(self, key: Key, workload: &Workload<'_>) -> Result<Box<dyn Encryptor>> {
        let count = match workload {
            Workload::Batches(_) if !self.0.takes_batches() => return Err(self.0.packs_no_batches()),
            Workload::Batches(count) => *count,
            Workload::Values { values, .. } => values.len(),
        };
        match self.0 {
            Scheme::Fresh => Ok(Box::new(Fresh(key))),
            Scheme::Pool => {
                let bytes = count.saturating_mul(Blank::bytes(key.context())).min(POOL_BYTES);
                Ok(Box::new(Pool::new(key, bytes).refilling()))
            }
            leaky => danger::encryptor(leaky, key, workload),
        }
    }
}
