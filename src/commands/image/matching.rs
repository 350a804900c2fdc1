//! `tacit image match`.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::sync::Arc;

use analytics::{Client, Run};
use anyhow::{Result, ensure};
use caching::{Choice, Scheme, Workload};
use ckks_core::wire::{Reader, Writer};
use ckks_core::{Ciphertext, Context, EvaluationKeys, SecretKey};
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
        let progress = output::progress("matching");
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
                let progress = |block: usize, blocks: usize| {
                    progress(matches.len() * blocks + block * paths.len(), self.candidates.len() * blocks);
                };
                let round = Round {
                    client: &client,
                    secret: &secret,
                    keys: &keys,
                    images: &images,
                    progress: &progress,
                };
                let distances = match self.metric {
                    Metric::L2 => round.l2(choice, &mut run),
                    Metric::L1 => round.l1(&mut run),
                }?;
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

/// Each candidate's distance and, for `l1`, its error bound.
type Distances = Vec<(f64, Option<f64>)>;

type Serve = fn(&mut Reader<&mut dyn Read>, &mut Writer<&mut dyn Write>) -> imaging::Result<()>;

/// One request to the server.
struct Round<'a> {
    client: &'a Client,
    secret: &'a Arc<SecretKey>,
    keys: &'a EvaluationKeys,
    /// The query, and then the candidates.
    images: &'a [&'a Raster],
    progress: &'a (dyn Fn(usize, usize) + Sync),
}

impl Round<'_> {
    fn l2(&self, choice: Choice, run: &mut Run) -> Result<Distances> {
        let (&Self { secret, images, .. }, parameters) = (self, self.secret.context().parameters());
        let request = matching::Request::new(images[0].format(), images.len() - 1, parameters);
        let workload = Workload::Batches(request.blocks() * images.len());
        let encryptor = choice.encryptor(Arc::clone(secret).into(), &workload)?;
        let encrypt = |block| matching::encrypt_block(images, block, parameters.slots(), &*encryptor);
        self.exchange(
            (matching::ROUTE, matching::serve),
            (&request, request.blocks()),
            run,
            encrypt,
            |reader| {
                let distances = matching::distances(&reader.read()?, secret)?;
                Ok(distances.into_iter().map(|distance| (distance, None)).collect())
            },
        )
    }

    fn l1(&self, run: &mut Run) -> Result<Distances> {
        let &Self { secret, images, .. } = self;
        let request =
            manhattan::Request::new(images[0].format(), images.len() - 1, secret.context().parameters());
        let encrypt = |block| manhattan::encrypt_block(images, block, secret);
        self.exchange(
            (manhattan::ROUTE, manhattan::serve),
            (&request, request.blocks()),
            run,
            encrypt,
            |reader| {
                let next = |_| {
                    let (distance, error_bound) = manhattan::distance(&reader.read()?, secret)?;
                    Ok((distance, Some(error_bound)))
                };
                (1..images.len()).map(next).collect()
            },
        )
    }

    fn exchange(
        &self,
        job: (&str, Serve),
        (note, blocks): (&(impl Serialize + Sync), usize),
        run: &mut Run,
        encrypt: impl Fn(usize) -> imaging::Result<Vec<Ciphertext>> + Sync,
        receive: impl FnOnce(&mut Reader<&mut dyn Read>) -> Result<Distances>,
    ) -> Result<Distances> {
        self.client.compute(
            job,
            (self.secret.context(), self.secret.id()),
            run,
            |writer, run| {
                writer.write_note(note)?;
                writer.write(self.keys)?;
                (0..blocks).try_for_each(|block| {
                    (self.progress)(block, blocks);
                    Ok(writer.write_ciphertexts(&run.time("encrypt", || encrypt(block))?)?)
                })
            },
            |reader, _| receive(reader),
        )
    }
}
