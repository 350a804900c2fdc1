//! The choice of instruction set, and the dispatch from it to the generic loops.
//!
//! | Kernel | Primes below 2^50 | Wider primes |
//! |---|---|---|
//! | `avx512` | [`float`], 8 lanes | [`integer`], 8 lanes |
//! | `avx2` | [`float`], 4 lanes | [`integer`], 4 lanes |
//! | `neon` | [`float`], 2 lanes | [`integer`], scalar |
//! | `portable` | [`integer`], scalar | [`integer`], scalar |
//!
//! Sums of products on doubles are in [`float_sums`] and [`conversion`]. Where the CPU has it, [`ifma`] takes over the
//! transforms of primes below 2^49, the products of primes below 2^50, and all multiples by constants.

pub(crate) mod arithmetic;
#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
pub(crate) mod complex;
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), allow(dead_code))]
mod conversion;
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), allow(dead_code))]
pub(crate) mod float;
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), allow(dead_code))]
pub(crate) mod float_sums;
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
pub(crate) mod ifma;
pub(crate) mod integer;
#[cfg(target_arch = "aarch64")]
mod neon;
pub(crate) mod pointwise;
pub(crate) mod scalar;
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
pub(crate) mod simd;
pub(crate) mod transform;

/// The two number systems on doubles, under one path for [`with_field`].
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub(crate) mod doubles {
    pub use super::float::Float;
    pub use super::float_sums::FloatSums;
}

use crate::Row;

const VARIABLE: &str = "TACIT_KERNEL";

/// An instruction set that this CPU has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kernel(pub(crate) Isa);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Isa {
    #[cfg(target_arch = "x86_64")]
    Avx512(avx512::Avx512<false>, Option<avx512::Avx512<true>>),
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Avx2),
    #[cfg(target_arch = "aarch64")]
    Neon(neon::Neon),
    Portable,
}

/// `TACIT_KERNEL` names no kernel that this CPU has.
#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "{VARIABLE} is {asked:?}, but the kernels of this CPU are {available}; name one of them, or unset it"
)]
pub struct KernelError {
    asked: String,
    available: String,
}

/// Evaluates `$work` with `$simd` bound to the kernel's instruction set.
macro_rules! with_simd {
    ($kernel:expr, |$simd:ident| $work:expr) => {
        match $kernel.0 {
            #[cfg(target_arch = "x86_64")]
            $crate::kernel::Isa::Avx512($simd, _) => $simd.enable(
                #[inline(always)]
                || $work,
            ),
            #[cfg(target_arch = "x86_64")]
            $crate::kernel::Isa::Avx2($simd) => $simd.enable(
                #[inline(always)]
                || $work,
            ),
            #[cfg(target_arch = "aarch64")]
            $crate::kernel::Isa::Neon($simd) => $work,
            $crate::kernel::Isa::Portable => {
                let $simd = $crate::kernel::scalar::Scalar;
                $work
            }
        }
    };
}

/// Evaluates `$work` with `$field` bound to the kernel's arithmetic modulo `$q`. On doubles that is `$float`, and
/// with IFMA it is `$ifma` for primes of up to `$bits` bits.
macro_rules! with_field {
    ($kernel:expr, $q:expr, $float:ident or $ifma:ident up to $bits:expr, |$field:ident| $work:expr) => {{
        use $crate::kernel::{self, Isa, integer::Integer, scalar::Scalar};
        macro_rules! on {
            ($arithmetic:expr) => {{
                let $field = $arithmetic;
                $work
            }};
            ($simd:ident, $arithmetic:expr) => {
                $simd.enable(
                    #[inline(always)]
                    || on!($arithmetic),
                )
            };
        }
        match ($kernel.0, $q >> kernel::float::MAX_BITS == 0) {
            #[cfg(target_arch = "x86_64")]
            (Isa::Avx512(_, Some(s)), _) if $q >> $bits == 0 => on!(s, kernel::ifma::$ifma::new(s, $q)),
            #[cfg(target_arch = "x86_64")]
            (Isa::Avx512(s, _), true) => on!(s, kernel::doubles::$float::new(s, $q)),
            #[cfg(target_arch = "x86_64")]
            (Isa::Avx512(_, Some(s)), false) => on!(s, Integer::new(s, $q)),
            #[cfg(target_arch = "x86_64")]
            (Isa::Avx512(s, None), false) => on!(s, Integer::new(s, $q)),
            #[cfg(target_arch = "x86_64")]
            (Isa::Avx2(s), true) => on!(s, kernel::doubles::$float::new(s, $q)),
            #[cfg(target_arch = "x86_64")]
            (Isa::Avx2(s), false) => on!(s, Integer::new(s, $q)),
            #[cfg(target_arch = "aarch64")]
            (Isa::Neon(s), true) => on!(kernel::doubles::$float::new(s, $q)),
            _ => on!(Integer::new(Scalar, $q)),
        }
    }};
}
pub(crate) use {with_field, with_simd};

