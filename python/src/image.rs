//! Filtering an image on a server.

use std::sync::Arc;

use analytics::{Client, Run};
use caching::Choice;
use ckks_core::{Context, Engine, SecretKey};
use imaging::jobs::{self, PROCESS_ROUTE, ProcessRequest};
use imaging::{Chain, Layout, Op, Plan, Raster, Tiling};

use crate::error::{Error, Result};

/// Encrypts `image` under new keys, has the server run `ops` on it, and decrypts.
pub fn filter(client: &Client, image: &Raster, ops: &[String]) -> Result<Raster> {
    let (chain, choice) =
        (Chain::new(ops.iter().map(|op| Op::parse(op)).collect::<Result<_, _>>()?)?, Choice::default());
    let plan = Plan::new(&chain, image.format(), Layout::Packed, choice.scheme())?;
    let context = Context::new(plan.parameters, Engine::Native)?;
    let secret = Arc::new(SecretKey::generate(&context)?);
    let keys = secret.evaluation_keys(&plan.keys)?;

    let before = Tiling::new(image.format(), Layout::Packed, chain.reach(), &context)?;
    let (after, encryptor) =
        (chain.describe(&before)?, before.encryptor(choice, Arc::clone(&secret).into(), image)?);
    let mut result = Raster::blank(after.format())?;
    for request in ProcessRequest::covering(&before, &chain, true, &context) {
        client.compute::<_, Error, _>(
            (PROCESS_ROUTE, jobs::process),
            (&context, secret.id()),
            &mut Run::new(&context),
            |writer, _| {
                writer.write_note(&request)?;
                writer.write(&keys)?;
                for tile in request.tiles() {
                    writer.write_ciphertexts(&before.encrypt_tile(image, tile, &*encryptor)?)?;
                }
                Ok(())
            },
            |reader, _| {
                for tile in request.tiles() {
                    after.decrypt_tile(
                        &reader.read_ciphertexts(after.tile_len())?,
                        tile,
                        &secret,
                        &mut result,
                    )?;
                }
                Ok(())
            },
        )?;
    }
    Ok(result)
}
