//! What the two sides tell each other about a stored set. None of it is secret.

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// With the limit on parameters, this bounds a query's memory.
pub(crate) const MAX_COLUMNS: usize = 200;
const MAX_NAME: usize = 64;

/// A name that is safe in a route and as a file name, on any system.
pub(crate) fn valid_name(name: &str) -> Result<&str> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    match is_plain && name.len() <= MAX_NAME && name.starts_with(|first: char| first.is_ascii_alphanumeric())
    {
        true => Ok(name),
        false => Err(Error::Argument(format!(
            "{:?} is not a name; use up to {MAX_NAME} letters, digits, - and _, starting with a letter or a digit",
            name.chars().take(2 * MAX_NAME).collect::<String>()
        ))),
    }
}

/// What a server knows of a data set.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Info {
    /// Its name.
    pub name: String,
    /// Tells it from any other set that has had the name.
    pub id: String,
    /// The id of its key.
    pub key: String,
    /// How many columns it has.
    pub columns: usize,
    /// How many rows it has.
    pub rows: usize,
    /// How many rows its keys have room for.
    pub max_rows: usize,
    /// How many uploads it is made of.
    pub uploads: usize,
    /// Whether it was created to allow `score`.
    pub allows_score: bool,
}

/// A server's data sets, in the order of their names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Listing {
    /// Those whose index can be read. Their uploads are checked only when they are used.
    pub datasets: Vec<Info>,
    /// The others.
    pub damaged: Vec<Damaged>,
}

/// A data set whose index is damaged or lost.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Damaged {
    /// Its name.
    pub name: String,
    /// What is wrong with it.
    pub error: String,
}

/// What is fixed when a set is created. Evaluation keys follow it, and then the first part.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Charter {
    pub id: String,
    pub columns: usize,
    pub max_rows: usize,
    pub allows_score: bool,
}

/// One upload. For each block of rows, each column's values follow, then its mask if it has gaps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Part {
    pub dataset: String,
    /// A keyed hash of the rows, so that a retry is known for one.
    pub id: String,
    pub rows: usize,
    pub gaps: Vec<bool>,
}

impl Part {
    pub fn ciphertexts_a_block(&self) -> usize {
        self.gaps.len() + self.gaps.iter().filter(|&&gaps| gaps).count()
    }
}

/// The reply to an upload.
#[derive(Serialize, Deserialize)]
pub(crate) struct Receipt {
    /// False if the set had these rows already.
    pub added: bool,
    pub rows: usize,
}

/// Asks for the statistics of a set.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct StatisticsQuery {
    pub dataset: String,
}

/// Totals follow: each column's sum, its sum of squares and, if any upload had gaps in it, the count of those uploads.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct StatisticsReply {
    pub rows: usize,
    /// For each column, the rows of the uploads in which it had no gaps.
    pub whole_rows: Vec<usize>,
}

/// Asks for the weighted sum of some columns, row by row.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ScoreQuery {
    pub dataset: String,
    /// For each column, its weight if it is a feature. The reply is then a [`ScoreReply`]. Without this list, two
    /// ciphertexts of one slot follow for each column: its weight, and 1 if it is a feature.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weights: Option<Vec<Option<f64>>>,
}

/// The reply to encrypted weights. For each block, its sums follow, and then, if any column has a mask, how many of
/// the features among those columns each row has.
#[derive(Serialize, Deserialize)]
pub(crate) struct EncryptedScoreReply {
    /// For each block, the columns that have a mask.
    pub masked: Vec<Vec<usize>>,
}

/// For each block, its sums follow, and then the sum of its features' masks if it has any.
#[derive(Serialize, Deserialize)]
pub(crate) struct ScoreReply {
    /// For each block, how many masks are in that sum.
    pub masks: Vec<usize>,
}
