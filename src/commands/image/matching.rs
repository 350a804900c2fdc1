//! `tacit image match`.

use std::path::PathBuf;
use std::sync::Arc;

use analytics::Run;
use anyhow::Result;
use caching::Workload;
use ckks_core::{Context, SecretKey};
use imaging::matching::{self, MAX_CANDIDATES, Request};
use imaging::{ImageFile, Plan, Raster};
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
}

#[derive(Serialize)]
struct Found {
    file: String,
    distance: f64,
}

impl Match {
    pub fn run(self, common: &Common) -> Result<()> {
        let (choice, query) = (self.encrypting.choice()?, ImageFile::read(&self.query)?);
        let (query, format) = (query.raster(), query.raster().format());
        let plan = match self.metric {
            Metric::L2 => Plan::matching(format, choice.scheme())?,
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
                let request = Request::new(format, paths.len(), context.parameters());
                let (blocks, done) = (request.blocks(), matches.len());
                let encryptor = choice
                    .encryptor(Arc::clone(&secret).into(), &Workload::Batches(blocks * images.len()))?;
                let distances = client.exchange(
                    matching::ROUTE,
                    (&context, secret.id()),
                    &mut run,
                    |writer, run| {
                        writer.write_note(&request)?;
                        writer.write(&keys)?;
                        (0..blocks).try_for_each(|block| {
                            progress(done * blocks + block * paths.len(), self.candidates.len() * blocks);
                            let ciphertexts = run.time("encrypt", || {
                                matching::encrypt_block(&images, block, slots, &*encryptor)
                            })?;
                            anyhow::Ok(writer.write_ciphertexts(&ciphertexts)?)
                        })
                    },
                    |reader, _| match matching::distances(&reader.read()?, &secret)? {
                        distances if distances.len() == paths.len() => Ok(distances),
                        _ => Err(reader.damaged("distances are missing").into()),
                    },
                )?;
                matches.extend(
                    paths
                        .iter()
                        .zip(distances)
                        .map(|(path, distance)| Found { file: path.display().to_string(), distance }),
                );
            }
            Ok(())
        })?;
        drop(progress);

        matches.sort_by(|a, b| a.distance.total_cmp(&b.distance));
        output::report(common, &json!({ "matches": matches, "run": run }), || {
            let rows = matches.iter().map(|found| vec![found.file.clone(), format!("{:.3}", found.distance)]);
            format!("{}\n\n{}", output::table(&["candidate", "distance"], rows), output::run(&run))
        })
    }
}
