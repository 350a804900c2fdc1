//! Statistics and logistic scores of encrypted tables.
//!
//! The trusted side reads a [`Table`] and works through a [`Session`] with a server, which runs the
//! functions in [`jobs`] and sees only ciphertext.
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
pub mod jobs;
mod model;
pub mod nesterov;
mod products;
mod run;
pub mod sample;
mod scaling;
mod score;
mod session;
mod statistics;
pub mod store;
pub mod table;
mod train;
mod welch;

pub use client::Client;
pub use correlation::{Correlation, MAX_CORRELATED};
pub use error::{Error, Result};
pub use eval::{EvalOptions, Evaluated};
pub use groups::{Group, Groups, MAX_GROUPS};
pub use model::{Model, ModelError};
pub use run::Run;
pub use score::Scores;
pub use session::Session;
pub use statistics::{ColumnStatistics, Statistics};
pub use table::{Column, Labels, ReadOptions, Skipped, Table, TableError, spreadsheet_safe};
pub use train::{TrainError, TrainOptions, Trained, train};
pub use welch::Welch;
