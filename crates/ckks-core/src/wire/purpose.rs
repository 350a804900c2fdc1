//! The numbers that start a switching key: its Galois element, or else an even tag and what that takes.

use super::Fault;
use super::payload::Input;
use crate::Parameters;
use crate::backend::Purpose;

const RELINEARISE: usize = 0;
const TO_SPARSE: usize = 2;
const FROM_SPARSE: usize = 4;
const TRIMMED: usize = 6;
const RAISING: usize = 8;
const OUTER_RELINEARISE: usize = 10;
const OUTER_TRIMMED: usize = 12;
const FROM_OUTER: usize = 14;

pub(super) fn numbers(purpose: Purpose, parameters: &Parameters) -> Vec<usize> {
    match purpose {
        Purpose::Automorphism(element) => vec![element],
        Purpose::Relinearise => vec![RELINEARISE],
        Purpose::ToSparse => vec![TO_SPARSE],
        Purpose::FromSparse => vec![FROM_SPARSE],
        Purpose::Trimmed(element, primes) => vec![TRIMMED, element, primes - parameters.base_primes],
        Purpose::Raising(element) => vec![RAISING, element],
        Purpose::OuterRelinearise => vec![OUTER_RELINEARISE],
        Purpose::OuterTrimmed(element, primes) => {
            vec![OUTER_TRIMMED, element, primes - parameters.upper().base_primes]
        }
        Purpose::FromOuter(parity) => vec![FROM_OUTER, parity],
    }
}

/// The bytes that those numbers take in a key's `payload`.
pub(super) fn length(payload: &[u8]) -> usize {
    match Input(payload).u32().map(|tag| tag as usize) {
        Ok(TRIMMED | OUTER_TRIMMED) => 12,
        Ok(RAISING | FROM_OUTER) => 8,
        _ => 4,
    }
}

pub(super) fn take(input: &mut Input<'_>, parameters: &Parameters) -> Result<Purpose, Fault> {
    let odd = |element: usize| match element % 2 {
        1 => Ok(element),
        _ => Err(Fault::damaged("a Galois element is even")),
    };
    let element = |input: &mut Input<'_>, of: &Parameters| input.count("a Galois element", 2 * of.ring());
    let primes = |input: &mut Input<'_>, of: &Parameters, most: usize| {
        input.count("a key's level", most.saturating_sub(of.base_primes)).map(|level| of.primes_at(level))
    };
    let (bootstraps, is_nested, upper) =
        (parameters.can_bootstrap(), parameters.outer.is_some(), parameters.upper());
    Ok(match element(input, parameters)? {
        RELINEARISE => Purpose::Relinearise,
        TO_SPARSE if bootstraps => Purpose::ToSparse,
        FROM_SPARSE if bootstraps && !is_nested => Purpose::FromSparse,
        TRIMMED if bootstraps => Purpose::Trimmed(
            odd(element(input, parameters)?)?,
            primes(input, parameters, parameters.data_primes() - 1)?,
        ),
        RAISING if bootstraps => Purpose::Raising(odd(element(input, upper)?)?),
        OUTER_RELINEARISE if is_nested => Purpose::OuterRelinearise,
        OUTER_TRIMMED if is_nested => {
            Purpose::OuterTrimmed(odd(element(input, upper)?)?, primes(input, upper, upper.data_primes())?)
        }
        FROM_OUTER if is_nested => Purpose::FromOuter(input.count("a key's half", 1)?),
        element => Purpose::Automorphism(odd(element)?),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::KeySet;
    use crate::backend::{Role, memory_bytes};
    use crate::wire::payload::{digest, put_counts};

    fn nested() -> Parameters {
        crate::internal::bootstrappable_nested(1 << 15, 10, 33).build().unwrap()
    }

    #[test]
    fn any_numbers_are_refused_or_name_a_key_that_has_a_size() {
        let others = [0, 1, 2, 3, 10, 11, 12, 65_535, 65_537, 131_071, 131_073, u32::MAX as usize];
        let mut taken = 0;
        for parameters in [nested(), Parameters::bootstrappable_fast(3, 32).unwrap()] {
            for header in (0..17).flat_map(|tag| others.map(|a| others.map(|b| [tag, a, b]))).flatten() {
                let mut bytes = Vec::new();
                put_counts(&mut bytes, &header);
                let Ok(purpose) = take(&mut Input(&bytes), &parameters) else { continue };
                assert_eq!(numbers(purpose, &parameters), header[..length(&bytes) / 4]);
                assert!((1..1 << 28).contains(&memory_bytes(&parameters, Role::SwitchingKey(purpose))));
                taken += 1;
            }
        }
        assert!((1000..2 * 17 * 144).contains(&taken));
    }

    /// These keys are too large for a golden file, and no stream holds an outer ring's primes.
    #[test]
    fn release_0_2_and_this_one_agree_on_the_keys_of_bootstrapping() {
        let fast = Parameters::bootstrappable_fast(14, 32).unwrap();
        let digests =
            [(nested(), 1 << 14), (fast.clone(), 1 << 15), (fast, 1 << 10)].map(|(parameters, slots)| {
                let mut bytes = crate::wire::payload::parameter_bytes(parameters.upper());
                for purpose in KeySet::new().bootstrapping(slots).purposes(&parameters) {
                    put_counts(&mut bytes, &numbers(purpose, &parameters));
                }
                format!("{:032x}", u128::from_be_bytes(digest(&bytes)))
            });
        assert_eq!(
            digests,
            [
                "f603a4565168a9d2353aa6ae9d53790d",
                "9a779a9a0708e8d0bd8d1517dc50103e",
                "f6233166c4430de36c97666742abd29e"
            ]
        );
    }
}
