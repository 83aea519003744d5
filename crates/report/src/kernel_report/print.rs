//! `rtl kernels` as text.

use std::collections::BTreeSet;

use super::figures::{Figures, percent};
use super::{KernelRow, Kernels, lines};
use crate::kernels::print_omitted;
use crate::process::print_warnings;
use crate::text::units::{bytes, count, counted, duration, share};
use crate::text::{Ink, Names, Page, Row, Table, Topic, width};
use crate::{Report, Style};

const MAX_WARNINGS: usize = 5;
/// What the names keep of the width, beside the columns of counters.
const ROOM_FOR_NAMES: usize = 36;
const ROOFLINE: [&str; 8] = ["Limit", "FLOP/s", "Peak", "Bytes/s", "Peak", "FLOP/B", "L2 hits", "Occupancy"];

impl Report for Kernels {
    fn write(&self, page: &mut Page) {
        if !self.health.complete && !self.health.snapshot {
            page.line(0, Ink::Bad, "This trace is incomplete; see rtl summary.");
        }
        print_warnings(page, &self.health.warnings, MAX_WARNINGS);
        page.gap();
        if self.kernels.is_empty() && self.kernels_omitted == 0 {
            page.line(0, Ink::Plain, "No kernels.");
            return;
        }
        page.topic(Topic::Kernels);
        self.print_times(page);
        page.topic(Topic::Resources);
        self.print_resources(page);
        self.print_lines(page);
        self.print_small_grids(page);
        page.topic(Topic::Counters);
        self.print_counters(page, page.style());
    }
}

impl Kernels {
    /// Only what the counters say, to follow a summary. Empty if there are none.
    pub fn counters_text(&self, style: &Style) -> String {
        let mut page = Page::new(style);
        self.print_counters(&mut page, style);
        page.finish()
    }

    /// A table of the kernels for which `cells` has any.
    fn table(
        &self,
        page: &mut Page,
        columns: &[&str],
        optional: usize,
        cells: impl Fn(&KernelRow) -> Vec<String>,
    ) {
        let rows: Vec<_> = self.kernels.iter().map(|row| (row, cells(row))).collect();
        let has_figures = |cells: &[String]| cells.iter().any(|cell| cell != "-");
        if rows.iter().any(|(_, cells)| has_figures(cells)) {
            let titles: Vec<_> =
                self.by_shape.then_some("Grid").into_iter().chain(columns.iter().copied()).collect();
            let mut table = Table::new(Names::Kernels, "Kernel", &titles).with_optional(optional);
            for (row, cells) in rows.into_iter().filter(|(_, cells)| has_figures(cells)) {
                let grid = self.by_shape.then(|| extent(row.resources.grid));
                table.add(&row.label, grid.into_iter().chain(cells).collect());
            }
            page.gap();
            page.table(table);
        }
    }

    fn print_times(&self, page: &mut Page) {
        let columns = ["Workgroup", "Count", "GPU time", "Median", "p99", "Share"];
        let skipped = usize::from(!self.by_shape);
        self.table(page, &columns[skipped..], 1, |row| {
            let [total, median, p99] = [row.total.gpu_ns, row.p50_ns, row.p99_ns].map(duration);
            let (workgroup, share) = (extent(row.resources.workgroup), share(row.total.gpu_ns, self.gpu_ns));
            [workgroup, count(row.total.count), total, median, p99, share][skipped..].into()
        });
        print_omitted(page, self.kernels_omitted, if self.by_shape { "shape" } else { "kernel" });
    }

    fn print_resources(&self, page: &mut Page) {
        let columns = ["Waves/SIMD", "Limited by", "VGPRs", "AGPRs", "SGPRs", "LDS", "Scratch"];
        self.table(page, &columns, 1, |KernelRow { resources: it, .. }| {
            let most = it.most_waves_per_simd.map(|most| format!("/{most}")).unwrap_or_default();
            let occupancy =
                [it.waves_per_simd.map(|waves| format!("{waves}{most}")), it.occupancy_limit.map(Into::into)];
            let registers = [it.vgprs, it.agprs, it.sgprs].map(|it| it.map(|number| number.to_string()));
            let size = |size: Option<u32>| {
                size.filter(|&size| size > 0 || it.vgprs.is_some()).map(|it| bytes(it.into()))
            };
            let cells =
                occupancy.into_iter().chain(registers).chain([it.lds_bytes, it.scratch_bytes].map(size));
            cells.map(|cell| cell.unwrap_or_else(|| "-".into())).collect()
        });
    }

