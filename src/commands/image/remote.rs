//! Sending an image's tiles through a server.

use analytics::{Client, Run};
use anyhow::Result;
use ckks_core::{Ciphertext, EvaluationKeys};
use imaging::jobs::{self, PROCESS_ROUTE, ProcessRequest};
use imaging::{Chain, Tiling};

pub struct Remote<'a> {
    pub client: &'a Client,
    pub keys: &'a EvaluationKeys,
    pub chain: &'a Chain,
    /// Whether the results will only be decrypted.
    pub finished: bool,
}

impl Remote<'_> {
    /// Takes each tile from `source` and gives its result to `sink`, both in order.
    pub fn process(
        &self,
        image: &Tiling,
        run: &mut Run,
        mut source: impl FnMut(usize, &mut Run) -> Result<Vec<Ciphertext>> + Send,
        mut sink: impl FnMut(usize, &[Ciphertext], &mut Run) -> Result<()>,
    ) -> Result<()> {
        let (public, result_len) = (self.keys.public_key(), self.chain.describe(image)?.tile_len());
        ProcessRequest::covering(image, self.chain, self.finished, public.context()).try_for_each(|request| {
            self.client.compute(
                (PROCESS_ROUTE, jobs::process),
                (public.context(), public.id()),
                run,
                |writer, run| {
                    writer.write_note(&request)?;
                    writer.write(self.keys)?;
                    request.tiles().try_for_each(|tile| Ok(writer.write_ciphertexts(&source(tile, run)?)?))
                },
                |reader, run| {
                    request
                        .tiles()
                        .try_for_each(|tile| sink(tile, &reader.read_ciphertexts(result_len)?, run))
                },
            )
        })
    }
}
