//! The text of a diff.

use super::estimate::Change;
use super::figures::{interval, nanoseconds, number, pair, percent, range, step};
use super::gate::{FailOn, Failure, Measure, Subject, Verdict};
use super::{Compared, Diff, KernelChange, RegionChange, RegionFigures, Sides};
use crate::Report;
use crate::health::Health;
use crate::kernels::print_omitted;
use crate::process::print_warnings;
use crate::text::units::{counted, duration};
use crate::text::{Ink, Names, Page, Row, Table, Topic};

/// A change in GPU time is coloured from this share of the time before.
const NOTABLE: f64 = 0.05;
const MAX_WARNINGS: usize = 3;
const MAX_UNPROVEN: usize = 3;

impl Report for Diff {
    fn write(&self, page: &mut Page) {
        self.print_health(page);
        page.topic(Topic::Totals);
        self.print_totals(page);
        page.topic(Topic::Regions);
        if !self.regions.is_empty() {
            self.print_regions(page);
            self.print_host_times(page);
        }
        page.topic(Topic::Kernels);
        self.print_kernels(page);
        if let Some((percent, on)) = self.fail_over_percent.zip(self.fail_on) {
            self.print_verdict(page, percent, on);
        }
    }
}

impl Diff {
    /// Of both sides, if either lacks something.
    fn print_health(&self, page: &mut Page) {
        let is_whole = |it: &Health| {
            it.complete && it.warnings.is_empty() && it.accounting.recorded == it.accounting.dispatches
        };
        if is_whole(&self.before) && is_whole(&self.after) {
            return;
        }
        for (health, side) in [(&self.before, "Before"), (&self.after, "After")] {
            let (ink, state) = match health {
                Health { complete: true, .. } => (Ink::Plain, ""),
                Health { snapshot: true, .. } => (Ink::Plain, ", a snapshot"),
                _ => (Ink::Bad, ", incomplete"),
            };
            page.line(0, ink, &format!("{side}{state}: {}", health.accounting));
            print_warnings(page, &health.warnings, MAX_WARNINGS);
        }
        page.gap();
    }

    fn print_totals(&self, page: &mut Page) {
        let change = &self.total.change;
        let (time, ops) = (step(&change.gpu_time, nanoseconds), step(&change.launches, number));
        page.line(0, Ink::Bold, &format!("Before → after: GPU time {time}; GPU ops {ops}"));
        if self.is_rescaled {
            let note = "Some regions ran more or less often, so sums are for as many instances as before.";
            page.line(0, Ink::Plain, note);
        }
        if self.has_intervals() {
            let (before, after) = (counted(self.runs.before as i64, "run"), self.runs.after);
            let comparisons = counted(self.comparisons.max(1) as i64, "comparison");
            let note = format!(
                "Means of {before} before and {after} after. The 95% intervals allow for {comparisons}."
            );
            page.line(0, Ink::Plain, &note);
        }
    }

    fn has_intervals(&self) -> bool {
        self.runs.before + self.runs.after > 2
    }

    /// Its last columns are those of [`Self::row`].
    fn table(&self, names: Names, title: &str, columns: &[&str]) -> Table {
        let interval = self.has_intervals().then_some("Interval");
        let columns: Vec<_> = columns.iter().copied().chain(["Change"]).chain(interval).collect();
        Table::new(names, title, &columns)
    }

    fn row<T>(&self, name: &str, compared: &Compared<T>, change: &Change, mut cells: Vec<String>) -> Row {
        cells.push(match compared.sides {
            Sides { before: None, .. } => "new".into(),
            Sides { after: None, .. } => "gone".into(),
            _ => percent(change.percent),
        });
        let is_on_both = compared.sides.before.is_some() && compared.sides.after.is_some();
        cells.extend((self.has_intervals() && is_on_both).then(|| interval(change)));
        let ink = match change.growth() {
            growth if growth.abs() <= change.before * NOTABLE => Ink::Plain,
            growth if growth > 0.0 => Ink::Bad,
            _ => Ink::Good,
        };
        Row { depth: 0, name: name.into(), cells, ink }
    }

    fn print_regions(&self, page: &mut Page) {
        let mut table =
            self.table(Names::Whole, "GPU time of an instance", &["Count", "GPU ops", "Before", "After"]);
        for RegionChange { path, compared } in &self.regions {
            let counts = [compared.sides.before, compared.sides.after]
                .map(|it| it.map_or(0, |it| it.totals.count) as f64);
            let (time, ops) = (&compared.change.gpu_time, &compared.change.launches);
            let cells = vec![
                pair(counts),
                pair([ops.before, ops.after]),
                nanoseconds(time.before),
                nanoseconds(time.after),
            ];
            table.push(self.row(&path.join("/"), compared, time, cells));
        }
        page.gap();
        page.table(table);
        print_omitted(page, self.regions_omitted, "region");
    }

