//! Image jobs on a server.

use ckks_core::Engine;
use encryptors::Choice;
use imaging::remote::{Distance, Filter, Matcher, Metric};
use imaging::{Chain, Layout, Op, Raster};
use protocol::Connection;
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;

use crate::error::{Result, invalid};

/// Samples, and their format as JSON.
pub type Image = (PyBuffer<i32>, String);

pub fn raster(py: Python<'_>, (samples, format): Image) -> Result<Raster> {
    Ok(Raster::new(serde_json::from_str(&format)?, samples.to_vec(py)?)?)
}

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

/// Has the server measure how far each of `candidates` is from `query`, under new keys.
pub fn distances(
    connection: &Connection,
    query: &Raster,
    candidates: &[Raster],
    metric: &str,
) -> Result<Vec<Distance>> {
    let metric = match metric {
        "l2" => Metric::L2,
        "l1" => Metric::L1,
        _ => return Err(invalid(format!("the metric is {metric:?}; use \"l2\" or \"l1\""))),
    };
    let mut matcher = Matcher::new(query, metric, Choice::default(), Engine::Native)?;
    let mut distances = Vec::new();
    for batch in candidates.chunks(matcher.batch()) {
        distances.extend(matcher.distances(connection, &Vec::from_iter(batch), &|_, _| {})?);
    }
    Ok(distances)
}
