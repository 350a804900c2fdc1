//! `tacit image match`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use imaging::remote::{self, Distance, Matcher};
use imaging::{ImageFile, Measured};
use serde::Serialize;
use serde_json::json;

use super::batch::naming;
use crate::options::{Common, Compute, Encrypting};
use crate::output;

#[derive(clap::Args)]
pub struct Match {
    /// The image to look for
    query: PathBuf,
    /// Images of the same size and kind. Scans are compared after their rescales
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
    /// The sum of absolute differences: far slower; exact on 8-bit images of up to 512 x 512 samples (180 x 180 on SEAL), and
    /// otherwise within a stated error
    L1,
}

#[derive(Serialize)]
struct Found {
    file: String,
    #[serde(flatten)]
    found: Distance,
}

impl Match {
    pub fn run(self, common: &Common) -> Result<()> {
        let (choice, query) = (self.encrypting.choice()?, ImageFile::read(&self.query)?);
        let metric = match self.metric {
            Metric::L2 => remote::Metric::L2,
            Metric::L1 => remote::Metric::L1,
        };
        let query = measured(&self.query, &query)?;
        let mut matcher = Matcher::new(query.clone(), metric, choice, self.compute.backend)?;
        let read = |path: &PathBuf| -> Result<_> {
            let file = ImageFile::read(path)?;
            query.require_comparable(&measured(path, &file)?).map_err(|error| naming(path, error.into()))?;
            Ok(file)
        };

        let mut matches = Vec::new();
        self.compute.with_client(|client| {
            let progress = output::progress("matching");
            for paths in self.candidates.chunks(matcher.batch()) {
                let files =
                    matcher.run.time("read", || paths.iter().map(read).collect::<Result<Vec<_>>>())?;
                let images = files.iter().map(ImageFile::measured).collect::<Result<Vec<_>, _>>()?;
                let distances = matcher.distances(&client.0, &images, &|block, blocks| {
                    progress(matches.len() * blocks + block * paths.len(), self.candidates.len() * blocks);
                })?;
                let found = |(path, found): (&PathBuf, _)| Found { file: path.display().to_string(), found };
                matches.extend(paths.iter().zip(distances).map(found));
            }
            Ok(())
        })?;

        if matcher.is_only_rounded() {
            self.compute.caution("the distances", None);
        }
        let run = matcher.run;
        matches.sort_by(|a, b| a.found.distance.total_cmp(&b.found.distance));
        output::report(common, &json!({ "matches": matches, "run": run }), || {
            let shown = |Found { found, .. }: &Found| match found.error_bound {
                Some(0.0) => found.distance.to_string(),
                Some(error) if error.fract() == 0.0 => format!("{} ± {error}", found.distance),
                Some(error) => format!("{:.3} ± {:.3}", found.distance, (error * 1e3).ceil() / 1e3),
                None => format!("{:.3}", found.distance),
            };
            let rows = matches.iter().map(|found| vec![found.file.clone(), shown(found)]);
            format!("{}\n\n{}", output::table(&["candidate", "distance"], rows), output::run(&run))
        })
    }
}

/// `file` in real units, or why it has none.
pub fn measured<'a>(path: &Path, file: &'a ImageFile) -> Result<Measured<'a>> {
    file.measured().map_err(|error| naming(path, error.into()))
}