    fn print_host_times(&self, page: &mut Page) {
        let columns: &[&str] = match self.has_intervals() {
            true => &["Before", "After"],
            false => &["Before", "(p10 to p90)", "After", "(p10 to p90)"],
        };
        let (mut table, mut is_empty) = (self.table(Names::Whole, "Host time, p50", columns), true);
        for RegionChange { path, compared } in &self.regions {
            let Sides { before: Some(before), after: Some(after) } = compared.sides else { continue };
            let Some(change) = compared.change.host_time else { continue };
            let side = |it: RegionFigures| {
                let spread = if it.totals.count == 1 {
                    String::new()
                } else {
                    format!("({})", range(it.p10_ns, it.p90_ns))
                };
                [duration(it.p50_ns)].into_iter().chain((!self.has_intervals()).then_some(spread))
            };
            // Otherwise the medians may differ by chance.
            let are_apart = match change.low_percent.zip(change.high_percent) {
                Some((low, high)) => low > 0.0 || high < 0.0,
                None => before.p90_ns < after.p10_ns || after.p90_ns < before.p10_ns,
            };
            let row = self.row(&path.join("/"), compared, &change, side(before).chain(side(after)).collect());
            table.push(Row { ink: if are_apart { Ink::Plain } else { Ink::Faint }, ..row });
            is_empty = false;
        }
        if !is_empty {
            page.gap();
            page.table(table);
        }
    }

    fn print_kernels(&self, page: &mut Page) {
        let Sides { before, after } = self.kernel_names;
        // Two vendors' runs of PyTorch still have a few of its own kernels in common.
        if 5 * self.shared_kernel_names < before.min(after) {
            let shared = match self.shared_kernel_names {
                0 => "no kernel name".to_owned(),
                few => format!("only {}", counted(few as i64, "kernel name")),
            };
            page.gap();
            let line = format!(
                "The two sides share {shared} ({before} before, {after} after), so only regions and totals are compared."
            );
            return page.line(0, Ink::Caution, &line);
        }
        if self.kernels.is_empty() {
            return;
        }
        let mut table = self.table(Names::Kernels, "Kernel", &["Count", "Before", "After"]);
        for KernelChange { name, compared, .. } in &self.kernels {
            let (time, launches) = (&compared.change.gpu_time, &compared.change.launches);
            let cells = vec![
                pair([launches.before, launches.after]),
                nanoseconds(time.before),
                nanoseconds(time.after),
            ];
            table.push(self.row(name, compared, time, cells));
        }
        page.gap();
        page.table(table);
        print_omitted(page, self.kernels_omitted, "kernel");
    }

    fn print_verdict(&self, page: &mut Page, limit: f64, on: FailOn) {
        page.gap();
        let gated = [(on.launches, "launch count"), (on.gpu_time, "GPU time"), (on.host_time, "host time")];
        let gated: Vec<_> = gated.into_iter().filter_map(|(is_on, name)| is_on.then_some(name)).collect();
        let shown = if self.unproven.is_empty() { "grew" } else { "is shown to have grown" };
        let (ink, line) = match self.verdict {
            Some(Verdict::Passed) => {
                (Ink::Good, format!("Passed: no {} {shown} by more than {limit}%.", gated.join(" or ")))
            }
            Some(Verdict::Failed) => (Ink::Bad, format!("Failed: these grew by more than {limit}%.")),
            _ => (Ink::Bad, format!("Inconclusive: {}.", self.doubts.join("; "))),
        };
        page.line(0, ink, &line);
        if !self.doubts.is_empty() && !self.failures.is_empty() {
            page.line(0, Ink::Plain, &format!("As recorded, these grew by more than {limit}%."));
        }
        self.print_failures(page, &self.failures, Ink::Plain);
        print_omitted(page, self.failures_omitted, "failure");
        if self.failures.is_empty() && !self.unproven.is_empty() {
            page.line(
                0,
                Ink::Plain,
                "These are over the limit, but within the noise of the runs. More runs would tell.",
            );
            self.print_failures(page, &self.unproven[..self.unproven.len().min(MAX_UNPROVEN)], Ink::Faint);
        }
    }

    fn print_failures(&self, page: &mut Page, failures: &[Failure], ink: Ink) {
        let kernels = failures.iter().filter(|failure| failure.subject == Subject::Kernel);
        let mut kernels = page.kernel_names(kernels.map(|failure| failure.name.as_str())).into_iter();
        for Failure { subject, name, measure, path, change, .. } in failures {
            let place =
                if path.is_empty() { String::new() } else { format!(" in {}", page.name(&path.join("/"))) };
            let what = match subject {
                Subject::Kernel => format!("kernel {}{place}", kernels.next().unwrap_or_default()),
                Subject::Region => format!("region {}", page.name(name)),
                Subject::Total => "the whole trace".into(),
            };
            // With few runs a failure does not rest on its interval, which is then very wide.
            let is_beside_the_point = change.is_sure && change.low_percent < Some(0.0);
            let change =
                &Change { low_percent: change.low_percent.filter(|_| !is_beside_the_point), ..*change };
            let each = if *subject == Subject::Region { " of an instance" } else { "" };
            let growth = match measure {
                Measure::Count => format!("count {}", step(change, number)),
                Measure::Ops => format!("GPU ops{each} {}", step(change, number)),
                Measure::GpuNs => format!("GPU time{each} {}", step(change, nanoseconds)),
                Measure::HostNs => format!("median host time {}", step(change, nanoseconds)),
            };
            page.line(2, ink, &format!("{what}: {growth}"));
        }
    }
}
