//! `tacit image match`.

use std::path::PathBuf;
use std::sync::Arc;

use analytics::Run;
use anyhow::{Result, ensure};
use caching::{Scheme, Workload};
use ckks_core::{Context, SecretKey};
use imaging::matching::{self, MAX_CANDIDATES};
use imaging::{ImageFile, Plan, Raster, manhattan};
use serde::Serialize;
use serde_json::json;

use super::batch::naming;
use crate::options::{Common, Compute, Encrypting};
use crate::output;

/// The samples of the candidates that are in memory at once, unless there is only one.
const MAX_SAMPLES: usize = 1 << 27;

#[derive(clap::Args)]
pub struct Match {
    /// The image to look for
    query: PathBuf,
    /// Images of the same size, depth and kind
    #[arg(required = true, value_name = "CANDIDATE")]
    candidates: Vec<PathBuf>,
    /// The distance
    #[arg(long, default_value = "l2")]
    metric: Metric,
    #[command(flatten)]
    compute: Compute,
    #[command(flatten)]
    encrypting: Encrypting,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Metric {
    /// Euclidean
    L2,
    /// The sum of absolute differences: far slower, and within a stated error
    L1,
}

#[derive(Serialize)]
struct Found {
    file: String,
    distance: f64,
    /// For `l1`, the most that the distance is off by.
    #[serde(skip_serializing_if = "Option::is_none")]
    error_bound: Option<f64>,
}

impl Match {
    pub fn run(self, common: &Common) -> Result<()> {
        let (choice, query) = (self.encrypting.choice()?, ImageFile::read(&self.query)?);
        let (query, format) = (query.raster(), query.raster().format());
        let plan = match self.metric {
            Metric::L2 => Plan::matching(format, choice.scheme())?,
            Metric::L1 => {
                ensure!(
                    choice.scheme() == Scheme::Fresh,
                    "--metric l1 takes only the fresh encryptor; leave out --encryptor"
                );
                Plan::manhattan(format)?
            }
        };
        let context = Context::new(plan.parameters, self.compute.backend)?;
        let (secret, mut run) = (Arc::new(SecretKey::generate(&context)?), Run::new(&context));
        let keys = run.time("keys", || secret.evaluation_keys(&plan.keys))?;
        let (slots, progress) = (context.parameters().slots(), output::progress("matching"));
        let read = |path: &PathBuf| {
            let file = ImageFile::read(path)?;
            format.require_comparable(file.raster().format()).map_err(|error| naming(path, error.into()))?;
            Ok(file)
        };

        let mut matches = Vec::new();
        self.compute.with_client(|client| {
            for paths in
                self.candidates.chunks((MAX_SAMPLES / query.samples().len()).clamp(1, MAX_CANDIDATES))
            {
                let files = run.time("read", || paths.iter().map(read).collect::<Result<Vec<_>>>())?;
                let images: Vec<&Raster> =
                    [query].into_iter().chain(files.iter().map(ImageFile::raster)).collect();
                let (count, parameters, done) = (paths.len(), context.parameters(), matches.len());
                let (l1, l2) = (
                    manhattan::Request::new(format, count, parameters),
                    matching::Request::new(format, count, parameters),
                );
                let (route, blocks) = match self.metric {
                    Metric::L1 => (manhattan::ROUTE, l1.blocks()),
                    Metric::L2 => (matching::ROUTE, l2.blocks()),
                };
                let encryptor = choice
                    .encryptor(Arc::clone(&secret).into(), &Workload::Batches(blocks * images.len()))?;
                let distances: Vec<_> = client.exchange(
                    route,
                    (&context, secret.id()),
                    &mut run,
                    |writer, run| {
                        match self.metric {
                            Metric::L1 => writer.write_note(&l1)?,
                            Metric::L2 => writer.write_note(&l2)?,
                        }
                        writer.write(&keys)?;
                        (0..blocks).try_for_each(|block| {
                            progress(done * blocks + block * count, self.candidates.len() * blocks);
                            let ciphertexts = run.time("encrypt", || match self.metric {
                                Metric::L1 => manhattan::encrypt_block(&images, block, &secret),
                                Metric::L2 => matching::encrypt_block(&images, block, slots, &*encryptor),
                            })?;
                            anyhow::Ok(writer.write_ciphertexts(&ciphertexts)?)
                        })
                    },
                    |reader, _| match self.metric {
                        Metric::L1 => (0..count)
                            .map(|_| {
                                let (distance, error_bound) = manhattan::distance(&reader.read()?, &secret)?;
                                Ok((distance, Some(error_bound)))
                            })
                            .collect(),
                        Metric::L2 => match matching::distances(&reader.read()?, &secret)? {
                            distances if distances.len() == count => {
                                Ok(distances.into_iter().map(|distance| (distance, None)).collect())
                            }
                            _ => Err(reader.damaged("distances are missing").into()),
                        },
                    },
                )?;
                matches.extend(paths.iter().zip(distances).map(|(path, (distance, error_bound))| Found {
                    file: path.display().to_string(),
                    distance,
                    error_bound,
                }));
            }
            Ok(())
        })?;
        drop(progress);

        matches.sort_by(|a, b| a.distance.total_cmp(&b.distance));
        output::report(common, &json!({ "matches": matches, "run": run }), || {
            let shown = |found: &Found| match found.error_bound {
                Some(error) => format!("{} ± {error}", found.distance),
                None => format!("{:.3}", found.distance),
            };
            let rows = matches.iter().map(|found| vec![found.file.clone(), shown(found)]);
            format!("{}\n\n{}", output::table(&["candidate", "distance"], rows), output::run(&run))
        })
    }
}
