//! The questions that a study answers: one file for each, over any [`Source`].

mod cox;
mod crosstab;
mod describe;
mod glm;
mod guard;
mod km;
mod model;
mod moments;
mod newton;
mod quartiles;
mod significance;
mod suppression;
mod withholding;

use std::fmt::{self, Display};

pub use cox::{Cox, Hazards};
pub use crosstab::{CrossTable, Crosstab};
pub use describe::{Column, Describe, Description, Group, Level, Summary, Test};
pub use glm::{Family, Glm, Regression};
pub use km::{Curve, Km, LogRank, Survival};
use messages::{list, quote};
pub use model::Term;
use serde::{Deserialize, Serialize};
use tables::Condition;

use crate::error::invalid;
use crate::plan::Scale;
use crate::source::{Plaintext, Source};
use crate::{Error, Plan, Result, Rows};

/// What an analyst asks. In a plan's report it is a table with the fields of its analysis, and `analysis = "describe"`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "analysis", rename_all = "lowercase")]
#[non_exhaustive]
pub enum Question {
    /// Table 1.
    Describe(Describe),
    /// A cross-table.
    Crosstab(Crosstab),
    /// A regression.
    Glm(Glm),
    /// Kaplan-Meier curves.
    Km(Km),
    /// A Cox model.
    Cox(Cox),
}

/// What a [`Question`] of the same place gives. Whatever is withheld is `None`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Answer {
    /// Table 1.
    Description(Description),
    /// A cross-table.
    CrossTable(CrossTable),
    /// A regression.
    Regression(Regression),
    /// Kaplan-Meier curves.
    Survival(Survival),
    /// A Cox model.
    Hazards(Hazards),
}

/// One kind of question. It is shown as a phrase for the people who approve it.
trait Analysis: Display {
    fn name(&self) -> &'static str;

    fn condition(&self) -> Option<&str>;

    /// Refuses what does not suit the plan. `rows` has none.
    fn check(&self, rows: &Rows) -> Result<()>;

    /// One party's part in the answer about the rows that are `selected`. Only the analyst is sure to get it.
    fn run(&self, rows: &Rows, selected: &[bool], source: &mut dyn Source) -> Result<Option<Answer>>;
}

impl Question {
    /// Each analysis, and what it reveals.
    pub(crate) const ANALYSES: [(&str, &str); 5] = [
        (
            "describe",
            "counts, means, deviations and quartiles. A quartile is some patient's value, and its search shows how many \
             patients lie below some other values, however few.",
        ),
        ("crosstab", "the count of each pair of levels of two categories."),
        (
            "glm",
            "a regression. Each step of its fit shows weighted sums of the terms and their products. From the steps of a \
             logistic or Poisson fit, small counts across three or more categories can be worked out.",
        ),
        ("km", "survival curves. They show the events and the censorings at each step of time, however few."),
        (
            "cox",
            "a model of hazards, with sums as for a regression. It is fitted within each site, so its sums also say \
             something of the sites' sizes.",
        ),
    ];

    fn analysis(&self) -> &dyn Analysis {
        match self {
            Self::Describe(analysis) => analysis,
            Self::Crosstab(analysis) => analysis,
            Self::Glm(analysis) => analysis,
            Self::Km(analysis) => analysis,
            Self::Cox(analysis) => analysis,
        }
    }

    /// Refuses a question that `plan` does not allow. That depends on no row.
    ///
    /// # Errors
    /// With the reason.
    pub fn check(&self, plan: &Plan) -> Result<()> {
        let analysis = self.analysis();
        if !plan.analyses.iter().any(|allowed| allowed == analysis.name()) {
            let allowed = list(&plan.analyses);
            return Err(invalid(format!("the plan does not allow {}; it allows {allowed}", analysis.name())));
        }
        let rows = Rows::none(plan);
        analysis.condition().map(|condition| truth(condition, &rows)).transpose()?;
        analysis.check(&rows)
    }

    /// The answer that a study would give if one site had all the rows, computed in the clear.
    ///
    /// # Errors
    /// If their plan does not allow the question, or they allow no answer.
    pub fn in_plaintext(&self, rows: &Rows) -> Result<Answer> {
        self.check(rows.plan())?;
        self.answer(rows, &mut Plaintext { min_count: rows.plan().min_count })?.ok_or(Error::Cancelled)
    }

    pub(crate) fn answer(&self, rows: &Rows, source: &mut dyn Source) -> Result<Option<Answer>> {
        let truth = self.analysis().condition().map(|condition| truth(condition, rows)).transpose()?;
        let selected = withholding::select(rows, truth, source)?;
        self.analysis().run(rows, &selected, source)
    }
}

impl Display for Question {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let analysis = self.analysis();
        let subgroup = analysis
            .condition()
            .map_or("of all patients".into(), |text| format!("where {}", canonical::<Condition>(text)));
        f.write_str(&terminal::printable(&format!("{analysis}, {subgroup}")))
    }
}

/// A condition or a formula as it is understood, and not as it was typed.
fn canonical<T: std::str::FromStr + Display>(text: &str) -> String {
    text.parse::<T>().map_or_else(|_| quote(text), |parsed| parsed.to_string())
}

/// Whether `condition` holds in each row, where that is known.
fn truth(condition: &str, rows: &Rows) -> Result<Vec<Option<bool>>> {
    let condition: Condition = condition.parse()?;
    condition.names().into_iter().try_for_each(|name| rows.plan().variable(name).map(drop))?;
    Ok(tables::truths(&condition, |name| rows.variable(name))?)
}

fn levels<'a>(plan: &'a Plan, name: &str) -> Result<&'a [String]> {
    match &plan.variable(name)?.levels[..] {
        [] => Err(invalid(format!("{} is a number; name a variable that has levels", quote(name)))),
        levels => Ok(levels),
    }
}

fn scale(plan: &Plan, name: &str) -> Result<Scale> {
    plan.variable(name)?
        .scale()
        .ok_or_else(|| invalid(format!("{} has levels; name a variable that is a number", quote(name))))
}

/// How many of `places` are at each of the first `count`. Others are left out.
fn tally(count: usize, places: impl IntoIterator<Item = usize>) -> Vec<u64> {
    let mut counts = vec![0; count];
    places.into_iter().filter(|&place| place < count).for_each(|place| counts[place] += 1);
    counts
}
