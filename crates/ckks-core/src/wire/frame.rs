//! Frames: a fixed header, and a payload whose length and checksum the header gives.

use std::io::{self, ErrorKind, Read, Seek, Write};

use super::Fault;
use super::payload::Input;
use crate::KeyId;

const MAGIC: [u8; 4] = *b"TCIT";
pub(super) const VERSION: u16 = 1;
/// Where in a header its kind ends.
const KIND_END: usize = 8;
const LENGTH_START: usize = 40;
const HEADER_BYTES: usize = 56;
/// The most memory that is reserved on the word of a header, before the payload has arrived.
const RESERVE_BYTES: u64 = 4 << 20;

/// What a frame holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Kind {
    Parameters = 1,
    End = 2,
    Note = 3,
    Ciphertext = 4,
    Vector = 5,
    Totals = 6,
    PublicKey = 7,
    EvaluationKeys = 8,
    SwitchingKey = 9,
    Compact = 10,
    Polynomial = 11,
    /// Every kind with the top bit set is secret.
    SecretKey = 0x8000,
    LockedKey = 0x8001,
}

impl Kind {
    /// Whether it is something that a key decrypts.
    pub fn is_result(self) -> bool {
        matches!(self, Self::Ciphertext | Self::Totals)
    }
}

const KINDS: [(Kind, &str); 13] = [
    (Kind::Parameters, "parameters"),
    (Kind::End, "the end"),
    (Kind::Note, "a description"),
    (Kind::Ciphertext, "a ciphertext"),
    (Kind::Vector, "an encrypted vector"),
    (Kind::Totals, "encrypted totals"),
    (Kind::PublicKey, "a public key"),
    (Kind::EvaluationKeys, "evaluation keys"),
    (Kind::SwitchingKey, "a switching key"),
    (Kind::Compact, "a compact ciphertext"),
    (Kind::Polynomial, "a masked polynomial"),
    (Kind::SecretKey, "a secret key"),
    (Kind::LockedKey, "a locked secret key"),
];

fn describe(tag: u16) -> &'static str {
    KINDS.iter().find(|(kind, _)| *kind as u16 == tag).map_or("an unknown kind of object", |(_, name)| name)
}

/// What the file of a party's secret signing key starts with. It is no stream, but is never to be replaced either.
pub const IDENTITY_MAGIC: &[u8] = b"tacit identity 1\n";

/// Whether the file is an identity, or the frame after the parameters claims a secret kind.
/// Nothing else is checked: a key of a later version, or with insecure parameters, is still someone's only copy.
pub(super) fn claims_secret(mut source: impl Read + Seek) -> io::Result<bool> {
    let mut start = [0; IDENTITY_MAGIC.len()];
    source.read_exact(&mut start)?;
    if start == IDENTITY_MAGIC {
        return Ok(true);
    }
    source.rewind()?;
    let (mut first, mut second) = ([0; HEADER_BYTES], [0; KIND_END]);
    source.read_exact(&mut first)?;
    source.seek_relative(i64::from_le_bytes(std::array::from_fn(|i| first[LENGTH_START + i])))?;
    source.read_exact(&mut second)?;
    let [.., low, high] = second;
    Ok(second.starts_with(&MAGIC) && u16::from_le_bytes([low, high]) & Kind::SecretKey as u16 != 0)
}

/// What a frame belongs to: a digest of its parameters, and its key's id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Owner {
    pub digest: [u8; 16],
    pub key: KeyId,
}

/// A running count and checksum of a stream's frames. The closing frame repeats it, to detect lost or moved ones.
#[derive(Default)]
pub(super) struct Tally {
    frames: u64,
    checksums: crc32fast::Hasher,
}

impl Tally {
    /// The payload of the closing frame.
    pub fn closing(&self) -> Vec<u8> {
        [&self.frames.to_le_bytes()[..], &self.checksums.clone().finalize().to_le_bytes()].concat()
    }

    fn record(&mut self, header_checksum: u32) {
        self.frames += 1;
        self.checksums.update(&header_checksum.to_le_bytes());
    }
}

