//! One run of one side, measured.

use anyhow::Result;
use rtl_store::{Process, Trace};

use crate::accounting::Accounting;
use crate::health::Health;
use crate::measure::{Profile, Progress, Wanted};

/// It holds nothing of its trace, so that many runs can be read one after the other.
pub struct Run {
    pub(super) profile: Profile,
    pub(super) health: Health,
    /// Of the whole trace: a hang outside the selection cuts the selection short too.
    pub(super) accounting: Accounting,
    pub(super) is_selection: bool,
    pub(super) processes: usize,
}

impl Run {
    pub fn of(trace: &Trace, keep_numbers: bool, progress: Progress) -> Result<Self> {
        let processes = trace.all::<Process>()?;
        Ok(Self {
            profile: Profile::of(
                trace,
                Wanted { keep_numbers, by_kernel: true, ..Wanted::default() },
                progress,
            )?,
            health: Health::of(trace, &processes)?,
            accounting: Accounting::of(&trace.unfiltered().unwrap_or(trace).all()?),
            is_selection: trace.unfiltered().is_some(),
            processes: processes.len(),
        })
    }
}
