//! Statistics and logistic scores of encrypted tables.

mod model;
pub mod sample;
pub mod table;
mod train;

pub use model::{Model, ModelError};
pub use table::{Column, Labels, ReadOptions, Skipped, Table, TableError, spreadsheet_safe};
pub use train::{TrainError, TrainOptions, Trained, train};
