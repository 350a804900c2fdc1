//! `tacit eval`.

use anyhow::Result;
use messages::counted;

use super::plan::Precision;
use crate::options::{Common, Compute, TableFile};
use crate::output::{self, ByRow, WithLines, number};

#[derive(clap::Args)]
pub struct Eval {
    /// Such as "mean(weight / (height/100)^2)"
    #[arg(value_name = "EXPR", allow_hyphen_values = true)]
    formula: String,
    #[command(flatten)]
    table: TableFile,
    #[command(flatten)]
    precision: Precision,
    #[command(flatten)]
    compute: Compute,
}

impl Eval {
    pub fn run(self, common: &Common) -> Result<()> {
        let (formula, options) = (super::parse_formula(&self.formula)?, self.precision.options()?);
        let (table, reading) = self.table.read()?;
        let mut result = self
            .compute
            .with_session(Default::default(), |session| session.eval(&formula, &table, &options))
            .map_err(|error| self.precision.explain(error))?;
        result.run.add_time("read", reading);
        if result.rows_dropped > 0 {
            output::warn(&format!(
                "left out {} with a gap in the formula's columns",
                counted(result.rows_dropped, "row")
            ));
        }
        result.warnings().iter().for_each(|warning| output::warn(warning));
        if options.flooding.is_none() {
            self.compute.caution("the results", Some("add --flood 30"));
        }
        let footer = format!("within {:.1e}\n{}", result.error_bound, output::run(&result.run));
        match &result.values[..] {
            &[value] => output::report(common, &result, || format!("{}\n\n{footer}", number(value))),
            values => {
                let lines = self.table.kept_lines(&table);
                let lines = lines.as_deref();
                let json = WithLines { result: &result, lines };
                output::report(common, &json, || ByRow { heading: "value", values, lines, footer })
            }
        }
    }
}
