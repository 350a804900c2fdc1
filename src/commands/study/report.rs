//! `tacit study report`, and the files that an answer is written to.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use ckks_core::internal::OutputFile;
use serde_json::json;

use super::asking::Sites;
use crate::options::{Common, require_distinct};
use crate::output;

/// Files that are started before the sites are asked, so that a bad name costs them no approval and no release.
pub struct Files<'a>(Vec<(&'a Path, OutputFile)>);

impl<'a> Files<'a> {
    pub fn create(paths: impl IntoIterator<Item = &'a Path>, sites: &Sites) -> Result<Self> {
        let mut files = Vec::<(&Path, _)>::new();
        for path in paths {
            sites.inputs().try_for_each(|input| require_distinct(path, &input))?;
            let file = OutputFile::create(path)?;
            ensure!(
                files.iter().all(|(other, _)| place(other) != place(path)),
                "{} is named for two files; give each its own name",
                path.display()
            );
            files.push((path, file));
        }
        Ok(Self(files))
    }

    /// Writes one of `texts` to each, and then prints the command's report. None gets its name unless all were written.
    pub fn finish(
        mut self,
        texts: impl IntoIterator<Item = String>,
        common: &Common,
        json: &impl serde::Serialize,
        text: impl FnOnce() -> String,
    ) -> Result<()> {
        for ((path, file), text) in self.0.iter_mut().zip(texts) {
            file.write_all(text.as_bytes())
                .map_err(|error| anyhow!("cannot write {} ({error})", path.display()))?;
        }
        let (paths, files): (Vec<_>, Vec<_>) = self.0.into_iter().unzip();
        files.into_iter().try_for_each(OutputFile::commit)?;
        let text = || paths.iter().fold(text(), |text, path| format!("{text}\nwrote {}", output::path(path)));
        match paths.iter().find(|path| OutputFile::is_standard_output(path)) {
            Some(path) => output::report_on(path, common, json, text),
            None => output::report(common, json, text),
        }
    }
}

/// One name for a file, whether or not it exists yet.
fn place(path: &Path) -> Option<PathBuf> {
    let new = || Some(std::path::absolute(path).ok()?.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(new)
}

#[derive(clap::Args)]
pub struct Report {
    /// The HTML file to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    sites: Sites,
}

impl Report {
    pub fn run(self, common: &Common) -> Result<()> {
        let files = Files::create([&*self.out], &self.sites)?;
        let mut asked = self.sites.open(|plan| {
            ensure!(
                !plan.report().is_empty(),
                "the plan lists no analysis; give it a [[report]] section for each, before the study is created"
            );
            Ok(())
        })?;
        let study = asked.study().clone();
        let questions = study.plan().report();
        let mut sections = Vec::new();
        for (question, number) in questions.iter().zip(1..) {
            terminal::note(&format!("{number} of {}: {question}", questions.len()));
            let report = match super::asking::ask(&mut asked, question) {
                Err(error @ study::Error::Unanswerable(_)) => {
                    output::warn(&format!("analysis {number} has no answer: {error}"));
                    Err(error)
                }
                report => Ok(report?),
            };
            sections.push((question.clone(), report));
        }
        let analyses = Vec::from_iter(sections.iter().map(|(question, report)| match report {
            Ok(report) => json!({ "question": question, "answer": report }),
            Err(error) => json!({ "question": question, "unanswerable": error.to_string() }),
        }));
        let json = json!({ "study": study.fingerprint(), "analyses": analyses });
        files.finish([study::html_report(&study, &sections)], common, &json, || {
            let answered = sections.iter().filter(|(_, report)| report.is_ok()).count();
            format!("analyses answered: {answered} of {}", sections.len())
        })
    }
}
