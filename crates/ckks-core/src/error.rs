//! Everything that can go wrong.

use crate::KeyId;
use crate::wire::Fault;

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation was refused. Match on the variants: the wording of their messages may change.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are the numbers of the message")]
pub enum Error {
    /// The sizes make no parameters, or not ones that can do what was asked.
    #[error("invalid parameters: {0}")]
    Parameters(String),

    /// The modulus is too large for its ring, at the security asked for.
    #[error(
        "a modulus of {log_qp} bits on a ring of {ring} is not secure: {security} bits of security allow at \
         most {bound}; {}", match .ring_needed {
            Some(ring) => format!("use a ring of {ring}, or fewer or smaller primes"),
            None => "no ring is large enough, so use fewer or smaller primes".into(),
        }
    )]
    #[non_exhaustive]
    Insecure { ring: usize, log_qp: u32, security: u32, bound: u32, ring_needed: Option<usize> },

    /// A value is NaN or infinite.
    #[error("the value at position {position} is {value:e}; only finite numbers can be encoded")]
    #[non_exhaustive]
    NotFinite { position: usize, value: f64 },

    /// A value is larger than the bound that was declared for it.
    #[error(
        "the value at position {position} has magnitude {value:e}, past the declared bound {bound:e}; \
         declare a larger bound"
    )]
    #[non_exhaustive]
    PastBound { position: usize, value: f64, bound: f64 },

    /// The result might not fit its modulus.
    #[error(
        "the result can reach {bound:.3e}, but the range at level {level} is only ±{capacity:.3e}; scale the \
         inputs down, declare tighter bounds, or use wider base primes"
    )]
    #[non_exhaustive]
    Range { bound: f64, capacity: f64, level: usize },

    /// A product has no level left.
    #[error(
        "this step needs 1 level and 0 are left: the circuit needs a depth of at least {needed}, and the \
         parameters have {available}; use deeper parameters, or keep the inputs at a higher level"
    )]
    #[non_exhaustive]
    Depth { needed: usize, available: usize },

    /// The planner found no scale that meets the tolerance.
    #[error(
        "the error would be {error:.1e} even at the widest scale, and {tolerance:.1e} is allowed; ask for less precision"
    )]
    #[non_exhaustive]
    Imprecise { error: f64, tolerance: f64 },

    /// The planner found no ring with enough levels.
    #[error("the circuit takes {}, and no ring carries more than {can_have} of them; simplify it, or allow bootstrapping", match .depth {
        Some(depth) => format!("{depth} levels of {scale_bits} bits"),
        None => "too many levels".into(),
    })]
    #[non_exhaustive]
    TooDeep { depth: Option<usize>, scale_bits: u32, can_have: usize },

    /// A formula can be had only with bootstrapping.
    #[error(
        "no ring is deep enough for this formula, but it can be had with {bootstraps} bootstraps; simplify it, or \
         allow bootstrapping, as `tacit plan --bootstrap` does"
    )]
    #[non_exhaustive]
    NeedsBootstrapping { bootstraps: u64 },

    /// A formula cannot be had at the precision asked for.
    #[error("no ring gives {bits} bits for this formula; {}", match .can_have {
        0 => cause.clone(),
        can_have => format!("the most that can be had is {can_have}"),
    })]
    #[non_exhaustive]
    Unattainable { bits: f64, can_have: u32, cause: String },

    /// A value of a formula is too near zero for the function that is taken of it.
    #[error("`{term}` holds its precision only where what it is taken of is 0 or at least {holds_from:.3e} in size, and {} nearer to zero; narrow the gap with more gap bits", match .row {
        Some(row) => format!("row {} is", row + 1),
        None => "here it is".into(),
    })]
    #[non_exhaustive]
    NearZero { term: String, row: Option<usize>, holds_from: f64 },

    /// Any other argument that cannot be used.
    #[error("{0}")]
    Argument(String),

    /// The evaluator lacks a key.
    #[error("the evaluation keys have no key for {purpose}; make them with {remedy}")]
    #[non_exhaustive]
    MissingKey { purpose: String, remedy: String },

    /// An operand is under another key.
    #[error(
        "this was made under key {made_under}, and this is key {given}; use the keys that it was made with"
    )]
    #[non_exhaustive]
    WrongKey { made_under: KeyId, given: KeyId },

    /// An operand has other parameters, or another engine.
    #[error("the operands were made with different parameters or engines; make them all in one context")]
    WrongContext,

    /// A decrypted value is outside its bound.
    #[error(
        "slot {position} decrypts outside the bound {bound:e} that the result should keep, so it is no result; \
         a bound was assumed wrongly, or the ciphertext was altered"
    )]
    #[non_exhaustive]
    Implausible { position: usize, bound: f64 },

    /// The noise is as large as the result.
    #[error(
        "noise of about {noise:.3e} has drowned a result of at most {bound:.3e}; use a larger scale, level \
         primes as wide as the scale, and a special prime as wide as any other"
    )]
    #[non_exhaustive]
    Drowned { noise: f64, bound: f64 },

    /// Rounding away the noise has left no digit of the result.
    #[error(
        "rounding has erased the result: its noise allows only multiples of {step:.3e}, and its bound is \
         {bound:.3e}; declare bounds nearer the values, bring the values nearer 1, or use a larger scale"
    )]
    #[non_exhaustive]
    Erased { step: f64, bound: f64 },

    /// The work would not fit in the memory that is free. The sizes are in bytes.
    #[error(
        "the keys, tables or data need {:.1} GB of memory, and {:.1} GB is free; use fewer levels, rotations or \
         rows, or a larger machine", *.needed as f64 / 1e9, *.available as f64 / 1e9
    )]
    #[non_exhaustive]
    Memory { needed: u64, available: u64 },

    /// This backend cannot do it.
    #[error("the {backend} backend {reason}")]
    #[non_exhaustive]
    Backend { backend: &'static str, reason: String },

    #[error("{0}")]
    #[doc(hidden)]
    Kernel(String),

    #[error("SEAL could not {action} (code {code:#x}); use the native backend")]
    #[doc(hidden)]
    Seal { action: &'static str, code: u32 },

    /// The operating system gave no random bytes.
    #[error("the operating system gave no random bytes ({0}); nothing can be encrypted without them")]
    Randomness(String),

    #[error("{place}: {reason}")]
    #[doc(hidden)]
    Tenseal { place: String, reason: String },

    /// The file or stream `name` cannot be read or written.
    #[error("{name}: {fault}")]
    #[non_exhaustive]
    Wire { name: String, fault: Fault },
}

impl Error {
    #[doc(hidden)]
    pub fn wrong_key(made_under: KeyId, given: KeyId) -> Self {
        Self::WrongKey { made_under, given }
    }
}