    fn print_lines(&self, page: &mut Page) {
        let rows = self.named(page, |row| !row.lines.is_empty());
        if !rows.is_empty() {
            page.heading("Launched by");
        }
        for (name, row) in rows {
            page.line(2, Ink::Plain, &format!("{name}: {}", lines::text(&row.lines, row.total.gpu_ns)));
        }
    }

    fn print_small_grids(&self, page: &mut Page) {
        let rows = self.named(page, |row| row.resources.small_grid_launches > 0);
        if !rows.is_empty() {
            page.heading("Grids too small to fill the GPU");
        }
        for (name, KernelRow { resources, total, .. }) in rows {
            let units = counted(resources.compute_units.unwrap_or(0).into(), "compute unit");
            let text = match resources.workgroups.filter(|_| resources.shapes == 1) {
                Some(workgroups) => format!("{} for {units}", counted(workgroups as i64, "workgroup")),
                None => {
                    let (small, all) = (count(resources.small_grid_launches), counted(total.count, "launch"));
                    format!("{small} of {all} had fewer workgroups than the {units}; see --by shape")
                }
            };
            page.line(2, Ink::Plain, &format!("{name}: {text}"));
        }
    }

    fn print_counters(&self, page: &mut Page, style: &Style) {
        let all = self.kernels.iter().flat_map(|row| row.figures.counters.keys());
        let is_in_roofline =
            |name: &str| name.starts_with("FLOPS_") || ["L2CacheHit", "OccupancyPercent"].contains(&name);
        let has_roofline =
            self.kernels.iter().any(|row| roofline(&row.figures).iter().any(|cell| cell != "-"));
        let others: BTreeSet<&str> =
            all.map(String::as_str).filter(|it| !(has_roofline && is_in_roofline(it))).collect();
        if has_roofline {
            page.heading("Counters");
            self.print_roofline(page);
        }
        if !others.is_empty() {
            page.heading("Counters, as the mean for a launch");
        }
        let mut room = 0;
        let starts_no_table = |_: &&str, next: &&str| {
            room += width(next).max(14) + 2;
            let fits = room + ROOM_FOR_NAMES + 16 <= style.width;
            room *= usize::from(fits);
            fits
        };
        for names in Vec::from_iter(others).chunk_by(starts_no_table) {
            self.table(page, names, 0, |row| {
                names.iter().map(|&it| number(row.figures.counters.get(it))).collect()
            });
        }
        self.print_verdicts(page);
        self.print_lacking(page);
    }

    fn print_roofline(&self, page: &mut Page) {
        let is_used = |&at: &usize| self.kernels.iter().any(|row| roofline(&row.figures)[at] != "-");
        let used: Vec<usize> = (0..ROOFLINE.len()).filter(is_used).collect();
        let titles: Vec<&str> = used.iter().map(|&at| ROOFLINE[at]).collect();
        let cells = |figures: &Figures| used.iter().map(|&at| roofline(figures)[at].clone()).collect();
        self.table(page, &titles, 0, |row| cells(&row.figures));
        if !self.regions.is_empty() {
            let mut table = Table::new(Names::Whole, "Region", &titles);
            for region in &self.regions {
                let (name, around) =
                    region.share.path.split_last().map_or(("", 0), |(name, rest)| (name, rest.len()));
                table.push(Row {
                    depth: around,
                    name: name.into(),
                    cells: cells(&region.figures),
                    ink: Ink::Plain,
                });
            }
            page.gap();
            page.table(table);
            print_omitted(page, self.regions_omitted, "region");
        }
    }

