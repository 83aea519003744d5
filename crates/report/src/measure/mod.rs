//! Measures a trace in one pass, in memory that does not grow with the number of events.
//!
//! The trace is not trusted: sums saturate, and an id that leads nowhere counts as none.

mod activity;
mod busy;
mod catalog;
mod gpus;
mod histogram;
mod instance;
mod names;
mod outliers;
mod texts;
mod totals;
mod tree;
mod walk;

use std::collections::BTreeMap;

use anyhow::Result;
use foldhash::HashMap;
use rtl_load::replay::{Marks, Replay};
use rtl_store::{Id, Kernel, Trace};

pub use catalog::Catalog;
pub use gpus::GpuUse;
pub use names::bare;
pub use outliers::Outlier;
pub use totals::{Durations, Totals, add, span};
pub use tree::{NodeId, Tree};

const ROWS_PER_REPORT: u64 = 1 << 14;

/// Is told how many more rows have been read.
pub type Progress<'p> = &'p dyn Fn(u64);

/// What to measure beyond the region tree and the kernels.
#[derive(Clone, Copy, Default)]
pub struct Wanted<'t> {
    /// The trace that this one was cut from.
    pub whole: Option<&'t Trace>,
    /// Do not fold the numbers in ranges' names.
    pub keep_numbers: bool,
    pub gpus: bool,
    pub outliers: bool,
    pub by_process: bool,
    pub by_kernel: bool,
}

#[derive(Default)]
pub struct Profile {
    pub tree: Tree,
    pub kernels: Catalog,
    /// All the work on the GPU, and the part of it that no range launched.
    pub all: Totals,
    pub outside: Totals,
    /// By the text id of their kind, with the bytes moved.
    pub copies: BTreeMap<Id, (Durations, i64)>,
    /// By the text id of their name.
    pub calls: BTreeMap<Id, Durations>,
    pub gpus: Vec<GpuUse>,
    pub outliers: Vec<Outlier>,
    /// By process, its oldest kernel that never ended.
    pub unfinished: HashMap<Id, Kernel>,
    pub by_process: HashMap<(NodeId, Id), Totals>,
    /// By the region that launched them and their place in `kernels`.
    pub by_kernel: HashMap<(NodeId, usize), Durations>,
}

impl Profile {
    pub fn of<'t>(trace: &'t Trace, wanted: Wanted<'t>, progress: Progress) -> Result<Self> {
        let mut walk = walk::Walk::new(trace, wanted)?;
        let (mut events, mut read) = (Replay::new(trace, Marks::Skip)?, 0_u64);
        while let Some(process) = events.next_process() {
            walk.begin_process(process)?;
            while let Some(event) = events.next_of(process)? {
                walk.take(event)?;
                read += 1;
                if read.is_multiple_of(ROWS_PER_REPORT) {
                    progress(ROWS_PER_REPORT);
                }
            }
            walk.end_process()?;
        }
        walk.finish()
    }
}

/// About how many rows a report on `trace` reads.
pub fn rows_to_read(trace: &Trace) -> u64 {
    let last_id = |table| {
        let sql = format!("SELECT max(id) FROM {table}");
        trace.connection().query_row(&sql, [], |row| row.get(0)).unwrap_or(0)
    };
    ["rtl_range", "rtl_kernel", "rtl_copy", "rtl_call"].map(last_id).into_iter().fold(0, u64::saturating_add)
}

/// A name from the trace, or a stand-in if its id leads nowhere.
pub fn text(trace: &Trace, id: Id) -> Result<String> {
    Ok(trace.get::<rtl_store::Text>(id)?.map_or_else(|| catalog::UNKNOWN.into(), |row| row.text))
}
