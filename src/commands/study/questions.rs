//! The subcommands that put a question to a study.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use study::{Answer, Family, Question};
use tables::ModelFormula;

use super::asking::{Sites, footer, text};
use super::report::Files;
use crate::options::Common;
use crate::output;

/// What every analysis takes.
#[derive(clap::Args)]
struct Request {
    /// Only the rows for which this holds, such as 'age >= 55 and sex == "F"'
    #[arg(long = "where", value_name = "CONDITION")]
    condition: Option<String>,
    /// Write the numbers as CSV, with all their digits
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Write a picture as SVG
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    sites: Sites,
}

impl Request {
    /// Only a regression has a `model` to save.
    fn ask(&self, question: Question, model: Option<&Path>, common: &Common) -> Result<()> {
        let paths = [self.out.as_deref(), self.plot.as_deref(), model];
        let files = Files::create(paths.into_iter().flatten(), &self.sites)?;
        let mut asked = self.sites.open(|plan| {
            question.check(plan)?;
            let Question::Glm(glm) = &question else { return Ok(()) };
            ensure!(
                self.plot.is_none() || glm.formula.parse::<ModelFormula>()?.term_variables().next().is_some(),
                "a model with only an intercept has no forest plot; add a term, or leave out --plot"
            );
            if model.is_some() {
                glm.check_saving(plan)?.iter().for_each(|warning| output::warn(warning));
            }
            Ok(())
        })?;
        let report = super::asking::ask(&mut asked, &question)?;
        let answer = &report.answer;
        let mut texts = Vec::from_iter(self.out.as_ref().map(|_| answer.csv()));
        texts.extend(
            self.plot
                .as_ref()
                .map(|_| answer.plot().context("the answer has nothing to plot"))
                .transpose()?,
        );
        if let (Some(_), Answer::Regression(fit)) = (model, answer) {
            texts.push(fit.model_json(asked.study().plan())?);
        }
        files.finish(texts, common, &report, || format!("{}\n{}", text(&answer.layout()), footer(&report)))
    }
}

#[derive(clap::Args)]
pub struct Describe {
    /// The variables to describe [default: all]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    columns: Vec<String>,
    /// A category whose levels are compared
    #[arg(long, value_name = "VARIABLE")]
    by: Option<String>,
    #[command(flatten)]
    request: Request,
}

impl Describe {
    pub fn run(self, common: &Common) -> Result<()> {
        let mut question = study::Describe::default();
        question.columns = self.columns.iter().map(|name| name.trim().into()).collect();
        question.by = self.by;
        question.condition.clone_from(&self.request.condition);
        self.request.ask(Question::Describe(question), None, common)
    }
}

#[derive(clap::Args)]
pub struct Crosstab {
    /// The category down the side
    row: String,
    /// The category across the top
    column: String,
    #[command(flatten)]
    request: Request,
}

impl Crosstab {
    pub fn run(self, common: &Common) -> Result<()> {
        let mut question = study::Crosstab::default();
        question.row = self.row;
        question.column = self.column;
        question.condition.clone_from(&self.request.condition);
        self.request.ask(Question::Crosstab(question), None, common)
    }
}

#[derive(clap::Args)]
pub struct Glm {
    /// As in R, such as 'died ~ age + sex + age:sex', '(grade > 2) ~ log(size)' or 'falls ~ arm + offset(log(days))'
    formula: String,
    /// gaussian, binomial or poisson
    #[arg(long, value_name = "NAME")]
    family: Family,
    /// Write a logistic model as JSON, for `tacit score`
    #[arg(long, value_name = "FILE")]
    save_model: Option<PathBuf>,
    #[command(flatten)]
    request: Request,
}

impl Glm {
    pub fn run(self, common: &Common) -> Result<()> {
        let mut question = study::Glm::default();
        question.formula = self.formula;
        question.family = self.family;
        question.condition.clone_from(&self.request.condition);
        self.request.ask(Question::Glm(question), self.save_model.as_deref(), common)
    }
}

/// The outcome of a survival analysis.
#[derive(clap::Args)]
struct FollowUp {
    /// The time to the event or to censoring
    #[arg(long, value_name = "VARIABLE")]
    time: String,
    /// What holds where the event was seen, such as 'status == 1'
    #[arg(long, value_name = "CONDITION")]
    event: String,
}

#[derive(clap::Args)]
pub struct Km {
    #[command(flatten)]
    follow_up: FollowUp,
    /// A category that has a curve for each level
    #[arg(long, value_name = "VARIABLE")]
    by: Option<String>,
    #[command(flatten)]
    request: Request,
}

impl Km {
    pub fn run(self, common: &Common) -> Result<()> {
        let mut question = study::Km::default();
        question.time = self.follow_up.time;
        question.event = self.follow_up.event;
        question.by = self.by;
        question.condition.clone_from(&self.request.condition);
        self.request.ask(Question::Km(question), None, common)
    }
}

#[derive(clap::Args)]
pub struct Cox {
    /// The terms, such as 'age + sex + age:sex'
    terms: String,
    #[command(flatten)]
    follow_up: FollowUp,
    #[command(flatten)]
    request: Request,
}

impl Cox {
    pub fn run(self, common: &Common) -> Result<()> {
        let mut question = study::Cox::default();
        question.terms = self.terms;
        question.time = self.follow_up.time;
        question.event = self.follow_up.event;
        question.condition.clone_from(&self.request.condition);
        self.request.ask(Question::Cox(question), None, common)
    }
}
