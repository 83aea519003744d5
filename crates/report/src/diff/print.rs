//! The text of a diff.

use super::verdict::{Failure, Measure, Subject, Verdict};
use super::{Diff, KernelChange, Pair, RegionChange, RegionFigures};
use crate::health::Health;
use crate::kernels::print_omitted;
use crate::process::print_warnings;
use crate::text::units::{change, count, duration};
use crate::text::{Ink, Names, Page, Row, Table};
use crate::{Report, Style};

/// A change in GPU time is coloured from this share of the earlier time.
const NOTABLE: f64 = 0.05;
const MAX_WARNINGS: usize = 3;

impl Report for Diff {
    fn text(&self, style: &Style) -> String {
        let mut page = Page::new(style);
        self.print_health(&mut page);
        let (times, ops) = (self.total.figures(|it| it.gpu_ns), self.total.figures(|it| it.ops));
        let totals = format!("GPU time {}; GPU ops {}", step(times, duration), step(ops, count));
        page.line(0, Ink::Bold, &totals);
        if !self.regions.is_empty() {
            self.print_regions(&mut page);
            self.print_host_times(&mut page);
        }
        if !self.kernels.is_empty() {
            self.print_kernels(&mut page);
        }
        if let Some(percent) = self.fail_over_percent {
            self.print_verdict(&mut page, percent);
        }
        page.finish()
    }
}

impl Diff {
    /// Of both traces, if either lacks something.
    fn print_health(&self, page: &mut Page) {
        let is_whole = |it: &Health| {
            it.complete && it.warnings.is_empty() && it.accounting.recorded == it.accounting.dispatches
        };
        if is_whole(&self.before) && is_whole(&self.after) {
            return;
        }
        for (health, which) in [(&self.before, "Earlier"), (&self.after, "Later")] {
            let (ink, state) = if health.complete { (Ink::Plain, "") } else { (Ink::Bad, ", incomplete") };
            page.line(0, ink, &format!("{which} trace{state}: {}", health.accounting));
            print_warnings(page, &health.warnings, MAX_WARNINGS);
        }
        page.gap();
    }

    fn print_regions(&self, page: &mut Page) {
        let columns = ["Count", "GPU ops", "GPU time", "Change", "", "Was"];
        let mut table = Table::new(Names::Whole, "Region", &columns).with_optional(1);
        for RegionChange { path, sides } in &self.regions {
            let counts = [sides.figures(|it| it.totals.count), sides.figures(|it| it.totals.ops())];
            table.push(row(&path.join("/"), sides, &counts, sides.figures(|it| it.totals.gpu_ns)));
        }
        page.gap();
        page.table(table);
        print_omitted(page, self.regions_omitted, "region");
    }

    fn print_host_times(&self, page: &mut Page) {
        let columns = ["Was", "(p10 to p90)", "Is", "(p10 to p90)", "Change"];
        let mut table = Table::new(Names::Whole, "Host time, p50", &columns);
        let mut is_empty = true;
        for RegionChange { path, sides } in &self.regions {
            let Some((before, after)) = sides.before.zip(sides.after) else { continue };
            let spread = |it: RegionFigures| match it.totals.count {
                1 => String::new(),
                _ => format!("({})", interval(it.p10_ns, it.p90_ns)),
            };
            // Where the spreads overlap, the medians may differ by chance.
            let are_apart = before.p90_ns < after.p10_ns || after.p90_ns < before.p10_ns;
            let ink = if are_apart { Ink::Plain } else { Ink::Faint };
            let growth = percent((before.p50_ns, after.p50_ns));
            let cells =
                vec![duration(before.p50_ns), spread(before), duration(after.p50_ns), spread(after), growth];
            table.push(Row { depth: 0, name: path.join("/"), cells, ink });
            is_empty = false;
        }
        if !is_empty {
            page.gap();
            page.table(table);
        }
    }

