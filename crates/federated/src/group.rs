//! The ciphertexts that follow a header, a few at a time.

use std::io::{Read, Write};

use ckks_core::internal::compact::{Compact, Widths};
use ckks_core::wire::{Reader, Writer};
use ckks_core::{Ciphertext, Evaluator, Parameters};

use crate::capacity::Kind;
use crate::header::Header;
use encryptors::{Result, bad_input};

/// How many ciphertexts are worked on side by side.
const GROUP: usize = 32;

/// The values of one group.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub kind: Kind,
    pub values: usize,
    /// The values in a full ciphertext.
    pub batch: usize,
    /// `None` for slots.
    pub widths: Option<Widths>,
    /// How many ciphertexts come before it.
    first: usize,
}

impl Span {
    /// The place of each ciphertext in its update.
    pub fn numbers(self) -> impl Iterator<Item = u32> {
        (self.first..self.first + self.values.div_ceil(self.batch)).map(|number| number as u32)
    }

    fn lengths(self) -> impl Iterator<Item = usize> {
        (0..self.values).step_by(self.batch).map(move |start| self.batch.min(self.values - start))
    }
}

/// The groups that `header` announces, in order.
pub(crate) fn spans(header: &Header, parameters: &Parameters) -> impl Iterator<Item = Span> + use<> {
    let mut before = 0;
    let kinds = Kind::ALL.map(|kind| {
        let (total, widths, first) = (header.values(kind), header.capacity.widths(parameters, kind), before);
        let batch = if widths.is_some() { parameters.ring() } else { parameters.slots() };
        before += total.div_ceil(batch);
        (0..total).step_by(GROUP * batch).map(move |start| Span {
            kind,
            values: (total - start).min(GROUP * batch),
            batch,
            widths,
            first: first + start / batch,
        })
    });
    kinds.into_iter().flatten()
}

/// The same in runs, whose sums take at most `bytes` each, or else one group.
pub(crate) fn slices(
    header: &Header,
    parameters: &Parameters,
    bytes: usize,
) -> impl Iterator<Item = Vec<Span>> + use<> {
    let (mut spans, most) = (spans(header, parameters).peekable(), bytes / bytes_a_value(header, parameters));
    std::iter::from_fn(move || {
        let mut slice = vec![spans.next()?];
        let mut values = slice[0].values;
        while let Some(span) = spans.next_if(|span| values + span.values <= most) {
            values += span.values;
            slice.push(span);
        }
        Some(slice)
    })
}

/// The most memory that a sum takes for each value.
pub(crate) fn bytes_a_value(header: &Header, parameters: &Parameters) -> usize {
    let compact = Kind::ALL.iter().filter_map(|&kind| header.capacity.widths(parameters, kind));
    match compact.map(Widths::bytes).max() {
        Some(bytes) => bytes.div_ceil(parameters.ring()),
        None => parameters.ciphertext_memory_bytes() / parameters.slots(),
    }
}

#[derive(Debug)]
pub(crate) enum Group {
    Compact(Vec<Compact>),
    Slots(Vec<Ciphertext>),
}

impl Group {
    pub fn read(reader: &mut Reader<impl Read>, header: &Header, span: Span) -> Result<Self> {
        if let Some(widths) = span.widths {
            let has_mask = header.seeded.contains(&false);
            let group = span.lengths().map(|len| Compact::read(reader, widths, len, has_mask));
            return Ok(Self::Compact(group.collect::<Result<_, _>>()?));
        }
        let group = reader.read_ciphertexts(span.lengths().count())?;
        if !group.iter().map(Ciphertext::len).eq(span.lengths()) {
            return Err(reader.damaged("its ciphertexts do not match its tensors").into());
        }
        Ok(Self::Slots(group))
    }

    pub fn write(&self, writer: &mut Writer<impl Write>) -> Result<()> {
        Ok(match self {
            Self::Compact(group) => group.iter().try_for_each(|ciphertext| ciphertext.write(writer)),
            Self::Slots(group) => writer.write_ciphertexts(group),
        }?)
    }

    /// The sum of the two. `name` is what errors call `other`.
    pub fn plus(&self, other: &Self, name: &str) -> Result<Self> {
        let sum = match (self, other) {
            (Self::Compact(a), Self::Compact(b)) => {
                fan_out::try_map(a.iter().zip(b), |(a, b)| a.plus(b)).map(Self::Compact)
            }
            (Self::Slots(a), Self::Slots(b)) => {
                let add = |(a, b): (&Ciphertext, _)| Evaluator::keyless(a.context(), a.key_id()).add(a, b);
                fan_out::try_map(a.iter().zip(b), add).map(Self::Slots)
            }
            _ => Err(ckks_core::Error::WrongContext),
        };
        sum.map_err(|error| bad_input(name, error.to_string()))
    }
}
