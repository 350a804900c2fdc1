//! Statistics of any source.

use analytics::Cohort;
use serde_json::to_string;

use crate::error::{Result, invalid};

/// The names of the columns, and a statistic of them as JSON.
pub type Answer = (Vec<String>, String);

pub fn compute(cohort: &Cohort<'_>, statistic: &str) -> Result<Answer> {
    let json = match statistic {
        "statistics" => to_string(&cohort.statistics()?),
        "groups" => to_string(&cohort.groups()?),
        "correlation" => to_string(&cohort.correlation()?),
        _ => return Err(invalid(format!("there is no statistic {statistic:?}"))),
    };
    Ok((cohort.columns().into_iter().map(str::to_owned).collect(), json?))
}

/// Only `columns` or, with none named, all of them. As in a frame, the column to group `by` is left out.
pub fn select<'a>(cohort: Cohort<'a>, columns: Option<Vec<String>>, by: Option<&str>) -> Result<Cohort<'a>> {
    let mut names = columns.unwrap_or_else(|| cohort.columns().into_iter().map(str::to_owned).collect());
    names.retain(|name| Some(name.as_str()) != by);
    if names.is_empty() {
        return Err(invalid("no column is left to describe; name one that is not grouped by"));
    }
    Ok(cohort.select(&names)?)
}
