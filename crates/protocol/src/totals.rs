//! Totals of long columns: the job that statistics and distances share.

use std::ops::Range;

use ckks_core::internal::{Gram, GramKey, GramPlan, Total};
use ckks_core::{Approximate, Context};

use crate::{Connection, Error, Incoming, Job, Outgoing, Result, Run};

impl Job for Gram {
    const ROUTE: &'static str = "/v1/inner-products";

    fn serve(self, request: &mut Incoming<'_>, reply: &mut Outgoing<'_>) -> Result<()> {
        Ok(self.compute(request, reply)?)
    }
}

/// Some inputs, and what is wanted of them.
#[allow(missing_docs, reason = "the types say it")]
pub struct Columns<'a> {
    /// It has the parameters of the plan.
    pub context: &'a Context,
    pub plan: &'a GramPlan,
    pub inputs: usize,
    pub totals: &'a [Total],
    /// An input's values in some rows, from -1 to 1.
    pub values: &'a (dyn Fn(usize, Range<usize>) -> Vec<f64> + Sync),
    /// It gets the number of blocks that have been sent.
    pub progress: &'a (dyn Fn(usize) + Sync),
}

impl Connection {
    /// Has the server compute the totals of `columns`, in one request and under a key of its own.
    pub fn totals(&self, columns: &Columns<'_>, run: &mut Run) -> Result<Vec<Approximate>> {
        let &Columns { context, plan, inputs, totals, values, progress } = columns;
        let job = Gram { blocks: plan.blocks(), inputs, totals: totals.to_vec() };
        let key = run.time("keys", || GramKey::new(context, plan, &job))?;
        let send = |request: &mut Outgoing<'_>, run: &mut Run| {
            request.write_note(&job)?;
            for block in 0..job.blocks {
                run.time("encrypt", || key.write_block(request, block, values))?;
                progress(block + 1);
            }
            Ok::<_, Error>(())
        };
        self.ask(Gram::ROUTE, (context, key.id()), run, send, |reply, run| {
            Ok(run.time("decrypt", || key.read_totals(reply))?)
        })
    }
}
