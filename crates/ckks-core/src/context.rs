//! Parameters joined to the backend that computes with them.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use ckks_ring::Kernel;

use crate::backend::Backend;
use crate::backend::native::Native;
use crate::{Error, Parameters, Result};

/// A backend that encrypts for real.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Engine {
    /// Tacit's own, in Rust.
    #[default]
    Native,
    /// Microsoft SEAL. It needs the cargo feature `seal`, one special prime, and one prime a digit.
    Seal,
}

impl Engine {
    /// The engines in this build.
    pub fn available() -> Vec<Self> {
        if cfg!(feature = "seal") { vec![Self::Native, Self::Seal] } else { vec![Self::Native] }
    }

    /// Its name, which `from_str` reads.
    pub fn name(self) -> &'static str {
        match self {
            Self::Native => "native",
            Self::Seal => "seal",
        }
    }
}

impl FromStr for Engine {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "native" => Ok(Self::Native),
            "seal" if cfg!(feature = "seal") => Ok(Self::Seal),
            "seal" => Err(Error::Argument(NO_SEAL.into())),
            _ => Err(Error::Argument(format!("there is no backend {name:?}; use native or seal"))),
        }
    }
}

const NO_SEAL: &str = "this build has no seal backend; install cmake, g++, libclang-dev, libssl-dev and pkg-config, \
                       and build a release with the cargo feature `seal`";

/// What every key, plaintext and ciphertext belongs to. Clones are cheap and share their tables.
#[derive(Clone)]
pub struct Context {
    parameters: Arc<Parameters>,
    backend: Arc<dyn Backend>,
    kernel: Kernel,
}

impl Context {
    /// A context on `engine`. The environment variable `TACIT_KERNEL` can force its vector kernel.
    pub fn new(parameters: Parameters, engine: Engine) -> Result<Self> {
        if parameters.can_bootstrap() && engine != Engine::Native {
            return Err(crate::backend::cannot_bootstrap(engine.name()));
        }
        let backend: Arc<dyn Backend> = match engine {
            Engine::Native => Arc::new(Native::new(parameters.clone(), kernel()?)?),
            #[cfg(feature = "seal")]
            Engine::Seal => Arc::new(crate::backend::seal::Seal::new(parameters.clone(), kernel()?)?),
            #[cfg(not(feature = "seal"))]
            Engine::Seal => return Err(Error::Argument(NO_SEAL.into())),
        };
        Self::with_backend(parameters, backend)
    }

    pub(crate) fn with_backend(parameters: Parameters, backend: Arc<dyn Backend>) -> Result<Self> {
        Ok(Self { parameters: Arc::new(parameters), backend, kernel: kernel()? })
    }

    /// A context with the same primes and backend, whose levels and scales are those of `parameters`.
    pub(crate) fn viewed_as(&self, parameters: Parameters) -> Self {
        Self { parameters: Arc::new(parameters), ..self.clone() }
    }

    /// That of the outer ring, if the parameters are nested.
    pub(crate) fn outer(&self) -> Option<Self> {
        let (parameters, backend) = (self.parameters.outer.clone()?, self.backend.raising().ok()?.outer()?);
        Some(Self { parameters, backend, kernel: self.kernel })
    }

    /// The parameters.
    pub fn parameters(&self) -> &Parameters {
        &self.parameters
    }

    /// The backend.
    pub fn backend(&self) -> &dyn Backend {
        &*self.backend
    }

    pub(crate) fn kernel(&self) -> Kernel {
        self.kernel
    }

    pub(crate) fn require_same(&self, other: &Self) -> Result<()> {
        let same = Arc::ptr_eq(&self.backend, &other.backend)
            || (self.parameters == other.parameters && self.backend.name() == other.backend.name());
        if same { Ok(()) } else { Err(Error::WrongContext) }
    }
}

pub(crate) fn kernel() -> Result<Kernel> {
    Kernel::from_environment().map_err(|error| Error::Kernel(error.to_string()))
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (ring, log_qp) = (self.parameters.ring(), self.parameters.log_qp());
        write!(f, "Context({}, ring {ring}, {log_qp} bits)", self.backend.name())
    }
}
