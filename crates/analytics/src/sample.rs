//! Data to try things on.

use crate::{ReadOptions, Result, Table};

/// The Wisconsin diagnostic breast cancer table: 569 patients, a `diagnosis` of `M` or `B`, and 30 features.
///
/// By Wolberg, Street and Mangasarian, from the UCI Machine Learning Repository, under CC BY 4.0.
pub fn breast_cancer() -> Result<Table> {
    Table::parse("breast-cancer.csv", include_bytes!("../data/breast-cancer.csv"), &ReadOptions::default())
}
