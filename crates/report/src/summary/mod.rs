//! `rtl summary`: what was recorded, and where the time went.

mod print;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use rtl_store::{Gpu, Id, Mark, Process, Range, Trace};
use serde::Serialize;

use crate::Status;
use crate::accounting::Accounting;
use crate::breakdown::{GpuSplit, RunBreakdown};
use crate::collectives::TopCollectives;
use crate::health::Health;
use crate::idle::IdleGaps;
use crate::kernels::TopKernels;
use crate::measure::{self, Breakdown, Durations, Profile, Progress, Totals, Tree, Wanted, add, span};
use crate::regions::Outside;
use crate::thread_traces::ThreadTraces;

const DEFAULT_ROWS: usize = 10;

#[derive(Clone, Copy, Default)]
pub struct SummaryOptions {
    /// Limits each list. None keeps what suits a screen.
    pub rows: Option<usize>,
    pub keep_numbers: bool,
}

#[derive(Serialize)]
pub struct Summary {
    #[serde(flatten)]
    health: Health,
    /// Where each process that did not finish stood.
    status: Option<Status>,
    processes: usize,
    duration_ns: i64,
    ranges: i64,
    marks: i64,
    gpu_ns: i64,
    regions: Vec<RegionRow>,
    regions_omitted: usize,
    outside: Outside,
    #[serde(flatten)]
    kernels: TopKernels,
    copies: Vec<CopyRow>,
    calls: Vec<CallRow>,
    calls_omitted: usize,
    #[serde(flatten)]
    collectives: TopCollectives,
    gpus: Vec<GpuRow>,
    breakdown: RunBreakdown,
    #[serde(flatten)]
    idle_gaps: IdleGaps,
    #[serde(flatten)]
    thread_traces: ThreadTraces,
    #[serde(skip)]
    is_selection: bool,
}

#[derive(Default, Serialize)]
struct RegionRow {
    name: String,
    #[serde(flatten)]
    totals: Totals,
    #[serde(flatten)]
    split: GpuSplit,
    /// Outside the regions in it.
    own: Totals,
}

#[derive(Serialize)]
struct CopyRow {
    kind: String,
    count: i64,
    bytes: i64,
    gpu_ns: i64,
}

#[derive(Serialize)]
struct CallRow {
    name: String,
    count: i64,
    host_ns: i64,
    mean_ns: i64,
    max_ns: i64,
}

#[derive(Serialize)]
struct GpuRow {
    gpu: Id,
    name: Option<String>,
    model: Option<String>,
    #[serde(skip)]
    label: Option<String>,
    ops: i64,
    busy_ns: i64,
    span_ns: i64,
}

impl Summary {
    /// For `now`, see [`Status::of`].
    pub fn of(
        trace: &Trace,
        options: SummaryOptions,
        now: &dyn Fn(&Process) -> Option<i64>,
        progress: Progress,
    ) -> Result<Self> {
        let SummaryOptions { rows, keep_numbers } = options;
        let gaps = IdleGaps::wanted(rows);
        let (rows, processes) = (rows.unwrap_or(DEFAULT_ROWS), trace.all::<Process>()?);
        let wanted = Wanted { keep_numbers, gpus: true, gaps, collectives: true, ..Wanted::default() };
        let profile = Profile::of(trace, wanted, progress)?;
        let is_partial = Accounting::of(&trace.unfiltered().unwrap_or(trace).all()?).is_partial();
        let health = Health::of(trace, &processes)?;
        let status = (!health.complete).then(|| Status::of(trace, now)).transpose()?;
        let first = processes.iter().map(|process| process.start_ns).min();
        let last = processes.iter().map(|process| process.end_ns).max();
        let (mut regions, mut calls) = (regions_by_name(&profile.tree), calls(trace, &profile)?);
        Ok(Self {
            is_selection: trace.unfiltered().is_some() || health.accounting.is_partial(),
            health,
            status: status.map(Status::unfinished_only),
            processes: processes.len(),
            duration_ns: span(first.unwrap_or(0), last.unwrap_or(0)),
            ranges: trace.count::<Range>()?,
            marks: trace.count::<Mark>()?,
            gpu_ns: profile.all.gpu_ns,
            regions_omitted: regions.drain(rows.min(regions.len())..).count(),
            regions,
            outside: Outside::of(&profile),
            kernels: TopKernels::of(&profile, rows),
            copies: copies(trace, &profile)?,
            calls_omitted: calls.drain(rows.min(calls.len())..).count(),
            calls,
            collectives: TopCollectives::of(&profile, rows),
            gpus: gpus(trace, &profile)?,
            breakdown: RunBreakdown::of(&profile, is_partial),
            thread_traces: ThreadTraces::of(trace, rows)?,
            idle_gaps: IdleGaps::of(trace, &profile, &processes)?,
        })
    }
}