    fn print_kernels(&self, page: &mut Page) {
        let columns = ["Count", "GPU time", "Change", "", "Was"];
        let mut table = Table::new(Names::Kernels, "Kernel", &columns).with_optional(1);
        for KernelChange { name, sides, .. } in &self.kernels {
            table.push(row(name, sides, &[sides.figures(|it| it.count)], sides.figures(|it| it.gpu_ns)));
        }
        page.gap();
        page.table(table);
        print_omitted(page, self.kernels_omitted, "kernel");
    }

    fn print_verdict(&self, page: &mut Page, limit: f64) {
        page.gap();
        let (ink, line) = match self.verdict {
            Some(Verdict::Passed) => {
                (Ink::Good, format!("Passed: no count and no GPU time grew by more than {limit}%."))
            }
            Some(Verdict::Failed) => (Ink::Bad, format!("Failed: these grew by more than {limit}%.")),
            _ => (Ink::Bad, format!("Inconclusive: {}.", self.doubts.join("; "))),
        };
        page.line(0, ink, &line);
        if !self.doubts.is_empty() && !self.failures.is_empty() {
            page.line(0, Ink::Plain, &format!("As recorded, these grew by more than {limit}%."));
        }
        let kernels = self.failures.iter().filter(|failure| failure.subject == Subject::Kernel);
        let mut kernels = page.kernel_names(kernels.map(|failure| failure.name.as_str())).into_iter();
        for &Failure { subject, ref name, measure, before, after, ref path } in &self.failures {
            let what = match subject {
                Subject::Kernel if path.is_empty() => {
                    format!("kernel {}", kernels.next().unwrap_or_default())
                }
                Subject::Kernel => {
                    format!("kernel {} in {}", kernels.next().unwrap_or_default(), page.name(&path.join("/")))
                }
                Subject::Region => format!("region {}", page.name(name)),
                Subject::Total => "the whole trace".into(),
            };
            let growth = match measure {
                Measure::Count => format!("count {}", step((before, after), count)),
                Measure::Ops => format!("GPU ops {}", step((before, after), count)),
                Measure::GpuNs => format!("GPU time {}", step((before, after), duration)),
            };
            page.line(2, Ink::Plain, &format!("{what}: {growth}"));
        }
        print_omitted(page, self.failures_omitted, "failure");
    }
}

fn row<T>(name: &str, sides: &Pair<T>, counts: &[(i64, i64)], (before, after): (i64, i64)) -> Row {
    let relative = match sides {
        Pair { before: None, .. } => "new".into(),
        Pair { after: None, .. } => "gone".into(),
        _ => percent((before, after)),
    };
    let ink = match (after - before) as f64 {
        growth if growth.abs() <= before as f64 * NOTABLE => Ink::Plain,
        growth if growth > 0.0 => Ink::Bad,
        _ => Ink::Good,
    };
    let counts = counts.iter().map(|&(before, after)| match before == after {
        true => count(after),
        false => format!("{} → {}", count(before), count(after)),
    });
    let cells = counts.chain([duration(after), change(after - before), relative, duration(before)]).collect();
    Row { depth: 0, name: name.into(), cells, ink }
}

/// `10 → 12 (+20.0%)`.
fn step((before, after): (i64, i64), show: fn(i64) -> String) -> String {
    match percent((before, after)).as_str() {
        _ if before == after => format!("{}, unchanged", show(after)),
        "" => format!("{} → {}", show(before), show(after)),
        growth => format!("{} → {} ({growth})", show(before), show(after)),
    }
}

/// Empty where there is no change to speak of, or nothing to measure it by.
fn percent((before, after): (i64, i64)) -> String {
    let percent = 100.0 * (after - before) as f64 / before as f64;
    if percent.is_finite() && percent.abs() >= 0.05 { format!("{percent:+.1}%") } else { String::new() }
}

/// `1.20-1.45 ms`, or `900.0 us-1.45 ms`.
fn interval(low: i64, high: i64) -> String {
    let (low, high) = (duration(low), duration(high));
    let unit = high.find(' ').map_or("", |at| &high[at..]);
    format!("{}-{high}", low.strip_suffix(unit).unwrap_or(&low))
}
