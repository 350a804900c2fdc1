//! What can go wrong in an encryptor, or in federated averaging.

use crate::Scheme;

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something was refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error(transparent)]
    Ckks(#[from] ckks_core::Error),

    #[error(
        "there is no encryptor {0:?}; use fresh or pool or, with --allow-leaky, radix, radix-float, scan, full or nemesis"
    )]
    UnknownEncryptor(String),

    #[error(
        "the {0} encryptor lets anyone read the data without the key; use pool, or for research add --allow-leaky"
    )]
    Leaky(Scheme),

    #[error("the {scheme} encryptor {reason}")]
    #[non_exhaustive]
    Unfit { scheme: Scheme, reason: String },

    #[error("{place}: {reason}")]
    #[non_exhaustive]
    Input { place: String, reason: String },
}

impl Scheme {
    pub(crate) fn packs_no_batches(self) -> Error {
        self.unfit("takes single values, and this job packs batches; use fresh or pool")
    }

    pub(crate) fn unfit(self, reason: impl Into<String>) -> Error {
        unfit(self, reason)
    }
}

/// An [`Error::Unfit`] about `scheme`.
pub fn unfit(scheme: Scheme, reason: impl Into<String>) -> Error {
    Error::Unfit { scheme, reason: reason.into() }
}

/// An [`Error::Input`] about `place`.
pub fn bad_input(place: &str, reason: impl ToString) -> Error {
    Error::Input { place: place.to_owned(), reason: reason.to_string() }
}
