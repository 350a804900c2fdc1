//! Image jobs on a server.

use ckks_core::Engine;
use encryptors::Choice;
use imaging::remote::{Filter, Filtered, Matcher, Metric};
use imaging::{Chain, Layout, Op, Raster};
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;

use crate::bridge::released;
use crate::error::{Result, invalid};
use crate::session::Session;

/// Samples, and their format as JSON.
type Image = (PyBuffer<i32>, String);

fn raster(py: Python<'_>, (samples, format): &Image) -> Result<Raster> {
    Ok(Raster::new(serde_json::from_str(format)?, samples.to_vec(py)?)?)
}

/// Has the server run `ops` on `image`, under new keys. Gives the samples as 32-bit integers, the channels, and whether
/// the samples are the same under any noise.
#[pyfunction]
pub fn filter_image(
    py: Python<'_>,
    session: &Session,
    image: Image,
    ops: Vec<String>,
) -> Result<(Vec<u8>, usize, bool)> {
    let image = raster(py, &image)?;
    released(py, || {
        let filter = Filter {
            connection: &session.session.client().0,
            chain: &Chain::new(ops.iter().map(|op| Op::parse(op)).collect::<Result<_, _>>()?)?,
            choice: Choice::default(),
            layout: Layout::Packed,
            engine: Engine::Native,
            folder: None,
        };
        let Filtered { image: result, is_exact, .. } = filter.apply(&image, |_| Ok(()), &|_, _| {})?;
        let bytes = result.samples().iter().flat_map(|sample| sample.to_ne_bytes()).collect();
        Ok((bytes, result.format().channels(), is_exact))
    })
}

/// Has the server measure how far each of `candidates` is from `query`, under new keys. Gives JSON.
#[pyfunction]
pub fn match_images(
    py: Python<'_>,
    session: &Session,
    query: Image,
    candidates: Vec<Image>,
    metric: &str,
) -> Result<String> {
    let metric = match metric {
        "l2" => Metric::L2,
        "l1" => Metric::L1,
        _ => return Err(invalid(format!("the metric is {metric:?}; use \"l2\" or \"l1\""))),
    };
    let query = raster(py, &query)?;
    let candidates = candidates.iter().map(|image| raster(py, image)).collect::<Result<Vec<_>>>()?;
    released(py, || {
        let connection = &session.session.client().0;
        let mut matcher = Matcher::new((&query).into(), metric, Choice::default(), Engine::Native)?;
        let mut distances = Vec::new();
        for batch in candidates.chunks(matcher.batch()) {
            distances.extend(matcher.distances(
                connection,
                &Vec::from_iter(batch.iter().map(Into::into)),
                &|_, _| {},
            )?);
        }
        Ok(serde_json::to_string(&distances)?)
    })
}
