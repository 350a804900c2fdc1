//! What a clinic agrees to when it sends rows.

use compute::dataset::Info;
use messages::{counted, list};
use serde::{Deserialize, Serialize};

use super::{Dataset, Schema};
use crate::{Result, Session};

/// What a data set lets its owner learn. It is fixed when the set is created.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Terms {
    /// Whether the owner can score the set, and so read its rows.
    pub allows_score: bool,
    /// Whether the owner gets totals of products of two columns, and so correlations.
    pub allows_products: bool,
    /// The server gives no total while the set has fewer rows than this.
    pub min_rows: usize,
    /// The columns that the owner can group by.
    pub by: Vec<String>,
}

impl Terms {
    pub(super) fn of(info: &Info, schema: &Schema) -> Self {
        let &Info { allows_score, allows_products, min_rows, .. } = info;
        Self { allows_score, allows_products, min_rows, by: schema.grouped_by() }
    }

    /// The terms, as sentences to show before asking for consent.
    pub(crate) fn sentences(&self) -> Vec<String> {
        let totals = match self.allows_products {
            true => "each column's count, mean and variance, and correlations",
            false => "only each column's count, mean and variance",
        };
        let mut sentences = vec![match self.allows_score {
            true => "THE OWNER CAN READ EVERY ROW THAT YOU SEND, since the set allows scores.".into(),
            false => format!("The server gives the owner {totals}."),
        }];
        if !self.by.is_empty() {
            sentences.push(format!("The owner can group the rows by {}.", list(&self.by)));
        }
        if self.allows_score {
            return sentences;
        }
        sentences.push(match self.min_rows {
            0 | 1 => "No total is withheld for being of few rows.".into(),
            least => format!(
                "The server gives no total of a set of fewer than {least} rows. Smaller groups, and columns with fewer \
                 values, are withheld only by the owner's program, which the owner could change."
            ),
        });
        sentences.extend([
            "Totals from before and after an upload, a replacement or a withdrawal reveal the totals of what changed."
                .into(),
            "The owner's key reads any row, so the server must keep its files from the owner.".into(),
        ]);
        sentences
    }

    /// What to tell a user who is about to send this many `rows`, if the owner could learn more than the least
    /// number of rows suggests.
    pub fn size_warning(&self, rows: usize) -> Option<String> {
        (rows < self.min_rows).then(|| {
            format!(
                "this upload has {}, fewer than the set's least of {}; totals from before and after it can reveal its own",
                counted(rows, "row"),
                self.min_rows
            )
        })
    }
}

impl Schema {
    pub(super) fn grouped_by(&self) -> Vec<String> {
        self.by.iter().map(|levels| levels.column.clone()).collect()
    }
}

impl Session {
    /// What `dataset` lets its owner learn. Nothing is sent but its name.
    ///
    /// # Errors
    /// If the server has no such set, or one with other terms than its invitation states.
    pub fn terms(&self, dataset: &Dataset) -> Result<Terms> {
        dataset.find(&self.client).map(|(info, schema)| Terms::of(&info, &schema))
    }

    /// All that a user should read before agreeing to send rows to `dataset`: its key, its columns and its terms.
    ///
    /// # Errors
    /// As [`Session::terms`].
    pub fn consent_text(&self, dataset: &Dataset) -> Result<Vec<String>> {
        let (info, schema) = dataset.find(&self.client)?;
        let names = schema.columns.iter().map(|field| field.name.clone()).chain(schema.grouped_by());
        // Every name is shown, however many there are.
        let names = Vec::from_iter(names.map(|name| format!("{name:?}"))).join(", ");
        let mut text = vec![
            format!(
                "The data set {} is under key {}. Check that with its owner.",
                dataset.name,
                dataset.key_id()
            ),
            format!("It gets these columns, encrypted: {names}."),
        ];
        text.extend(Terms::of(&info, &schema).sentences());
        Ok(text)
    }
}
