//! What the server saw, taken from the bytes of a job's requests as they leave. See docs/reference/wire-format.md.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use analytics::Client;
use anyhow::Result;
use serde::Serialize;

const HEADER_BYTES: usize = 56;
const NOTE: u16 = 3;
const CIPHERTEXT: u16 = 4;
const NOTE_BYTES: usize = 2000;
const SAMPLE_BYTES: usize = 192;

/// A tally of the frames, and two excerpts.
#[derive(Default, Serialize)]
pub struct Recording {
    bytes: usize,
    /// The bytes in each kind of frame.
    parts: BTreeMap<&'static str, usize>,
    ciphertexts: usize,
    /// The start of the first note, which is not encrypted.
    note: Excerpt,
    /// From the middle of the first ciphertext, clear of its public sizes and seed.
    sample: Excerpt,
    #[serde(skip)]
    header: Vec<u8>,
    /// How much of the current frame's payload is still to come.
    #[serde(skip)]
    payload: usize,
}

#[derive(Default, Serialize)]
struct Excerpt {
    /// Where it starts in the request.
    offset: usize,
    length: usize,
    bytes: Vec<u8>,
}

impl Excerpt {
    /// Keeps its share of `piece`, which starts at `offset`.
    fn offer(&mut self, offset: usize, piece: &[u8]) {
        let place = |at: usize| at.saturating_sub(offset).min(piece.len());
        self.bytes.extend_from_slice(&piece[place(self.offset)..place(self.offset + self.length)]);
    }
}

impl Recording {
    /// Does `work` with a client whose requests are recorded.
    pub fn of<T>(client: &Client, work: impl FnOnce(Client) -> Result<T>) -> Result<(T, Self)> {
        let shared = Arc::new(Mutex::new(Self::default()));
        let tapped = Arc::clone(&shared);
        let tap = move |bytes: &[u8]| tapped.lock().unwrap_or_else(PoisonError::into_inner).add(bytes);
        let result = work(Client(client.0.clone().with_tap(tap)))?;
        let recording = std::mem::take(&mut *shared.lock().unwrap_or_else(PoisonError::into_inner));
        Ok((result, recording))
    }

    fn add(&mut self, mut rest: &[u8]) {
        while !rest.is_empty() {
            let wanted = if self.payload > 0 { self.payload } else { HEADER_BYTES - self.header.len() };
            let piece;
            (piece, rest) = rest.split_at(wanted.min(rest.len()));
            self.note.offer(self.bytes, piece);
            self.sample.offer(self.bytes, piece);
            self.bytes += piece.len();
            if self.payload > 0 {
                self.payload -= piece.len();
            } else {
                self.header.extend_from_slice(piece);
            }
            if self.header.len() == HEADER_BYTES {
                self.begin_frame();
            }
        }
    }

    fn begin_frame(&mut self) {
        let header = std::mem::take(&mut self.header);
        let kind = u16::from_le_bytes([header[6], header[7]]);
        let length = u64::from_le_bytes(std::array::from_fn(|at| header[40 + at])) as usize;
        let excerpt = |skipped: usize, most: usize| Excerpt {
            offset: self.bytes + skipped,
            length: most.min(length - skipped),
            bytes: Vec::new(),
        };
        match kind {
            NOTE if self.note.length == 0 => self.note = excerpt(0, NOTE_BYTES),
            CIPHERTEXT if self.ciphertexts == 0 => self.sample = excerpt(length / 2, SAMPLE_BYTES),
            _ => {}
        }
        let part = match kind {
            NOTE => "Description, in the clear",
            CIPHERTEXT => "Ciphertexts",
            7..=9 => "Public keys",
            1 | 2 | 5 => "Parameters and framing",
            _ => "Other",
        };
        *self.parts.entry(part).or_default() += HEADER_BYTES + length;
        self.ciphertexts += usize::from(kind == CIPHERTEXT);
        self.payload = length;
    }
}
