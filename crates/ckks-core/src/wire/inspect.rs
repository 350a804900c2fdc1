//! Describing a stream without its keys, and without knowing what it should hold.

use std::io::Read;

use zeroize::Zeroizing;

use super::frame::{self, Kind, Owner, Tally};
use super::payload::{MAX_PARAMETER_BYTES, max_residue_bytes};
use super::reader::{MAX_NOTE_BYTES, read_opening};
use super::{Fault, objects};
use crate::backend::{Purpose, Role};
use crate::{Ciphertext, KeyId, Parameters, Result};

/// No file has more, and a bound on them bounds the memory taken.
const KEPT_NOTES: usize = 2;

/// What a whole stream holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Contents {
    /// The version of the format.
    pub version: u16,
    /// Its parameters, which need not be secure.
    pub parameters: Parameters,
    /// The key that it is under.
    pub key: KeyId,
    /// The JSON of its first two notes. They are not encrypted, but may be private.
    pub notes: Vec<String>,
    /// How many ciphertexts it has, those of vectors included.
    pub ciphertexts: usize,
    /// How many sets of totals it has.
    pub totals: usize,
    /// How many public keys it has.
    pub public_keys: usize,
    /// How many keys for products and rotations it has.
    pub switching_keys: usize,
    /// How many secret keys it has.
    pub secret_keys: usize,
}

/// Walks the frames of a stream, one in memory at a time, and fails unless it is whole. It checks headers
/// and checksums, and unpacks no key or ciphertext. `name` is what errors call the stream.
pub fn inspect(source: impl Read, name: &str) -> Result<Contents> {
    walk(source).map_err(|fault| fault.in_stream(name))
}

fn walk(mut source: impl Read) -> Result<Contents, Fault> {
    let mut tally = Tally::default();
    let (owner, parameters) = read_opening(&mut source, &mut tally)?;
    let mut contents = Contents {
        version: frame::VERSION,
        parameters,
        key: owner.key,
        notes: Vec::new(),
        ciphertexts: 0,
        totals: 0,
        public_keys: 0,
        switching_keys: 0,
        secret_keys: 0,
    };
    loop {
        let closing = tally.closing();
        let (kind, payload) = next(&mut source, &mut tally, owner, &contents.parameters)?;
        match kind {
            Kind::End if *payload != closing => {
                return Err(Fault::damaged("frames are missing or out of order"));
            }
            Kind::End => break,
            Kind::Parameters => return Err(Fault::damaged("it has parameters twice")),
            Kind::Note if contents.notes.len() < KEPT_NOTES => {
                contents.notes.push(String::from_utf8_lossy(&payload).into_owned());
            }
            Kind::Ciphertext => contents.ciphertexts += 1,
            Kind::Totals => contents.totals += 1,
            Kind::PublicKey => contents.public_keys += 1,
            Kind::SwitchingKey => contents.switching_keys += 1,
            Kind::SecretKey => contents.secret_keys += 1,
            Kind::Note | Kind::Vector | Kind::EvaluationKeys => {}
        }
    }
    match source.take(1).read_to_end(&mut Vec::new())? {
        0 => Ok(contents),
        _ => Err(Fault::damaged("bytes follow its end")),
    }
}

fn next(
    source: &mut impl Read,
    tally: &mut Tally,
    owner: Owner,
    parameters: &Parameters,
) -> Result<(Kind, Zeroizing<Vec<u8>>), Fault> {
    let mut start = Vec::new();
    source.take(frame::KIND_END as u64).read_to_end(&mut start)?;
    // With no known kind, reading the header says what is wrong with it.
    let kind = frame::claimed_kind(&start).unwrap_or(Kind::End);
    let limit = match kind {
        Kind::Parameters | Kind::End | Kind::Vector | Kind::EvaluationKeys => MAX_PARAMETER_BYTES,
        Kind::Note => MAX_NOTE_BYTES,
        Kind::Ciphertext | Kind::Totals => {
            Ciphertext::max_payload(parameters) + objects::MEASURE_BYTES * parameters.ring()
        }
        Kind::PublicKey => max_residue_bytes(parameters, Role::PublicKey),
        Kind::SwitchingKey => 4 + max_residue_bytes(parameters, Role::SwitchingKey(Purpose::Relinearise)),
        Kind::SecretKey => max_residue_bytes(parameters, Role::SecretKey),
    };
    let (found, payload) = frame::read(&mut start.as_slice().chain(source), tally, kind, limit)?;
    let payload = Zeroizing::new(payload);
    match found == owner {
        true => Ok((kind, payload)),
        false => Err(Fault::damaged("a frame belongs to other parameters or another key")),
    }
}
