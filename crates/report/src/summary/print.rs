//! The text of a summary.

use super::{GpuRow, RegionRow, Summary};
use crate::Report;
use crate::kernels::print_omitted;
use crate::measure::Totals;
use crate::process::print_warnings;
use crate::regions::{OUTSIDE, host_time, ops_title, print_cross_thread};
use crate::text::units::{bytes, count, counted, duration, share};
use crate::text::{Ink, Names, Page, Row, Table, Topic};

const MAX_WARNINGS: usize = 10;
const MAX_NOTES: usize = 3;

impl Summary {
    fn print_regions(&self, page: &mut Page) {
        if self.regions.is_empty() {
            return;
        }
        let are_nested = self.regions.iter().any(|row| row.own.gpu_ns < row.totals.gpu_ns);
        let mut columns = vec!["Count", "Host time", "GPU time", "Share"];
        columns.extend(are_nested.then_some("Own").into_iter().chain([ops_title(!self.copies.is_empty())]));
        let mut table = Table::new(Names::Whole, "Region", &columns);
        let cells = |instances: [String; 2], all: &Totals, own: &Totals| {
            let work = [duration(all.gpu_ns), share(all.gpu_ns, self.gpu_ns)];
            let own = are_nested.then(|| share(own.gpu_ns, self.gpu_ns));
            instances.into_iter().chain(work).chain(own).chain([count(all.ops())]).collect()
        };
        for RegionRow { name, totals, own, .. } in &self.regions {
            table.add(name, cells([count(totals.count), host_time(totals, totals.host_ns)], totals, own));
        }
        let outside = &self.outside.totals;
        if outside.ops() > 0 {
            let cells = cells(Default::default(), outside, outside);
            table.push(Row { name: OUTSIDE.into(), cells, ink: Ink::Faint, depth: 0 });
        }
        page.gap();
        page.table(table);
        print_omitted(page, self.regions_omitted, "region");
        if are_nested {
            page.line(
                0,
                Ink::Faint,
                "Share includes the regions nested inside. Own does not, and adds up to 100%.",
            );
        }
        for row in self.regions.iter().filter(|row| row.own.cross_thread_kernels > 0).take(MAX_NOTES) {
            print_cross_thread(page, &page.name(&row.name), &row.totals);
        }
    }

    fn print_gpus(&self, page: &mut Page) {
        if !self.gpus.is_empty() {
            page.gap();
        }
        for &GpuRow { gpu, ref label, busy_ns, span_ns, .. } in &self.gpus {
            let name = label.as_ref().map_or(String::new(), |name| format!(" ({})", page.name(name)));
            let (busy, span, share) = (duration(busy_ns), duration(span_ns), share(busy_ns, span_ns.max(1)));
            let line = match self.is_selection {
                true => format!(
                    "the selected work ran for {busy}, {share} of the {span} from its first op to its last"
                ),
                false => format!("busy for {busy} of {span} ({share})"),
            };
            page.line(0, Ink::Plain, &format!("GPU {gpu}{name}: {line}"));
        }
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
    fn write(&self, page: &mut Page) {
        if let Some(status) = &self.status {
            match self.health.snapshot {
                true => page.line(0, Ink::Plain, "This is a snapshot of a running program."),
                false => page.line(0, Ink::Bad, "This trace is incomplete."),
            }
            status.print_briefly(page);
            page.gap();
        }
        page.line(0, Ink::Bold, &self.health.accounting.to_string());
        let markers = format!("{} and {}", counted(self.ranges, "range"), counted(self.marks, "mark"));
        let processes = counted(self.processes as i64, "process");
        let span =
            if self.processes == 0 { String::new() } else { format!(" over {}", duration(self.duration_ns)) };
        page.line(0, Ink::Plain, &format!("{markers}, from {processes}{span}"));
        self.health.accounting.print_advice(page);
        print_warnings(page, &self.health.warnings, MAX_WARNINGS);
        page.topic(Topic::Regions);
        self.print_regions(page);
        self.kernels.print(page);
        self.print_system(page);
        self.collectives.print(page);
        self.print_gpus(page);
        self.breakdown.print(page);
        self.idle_gaps.print(page);
        self.thread_traces.print(page);
    }
}
