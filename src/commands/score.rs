//! `tacit score`.

use std::io::BufWriter;
use std::path::PathBuf;

use analytics::Model;
use anyhow::{Result, ensure};
use ckks_core::internal::OutputFile;
use messages::counted;

use crate::options::{Common, Compute, Encrypting, Rows, TableOrDataset, Usage, require_distinct};
use crate::output::{self, ByRow, WithLines};

#[derive(clap::Args)]
pub struct Score {
    /// A model from `tacit train`, or one written by hand
    #[arg(long, value_name = "MODEL", required_unless_present = "model_name")]
    model: Option<PathBuf>,
    /// The server's current model of this name, in place of a file
    #[arg(long, value_name = "NAME", conflicts_with = "model", requires = "server")]
    model_name: Option<String>,
    /// Write each row's number, line in the table and probability here
    #[arg(long, value_name = "CSV")]
    out: Option<PathBuf>,
    /// Have the server apply the sigmoid too: slower, and it learns roughly how far apart the logits can be
    #[arg(long)]
    server_sigmoid: bool,
    #[command(flatten)]
    source: TableOrDataset,
    #[command(flatten)]
    compute: Compute,
    #[command(flatten)]
    encrypting: Encrypting,
}

impl Score {
    pub fn run(self, common: &Common) -> Result<()> {
        ensure!(
            !self.server_sigmoid || self.source.path.is_some(),
            Usage("a data set's keys have too few levels for --server-sigmoid; leave it out, or give a table for --dataset".into())
        );
        let encryptor = self.encrypting.choice()?;
        if let Some(out) = &self.out {
            [&self.source.path, &self.model]
                .into_iter()
                .flatten()
                .try_for_each(|input| require_distinct(out, input))?;
        }
        let model = match (&self.model, &self.model_name) {
            (Some(path), _) => Model::read(path)?,
            (None, name) => {
                self.compute.with_client(|client| Ok(client.model(name.as_deref().unwrap_or_default())?))?
            }
        };
        let rows = self.source.open(self.compute.backend)?;
        let (scores, table) = self.compute.with_session(encryptor, |session| match &rows {
            Rows::Table(table, reading) => {
                let mut scores = if self.server_sigmoid {
                    session.score_with_server_sigmoid(table, &model)?
                } else {
                    session.score(table, &model)?
                };
                scores.run.add_time("read", *reading);
                Ok((scores, Some(table)))
            }
            Rows::Stored(dataset) => Ok((session.stored_score(dataset, &model)?, None)),
        })?;
        if self.server_sigmoid {
            self.compute.caution("the scores", Some("leave out --server-sigmoid"));
        }
        let values = &scores.probabilities;
        let unscored = values.iter().filter(|p| p.is_none()).count();
        let footer = format!(
            "{}, {unscored} with a feature missing\n{}",
            counted(values.len(), "row"),
            output::run(&scores.run)
        );
        let lines = table.and_then(|table| self.source.kept_lines(table));
        let lines = lines.as_deref();
        let json = WithLines { result: &scores, lines };
        let Some(out) = &self.out else {
            return output::report(common, &json, || ByRow { heading: "probability", values, lines, footer });
        };
        let mut file = OutputFile::create(out)?;
        output::write_scores(BufWriter::new(&mut file), table, values)?;
        file.commit()?;
        output::report_on(out, common, &json, || format!("wrote {}\n{footer}", output::path(out)))
    }
}
