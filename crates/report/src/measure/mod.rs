//! Measures a trace in one pass, in memory that does not grow with the number of events.
//!
//! The trace is not trusted: sums saturate, and an id that leads nowhere counts as none.

mod activity;
mod busy;
mod catalog;
mod collectives;
mod gaps;
mod gpus;
mod histogram;
mod instance;
mod names;
mod op;
mod outliers;
mod peers;
mod replays;
mod series;
mod steps;
mod timeline;
mod totals;
mod tree;
mod variants;
mod walk;
mod work;

use std::collections::BTreeMap;

use anyhow::Result;
use foldhash::HashMap;
use rtl_store::replay::{Marks, Replay};
use rtl_store::{Call, Id, Kernel, MemoryCopy, Range, Trace};

pub use catalog::Catalog;
pub use collectives::{Collective, Collectives};
pub use gaps::Gap;
pub use gpus::GpuUse;
pub use histogram::Histogram;
pub use instance::Instance;
pub use names::{bare, fold_numbers, is_step, is_wait};
pub use outliers::{Baseline, Outlier};
pub use series::Point;
pub use steps::{CollectiveRun, ProcessSteps, Step, StepPlan};
pub use timeline::Breakdown;
pub use totals::{Durations, Measure, Totals, add, span};
pub use tree::{NodeId, Tree};
pub use variants::Variant;

const ROWS_PER_REPORT: u64 = 1 << 14;

/// Is told how many more rows have been read.
pub type Progress<'p> = &'p dyn Fn(u64);

/// Is given each kernel, with the region that launched it.
pub type EachKernel<'t> = &'t dyn Fn(&Kernel, NodeId) -> Result<()>;

/// What to measure beyond the region tree and the kernels.
#[derive(Clone, Copy, Default)]
pub struct Wanted<'t> {
    /// Do not fold the numbers in ranges' names.
    pub keep_numbers: bool,
    pub gpus: bool,
    /// How many of the longest idle gaps.
    pub gaps: usize,
    pub collectives: bool,
    pub series: bool,
    pub steps: Option<&'t StepPlan>,
    pub outliers: bool,
    pub by_process: bool,
    pub by_kernel: bool,
    pub each_kernel: Option<EachKernel<'t>>,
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
    pub gaps: Vec<Gap>,
    pub collectives: Collectives,
    /// By process.
    pub steps: BTreeMap<Id, ProcessSteps>,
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
                let kernels = events.next_kernels_of(process);
                kernels.iter().try_for_each(|kernel| walk.kernel(kernel))?;
                read += 1 + kernels.len() as u64;
                if read >= ROWS_PER_REPORT {
                    progress(std::mem::take(&mut read));
                }
            }
            walk.end_process()?;
        }
        walk.finish()
    }
}

/// About how many rows a report on `trace` reads.
pub fn rows_to_read(trace: &Trace) -> u64 {
    let last_ids = [
        trace.last_id::<Range>(),
        trace.last_id::<Kernel>(),
        trace.last_id::<MemoryCopy>(),
        trace.last_id::<Call>(),
    ];
    last_ids.into_iter().map(|id| id.unwrap_or(0).max(0).unsigned_abs()).fold(0, u64::saturating_add)
}

/// A name from the trace, or a stand-in if its id leads nowhere.
pub fn text(trace: &Trace, id: Id) -> Result<String> {
    Ok(trace.find_text(id)?.as_deref().unwrap_or(catalog::UNKNOWN).into())
}

/// The names of a range and of the nearest ones around it, outermost first.
pub fn range_path(trace: &Trace, mut id: Option<Id>) -> Result<Vec<String>> {
    const MAX_NAMES: usize = 64;
    let mut path = Vec::new();
    while let Some(range) = id.map(|id| trace.get::<Range>(id)).transpose()?.flatten() {
        path.insert(0, bare(&text(trace, range.name_id)?).into());
        id = range.parent_id.filter(|&parent| parent < range.id && path.len() < MAX_NAMES);
    }
    Ok(path)
}