/// Regions of one name together, wherever they are. Time inside one of the same name counts once.
fn regions_by_name(tree: &Tree) -> Vec<RegionRow> {
    let mut by_name: BTreeMap<usize, RegionRow> = BTreeMap::new();
    for (id, node) in tree.nodes.iter().enumerate().skip(1) {
        let new = || RegionRow { name: node.name.clone(), ..RegionRow::default() };
        let row = by_name.entry(node.name_number).or_insert_with(new);
        row.own.absorb(&tree.own(id));
        if tree.lineage(id).skip(1).any(|outer| tree.nodes[outer].name_number == node.name_number) {
            row.totals.count += node.totals.count;
        } else {
            row.totals.absorb(&node.totals);
            row.split =
                GpuSplit::of(&row.totals, row.split.exposed_communication_ns.saturating_add(node.exposed_ns));
        }
    }
    let mut rows: Vec<_> = by_name.into_values().collect();
    rows.sort_by_key(|row| Reverse((row.totals.gpu_ns, row.totals.host_ns)));
    rows
}

fn copies(trace: &Trace, profile: &Profile) -> Result<Vec<CopyRow>> {
    let mut by_kind: BTreeMap<String, (Durations, i64)> = BTreeMap::new();
    for (&kind, (durations, bytes)) in &profile.copies {
        let sum = by_kind.entry(measure::text(trace, kind)?).or_default();
        sum.0.absorb(durations);
        add(&mut sum.1, *bytes);
    }
    let row = |(kind, (it, bytes)): (String, (Durations, i64))| CopyRow {
        kind,
        count: it.count,
        bytes,
        gpu_ns: it.total_ns,
    };
    let mut rows: Vec<_> = by_kind.into_iter().map(row).collect();
    rows.sort_by_key(|row| Reverse(row.gpu_ns));
    Ok(rows)
}

fn calls(trace: &Trace, profile: &Profile) -> Result<Vec<CallRow>> {
    let mut by_name: BTreeMap<String, Durations> = BTreeMap::new();
    for (&name, durations) in &profile.calls {
        by_name.entry(measure::text(trace, name)?).or_default().absorb(durations);
    }
    let row = |(name, it): (String, Durations)| CallRow {
        name,
        count: it.count,
        host_ns: it.total_ns,
        mean_ns: it.mean_ns(),
        max_ns: it.max_ns,
    };
    let mut rows: Vec<_> = by_name.into_iter().map(row).collect();
    rows.sort_by_key(|row| Reverse(row.host_ns));
    Ok(rows)
}

fn gpus(trace: &Trace, profile: &Profile) -> Result<Vec<GpuRow>> {
    let row = |&measure::GpuUse { gpu, ops, breakdown: Breakdown { busy_ns, span_ns, .. } }| {
        let Gpu { name, model, architecture, .. } = trace.get(gpu)?.unwrap_or_default();
        let label = [&name, &model, &architecture].into_iter().flatten().find(|it| !it.is_empty()).cloned();
        Ok(GpuRow { gpu, name, model, label, ops, busy_ns, span_ns })
    };
    profile.gpus.iter().map(row).collect()
}
