//! `rtl kernels`: each kernel's times, resources and occupancy, and what its counters say limits it.

mod figures;
mod gather;
mod gpus;
mod lines;
mod print;
mod resources;

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rtl_store::{CounterValue, Kernel, Process, ThreadTrace, Trace};
use serde::Serialize;

use self::figures::{Figures, Tally};
use self::gather::{Cell, Gather, Group};
use self::gpus::{Gpus, Peaks};
use self::lines::Line;
use self::resources::Resources;
use crate::call_tree::Stacks;
use crate::health::Health;
use crate::measure::{NodeId, Profile, Progress, Tree, Wanted, add};

const DEFAULT_ROWS: usize = 10;

#[derive(Clone, Copy, Default)]
pub struct KernelsOptions {
    /// Limits each list. None keeps what suits a screen.
    pub rows: Option<usize>,
    /// A row for each grid and workgroup of a kernel.
    pub by_shape: bool,
    pub keep_numbers: bool,
}

#[derive(Serialize)]
pub struct Kernels {
    #[serde(flatten)]
    health: Health,
    by_shape: bool,
    /// Kernels were made to run alone, for counters or a thread trace.
    serialised: bool,
    /// Among how many passes the counters were divided.
    passes: Option<u32>,
    gpus: Vec<Peaks>,
    gpu_ns: i64,
    kernels: Vec<KernelRow>,
    kernels_omitted: usize,
    /// Those with counters, each before the regions inside it, which it includes.
    regions: Vec<RegionRow>,
    regions_omitted: usize,
}

#[derive(Serialize)]
struct KernelRow {
    name: String,
    signature: String,
    #[serde(skip)]
    label: String,
    #[serde(flatten)]
    total: Total,
    p50_ns: i64,
    p99_ns: i64,
    #[serde(flatten)]
    resources: Resources,
    #[serde(flatten)]
    figures: Figures,
    /// The innermost regions that launched it. An empty path is no range.
    regions: Vec<Share>,
    /// Those that launched it, if the trace has call stacks.
    lines: Vec<Line>,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Total {
    count: i64,
    gpu_ns: i64,
}

#[derive(Serialize)]
struct Share {
    path: Vec<String>,
    #[serde(flatten)]
    total: Total,
}

#[derive(Serialize)]
struct RegionRow {
    #[serde(flatten)]
    share: Share,
    #[serde(flatten)]
    figures: Figures,
}

impl Total {
    fn add(&mut self, cell: &Cell) {
        add(&mut self.count, cell.launches);
        add(&mut self.gpu_ns, cell.gpu_ns);
    }

    fn of<'c>(cells: impl IntoIterator<Item = &'c Cell>) -> Self {
        let mut total = Self::default();
        cells.into_iter().for_each(|cell| total.add(cell));
        total
    }
}

impl Kernels {
    pub fn of(trace: &Trace, options: KernelsOptions, progress: Progress) -> Result<Self> {
        let gather = RefCell::new(Gather::new(trace, options.by_shape)?);
        let each_kernel = |kernel: &Kernel, node| gather.borrow_mut().take(kernel, node);
        let wanted = Wanted {
            each_kernel: Some(&each_kernel),
            keep_numbers: options.keep_numbers,
            ..Wanted::default()
        };
        let tree = Profile::of(trace, wanted, progress)?.tree;
        let (mut groups, gpus) = (gather.into_inner().groups, Gpus::of(trace)?);
        groups.sort_by_cached_key(|group| Reverse(Total::of(&group.cells).gpu_ns));

        let cells = || groups.iter().flat_map(|group| &group.cells);
        let used: BTreeSet<_> = cells().map(|cell| cell.gpu_id).collect();
        let limit = options.rows.unwrap_or(DEFAULT_ROWS);
        let (regions, regions_omitted) = regions(cells(), &tree, &gpus, limit);
        let mut stacks = Stacks::new(trace);
        let row = |group| Ok(KernelRow::of(group, &tree, &gpus, lines::of(group, &mut stacks)?));
        Ok(Self {
            health: Health::of(trace, &trace.all::<Process>()?)?,
            by_shape: options.by_shape,
            serialised: trace.last_id::<CounterValue>()? > 0 || trace.last_id::<ThreadTrace>()? > 0,
            passes: gpus.passes,
            gpus: used.into_iter().filter_map(|id| gpus.peaks(id)).collect(),
            gpu_ns: Total::of(cells()).gpu_ns,
            kernels: groups.iter().take(limit).map(row).collect::<Result<_>>()?,
            kernels_omitted: groups.len().saturating_sub(limit),
            regions,
            regions_omitted,
        })
    }
}

impl KernelRow {
    fn of(group: &Group, tree: &Tree, gpus: &Gpus, lines: Vec<Line>) -> Self {
        let (mut tally, mut by_region) = (Tally::default(), BTreeMap::<NodeId, Total>::new());
        for cell in &group.cells {
            tally.add(&Tally::of(cell, gpus));
            by_region.entry(cell.node).or_default().add(cell);
        }
        let resources = Resources::of(&group.cells, gpus);
        Self {
            name: group.name.to_string(),
            signature: group.signature.to_string(),
            label: group.label.to_string(),
            total: Total::of(&group.cells),
            p50_ns: group.durations.percentile(50),
            p99_ns: group.durations.percentile(99),
            figures: tally.figures(Some(&resources)),
            resources,
            lines,
            regions: by_region
                .into_iter()
                .map(|(node, total)| Share { path: tree.path(node), total })
                .collect(),
        }
    }
}

/// The regions with the most counted time, and how many are left out.
fn regions<'c>(
    cells: impl Iterator<Item = &'c Cell>,
    tree: &Tree,
    gpus: &Gpus,
    limit: usize,
) -> (Vec<RegionRow>, usize) {
    let mut sums = BTreeMap::<NodeId, (Total, Tally)>::new();
    for cell in cells.filter(|cell| cell.counted > 0) {
        let own = Tally::of(cell, gpus);
        for node in tree.lineage(cell.node) {
            let (total, tally) = sums.entry(node).or_default();
            total.add(cell);
            tally.add(&own);
        }
    }
    // A parent has the lower id and at least its children's time, so none is shown without it.
    let mut by_time: Vec<NodeId> = sums.keys().copied().collect();
    by_time.sort_by_key(|node| Reverse(sums[node].0.gpu_ns));
    let omitted = by_time.iter().skip(limit).filter_map(|node| sums.remove(node)).count();
    let row = |node| {
        let (total, tally) = sums.remove(&node)?;
        Some(RegionRow { share: Share { path: tree.path(node), total }, figures: tally.figures(None) })
    };
    (tree.in_order().into_iter().filter_map(row).collect(), omitted)
}
