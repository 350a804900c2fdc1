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

impl Error {
    pub(crate) fn at(place: &str, reason: impl ToString) -> Self {
        Self::Input { place: place.to_owned(), reason: reason.to_string() }
    }
}
