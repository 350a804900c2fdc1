//! Predicts the metadata of a reply, so that a client need not trust a server's scales, bounds or noise.
//!
//! Those figures follow from the request's public bytes alone. So the client runs the server's own code dry, on an
//! outline of its request, and compares the outlines of the two replies.

use std::io::{self, Read, Write};

use super::frame::Kind;
use super::objects::MEASURE_BYTES;
use super::{Fault, Reader, Writer};
use crate::{Ciphertext, DryRun, Error, Evaluator, Parameters, Result, Values};

/// How far a scale, and a bound or a noise, may be from ours. Sums of doubles depend on their order.
const SCALE_SLACK: f64 = 1e-12;
const ESTIMATE_SLACK: f64 = 1e-3;

/// The frames of a stream, without their residues.
#[derive(Debug, Default)]
pub struct Outline(Vec<(Kind, Vec<u8>)>);

impl Outline {
    pub(super) fn push(&mut self, kind: Kind, payload: &[u8]) {
        self.0.push((kind, before_residues(kind, payload).to_vec()));
    }
}

fn before_residues(kind: Kind, payload: &[u8]) -> &[u8] {
    let count = || payload.as_chunks().0.get(1).map_or(0, |&count| u32::from_le_bytes(count) as usize);
    let length = match kind {
        Kind::Ciphertext => 16 + MEASURE_BYTES,
        Kind::Totals => MEASURE_BYTES.saturating_mul(count()).saturating_add(8),
        Kind::SwitchingKey => super::purpose::length(payload),
        Kind::PublicKey | Kind::Polynomial | Kind::SecretKey | Kind::LockedKey => 0,
        _ => payload.len(),
    };
    &payload[..length.min(payload.len())]
}

/// A dry run of an honest evaluator: either the one that adds the least noise, or the one that adds the most.
///
/// They differ since SEAL switches keys with more noise, and since a result that needs no key is encrypted again.
#[derive(Debug)]
pub struct Rehearsal {
    run: DryRun,
    is_noisiest: bool,
}

impl Rehearsal {
    /// An evaluator that has every key.
    pub fn evaluator(&self) -> &Evaluator {
        self.run.evaluator()
    }

    /// `least` or `most`, for a figure of the inputs that only the server knows.
    pub fn between<T>(&self, least: T, most: T) -> T {
        if self.is_noisiest { most } else { least }
    }

    /// A fresh encryption, under whichever key.
    ///
    /// # Errors
    /// If the values do not fit the parameters.
    pub fn encrypt(&self, values: &Values<'_>) -> Result<Ciphertext> {
        match self.is_noisiest {
            true => self.run.key().public_key()?.encrypt(values),
            false => self.run.key().encrypt(values),
        }
    }

    /// Runs the server's half of a job on the outline of a request.
    ///
    /// # Errors
    /// Whatever `serve` refuses.
    pub fn replay<E: From<Error>>(
        &self,
        request: &Outline,
        serve: impl FnOnce(&mut Reader<&mut dyn Read>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut writer = Writer::new(Vec::new(), "the request", self.run.context(), self.run.key().id())?;
        request.0.iter().try_for_each(|(kind, payload)| writer.frame(*kind, payload))?;
        let mut source = io::Cursor::new(writer.finish()?);
        serve(&mut Reader::in_context(&mut source as &mut dyn Read, "the request", self.run.context())?)
    }
}

/// The outline of one result, from the quietest and from the noisiest honest evaluator.
pub(super) struct Expected {
    least: Vec<u8>,
    most: Vec<u8>,
}

impl Expected {
    /// One for each result that `reply` writes.
    pub fn of<E: From<Error>>(
        parameters: &Parameters,
        reply: impl Fn(&Rehearsal, &mut Writer<&mut dyn Write>) -> Result<(), E>,
    ) -> Result<Vec<Self>, E> {
        let results = |is_noisiest| -> Result<Vec<Vec<u8>>, E> {
            let rehearsal =
                Rehearsal { run: DryRun::of_outlines(parameters.clone(), is_noisiest)?, is_noisiest };
            let key = rehearsal.run.key();
            let mut sink = io::sink();
            let mut writer = Writer::new(&mut sink as &mut dyn Write, "the reply", key.context(), key.id())?;
            let Outline(frames) = super::writer::outline(&mut writer, |writer| reply(&rehearsal, writer))?;
            Ok(frames.into_iter().filter_map(|(kind, payload)| kind.is_result().then_some(payload)).collect())
        };
        let least = results(false)?;
        // Parameters that were planned for one engine need not have room for another's noise.
        let most = results(true).unwrap_or_else(|_| least.clone());
        Ok(least.into_iter().zip(most).map(|(least, most)| Self { least, most }).collect())
    }

    /// Refuses a result unless each of its counts and measures lies between ours.
    pub fn admit(&self, kind: Kind, payload: &[u8]) -> Result<(), Fault> {
        let names: &[&str] = match kind {
            Kind::Totals => &["level", "number of totals"],
            _ => &["level", "number of rescalings owed", "number of slots", "number of values"],
        };
        let [claimed, least, most] = [before_residues(kind, payload), &self.least, &self.most]
            .map(|outline| fields(outline, names.len()));
        let measure = [
            ("scale", SCALE_SLACK),
            ("bound", ESTIMATE_SLACK),
            ("noise", ESTIMATE_SLACK),
            ("error bound", ESTIMATE_SLACK),
        ];
        let rules = names.iter().map(|&name| (name, 0.0)).chain(measure.into_iter().cycle());
        for ((claimed, (least, most)), (name, slack)) in claimed.zip(least.zip(most)).zip(rules) {
            if !(least.min(most) * (1.0 - slack)..=least.max(most) * (1.0 + slack)).contains(&claimed) {
                return Err(Fault::from(Error::Argument(format!(
                    "claims that a result's {name} is {claimed:e}, where this job gives {least:e}, so it was not \
                     decrypted; check that the server is genuine, and of the same release"
                ))));
            }
        }
        Ok(())
    }
}

/// The numbers in a result's header: `counts` integers, and then floats.
fn fields(outline: &[u8], counts: usize) -> impl Iterator<Item = f64> {
    let (counts, measures) = outline.split_at(outline.len().min(4 * counts));
    let counts = counts.as_chunks().0.iter().map(|&count| f64::from(u32::from_le_bytes(count)));
    counts.chain(measures.as_chunks().0.iter().map(|&real| f64::from_le_bytes(real)))
}