    fn print_verdicts(&self, page: &mut Page) {
        let rows = self
            .named(page, |row| row.figures.verdict.is_some() || !row.figures.flops_per_s_by_type.is_empty());
        if !rows.is_empty() {
            page.heading("What limits each kernel");
        }
        for (name, KernelRow { figures, .. }) in rows {
            let verdict = figures.verdict.as_deref().unwrap_or("Too little was counted to tell.");
            page.line(2, Ink::Plain, &format!("{name}: {verdict}"));
            let mut types: Vec<_> =
                figures.flops_per_s_by_type.iter().filter(|(_, rate)| **rate > 0.0).collect();
            types.sort_by(|a, b| b.1.total_cmp(a.1));
            let types: Vec<_> =
                types.iter().map(|(name, rate)| format!("{name} {}", scaled(Some(**rate)))).collect();
            if !types.is_empty() {
                page.line(4, Ink::Faint, &format!("FLOP/s: {}", types.join(", ")));
            }
        }
    }

    fn print_lacking(&self, page: &mut Page) {
        let rows = self.named(page, |row| row.figures.lacking_launches > 0);
        if rows.is_empty() {
            return;
        }
        page.heading("Metrics that lack launches");
        for (name, KernelRow { figures, total, .. }) in rows {
            let (some, all) = (count(figures.lacking_launches), counted(total.count, "launch"));
            let metrics = Vec::from_iter(figures.lacking.iter().map(String::as_str)).join(", ");
            page.line(2, Ink::Plain, &format!("{name}, in {some} of {all}: {metrics}"));
        }
        let passes = self.passes.unwrap_or(0);
        let advice = "launches of one kernel and shape in one region. Select more, or use rtl trace --rerun.";
        page.line(0, Ink::Faint, &format!("All the counters take {passes} {advice}"));
    }

    /// The rows that are `wanted`, each with a name for a sentence.
    fn named(&self, page: &Page, wanted: impl Fn(&KernelRow) -> bool) -> Vec<(String, &KernelRow)> {
        let rows: Vec<_> = self.kernels.iter().filter(|row| wanted(row)).collect();
        let names = page.kernel_names(rows.iter().map(|row| row.label.as_str()));
        let with_grid = |(name, row): (String, &KernelRow)| match self.by_shape {
            true => format!("{name}, grid {}", extent(row.resources.grid)),
            false => name,
        };
        names.into_iter().zip(rows.iter().copied()).map(with_grid).zip(rows.iter().copied()).collect()
    }
}

fn roofline(it: &Figures) -> [String; 8] {
    [
        it.limit.unwrap_or("-").into(),
        scaled(it.flops_per_s),
        percent(it.compute_share),
        scaled(it.bytes_per_s),
        percent(it.memory_share),
        it.intensity.map_or_else(|| "-".into(), three_digits),
        percent(it.l2_hit_rate),
        percent(it.achieved_occupancy),
    ]
}

/// `4096`, `128x64`.
fn extent(sizes: Option<[u32; 3]>) -> String {
    match sizes {
        None => "-".into(),
        Some([x, 1, 1]) => format!("{x}"),
        Some([x, y, 1]) => format!("{x}x{y}"),
        Some([x, y, z]) => format!("{x}x{y}x{z}"),
    }
}

/// `1.53 T`.
fn scaled(rate: Option<f64>) -> String {
    let Some(rate) = rate else { return "-".into() };
    let prefixes = [(1e15, " P"), (1e12, " T"), (1e9, " G"), (1e6, " M"), (1e3, " k")];
    let (scale, prefix) =
        prefixes.into_iter().find(|&(scale, _)| rate >= scale * 0.9995).unwrap_or((1.0, ""));
    three_digits(rate / scale) + prefix
}

fn three_digits(value: f64) -> String {
    let decimals = [0.09995, 9.995, 99.95].into_iter().filter(|&bound| value.abs() < bound).count();
    if value == 0.0 { "0".into() } else { format!("{value:.decimals$}") }
}

fn number(value: Option<&f64>) -> String {
    match value {
        None => "-".into(),
        Some(&value) if value.fract() == 0.0 || value.abs() >= 1000.0 => count(value.round() as i64),
        Some(&value) => three_digits(value),
    }
}
