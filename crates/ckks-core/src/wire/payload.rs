//! The fields inside a frame: little-endian numbers, parameters and bit-packed residues.

use ckks_ring::{MAX_PRIME_BITS, Modulus, Row};
use sha2::{Digest, Sha256};
use zeroize::Zeroizing;

use super::Fault;
use crate::backend::random::uniform;
use crate::backend::{Handle, Message, Poly, Residues, Role, Slots, extent, packed_bytes};
use crate::parameters::MAX_PRIMES;
use crate::parameters::bootstrap::PROFILES;
use crate::{Context, Parameters, Result, Scaling};

pub(super) const MAX_PARAMETER_BYTES: usize = 28 + 8 * MAX_PRIMES;

/// The unread rest of a payload.
pub(super) struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    fn take(&mut self, count: usize) -> Result<&'a [u8], Fault> {
        self.0.split_off(..count).ok_or_else(|| Fault::damaged("an object is shorter than its fields"))
    }

    pub fn bytes<const N: usize>(&mut self) -> Result<[u8; N], Fault> {
        let mut bytes = [0; N];
        bytes.copy_from_slice(self.take(N)?);
        Ok(bytes)
    }

    pub fn u16(&mut self) -> Result<u16, Fault> {
        self.bytes().map(u16::from_le_bytes)
    }

    pub fn u32(&mut self) -> Result<u32, Fault> {
        self.bytes().map(u32::from_le_bytes)
    }

    pub fn u64(&mut self) -> Result<u64, Fault> {
        self.bytes().map(u64::from_le_bytes)
    }

    /// A `u32` of at most `most`.
    pub fn count(&mut self, what: &str, most: usize) -> Result<usize, Fault> {
        let count = self.u32()? as usize;
        if count <= most { Ok(count) } else { Err(Fault::damaged(format!("{what} is {count}, past {most}"))) }
    }

    /// A finite `f64` of at least `least`.
    pub fn real(&mut self, what: &str, least: f64) -> Result<f64, Fault> {
        let real = f64::from_bits(self.u64()?);
        ensure!(real.is_finite() && real >= least, Fault::Damaged, "{what} is {real}");
        Ok(real)
    }

    fn row(&mut self, q: u64, ring: usize, secret: bool) -> Result<Row, Fault> {
        unpack(self.take(Modulus(q).bits() as usize * ring / 8)?, q, ring, secret)
    }

    pub fn end(self) -> Result<(), Fault> {
        if self.0.is_empty() { Ok(()) } else { Err(Fault::damaged("an object is longer than its fields")) }
    }
}

pub(super) fn put_counts(out: &mut Vec<u8>, counts: &[usize]) {
    out.extend(counts.iter().flat_map(|&count| (count as u32).to_le_bytes()));
}

pub(super) fn put_reals(out: &mut Vec<u8>, reals: &[f64]) {
    out.extend(reals.iter().flat_map(|real| real.to_le_bytes()));
}

pub(super) fn parameter_bytes(parameters: &Parameters) -> Vec<u8> {
    let mut out = Vec::new();
    let Parameters { scale_bits, base_primes, special_primes, digit_primes, .. } = *parameters;
    put_counts(&mut out, &[parameters.ring(), scale_bits as usize]);
    put_counts(&mut out, &[base_primes, special_primes, digit_primes]);
    let profile = PROFILES.iter().position(|&profile| profile == parameters.profile).unwrap_or(0);
    put_counts(&mut out, &[parameters.scaling() as usize, profile]);
    out.extend(parameters.primes().iter().flat_map(|q| q.to_le_bytes()));
    out
}

pub(super) fn parse_parameters(bytes: &[u8]) -> Result<Parameters, Fault> {
    let mut input = Input(bytes);
    let ring = input.u32()? as usize;
    let scale_bits = input.u32()?;
    let counts = [input.u32()?, input.u32()?, input.u32()?].map(|count| count as usize);
    let scaling = Scaling::ALL[input.count("the scaling technique", Scaling::ALL.len() - 1)?];
    let profile = PROFILES[input.count("the profile of bootstrapping", PROFILES.len() - 1)?];
    let primes = (0..input.0.len() / 8).map(|_| input.u64()).collect::<Result<_, _>>()?;
    input.end()?;
    Ok(Parameters::assemble(ring, scale_bits, primes, counts, scaling)?.with_bootstrapping(profile)?)
}

pub(super) fn digest(parameter_bytes: &[u8]) -> [u8; 16] {
    let hash = Sha256::digest(parameter_bytes);
    std::array::from_fn(|i| hash[i])
}

/// The most bytes that the residues of an object can take.
pub(super) fn max_residue_bytes(parameters: &Parameters, role: Role) -> usize {
    36 + packed_bytes(parameters, role)
}

pub(super) fn put_residues(out: &mut Vec<u8>, context: &Context, handle: &Handle, role: Role) -> Result<()> {
    if context.backend().is_outline() {
        return Ok(());
    }
    let residues = context.backend().export(handle, role)?;
    out.reserve_exact(max_residue_bytes(context.parameters(), role));
    put_counts(out, &[usize::from(residues.seed.is_some())]);
    out.extend(residues.seed.iter().flatten());
    let (parameters, _, primes) = extent(context.parameters(), role);
    for poly in residues.polys.iter().step_by(if residues.seed.is_some() { 2 } else { 1 }) {
        for (row, &i) in poly.iter().zip(&primes) {
            pack(out, row, Modulus(parameters.primes()[i]).bits());
        }
    }
    Ok(())
}

pub(super) fn put_poly(out: &mut Vec<u8>, poly: &Poly, parameters: &Parameters) {
    poly.iter().zip(parameters.primes()).for_each(|(row, &q)| pack(out, row, Modulus(q).bits()));
}