pub(super) fn write(
    sink: &mut impl Write,
    tally: &mut Tally,
    kind: Kind,
    owner: Owner,
    payload: &[u8],
) -> io::Result<()> {
    let mut header = Vec::with_capacity(HEADER_BYTES);
    header.extend(MAGIC);
    header.extend(VERSION.to_le_bytes());
    header.extend((kind as u16).to_le_bytes());
    header.extend(owner.digest);
    header.extend(owner.key.0);
    header.extend((payload.len() as u64).to_le_bytes());
    header.extend(crc32fast::hash(payload).to_le_bytes());
    let checksum = crc32fast::hash(&header);
    header.extend(checksum.to_le_bytes());
    tally.record(checksum);
    sink.write_all(&header)?;
    sink.write_all(payload)
}

/// Reads a frame of the `expected` kind, or else of any. Its header alone refuses another kind, or a payload that
/// is past the `limit` for its kind.
pub(super) fn read(
    source: &mut impl Read,
    tally: &mut Tally,
    expected: Option<Kind>,
    limit: impl FnOnce(Kind) -> usize,
) -> Result<(Kind, Owner, Vec<u8>), Fault> {
    let mut header = Vec::with_capacity(HEADER_BYTES);
    source.take(HEADER_BYTES as u64).read_to_end(&mut header).map_err(cut_short)?;
    if header.iter().zip(MAGIC).any(|(&got, want)| got != want) {
        ensure!(tally.frames == 0, Fault::Damaged, "a frame has no magic number");
        return Err(Fault::Foreign);
    }
    if header.len() < HEADER_BYTES {
        return Err(Fault::damaged(if header.is_empty() && tally.frames == 0 { "it is empty" } else { CUT }));
    }
    let mut fields = Input(&header[MAGIC.len()..]);
    let version = fields.u16()?;
    let tag = fields.u16()?;
    let owner = Owner { digest: fields.bytes()?, key: KeyId(fields.bytes()?) };
    let length = fields.u64()?;
    let payload_checksum = fields.u32()?;
    let checksum = fields.u32()?;
    ensure!(
        checksum == crc32fast::hash(&header[..HEADER_BYTES - 4]),
        Fault::Damaged,
        "a header's checksum is wrong"
    );
    if version != VERSION {
        return Err(Fault::Version(version));
    }
    let known = KINDS.iter().map(|&(kind, _)| kind).find(|&kind| kind as u16 == tag);
    let kind = expected.or(known).unwrap_or(Kind::End);
    if tag != kind as u16 {
        return Err(match tag & Kind::SecretKey as u16 {
            0 => Fault::Unexpected { expected: describe(kind as u16), found: describe(tag) },
            _ if kind == Kind::SecretKey && known == Some(Kind::LockedKey) => Fault::NeedsPassphrase,
            _ => Fault::SecretKey,
        });
    }
    let limit = limit(kind) as u64;
    ensure!(
        length <= limit,
        Fault::Damaged,
        "{} claims {length} bytes, and the limit is {limit}",
        describe(tag)
    );
    // A secret gets its whole buffer at once, since growing would leave copies behind.
    let reserve = if kind == Kind::SecretKey { length } else { length.min(RESERVE_BYTES) };
    let mut payload = Vec::with_capacity(reserve as usize);
    let fault = match source.take(length).read_to_end(&mut payload) {
        Err(error) => cut_short(error),
        Ok(count) if count as u64 != length => Fault::damaged(CUT),
        Ok(_) if payload_checksum != crc32fast::hash(&payload) => {
            Fault::damaged(format!("the checksum of {} is wrong", describe(tag)))
        }
        Ok(_) => {
            tally.record(checksum);
            return Ok((kind, owner, payload));
        }
    };
    // A damaged secret key still reveals most of the key, so the payload is wiped.
    zeroize::Zeroize::zeroize(&mut payload);
    Err(fault)
}

const CUT: &str = "it is cut short";

fn cut_short(error: io::Error) -> Fault {
    if error.kind() == ErrorKind::UnexpectedEof { Fault::damaged(CUT) } else { Fault::Io(error) }
}
