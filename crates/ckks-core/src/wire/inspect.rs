//! Describing a stream without its keys, and without knowing what it should hold.

use std::collections::HashMap;
use std::io::Read;

use zeroize::Zeroizing;

use super::Fault;
use super::folder::Label;
use super::frame::{self, Kind};
use super::reader::{FrameReader, require_end};
use crate::{KeyId, Parameters, Result};

/// No file of ours has more notes, and the limit bounds the memory that a stream can take.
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
    /// How many of those are locked.
    pub locked_keys: usize,
}

impl Contents {
    /// What the keys are for, if it is the public file of a [`KeyFolder`](super::KeyFolder).
    pub fn keys_for(&self) -> Option<String> {
        serde_json::from_str(self.notes.first()?).ok().map(|Label { keys_for }| keys_for)
    }
}

/// Describes a stream. `name` is what errors call it.
///
/// # Errors
/// Unless the stream is whole, and nothing follows it.
pub fn inspect(source: impl Read, name: &str) -> Result<Contents> {
    describe(source).map_err(|fault| fault.in_stream(name))
}

fn describe(mut source: impl Read) -> Result<Contents, Fault> {
    let mut notes = Vec::new();
    let mut counts = HashMap::new();
    let (key, parameters) = read_frames(&mut source, |kind, payload, _| {
        *counts.entry(kind).or_default() += 1;
        if kind == Kind::Note && notes.len() < KEPT_NOTES {
            notes.push(String::from_utf8_lossy(payload).into_owned());
        }
    })?;
    require_end(source)?;
    let count = |kind| counts.get(&kind).copied().unwrap_or(0);
    Ok(Contents {
        version: frame::VERSION,
        parameters,
        key,
        notes,
        ciphertexts: count(Kind::Ciphertext) + count(Kind::Compact),
        totals: count(Kind::Totals),
        public_keys: count(Kind::PublicKey),
        switching_keys: count(Kind::SwitchingKey),
        secret_keys: count(Kind::SecretKey) + count(Kind::LockedKey),
        locked_keys: count(Kind::LockedKey),
    })
}

/// Reads one stream, a frame at a time, and unpacks no key or ciphertext. `visit` gets each frame's kind, its payload
/// (none for the parameters, which are returned) and its size with its header.
///
/// # Errors
/// If a header or a checksum is wrong, or a frame is missing.
pub fn read_frames(
    source: impl Read,
    mut visit: impl FnMut(Kind, &[u8], usize),
) -> Result<(KeyId, Parameters), Fault> {
    // The limit counts down, and so measures each frame.
    let (mut frames, parameters) = FrameReader::open(source.take(u64::MAX))?;
    visit(Kind::Parameters, &[], (u64::MAX - frames.source.limit()) as usize);
    loop {
        let before = frames.source.limit();
        let (kind, payload) = frames.read(None, &parameters)?;
        visit(kind, &Zeroizing::new(payload), (before - frames.source.limit()) as usize);
        ensure!(kind != Kind::Parameters, Fault::Damaged, "it has parameters twice");
        if kind == Kind::End {
            return Ok((frames.owner.key, parameters));
        }
    }
}
