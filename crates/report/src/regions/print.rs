//! The text of the tree of regions.

use super::{OUTSIDE, RegionRow, Regions, ops_title};
use crate::Report;
use crate::breakdown::GpuSplit;
use crate::kernels::print_omitted;
use crate::measure::Totals;
use crate::paths::brief_path;
use crate::process::print_warnings;
use crate::text::units::{count, counted, duration, share};
use crate::text::{Ink, Names, Page, Row, Table, Topic};

const MAX_WARNINGS: usize = 3;
const MAX_NOTES: usize = 3;

impl Report for Regions {
    fn write(&self, page: &mut Page) {
        if self.health.snapshot {
            page.line(0, Ink::Plain, "This is a snapshot of a running program.");
        } else if !self.health.complete {
            page.line(0, Ink::Bad, "This trace is incomplete; see rtl summary.");
            page.line(0, Ink::Plain, &self.health.accounting.to_string());
        }
        print_warnings(page, &self.health.warnings, MAX_WARNINGS);
        page.gap();
        if self.regions.is_empty() && self.regions_omitted == 0 && self.outside.totals.ops() == 0 {
            page.line(0, Ink::Plain, "No ranges and no kernels.");
            return;
        }
        page.topic(Topic::Regions);
        match &self.ranks {
            Some(ranks) if ranks.can_compare() => ranks.print_table(page, self.regions_omitted),
            _ => {
                self.print_tree(page);
                self.print_notes(page);
            }
        }
        page.topic(Topic::Kernels);
        self.kernels.iter().for_each(|kernels| kernels.print(page));
        page.topic(Topic::Breakdown);
        self.breakdown.print(page);
        if let Some(ranks) = &self.ranks {
            page.topic(Topic::Waiting);
            self.collectives.print(page);
            ranks.print_findings(page);
        } else {
            self.print_split(page);
            page.topic(Topic::IdleGaps);
            self.idle_gaps.print(page);
        }
        page.topic(Topic::Slow);
        self.slow.print(page);
    }
}

impl Regions {
    fn print_tree(&self, page: &mut Page) {
        let columns =
            ["Count", "Host", "GPU", "Share", "GPU idle", "p50", "Max", ops_title(self.all.copies > 0)];
        let mut table = Table::new(Names::Whole, "Region", &columns);
        let mut rows = self.regions.iter().peekable();
        while let Some(outermost) = rows.next() {
            self.add_subtree(&mut table, outermost, &mut rows);
        }
        if self.outside.totals.ops() > 0 {
            let mut row = self.remainder(0, OUTSIDE, &self.outside.totals);
            row.cells[1].clear();
            table.push(row);
        }
        page.table(table);
        print_omitted(page, self.regions_omitted, "region");
    }

    /// Adds a region, the regions inside it, which come next in `rest`, and what it takes to add up to it.
    fn add_subtree<'r>(
        &self,
        table: &mut Table,
        region: &RegionRow,
        rest: &mut std::iter::Peekable<impl Iterator<Item = &'r RegionRow>>,
    ) {
        let (depth, totals) = (region.path.len(), &region.totals);
        let mut cells = self.cells(totals);
        (cells[0], cells[5], cells[6]) =
            (count(totals.count), host_time(totals, region.p50_ns), host_time(totals, region.max_ns));
        table.push(Row { depth: depth - 1, name: region.name.clone(), cells, ink: Ink::Plain });
        let mut shown = Totals::default();
        while let Some(inner) = rest.next_if(|next| next.path.len() > depth) {
            shown.absorb(&inner.totals);
            self.add_subtree(table, inner, rest);
        }
        let omitted = region.inner.without(&shown);
        for (name, part) in [("(other regions)", &omitted), ("(own)", &region.own)] {
            if shown.count > 0 && (part.ops() > 0 || part.host_ns > totals.host_ns / 100) {
                table.push(self.remainder(depth, name, part));
            }
        }
    }

    fn remainder(&self, depth: usize, name: &str, totals: &Totals) -> Row {
        Row { depth, name: name.into(), cells: self.cells(totals), ink: Ink::Faint }
    }

    /// Without those that describe instances.
    fn cells(&self, totals: &Totals) -> Vec<String> {
        let has_gpu = self.all.ops() > 0;
        let [gpu, idle] =
            [totals.gpu_ns, totals.gpu_idle_ns].map(|ns| if has_gpu { duration(ns) } else { "-".into() });
        let share = if has_gpu {
            share(totals.gpu_ns, self.all.gpu_ns)
        } else {
            share(totals.host_ns, self.all.host_ns)
        };
        let blank = String::new;
        let idle = if totals.is_only_replayed() { "-".into() } else { idle };
        vec![
            blank(),
            host_time(totals, totals.host_ns),
            gpu,
            share,
            idle,
            blank(),
            blank(),
            count(totals.ops()),
        ]
    }

    fn print_notes(&self, page: &mut Page) {
        if self.all.ops() == 0 {
            page.line(0, Ink::Faint, "With no GPU work, the share is of the outermost regions' host time.");
        } else if self.is_partial {
            page.line(0, Ink::Faint, "GPU idle includes any time spent on kernels that were not recorded.");
        }
        if self.has_unfinished && self.all.ops() > 0 {
            page.line(
                0,
                Ink::Faint,
                "The time in an unfinished kernel counts neither as GPU nor as GPU idle.",
            );
        }
        for row in self.regions.iter().filter(|row| row.own.cross_thread_kernels > 0).take(MAX_NOTES) {
            print_cross_thread(page, &brief_path(page, &row.path), &row.totals);
        }
        let standouts = self.regions.iter().filter_map(|row| Some((row.standout.as_ref()?, &row.path)));
        standouts.take(MAX_NOTES).for_each(|(standout, path)| standout.print(page, path));
    }

    /// Only for the regions that communicate, or whose copies matter.
    fn print_split(&self, page: &mut Page) {
        let columns = ["Compute", "Communication", "Exposed", "Copies", "GPU idle"];
        let mut table = Table::new(Names::Whole, "GPU time by kind", &columns);
        let regions = self.regions.iter().map(|row| (row.path.len() - 1, &*row.name, row.split, row.totals));
        let outside = (0, OUTSIDE, self.outside.split, self.outside.totals);
        let mut is_empty = true;
        for (depth, name, split, totals) in regions.chain([outside]) {
            let GpuSplit { compute_ns, communication_ns, exposed_communication_ns, copy_ns } = split;
            if communication_ns > 0 || copy_ns > self.all.gpu_ns / 100 {
                let times =
                    [compute_ns, communication_ns, exposed_communication_ns, copy_ns, totals.gpu_idle_ns];
                table.push(Row {
                    depth,
                    name: name.into(),
                    cells: times.map(duration).into(),
                    ink: Ink::Plain,
                });
                is_empty = false;
            }
        }
        if !is_empty {
            page.gap();
            page.table(table);
        }
    }
}

/// What a graph replays has no time on the host.
pub fn host_time(totals: &Totals, ns: i64) -> String {
    if totals.is_only_replayed() { "-".into() } else { duration(ns) }
}

pub fn print_cross_thread(page: &mut Page, region: &str, totals: &Totals) {
    let (some, all) = (count(totals.cross_thread_kernels), counted(totals.kernels, "kernel"));
    page.line(
        0,
        Ink::Faint,
        &format!("{region}: another thread launched {some} of its {all} while it was open."),
    );
}
