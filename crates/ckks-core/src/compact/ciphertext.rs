//! A ciphertext modulo powers of two, which stays bit-packed as it is in a stream.

use std::fmt;
use std::io::{Read, Write};

use super::Widths;
use crate::Result;
use crate::wire::frame::Kind;
use crate::wire::{Fault, Reader, Writer};

/// Words are read and written this many bytes at a time, which is one load or store.
const WINDOW_BYTES: usize = size_of::<u128>();

/// Up to `N` encrypted integers. It does not say which key, widths or seeds it is under: its stream's note does.
pub struct Compact {
    pub(super) widths: Widths,
    pub(super) len: usize,
    /// `len` words of the body, padded to a byte. Then `N` of the mask, unless all its terms have seeds.
    bytes: Vec<u8>,
}

impl Compact {
    /// Keeps the low bits of each word.
    pub(super) fn new(
        widths: Widths,
        len: usize,
        body: impl Iterator<Item = u128>,
        mask: Option<impl Iterator<Item = u128>>,
    ) -> Self {
        let whole = size(widths, len, mask.is_some());
        let mut bytes = vec![0; whole + WINDOW_BYTES];
        pack(&mut bytes, body, widths.body);
        if let Some(mask) = mask {
            pack(&mut bytes[size(widths, len, false)..], mask, widths.mask);
        }
        bytes.truncate(whole);
        Self { widths, len, bytes }
    }

    pub(super) fn body(&self) -> impl Iterator<Item = u128> {
        unpack(&self.bytes, self.len, self.widths.body)
    }

    /// Zeros if it has none.
    pub(super) fn mask(&self) -> impl Iterator<Item = u128> + Clone {
        unpack(&self.bytes[size(self.widths, self.len, false)..], self.widths.ring, self.widths.mask)
    }

    pub(super) fn has_mask(&self) -> bool {
        self.bytes.len() > size(self.widths, self.len, false)
    }

    /// The sum of the two.
    ///
    /// # Errors
    /// If their widths or lengths differ.
    pub fn plus(&self, other: &Self) -> Result<Self> {
        ensure!(
            (self.widths, self.len) == (other.widths, other.len),
            "the ciphertexts differ in size; add only those of one model and one key"
        );
        let body = self.body().zip(other.body()).map(|(a, b)| a + b);
        let mask = self.mask().zip(other.mask()).map(|(a, b)| a + b);
        Ok(Self::new(self.widths, self.len, body, (self.has_mask() || other.has_mask()).then_some(mask)))
    }

    /// Writes it as one frame.
    ///
    /// # Errors
    /// If the sink fails.
    pub fn write(&self, writer: &mut Writer<impl Write>) -> Result<()> {
        writer.frame(Kind::Compact, &self.bytes)
    }

    /// Reads one of `len` integers.
    ///
    /// # Errors
    /// If the next frame is damaged, or has another size.
    pub fn read(reader: &mut Reader<impl Read>, widths: Widths, len: usize, has_mask: bool) -> Result<Self> {
        reader.parse(Kind::Compact, |payload, _, _| {
            let fits = len <= widths.ring && payload.len() == size(widths, len, has_mask);
            ensure!(fits, Fault::Damaged, "its ciphertexts do not match its description");
            Ok(Self { widths, len, bytes: payload.to_vec() })
        })
    }
}

impl fmt::Debug for Compact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Compact({} integers in {} bytes)", self.len, self.bytes.len())
    }
}

fn size(widths: Widths, len: usize, has_mask: bool) -> usize {
    (len * widths.body as usize).div_ceil(8) + usize::from(has_mask) * widths.ring * widths.mask as usize / 8
}

/// Writes the low `bits` of each word, lowest first. `out` has a window to spare.
fn pack(out: &mut [u8], words: impl Iterator<Item = u128>, bits: u32) {
    let (mut held, mut start, low_bits) = (0_u128, 0, (1 << bits) - 1);
    for word in words {
        held |= (word & low_bits) << (start % 8);
        out[start / 8..][..WINDOW_BYTES].copy_from_slice(&held.to_le_bytes());
        held >>= (start % 8 + bits as usize) / 8 * 8;
        start += bits as usize;
    }
}

/// Bits past the end are zeros.
fn unpack(bytes: &[u8], count: usize, bits: u32) -> impl Iterator<Item = u128> + Clone {
    (0..count).map(move |place| {
        let start = place * bits as usize;
        let rest = bytes.get(start / 8..).unwrap_or_default();
        let window = match rest.first_chunk() {
            Some(&window) => u128::from_le_bytes(window),
            None => rest.iter().rev().fold(0, |window, &byte| window << 8 | u128::from(byte)),
        };
        (window >> (start % 8)) & ((1 << bits) - 1)
    })
}