/// Reads a payload that is one polynomial over the data primes.
pub(super) fn parse_poly(payload: &[u8], parameters: &Parameters) -> Result<Poly, Fault> {
    let (mut input, primes) = (Input(payload), &parameters.primes()[..parameters.data_primes()]);
    let poly = primes.iter().map(|&q| input.row(q, parameters.ring(), false)).collect::<Result<_, _>>()?;
    input.end().map(|()| poly)
}

/// Reads the residues that end a payload. Only a ciphertext has a `level`.
pub(super) fn take_residues(
    mut input: Input<'_>,
    context: &Context,
    role: Role,
    level: Option<usize>,
) -> Result<Handle, Fault> {
    let (parameters, count, mut primes) = extent(context.parameters(), role);
    let ring = parameters.ring();
    primes.truncate(level.map_or(usize::MAX, |level| parameters.primes_at(level)));
    if context.backend().is_outline() {
        let nothing = Slots::Real(Vec::new().into());
        let message = Message { values: &nothing, slots: 1, bound: 0.0, scale: 1.0, primes: primes.len() };
        return Ok(context.backend().encrypt_secret(&Handle::new(()), &message)?);
    }
    let seed = (input.count("the number of seeds", 1)? == 1).then(|| input.bytes()).transpose()?;
    let mut polys = Vec::with_capacity(count);
    for poly in 0..count {
        let mut row = |index: usize, q: u64| match &seed {
            Some(seed) if poly % 2 == 1 => Ok(uniform(seed, poly, index, q, ring)),
            _ => input.row(q, ring, role == Role::SecretKey),
        };
        polys.push(primes.iter().map(|&i| row(i, parameters.primes()[i])).collect::<Result<_, _>>()?);
    }
    input.end()?;
    Ok(context.backend().import(Residues { polys, seed }, role)?)
}

/// Eight words of any width fill whole bytes, so they are packed together.
const GROUP: usize = 8;
/// A group's bytes, and those that its last word's wide load or store reaches.
const WINDOW: usize = 8 * GROUP + 16;

/// Calls `$function::<BITS>`. With a width that is known, each shift is a constant.
macro_rules! at_width {
    ($bits:expr, $function:ident $arguments:tt) => {
        at_width!($bits, $function $arguments, 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29
            30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59)
    };
    ($bits:expr, $function:ident $arguments:tt, $($width:literal)*) => {
        match $bits {
            $($width => $function::<$width> $arguments,)*
            _ => $function::<{ MAX_PRIME_BITS as usize }> $arguments,
        }
    };
}

/// Appends `bits` bits of each word, lowest first. The width is a prime's, and the words fill whole groups.
pub(crate) fn pack(out: &mut Vec<u8>, row: &[u64], bits: u32) {
    at_width!(bits, pack_at(out, row.as_chunks().0));
}

fn pack_at<const BITS: usize>(out: &mut Vec<u8>, groups: &[[u64; GROUP]]) {
    out.reserve(groups.len() * BITS);
    for group in groups {
        let mut words = [0; GROUP + 1];
        for (index, &word) in group.iter().enumerate() {
            let wide = u128::from(word) << (index * BITS % 64);
            words[index * BITS / 64] |= wide as u64;
            words[index * BITS / 64 + 1] |= (wide >> 64) as u64;
        }
        out.extend_from_slice(&words.map(u64::to_le_bytes).as_flattened()[..BITS]);
    }
}

pub(crate) fn unpack(bytes: &[u8], q: u64, ring: usize, secret: bool) -> Result<Row, Fault> {
    let mut row = Row::scratch(ring);
    row.set_secret(secret);
    let is_reduced = at_width!(Modulus(q).bits(), unpack_at(row.as_chunks_mut().0, bytes, q));
    if is_reduced { Ok(row) } else { Err(Fault::damaged("a residue is not below its prime")) }
}

/// Whether every word is below `q`.
fn unpack_at<const BITS: usize>(groups: &mut [[u64; GROUP]], bytes: &[u8], q: u64) -> bool {
    let (mut last, mut past) = (Zeroizing::new([0; WINDOW]), 0);
    for (number, group) in groups.iter_mut().enumerate() {
        let rest = bytes.get(number * BITS..).unwrap_or_default();
        let window = rest.first_chunk::<WINDOW>().unwrap_or_else(|| {
            last[..rest.len()].copy_from_slice(rest);
            &*last
        });
        for (index, word) in group.iter_mut().enumerate() {
            let wide = u128::from_le_bytes(std::array::from_fn(|byte| window[index * BITS / 8 + byte]));
            *word = (wide >> (index * BITS % 8)) as u64 & ((1 << BITS) - 1);
            past |= (q - 1).wrapping_sub(*word);
        }
    }
    past >> 63 == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_of_every_width_are_packed_lowest_bit_first() {
        for bits in 2..=MAX_PRIME_BITS {
            let q = (1 << bits) - 1;
            let mut row = Vec::from_iter((1..=256u64).map(|i| i.wrapping_mul(0x9e37_79b9_7f4a_7c15) % q));
            let mut bytes = Vec::new();
            pack(&mut bytes, &row, bits);
            let bit = |at: usize| row[at / bits as usize] >> (at % bits as usize) & 1;
            assert_eq!(bytes.len(), 32 * bits as usize);
            assert!((0..8 * bytes.len()).all(|at| u64::from(bytes[at / 8] >> (at % 8) & 1) == bit(at)));
            assert_eq!(unpack(&bytes, q, 256, false).unwrap()[..], row[..]);
            row[255] = q;
            bytes.clear();
            pack(&mut bytes, &row, bits);
            assert!(unpack(&bytes, q, 256, false).is_err());
        }
    }
}
