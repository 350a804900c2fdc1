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

mod cholesky;
mod classes;
mod client;
mod cohort;
pub mod dataset;
mod dry_sums;
mod error;
mod eval;
mod fixed_score;
pub mod gwas;
#[doc(hidden)]
pub mod internal;
mod model;
mod nesterov;
mod planning;
pub mod sample;
mod scaling;
mod score;
mod session;
mod statistics;
mod table;
mod table_source;
mod train;

pub use client::Client;
pub use cohort::Cohort;
pub use error::{Error, Result};
pub use eval::{EvalOptions, Evaluated};
pub use messages::{Message, Remedy, Setting};
pub use model::Model;
pub use nesterov::{Training, TrainingStage};
pub use protocol::Run;
pub use score::Scores;
pub use session::Session;
pub use statistics::{ColumnStatistics, Correlation, Group, Groups, Statistics, Welch};
pub use table::Table;
pub use tables::{Column, Condition, Labels, ModelFormula, ReadOptions, Skipped};
pub use train::{Gap, TrainOptions, Trained, train};
