//! CKKS homomorphic encryption that gives the right number or an error.
//!
//! Every input declares a bound on its magnitude. The [`Evaluator`] carries that bound, and an estimate
//! of the noise, through each operation; it manages scales and levels, and refuses a step whose result
//! could wrap around.
//!
//! ```
//! use ckks_core::{Context, Engine, Evaluator, KeySet, Parameters, SecretKey, Values};
//!
//! // The trusted side: two products deep, a scale of 2^40, results up to 1000.
//! let context = Context::new(Parameters::fitting(2, 40, 1000.0)?, Engine::Native)?;
//! let secret = SecretKey::generate(&context)?;
//! let keys = secret.evaluation_keys(&KeySet::new().products())?;
//! let x = secret.encrypt(&Values::new(&[1.0, 2.0, 3.0], 5.0))?;
//!
//! // The untrusted side: x^3 + x / 2.
//! let evaluator = Evaluator::new(keys);
//! let cube = evaluator.mul(&evaluator.square(&x)?, &x)?;
//! let result = evaluator.add(&cube, &evaluator.mul_scalar(&x, 0.5)?)?;
//!
//! for (got, want) in secret.decrypt(&result)?.into_iter().zip([1.5, 9.0, 28.5]) {
//!     assert!((got - want).abs() <= result.error_bound());
//! }
//! # Ok::<(), ckks_core::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | choose parameters | a [`Planner`], [`Parameters::fitting`], or a [`ParameterSpec`] by hand |
//! | compute a formula of columns | [`formula`] |
//! | apply a function | [`Function`], [`Chebyshev`] |
//! | encrypt more values than one ciphertext has slots | [`EncryptedVector`] |
//! | add up many products | [`Accumulator`], [`Evaluator::weighted_sum`] |
//! | multiply by a matrix | [`LinearMap`] |
//! | multiply two encrypted matrices | [`MatrixProduct`] |
//! | go deeper than the levels allow | [`Evaluator::bootstrap`] |
//! | learn which keys a circuit needs, and what it costs | [`DryRun`], [`cost`] |
//! | show a result to someone who has seen its ciphertext | [`Flooding`] |
//! | compute under a key that nobody holds | [`multiparty`] |
//! | store or send keys and ciphertexts | [`wire`] |
//!
//! What these pages show keeps working in later releases. Items that are hidden from them may change in any.

/// Returns an error with a formatted message unless the condition holds. The error is an [`Error::Argument`],
/// unless another constructor comes before the message.
macro_rules! ensure {
    ($condition:expr, $text:literal $($arguments:tt)*) => {
        ensure!($condition, $crate::Error::Argument, $text $($arguments)*)
    };
    ($condition:expr, $error:path, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($error(format!($($message)+)));
        }
    };
}

mod backend;
mod chebyshev;
mod ciphertext;
mod compact;
mod context;
pub mod cost;
pub mod danger;
mod dry_run;
mod error;
mod evaluator;
mod flooding;
pub mod formula;
mod fourier;
mod function;
mod gram;
mod grid;
mod integers;
#[doc(hidden)]
pub mod internal;
mod key_id;
mod keys;
mod linear;
mod matrix;
mod memory;
pub mod multiparty;
mod noise;
mod operation;
mod parameters;
mod plaintext;
mod planner;
mod scaling;
mod security;
mod shape;
mod tenseal;
mod vector;
mod wide;
pub mod wire;

pub use backend::Backend;
pub use chebyshev::Chebyshev;
pub use ciphertext::{Ciphertext, Totals};
pub use context::{Context, Engine};
pub use dry_run::DryRun;
pub use error::{Error, Result};
pub use evaluator::{Accumulator, Evaluator};
pub use flooding::Flooding;
pub use function::{Approximation, Function};
pub use key_id::KeyId;
pub use keys::{EvaluationKeys, KeySet, PublicKey, SecretKey};
pub use linear::LinearMap;
pub use matrix::{MatrixAlgorithm, MatrixProduct};
pub use noise::Approximate;
pub use num_complex::Complex64;
pub use parameters::{ParameterSpec, Parameters};
pub use plaintext::{Plaintext, Values};
pub use planner::{Outcome, Plan, Planner};
pub use scaling::Scaling;
pub use security::Security;
pub use vector::EncryptedVector;
