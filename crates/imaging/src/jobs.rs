//! The untrusted side: what a server does with a request. Nothing here can touch a secret key.

use std::ops::Range;

use ckks_core::{Context, EvaluationKeys, Evaluator};
use protocol::{Incoming, Job, Outgoing};
use serde::{Deserialize, Serialize};

use crate::error::require;
use crate::tiling::Tiling;
use crate::{Chain, Op, Result};

/// The memory that one request's tiles may take, unless it has only one. Its reply is held whole.
const REQUEST_BYTES: usize = 128 << 20;

/// The note that starts a request to process tiles. Evaluation keys follow it, and then the tiles.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProcessRequest {
    image: Tiling,
    ops: Vec<Op>,
    tiles: Range<usize>,
    /// Whether the result will only be decrypted, so that its levels can be dropped.
    finished: bool,
}

impl ProcessRequest {
    /// The requests that together cover `image`. With `finished`, the results cannot be processed further,
    /// and are smaller.
    pub(crate) fn covering(
        image: &Tiling,
        chain: &Chain,
        finished: bool,
        context: &Context,
    ) -> impl Iterator<Item = Self> {
        let most = most_tiles(image, context);
        (0..image.tiles()).step_by(most).map(move |first| Self {
            image: image.clone(),
            ops: chain.ops.clone(),
            tiles: first..image.tiles().min(first + most),
            finished,
        })
    }

    /// The tiles that it carries.
    pub(crate) fn tiles(&self) -> Range<usize> {
        self.tiles.clone()
    }
}

fn most_tiles(image: &Tiling, context: &Context) -> usize {
    (REQUEST_BYTES / (image.tile_len() * context.parameters().ciphertext_memory_bytes())).max(1)
}

impl Job for ProcessRequest {
    const ROUTE: &'static str = "/v1/image/process";

    fn serve(self, request: &mut Incoming<'_>, reply: &mut Outgoing<'_>) -> ckks_core::Result<()> {
        process(self, request, reply).map_err(crate::Error::into_refusal)
    }
}

/// Replies with each tile after the operations.
fn process(job: ProcessRequest, request: &mut Incoming<'_>, reply: &mut Outgoing<'_>) -> Result<()> {
    let ProcessRequest { image, ops, tiles, finished } = job;
    image.validate(request.context())?;
    let (chain, most) = (Chain::new(ops)?, most_tiles(&image, request.context()));
    image.after(&chain)?;
    require!(tiles.len() <= most, "{} tiles are past the limit; send {most} at a time", tiles.len());
    let evaluator = Evaluator::new(request.read::<EvaluationKeys>()?);
    for tile in tiles {
        let mut result =
            image.apply(&chain, &evaluator, tile, request.read_ciphertexts(image.tile_len())?)?;
        if finished {
            result = fan_out::try_map(result, |ciphertext| evaluator.compact(&ciphertext))?;
        }
        reply.write_ciphertexts(&result)?;
    }
    Ok(())
}
