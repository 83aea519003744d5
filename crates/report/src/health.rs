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
    pub accounting: Accounting,
    pub warnings: Vec<GroupedWarning>,
}

impl Health {
    pub fn of(trace: &Trace, processes: &[Process]) -> Result<Self> {
        Ok(Self {
            complete: processes.iter().all(|process| process.complete && process.unfinished == 0),
            accounting: Accounting::of(processes),
            warnings: warnings(trace, processes)?,
        })
    }
}
