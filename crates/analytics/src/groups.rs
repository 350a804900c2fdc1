//! Statistics by group. Each group is an encrypted mask, so the server does not learn who is in which.

use ckks_core::Approximate;
use serde::Serialize;

use crate::scaling::Scaling;
use crate::statistics::{common_rows, scaled_variance};
use crate::welch::{Sample, Welch};
use crate::{Column, ColumnStatistics, Error, Labels, Result, Run, Session};

/// The most groups that [`Session::groups`] takes.
pub const MAX_GROUPS: usize = 50;

/// The statistics of some columns in each group.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Groups {
    /// In the order of the labels.
    pub groups: Vec<Group>,
    /// How many rows are in no group.
    pub ungrouped: usize,
    /// With exactly two groups, a test for each column, of the first against the second.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub welch: Option<Vec<Welch>>,
    /// How the job ran.
    pub run: Run,
}

/// The rows that share a label.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Group {
    /// The label.
    pub value: String,
    /// How many rows have it.
    pub rows: usize,
    /// In the order asked for.
    pub columns: Vec<ColumnStatistics>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Input {
    Member(usize),
    Value(usize),
    Square(usize),
    Present(usize),
}

impl Session {
    /// Has the server compute the statistics of `columns` in each of the 1 to 50 groups that `labels` make.
    pub fn groups(&self, columns: &[Column<'_>], labels: &Labels) -> Result<Groups> {
        let (rows, count) = (common_rows(columns)?, labels.values.len());
        if labels.rows.len() != rows || labels.rows.iter().flatten().any(|&group| group >= count) {
            return Err(Error::Argument(
                "the labels do not fit the columns; take both from one table".into(),
            ));
        }
        if !(1..=MAX_GROUPS).contains(&count) {
            return Err(Error::Argument(format!(
                "there are {count} groups, and 1 to {MAX_GROUPS} are allowed; group by a column of categories"
            )));
        }
        let scalings = columns.iter().map(|&column| scalings(column, labels)).collect::<Result<Vec<_>>>()?;
        let gaps: Vec<_> = columns.iter().map(|column| column.has_gaps()).collect();
        let terms = |column: usize, group: usize| {
            let present = gaps[column].then_some(Input::Present(column));
            [present, Some(Input::Value(column)), Some(Input::Square(column))]
                .map(|factor| (Input::Member(group), factor))
        };
        let scaled = |column: usize, row: usize| {
            labels.rows[row].map_or(0.0, |group| scalings[column][group].one(columns[column].values[row]))
        };
        // Tiles of groups and columns keep down how often an input is sent again.
        let mut cells: Vec<_> = (0..columns.len()).flat_map(|c| (0..count).map(move |g| (c, g))).collect();
        cells.sort_by_key(|&(column, group)| (group / 8, column));
        let sizes = (0..count).map(|group| (Input::Member(group), None));
        let all = cells.into_iter().flat_map(|(column, group)| terms(column, group)).chain(sizes);
        let (totals, run) = self.totals(rows, all, |input, row| match input {
            Input::Member(group) => f64::from(labels.rows[row] == Some(group)),
            Input::Value(column) => scaled(column, row),
            Input::Square(column) => scaled(column, row).powi(2),
            Input::Present(column) => f64::from(!columns[column].values[row].is_nan()),
        })?;

        let sums = |column: usize, group: usize| {
            let [count, sum, squares] = terms(column, group).map(|term| totals[&term]);
            (scalings[column][group], count.value.round() as usize, sum, squares)
        };
        let group = |(group, value): (usize, &String)| {
            let summarise = |(index, column): (usize, &Column<'_>)| {
                let (scaling, count, sum, squares) = sums(index, group);
                ColumnStatistics::from_sums(column.name, scaling, count, sum, squares)
            };
            Ok(Group {
                value: value.clone(),
                rows: totals[&(Input::Member(group), None)].value.round() as usize,
                columns: columns.iter().enumerate().map(summarise).collect::<Result<_>>()?,
            })
        };
        let groups = labels.values.iter().enumerate().map(group).collect::<Result<Vec<_>>>()?;
        let test = |(index, column): (usize, &Column<'_>)| {
            Welch::of(column.name, sample(sums(index, 0)).zip(sample(sums(index, 1))))
        };
        let welch = (count == 2).then(|| columns.iter().enumerate().map(test).collect());
        let ungrouped = groups.iter().fold(rows, |left, group| left.saturating_sub(group.rows));
        Ok(Groups { groups, ungrouped, welch, run })
    }
}

/// Each group is scaled by its own range, so a narrow one is as precise as a wide one.
fn scalings(column: Column<'_>, labels: &Labels) -> Result<Vec<Scaling>> {
    let mut parts = vec![Vec::new(); labels.values.len()];
    for (&value, group) in column.values.iter().zip(&labels.rows) {
        if let &Some(group) = group {
            parts[group].push(value);
        }
    }
    parts.iter().map(|values| Scaling::of(Column { name: column.name, values })).collect()
}

fn sample((scaling, count, sum, squares): (Scaling, usize, Approximate, Approximate)) -> Option<Sample> {
    let (n, Scaling { centre, radius }) = (count as f64, scaling);
    (count >= 2).then(|| Sample {
        count: n,
        centre,
        offset: Approximate::new(radius * (sum.value / n), radius * (sum.noise / n)),
        standard_error: radius * (scaled_variance(count, sum, squares).value.max(0.0) / n).sqrt(),
    })
}
