//! `rtl regions`: the tree of regions, with their slow instances.

use anyhow::Result;
use rtl_store::{Process, Trace};
use serde::Serialize;

use crate::accounting::Accounting;
use crate::health::Health;
use crate::kernels::{TopKernels, print_omitted};
use crate::measure::{NodeId, Profile, Progress, Totals, Tree, Wanted};
use crate::process::print_warnings;
use crate::ranks::Ranks;
use crate::slow::SlowInstances;
use crate::text::units::{count, duration};
use crate::text::{Ink, Names, Page, Row, Table};
use crate::{Report, Style};

pub const OUTSIDE: &str = "(no range)";
const DEFAULT_REGIONS: usize = 25;
const DEFAULT_ROWS: usize = 10;
const MAX_WARNINGS: usize = 3;

#[derive(Clone, Copy, Default)]
pub struct RegionsOptions<'t> {
    /// Limits each list. None keeps what suits a screen.
    pub rows: Option<usize>,
    pub keep_numbers: bool,
    /// The trace that a selector cut this one from. With it, the top kernels are listed too.
    pub whole: Option<&'t Trace>,
    pub by_rank: bool,
}

#[derive(Serialize)]
pub struct Regions {
    #[serde(flatten)]
    health: Health,
    regions: Vec<RegionRow>,
    regions_omitted: usize,
    outside: Totals,
    #[serde(flatten)]
    kernels: Option<TopKernels>,
    #[serde(flatten)]
    slow: SlowInstances,
    #[serde(flatten)]
    ranks: Option<Ranks>,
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
    p50_ns: i64,
    max_ns: i64,
}

impl Regions {
    pub fn of(trace: &Trace, options: RegionsOptions, progress: Progress) -> Result<Self> {
        let RegionsOptions { rows, keep_numbers, whole, by_rank } = options;
        let wanted = Wanted { whole, keep_numbers, outliers: true, by_process: by_rank, ..Wanted::default() };
        let profile = Profile::of(trace, wanted, progress)?;
        let processes = trace.all::<Process>()?;
        let accounting = Accounting::of(&whole.unwrap_or(trace).all()?);
        let tree = &profile.tree;
        let shown = weightiest(tree, rows.unwrap_or(DEFAULT_REGIONS));
        let row = |&id: &NodeId| {
            let node = &tree.nodes[id];
            let (p50_ns, max_ns) = (node.host.percentile(50), node.host.max());
            RegionRow { name: node.name.clone(), path: tree.path(id), totals: node.totals, p50_ns, max_ns }
        };
        Ok(Self {
            health: Health::of(trace, &processes)?,
            regions: shown.iter().map(row).collect(),
            regions_omitted: tree.nodes.len() - 1 - shown.len(),
            outside: profile.outside,
            kernels: whole.map(|_| TopKernels::of(&profile, rows.unwrap_or(DEFAULT_ROWS))),
            slow: SlowInstances::of(trace, whole, &profile, processes.len() > 1, rows)?,
            ranks: by_rank.then(|| Ranks::of(&profile, &processes, &shown)),
            all: profile.all,
            is_partial: accounting.dispatches > accounting.recorded.saturating_add(accounting.unfinished),
            has_unfinished: accounting.unfinished > 0,
        })
    }

    fn print_tree(&self, page: &mut Page) {
        let columns = ["Count", "Host", "GPU", "GPU idle", "p50", "Max", ops_title(self.all.copies > 0)];
        let mut table = Table::new(Names::Whole, "Region", &columns);
        let on_gpu = |ns| if self.all.ops() == 0 { "-".into() } else { duration(ns) };
        for RegionRow { name, path, totals, p50_ns, max_ns } in &self.regions {
            let [host, p50, max] = [totals.host_ns, *p50_ns, *max_ns].map(duration);
            let [gpu, idle] = [totals.gpu_ns, totals.gpu_idle_ns].map(on_gpu);
            let cells = vec![count(totals.count), host, gpu, idle, p50, max, count(totals.ops())];
            table.push(Row { depth: path.len() - 1, name: name.clone(), cells, ink: Ink::Plain });
        }
        if self.outside.ops() > 0 {
            let [gpu, idle] = [self.outside.gpu_ns, self.outside.gpu_idle_ns].map(duration);
            let cells = ["", "", &gpu, &idle, "", "", &count(self.outside.ops())].map(String::from).into();
            table.push(Row { depth: 0, name: OUTSIDE.into(), cells, ink: Ink::Faint });
        }
        page.table(table);
        print_omitted(page, self.regions_omitted, "region");
        if self.is_partial && self.all.ops() > 0 {
            page.line(0, Ink::Faint, "GPU idle includes any time spent on kernels that were not recorded.");
        }
        if self.has_unfinished && self.all.ops() > 0 {
            page.line(
                0,
                Ink::Faint,
                "The time in an unfinished kernel counts neither as GPU nor as GPU idle.",
            );
        }
    }
}

impl Report for Regions {
    fn text(&self, style: &Style) -> String {
        let mut page = Page::new(style);
        if !self.health.complete {
            page.line(0, Ink::Bad, "This trace is incomplete; see rtl summary.");
            page.line(0, Ink::Plain, &self.health.accounting.to_string());
        }
        print_warnings(&mut page, &self.health.warnings, MAX_WARNINGS);
        page.gap();
        if self.regions.is_empty() && self.regions_omitted == 0 && self.outside.ops() == 0 {
            page.line(0, Ink::Plain, "No ranges and no kernels.");
            return page.finish();
        }
        match &self.ranks {
            Some(ranks) if ranks.can_compare() => ranks.print_table(&mut page, self.regions_omitted),
            _ => self.print_tree(&mut page),
        }
        self.kernels.iter().for_each(|kernels| kernels.print(&mut page));
        self.ranks.iter().for_each(|ranks| ranks.print_straggler(&mut page));
        self.slow.print(&mut page);
        page.finish()
    }
}

/// The title of a column that counts kernels and copies.
pub fn ops_title(has_copies: bool) -> &'static str {
    if has_copies { "GPU ops" } else { "Kernels" }
}

/// The `limit` regions with the largest share of GPU time or of host time, in the tree's order.
fn weightiest(tree: &Tree, limit: usize) -> Vec<NodeId> {
    let most =
        |figure: fn(&Totals) -> i64| tree.nodes.iter().map(|it| figure(&it.totals)).fold(1, i64::max) as f64;
    let (most_gpu, most_host) = (most(|it| it.gpu_ns), most(|it| it.host_ns));
    let share = |it: &Totals| (it.gpu_ns as f64 / most_gpu).max(it.host_ns as f64 / most_host);
    let mut weights: Vec<f64> = tree.nodes.iter().map(|node| share(&node.totals)).collect();
    // No region is shown without the one around it, though on several threads it can outweigh it.
    for (id, node) in tree.nodes.iter().enumerate().rev() {
        weights[node.parent] = weights[node.parent].max(weights[id]);
    }
    let mut by_weight: Vec<NodeId> = (1..tree.nodes.len()).collect();
    by_weight.sort_by(|&a, &b| weights[b].total_cmp(&weights[a]));
    by_weight.truncate(limit);
    by_weight.sort_unstable();
    tree.in_order().into_iter().filter(|id| by_weight.binary_search(id).is_ok()).collect()
}
