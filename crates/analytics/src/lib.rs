//! Statistics, formulas, logistic models and association studies of encrypted tables.
//!
//! The trusted side reads a [`Table`] and works through a [`Session`] with a server, which sees only ciphertext.
//! [`dataset`] has the server keep the rows. Items that are hidden from these pages serve Tacit's own programs, and may
//! change in any release.
//!
//! ```
//! use analytics::{Client, Session, Table};
//!
//! let server = analytics_server::Embedded::start(Default::default())?;
//! let session = Session::new(Client::new(&server.url(), None)?);
//!
//! let table = Table::from_columns("ward", vec![("age".into(), vec![31.0, 45.0, f64::NAN, 62.0])])?;
//! let statistics = session.statistics(&[table.column("age")?])?;
//! assert_eq!(statistics.columns[0].count, 3);
//! assert!((statistics.columns[0].mean.unwrap() - 46.0).abs() < 1e-6);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod client;
mod correlation;
pub mod dataset;
mod error;
mod eval;
mod groups;
pub mod gwas;
#[doc(hidden)]
pub mod jobs;
mod model;
#[doc(hidden)]
pub mod nesterov;
#[doc(hidden)]
pub mod planning;
mod products;
mod run;
pub mod sample;
mod scaling;
mod score;
mod session;
mod sigmoid;
mod statistics;
#[doc(hidden)]
pub mod store;
mod stored_models;
mod table;
mod train;
mod welch;

pub use client::Client;
pub use correlation::Correlation;
pub use error::{Error, Result};
pub use eval::{EvalOptions, Evaluated};
pub use groups::{Group, Groups};
pub use model::Model;
#[doc(inline)]
pub use nesterov::{Training, TrainingStage};
pub use run::Run;
pub use score::Scores;
pub use session::Session;
pub use statistics::{ColumnStatistics, Statistics};
pub use table::{Column, Labels, ReadOptions, Skipped, Table};
pub use train::{Gap, TrainOptions, Trained, train};
pub use welch::Welch;
#[doc(hidden)]
pub use {correlation::MAX_CORRELATED, groups::MAX_GROUPS, table::spreadsheet_safe};
