//! `rtl regions`: the tree of regions, with their slow instances.

mod print;
mod standout;

use anyhow::Result;
use rtl_store::{Process, Trace};
use serde::Serialize;

use crate::accounting::Accounting;
use crate::breakdown::{GpuSplit, RunBreakdown};
use crate::collectives::TopCollectives;
use crate::health::Health;
use crate::idle::IdleGaps;
use crate::kernels::TopKernels;
use crate::measure::{NodeId, Point, Profile, Progress, Totals, Tree, Wanted};
use crate::ranks::Ranks;
use crate::slow::SlowInstances;
pub use print::{host_time, print_cross_thread};
use standout::Standout;

pub const OUTSIDE: &str = "(no range)";
const DEFAULT_REGIONS: usize = 25;
const DEFAULT_ROWS: usize = 10;

#[derive(Clone, Copy, Default)]
pub struct RegionsOptions {
    /// Limits each list. None keeps what suits a screen.
    pub rows: Option<usize>,
    /// Limits the regions instead of `rows`.
    pub regions: Option<usize>,
    pub keep_numbers: bool,
    pub by_rank: bool,
    /// Gives this many of the largest regions their durations over the run, for charts.
    pub series: usize,
}

#[derive(Serialize)]
pub struct Regions {
    #[serde(flatten)]
    health: Health,
    regions: Vec<RegionRow>,
    regions_omitted: usize,
    outside: Outside,
    /// Only with a selector.
    #[serde(flatten)]
    kernels: Option<TopKernels>,
    breakdown: RunBreakdown,
    #[serde(flatten)]
    idle_gaps: IdleGaps,
    #[serde(flatten)]
    collectives: TopCollectives,
    #[serde(flatten)]
    slow: SlowInstances,
    #[serde(flatten)]
    ranks: Option<Ranks>,
    /// All the work on the GPU, and the host time of the outermost regions.
    #[serde(skip)]
    all: Totals,
    /// Some dispatches are missing, so the GPU may have been busy when it seems idle.
    #[serde(skip)]
    is_partial: bool,
    #[serde(skip)]
    has_unfinished: bool,
}

#[derive(Serialize)]
struct RegionRow {
    name: String,
    path: Vec<String>,
    #[serde(flatten)]
    totals: Totals,
    #[serde(flatten)]
    split: GpuSplit,
    /// Of all GPU time, from 0 to 1.
    gpu_share: Option<f64>,
    /// Some instance is on another thread than the range around it, where a selector's path does not lead.
    cross_thread: bool,
    p50_ns: i64,
    max_ns: i64,
    /// Outside the regions in it, and in them.
    own: Totals,
    #[serde(skip)]
    inner: Totals,
    standout: Option<Standout>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    series: Vec<Point>,
}

/// The work that no range launched.
#[derive(Serialize)]
pub struct Outside {
    #[serde(flatten)]
    pub totals: Totals,
    #[serde(flatten)]
    split: GpuSplit,
}

impl Outside {
    pub fn of(profile: &Profile) -> Self {
        let split = GpuSplit::of(&profile.outside, profile.tree.nodes[Tree::ROOT].exposed_ns);
        Self { totals: profile.outside, split }
    }
}

impl Regions {
    pub fn of(trace: &Trace, options: RegionsOptions, progress: Progress) -> Result<Self> {
        let RegionsOptions { rows, regions, keep_numbers, by_rank, series } = options;
        let wanted = Wanted {
            keep_numbers,
            gpus: true,
            gaps: IdleGaps::wanted(rows),
            collectives: true,
            series: series > 0,
            outliers: true,
            by_process: by_rank,
            ..Wanted::default()
        };
        let (profile, processes) = (Profile::of(trace, wanted, progress)?, trace.all::<Process>()?);
        let accounting = Accounting::of(&trace.unfiltered().unwrap_or(trace).all()?);
        let (tree, list_rows) = (&profile.tree, rows.unwrap_or(DEFAULT_ROWS));
        let (shown, charted) =
            (tree.heaviest(regions.or(rows).unwrap_or(DEFAULT_REGIONS)), tree.heaviest(series));
        let row = |&id: &NodeId| {
            let (node, all_ns) = (&tree.nodes[id], profile.all.gpu_ns);
            RegionRow {
                name: node.name.clone(),
                path: tree.path(id),
                totals: node.totals,
                split: GpuSplit::of(&node.totals, node.exposed_ns),
                gpu_share: (all_ns > 0).then(|| node.totals.gpu_ns as f64 / all_ns as f64),
                cross_thread: node.is_cross_thread,
                p50_ns: node.host.percentile(50),
                max_ns: node.host.max(),
                own: tree.own(id),
                inner: tree.inner(id),
                standout: Standout::of(&profile, id, processes.len()),
                series: if charted.contains(&id) { node.series.points().into() } else { Vec::new() },
            }
        };
        Ok(Self {
            health: Health::of(trace, &processes)?,
            regions: shown.iter().map(row).collect(),
            regions_omitted: tree.nodes.len() - 1 - shown.len(),
            outside: Outside::of(&profile),
            kernels: trace.unfiltered().map(|_| TopKernels::of(&profile, list_rows)),
            breakdown: RunBreakdown::of(&profile, accounting.is_partial()),
            idle_gaps: IdleGaps::of(trace, &profile, &processes)?,
            collectives: TopCollectives::of(&profile, list_rows),
            slow: SlowInstances::of(trace, &profile, &processes, rows)?,
            ranks: by_rank.then(|| Ranks::of(trace, &profile, &processes, &shown, list_rows)).transpose()?,
            all: Totals { host_ns: tree.inner(Tree::ROOT).host_ns, ..profile.all },
            is_partial: accounting.is_partial(),
            has_unfinished: accounting.unfinished > 0,
        })
    }
}

/// The title of a column that counts kernels and copies.
pub fn ops_title(has_copies: bool) -> &'static str {
    if has_copies { "GPU ops" } else { "Kernels" }
}
