//! Studies across hospitals, under a key that nobody holds. Internal: programs use the command or the Python package.
//!
//! An [`Analyst`] asks a [`Question`]. Each [`Site`] adds up its own [`Rows`], and encrypts those totals under a key that
//! the sites make together for that request. Only the pooled totals are ever decrypted, and small counts not even those.
//! A server passes the sealed messages on. All parties hold the same signed [`Study`], whose [`Plan`] says what may be asked.
//!
//! A [`Rehearsal`] runs all the parties on one machine:
//!
//! ```
//! use study::{Answer, Mapping, Plan, Question, Rehearsal, Rows};
//!
//! let plan = Plan::parse("name = 'ages'\nvariables.age = { range = [0, 120], step = 1 }")?;
//! let site = |ages: &[f64]| {
//!     let table = study::Table::from_columns("export", vec![("age".into(), ages.to_vec())])?;
//!     Rows::of(table, &plan, &Mapping::default())
//! };
//! let sites = vec![site(&[30.0, 40.0])?, site(&[50.0])?, site(&[60.0, 70.0])?];
//! let question = Question::Describe(Default::default());
//! let report = Rehearsal::new(plan, sites)?.ask(&question, &mut |_| Ok(()))?.0;
//! let Answer::Description(description) = report.answer else { unreachable!() };
//! assert_eq!(description.all.rows, Some(5));
//! # Ok::<(), study::Error>(())
//! ```

mod analyses;
mod analyst;
mod consent;
mod draft;
mod error;
mod event;
mod file;
mod identity;
mod journal;
mod layout;
mod plan;
mod protocol;
mod publish;
mod rehearsal;
mod rows;
mod site;
mod source;
#[cfg(test)]
mod tests;

pub use analyses::*;
pub use analyst::{Analyst, Report};
pub use consent::consent;
pub use draft::draft;
pub use error::{Error, Result, Stop};
pub use event::{Audience, Event, Watch};
pub use file::Study;
pub use identity::{Identity, Member};
pub use layout::Layout;
pub use passphrase::Passphrase;
pub use plan::Plan;
pub use publish::html_report;
pub use rehearsal::{Parties, Posted, Reading, Rehearsal, Trace, View};
pub use rows::{Mapping, Rows};
pub use site::Site;
pub use tables::{ReadOptions, Table};
