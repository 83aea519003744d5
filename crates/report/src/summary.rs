//! `rtl summary`: what was recorded, and where the time went.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use rtl_store::{Gpu, Id, Mark, Process, Range, Trace};
use serde::Serialize;

use crate::health::Health;
use crate::kernels::{TopKernels, print_omitted};
use crate::measure::{self, Durations, Profile, Progress, Totals, Tree, Wanted, add, span};
use crate::process::print_warnings;
use crate::regions::{OUTSIDE, ops_title};
use crate::text::units::{bytes, count, counted, duration, share};
use crate::text::{Ink, Names, Page, Row, Table};
use crate::{Report, Status, Style};

const DEFAULT_ROWS: usize = 10;
const MAX_WARNINGS: usize = 10;

#[derive(Clone, Copy, Default)]
pub struct SummaryOptions<'t> {
    /// Limits each list. None keeps what suits a screen.
    pub rows: Option<usize>,
    pub keep_numbers: bool,
    /// The trace that a selector cut this one from.
    pub whole: Option<&'t Trace>,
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
    outside: Totals,
    #[serde(flatten)]
    kernels: TopKernels,
    copies: Vec<CopyRow>,
    calls: Vec<CallRow>,
    calls_omitted: usize,
    gpus: Vec<GpuRow>,
}

#[derive(Serialize)]
struct RegionRow {
    name: String,
    #[serde(flatten)]
    totals: Totals,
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
        let SummaryOptions { rows, keep_numbers, whole } = options;
        let (rows, processes) = (rows.unwrap_or(DEFAULT_ROWS), trace.all::<Process>()?);
        let profile =
            Profile::of(trace, Wanted { whole, keep_numbers, gpus: true, ..Wanted::default() }, progress)?;
        let health = Health::of(trace, &processes)?;
        let status = (!health.complete).then(|| Status::of(trace, now)).transpose()?;
        let first = processes.iter().map(|process| process.start_ns).min();
        let last = processes.iter().map(|process| process.end_ns).max();
        let (mut regions, mut calls) = (regions_by_name(&profile.tree), calls(trace, &profile)?);
        Ok(Self {
            health,
            status: status.map(Status::unfinished_only),
            processes: processes.len(),
            duration_ns: span(first.unwrap_or(0), last.unwrap_or(0)),
            ranges: trace.count::<Range>()?,
            marks: trace.count::<Mark>()?,
            gpu_ns: profile.all.gpu_ns,
            regions_omitted: regions.drain(rows.min(regions.len())..).count(),
            regions,
            outside: profile.outside,
            kernels: TopKernels::of(&profile, rows),
            copies: copies(trace, &profile)?,
            calls_omitted: calls.drain(rows.min(calls.len())..).count(),
            calls,
            gpus: gpus(trace, &profile)?,
        })
    }

    fn print_regions(&self, page: &mut Page) {
        if self.regions.is_empty() {
            return;
        }
        let columns = ["Count", "Host time", "GPU time", "Share", ops_title(!self.copies.is_empty())];
        let mut table = Table::new(Names::Whole, "Region", &columns);
        let work = |it: &Totals| [duration(it.gpu_ns), share(it.gpu_ns, self.gpu_ns), count(it.ops())];
        for RegionRow { name, totals } in &self.regions {
            table.add(name, [&[count(totals.count), duration(totals.host_ns)][..], &work(totals)].concat());
        }
        if self.outside.ops() > 0 {
            let cells = [&[String::new(), String::new()][..], &work(&self.outside)].concat();
            table.push(Row { name: OUTSIDE.into(), cells, ink: Ink::Faint, depth: 0 });
        }
        page.gap();
        page.table(table);
        print_omitted(page, self.regions_omitted, "region");
    }

    fn print_system(&self, page: &mut Page) {
        if !self.copies.is_empty() {
            let mut table = Table::new(Names::Whole, "Copy", &["Count", "GPU time", "Size"]);
            for row in &self.copies {
                table.add(&row.kind, vec![count(row.count), duration(row.gpu_ns), bytes(row.bytes)]);
            }
            page.gap();
            page.table(table);
        }
        if !self.calls.is_empty() {
            let mut table = Table::new(Names::Whole, "Call", &["Count", "Host time", "Mean", "Max"]);
            for row in &self.calls {
                let times = [row.host_ns, row.mean_ns, row.max_ns].map(duration);
                table.add(&row.name, [&[count(row.count)][..], &times].concat());
            }
            page.gap();
            page.table(table);
            print_omitted(page, self.calls_omitted, "function");
        }
    }
}

impl Report for Summary {
    fn text(&self, style: &Style) -> String {
        let mut page = Page::new(style);
        if let Some(status) = &self.status {
            page.line(0, Ink::Bad, "This trace is incomplete.");
            status.print_briefly(&mut page);
            page.gap();
        }
        page.line(0, Ink::Bold, &self.health.accounting.to_string());
        let markers = format!("{} and {}", counted(self.ranges, "range"), counted(self.marks, "mark"));
        let processes = counted(self.processes as i64, "process");
        let span =
            if self.processes == 0 { String::new() } else { format!(" over {}", duration(self.duration_ns)) };
        page.line(0, Ink::Plain, &format!("{markers}, from {processes}{span}"));
        self.health.accounting.print_advice(&mut page);
        print_warnings(&mut page, &self.health.warnings, MAX_WARNINGS);
        self.print_regions(&mut page);
        self.kernels.print(&mut page);
        self.print_system(&mut page);
        if !self.gpus.is_empty() {
            page.gap();
        }
        for &GpuRow { gpu, ref label, busy_ns, span_ns, .. } in &self.gpus {
            let name = label.as_ref().map_or(String::new(), |name| format!(" ({})", page.name(name)));
            let (busy, span, share) = (duration(busy_ns), duration(span_ns), share(busy_ns, span_ns.max(1)));
            page.line(0, Ink::Plain, &format!("GPU {gpu}{name}: busy for {busy} of {span} ({share})"));
        }
        page.finish()
    }
}

/// Regions of one name together, wherever they are. Time inside one of the same name counts once.
fn regions_by_name(tree: &Tree) -> Vec<RegionRow> {
    let mut by_name: BTreeMap<usize, RegionRow> = BTreeMap::new();
    for (id, node) in tree.nodes.iter().enumerate().skip(1) {
        let new = || RegionRow { name: node.name.clone(), totals: Totals::default() };
        let totals = &mut by_name.entry(node.name_number).or_insert_with(new).totals;
        if tree.lineage(id).skip(1).any(|outer| tree.nodes[outer].name_number == node.name_number) {
            totals.count += node.totals.count;
        } else {
            totals.absorb(&node.totals);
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
    let row = |&measure::GpuUse { gpu, ops, busy_ns, span_ns }| {
        let Gpu { name, model, architecture, .. } = trace.get(gpu)?.unwrap_or_default();
        let label = [&name, &model, &architecture].into_iter().flatten().find(|it| !it.is_empty()).cloned();
        Ok(GpuRow { gpu, name, model, label, ops, busy_ns, span_ns })
    };
    profile.gpus.iter().map(row).collect()
}
