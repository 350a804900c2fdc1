//! What the server saw, taken from the bytes of a job's requests as they leave.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Write};

use analytics::Client;
use anyhow::{Result, anyhow};
use ckks_core::internal::{FrameKind, read_frames};
use serde::Serialize;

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
    note: Vec<u8>,
    /// From the middle of the first ciphertext, clear of its public sizes and seed.
    sample: Vec<u8>,
    /// Where the sample starts in the request.
    offset: usize,
}

impl Recording {
    /// Does `work` with a client whose requests are recorded. It must drop the client, which ends the recording.
    pub fn of<T>(client: &Client, work: impl FnOnce(Client) -> Result<T>) -> Result<(T, Self)> {
        let (requests, copy) = io::pipe()?;
        let reading = std::thread::spawn(|| Self::read(BufReader::new(requests)));
        // A write fails only once the reader has, whose error is reported below.
        let result = work(Client(client.0.clone().with_tap(move |bytes| drop((&copy).write_all(bytes)))))?;
        Ok((result, reading.join().map_err(|_| anyhow!("the recording broke off; see the terminal"))??))
    }

    fn read(mut requests: impl BufRead) -> Result<Self> {
        let mut recording = Self::default();
        while !requests.fill_buf()?.is_empty() {
            read_frames(&mut requests, |kind, payload, size| recording.add(kind, payload, size))?;
        }
        Ok(recording)
    }

    fn add(&mut self, kind: FrameKind, payload: &[u8], size: usize) {
        self.bytes += size;
        let part = match kind {
            FrameKind::Note => "Description, in the clear",
            FrameKind::Ciphertext | FrameKind::Compact | FrameKind::Polynomial => "Ciphertexts",
            FrameKind::PublicKey | FrameKind::EvaluationKeys | FrameKind::SwitchingKey => "Public keys",
            FrameKind::Parameters | FrameKind::End | FrameKind::Vector => "Parameters and framing",
            FrameKind::Totals | FrameKind::SecretKey | FrameKind::LockedKey => "Other",
        };
        *self.parts.entry(part).or_default() += size;
        let is_ciphertext = matches!(kind, FrameKind::Ciphertext | FrameKind::Polynomial);
        self.ciphertexts += usize::from(is_ciphertext);
        if kind == FrameKind::Note && self.note.is_empty() {
            self.note.extend(payload.iter().take(NOTE_BYTES));
        }
        if is_ciphertext && self.sample.is_empty() {
            let rest = &payload[payload.len() / 2..];
            self.sample.extend(rest.iter().take(SAMPLE_BYTES));
            self.offset = self.bytes - rest.len();
        }
    }
}
