//! Image jobs on a server.

use ckks_core::Engine;
use encryptors::Choice;
use imaging::remote::Filter;
use imaging::{Chain, Layout, Op, Raster};
use protocol::Connection;

use crate::error::Result;

/// Encrypts `image` under new keys, has the server run `ops` on it, and decrypts.
pub fn filter(connection: &Connection, image: &Raster, ops: &[String]) -> Result<Raster> {
    let chain = &Chain::new(ops.iter().map(|op| Op::parse(op)).collect::<Result<_, _>>()?)?;
    let filter = Filter {
        connection,
        chain,
        choice: Choice::default(),
        layout: Layout::Packed,
        engine: Engine::Native,
        folder: None,
    };
    Ok(filter.apply(image, |_| Ok(()), &|_, _| {})?.0)
}
