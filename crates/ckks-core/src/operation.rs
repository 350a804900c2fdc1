//! The primitives that a dry run counts and the cost model times.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// How often each operation runs, by the number of primes in its operands. Those on the outer ring of nested parameters
/// have the inner ring's data primes added to that number.
pub type Counts = BTreeMap<(Operation, usize), u64>;

/// A primitive that a dry run counts. A fused one is not counted as its parts too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "named after the methods of `Backend`")]
pub enum Operation {
    /// Building a context. Like the keys, it is counted at the number of data primes.
    Tables,
    SecretKey,
    PublicKey,
    /// Only where the circuit itself makes one: those of `DryRun::keys_used` are not counted.
    SwitchingKey,
    Encode,
    EncryptSecret,
    EncryptPublic,
    Decrypt,
    Add,
    AddInto,
    Negate,
    AddPlain,
    AddConstant,
    MulPlain,
    AddPlainProduct,
    /// Also the first term of a weighted sum.
    MulConstant,
    /// Each further term of a weighted sum.
    WeightedTerm,
    Tensor,
    AddTensor,
    Relinearise,
    RelineariseRescale,
    Rescale,
    Truncate,
    Automorphism,
    /// The digits that hoisted automorphisms, or the baby steps of a linear map, share. The cost model times
    /// this and all that follow only for a circuit that has one of them.
    Hoist,
    HoistedAutomorphism,
    EncodeDiagonal,
    /// From a diagonal's coefficients to its rows: once if it is kept, and otherwise at each use.
    ExpandDiagonal,
    /// What a linear map does once, rescaling included. Its steps and diagonals are counted beside it.
    LinearMap,
    BabyStep,
    GiantStep,
    MulDiagonal,
    /// One for each bootstrap, by the primes of its result. The rest of that circuit is counted as any other.
    Raise,
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

pub(crate) fn bootstraps(counts: &Counts) -> u64 {
    counts.iter().filter(|((operation, _), _)| *operation == Operation::Raise).map(|(_, count)| count).sum()
}
