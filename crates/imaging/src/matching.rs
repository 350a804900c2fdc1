//! Euclidean distances from an encrypted query to encrypted candidates. Only the distances come back.
//!
//! A request is a note, evaluation keys, and then for each block of samples the query's ciphertext and
//! every candidate's. Alpha is left out.

use std::io::{Read, Write};

use caching::{Encryptor, Scheme};
use ckks_core::wire::{Reader, Writer};
use ckks_core::{Blank, Ciphertext, EvaluationKeys, Evaluator, KeySet, Parameters, SecretKey, Totals};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::error::require;
use crate::{Format, Plan, Raster, Result};

/// The route of [`serve`].
pub const ROUTE: &str = "/v1/image/match";
/// The most candidates in one request.
pub const MAX_CANDIDATES: usize = 16;
const MAX_CIPHERTEXT_BYTES: usize = 4 << 20;

/// The note that starts a request.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    blocks: usize,
    candidates: usize,
}

impl Plan {
    /// For matching images of `format`, precisely enough that each squared distance is exact as an integer,
    /// as far as a double can hold it.
    pub fn matching(format: Format, scheme: Scheme) -> Result<Self> {
        // With room for the padding of the last block.
        let samples = (format.validate()?.width * format.height * format.colours() + (1 << 14)) as f64;
        let difference = 2.0 * format.bound();
        let scale_bits = 15 + (difference * samples.sqrt()).log2().ceil() as u32 + 4 * scheme.levels() as u32;
        let parameters =
            Parameters::fitting(1 + scheme.levels(), scale_bits.max(30), 2.0 * samples * difference.powi(2))?;
        Ok(Self { parameters, keys: KeySet::new().products().totals() })
    }
}

impl Request {
    /// The request for `candidates` images of `format`.
    pub fn new(format: Format, candidates: usize, parameters: &Parameters) -> Self {
        Self {
            blocks: (format.width * format.height * format.colours()).div_ceil(parameters.slots()),
            candidates,
        }
    }

    /// How many blocks follow the keys.
    pub fn blocks(&self) -> usize {
        self.blocks
    }
}

/// One block of each image, the query first.
pub fn encrypt_block(
    images: &[&Raster],
    block: usize,
    slots: usize,
    encryptor: &dyn Encryptor,
) -> Result<Vec<Ciphertext>> {
    let encrypt = |image: &&Raster| {
        let format = image.format();
        let pixels = image.samples().chunks(format.channels()).skip(block * slots / format.colours());
        let samples =
            pixels.flat_map(|pixel| &pixel[..format.colours()]).skip(block * slots % format.colours());
        Ok(encryptor.encrypt_batch(
            &samples.take(slots).map(|&sample| sample.into()).collect::<Vec<_>>(),
            format.bound(),
        )?)
    };
    images.par_iter().map(encrypt).collect()
}

/// The untrusted side: replies with the total of each candidate's squared differences.
pub fn serve(request: &mut Reader<&mut dyn Read>, reply: &mut Writer<&mut dyn Write>) -> Result<()> {
    let Request { blocks, candidates } = request.read_note()?;
    require!(
        candidates <= MAX_CANDIDATES,
        "{candidates} candidates are past the limit; send {MAX_CANDIDATES} at a time"
    );
    require!(
        Blank::bytes(request.context()) <= MAX_CIPHERTEXT_BYTES,
        "the parameters are past this job's limit; use smaller ones"
    );
    let evaluator = Evaluator::new(request.read::<EvaluationKeys>()?);
    let mut sums: Vec<_> = (0..candidates).map(|_| evaluator.accumulator()).collect();
    for _ in 0..blocks {
        let query: Ciphertext = request.read()?;
        sums.par_iter_mut().zip(request.read_ciphertexts(candidates)?).try_for_each(|(sum, candidate)| {
            let difference = evaluator.rescale(&evaluator.sub(&query, &candidate)?)?;
            sum.add_product(&difference, &difference)
        })?;
    }
    let sums = sums.into_par_iter().map(|sum| sum.finish()).collect::<Result<Vec<_>, _>>()?;
    Ok(reply.write(&evaluator.totals(&sums)?)?)
}

/// The distances in a reply, in the candidates' order.
pub fn distances(totals: &Totals, secret: &SecretKey) -> Result<Vec<f64>> {
    Ok(secret.decrypt_totals(totals)?.iter().map(|squares| squares.value.round().abs().sqrt()).collect())
}