impl Kernel {
    /// Every kernel that this CPU has, fastest first.
    pub fn available() -> Vec<Self> {
        let detected = [
            #[cfg(target_arch = "x86_64")]
            avx512::Avx512::<false>::detect()
                .zip(avx512::Avx512::<true>::detect())
                .map(|(simd, ifma)| Isa::Avx512(simd, Some(ifma))),
            #[cfg(target_arch = "x86_64")]
            avx512::Avx512::<false>::detect().map(|simd| Isa::Avx512(simd, None)),
            #[cfg(target_arch = "x86_64")]
            avx2::Avx2::detect().map(Isa::Avx2),
            #[cfg(target_arch = "aarch64")]
            neon::Neon::detect().map(Isa::Neon),
            Some(Isa::Portable),
        ];
        detected.into_iter().flatten().map(Self).collect()
    }

    /// The kernel that `TACIT_KERNEL` names, or else the fastest. `avx512f` is `avx512` without IFMA.
    pub fn from_environment() -> Result<Self, KernelError> {
        let asked = std::env::var_os(VARIABLE).unwrap_or_default().to_string_lossy().into_owned();
        let available = Self::available();
        let is_asked = |kernel: &&Self| ["", kernel.name(), kernel.variant()].contains(&asked.as_str());
        let found = available.iter().find(is_asked);
        found.copied().ok_or_else(|| {
            let names: Vec<_> = available.iter().map(|kernel| kernel.variant()).collect();
            KernelError { asked, available: names.join(", ") }
        })
    }

    /// `avx512`, `avx2`, `neon` or `portable`.
    pub fn name(self) -> &'static str {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512(..) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2(_) => "avx2",
            #[cfg(target_arch = "aarch64")]
            Isa::Neon(_) => "neon",
            Isa::Portable => "portable",
        }
    }

    /// The name, but `avx512f` for AVX-512 without IFMA.
    pub fn variant(self) -> &'static str {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512(_, None) => "avx512f",
            _ => self.name(),
        }
    }

    /// [`conversion::convert`] for primes that are all wide or all narrow, if this kernel does those on doubles.
    #[allow(unused, reason = "some targets have no such kernel")]
    pub(crate) fn convert(self, wanted: &[conversion::Wanted<'_>], len: usize) -> Option<Vec<Row>> {
        use conversion::{Narrow, Wide, convert};
        macro_rules! on {
            ($simd:ident, $adder:ident, $tile:literal) => {
                Some($simd.enable(
                    #[inline(always)]
                    || convert::<_, $adder, $tile>($simd, wanted, len),
                ))
            };
        }
        match (self.0, wanted.first()?.0.bits() <= float::MAX_BITS) {
            #[cfg(target_arch = "x86_64")]
            (Isa::Avx512(s, None), true) => on!(s, Narrow, 8),
            #[cfg(target_arch = "x86_64")]
            (Isa::Avx512(s, None), false) => on!(s, Wide, 8),
            #[cfg(target_arch = "x86_64")]
            (Isa::Avx2(s), true) => on!(s, Narrow, 4),
            #[cfg(target_arch = "x86_64")]
            (Isa::Avx2(s), false) => on!(s, Wide, 4),
            #[cfg(target_arch = "aarch64")]
            (Isa::Neon(s), true) => Some(convert::<_, Narrow, 8>(s, wanted, len)),
            _ => None,
        }
    }

    /// Runs a plain loop with this instruction set enabled, for the compiler to vectorise. Mark the
    /// closure `#[inline(always)]`.
    #[inline]
    pub fn vectorise<T>(self, work: impl FnOnce() -> T) -> T {
        with_simd!(self, |_simd| work())
    }
}
