//! Whether a trace holds all that it should.

use anyhow::Result;
use rtl_store::{Process, Trace};
use serde::Serialize;

use crate::accounting::Accounting;
use crate::process::{GroupedWarning, warnings};

#[derive(Serialize)]
pub struct Health {
    /// Every process exited, and every kernel finished.
    pub complete: bool,
    /// It is not complete only because it was taken while the program ran.
    pub snapshot: bool,
    pub accounting: Accounting,
    pub warnings: Vec<GroupedWarning>,
}

impl Health {
    /// Of several runs together.
    pub fn of_all<'h>(runs: impl Iterator<Item = &'h Self> + Clone) -> Self {
        let complete = runs.clone().all(|run| run.complete);
        let snapshot = !complete && runs.clone().all(|run| run.complete || run.snapshot);
        let (mut accounting, mut warnings) = (Accounting::default(), Vec::new());
        for run in runs {
            accounting.absorb(&run.accounting);
            let new: Vec<_> = run.warnings.iter().filter(|it| !warnings.contains(*it)).cloned().collect();
            warnings.extend(new);
        }
        Self { complete, snapshot, accounting, warnings }
    }

    pub fn of(trace: &Trace, processes: &[Process]) -> Result<Self> {
        let is_complete = |process: &Process| process.complete && process.unfinished == 0;
        let complete = processes.iter().all(is_complete);
        // A worker that ended by `_exit` does not make a snapshot of its parent less deliberate.
        let snapshot = processes.iter().any(|it| it.was_running)
            && processes.iter().all(|it| it.was_running || it.unfinished == 0);
        Ok(Self {
            complete,
            snapshot,
            accounting: Accounting::of(processes),
            warnings: warnings(trace, processes)?,
        })
    }
}
