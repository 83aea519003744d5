//! `rtl diff`: what changed from the runs before to the runs after, by region and by kernel.

mod doubts;
mod estimate;
mod figures;
mod gate;
mod kernels;
mod matched;
mod print;
mod run;

use std::cmp::Reverse;

use serde::Serialize;

use crate::health::Health;
use crate::measure::Totals;
use estimate::Change;
use gate::{Evidence, Failure, Subject};
pub use gate::{FailOn, Gate, Verdict};
use kernels::Kernel;
use matched::{Figures, Matched, Region};
pub use run::Run;

#[derive(Clone, Copy, Default)]
pub struct DiffOptions {
    /// Limits each list.
    pub rows: usize,
    pub gate: Option<Gate>,
}

#[derive(Serialize)]
pub struct Diff {
    /// Of all the runs of a side together.
    before: Health,
    after: Health,
    runs: Sides<usize>,
    /// How many comparisons the intervals allow for.
    comparisons: usize,
    total: Compared<Total>,
    regions: Vec<RegionChange>,
    regions_omitted: usize,
    kernels: Vec<KernelChange>,
    kernels_omitted: usize,
    /// How many kernels each side has, and both.
    kernel_names: Sides<usize>,
    shared_kernel_names: usize,
    fail_over_percent: Option<f64>,
    fail_on: Option<FailOn>,
    /// None without a limit.
    pub verdict: Option<Verdict>,
    /// Why the verdict is inconclusive.
    pub doubts: Vec<String>,
    failures: Vec<Failure>,
    failures_omitted: usize,
    /// Over the limit, but by no more than the runs differ.
    unproven: Vec<Failure>,
    unproven_omitted: usize,
    /// Some regions ran a different number of times.
    #[serde(skip)]
    is_rescaled: bool,
}

#[derive(Clone, Copy, Serialize)]
struct Sides<T> {
    before: T,
    after: T,
}

/// A side has the mean of its runs as recorded, or None if it has no such thing.
#[derive(Serialize)]
struct Compared<T> {
    #[serde(flatten)]
    sides: Sides<Option<T>>,
    change: Changes,
}

/// For a region, of one instance. Otherwise, for as many instances of each region as before.
#[derive(Clone, Copy, Serialize)]
struct Changes {
    gpu_time: Change,
    launches: Change,
    /// Of the median, for a region that both sides have.
    #[serde(skip_serializing_if = "Option::is_none")]
    host_time: Option<Change>,
}

#[derive(Clone, Copy, Serialize)]
struct Total {
    ops: i64,
    gpu_ns: i64,
}

#[derive(Clone, Copy, Serialize)]
struct Launches {
    count: i64,
    gpu_ns: i64,
}

#[derive(Clone, Copy, Serialize)]
struct RegionFigures {
    #[serde(flatten)]
    totals: Totals,
    p10_ns: i64,
    p50_ns: i64,
    p90_ns: i64,
}

#[derive(Serialize)]
struct RegionChange {
    path: Vec<String>,
    #[serde(flatten)]
    compared: Compared<RegionFigures>,
}

#[derive(Serialize)]
struct KernelChange {
    name: String,
    #[serde(flatten)]
    compared: Compared<Launches>,
    /// The region in which it changed the most; empty for none.
    path: Vec<String>,
}

impl<T> From<[T; 2]> for Sides<T> {
    fn from([before, after]: [T; 2]) -> Self {
        Self { before, after }
    }
}

impl Diff {
    pub fn of(before: &[Run], after: &[Run], DiffOptions { rows, gate }: DiffOptions) -> Self {
        let (sides, matched) = ([before, after], Matched::of([before, after]));
        let kernels = kernels::kernels(sides, &matched);
        let comparisons = gate::comparisons(&matched, &kernels);
        let changes: Vec<_> = matched.regions.iter().map(|it| Changes::of_region(it, comparisons)).collect();
        let mut kernels: Vec<_> = kernels.into_iter().map(|it| Changes::of_kernel(it, comparisons)).collect();
        kernels.sort_by_key(|(_, it)| {
            Reverse((it.launches.growth().abs() > 0.5, it.gpu_time.growth().abs() as u64))
        });

        let evidence = Evidence { matched: &matched, changes: &changes, kernels: &kernels };
        let excesses = gate.map(|gate| gate.excesses(&evidence)).unwrap_or_default();
        let (mut failures, mut unproven): (Vec<_>, Vec<_>) =
            excesses.into_iter().partition(|it| it.change.is_sure);
        let mut doubts = gate.map(|gate| gate.missing_work(sides)).unwrap_or_default();
        doubts
            .extend(gate.filter(|_| failures.is_empty()).and_then(|it| it.too_few_runs(&matched, &unproven)));
        let verdict = gate.map(|_| match (failures.is_empty(), doubts.is_empty()) {
            (true, true) => Verdict::Passed,
            (false, true) => Verdict::Failed,
            (_, false) => Verdict::Inconclusive,
        });

        let totals = [0, 1].map(|side| mean_figures(&matched.regions[0], side).map(|it| it.totals));
        let totals = totals.map(|side| side.map(|it| Total { ops: it.ops(), gpu_ns: it.gpu_ns }));
        let regions = regions(&matched, &changes, rows);
        let with = |sides: &[usize]| {
            kernels.iter().filter(|it| sides.iter().all(|&at| it.0.recorded[at].is_some())).count()
        };
        Self {
            before: Health::of_all(before.iter().map(|run| &run.health)),
            after: Health::of_all(after.iter().map(|run| &run.health)),
            runs: sides.map(<[Run]>::len).into(),
            comparisons,
            total: Compared { sides: totals.into(), change: changes[0] },
            regions_omitted: matched.regions.len() - 1 - regions.len(),
            regions,
            kernels: kernels
                .iter()
                .take(rows)
                .map(|(kernel, change)| KernelChange::of(kernel, *change, &matched))
                .collect(),
            kernels_omitted: kernels.len().saturating_sub(rows),
            kernel_names: [with(&[0]), with(&[1])].into(),
            shared_kernel_names: with(&[0, 1]),
            fail_over_percent: gate.map(|gate| gate.percent),
            fail_on: gate.map(|gate| gate.on),
            verdict,
            doubts,
            failures_omitted: cut(&mut failures, rows),
            failures,
            unproven_omitted: cut(&mut unproven, rows),
            unproven,
            is_rescaled: matched.regions.iter().any(|region| region.is_rescaled),
        }
    }
}

impl Changes {
    fn of_region(region: &Region, comparisons: usize) -> Self {
        // A range that a graph replays has no time on the host.
        let has_host = region.runs.iter().flatten().flatten().any(|it| !it.totals.is_only_replayed());
        let [gpu_time, launches, host_time] =
            [region.gpu_time(), region.launches(), region.host_time()].map(|it| it.change(comparisons));
        Self {
            gpu_time,
            launches,
            host_time: Some(host_time)
                .filter(|_| region.is_on_both_sides() && !region.path.is_empty() && has_host),
        }
    }

    fn of_kernel(kernel: Kernel, comparisons: usize) -> (Kernel, Self) {
        let [gpu_time, launches] = [&kernel.gpu_time, &kernel.launches].map(|it| it.change(comparisons));
        (kernel, Self { gpu_time, launches, host_time: None })
    }
}

impl KernelChange {
    fn of(kernel: &Kernel, change: Changes, matched: &Matched) -> Self {
        let sides = kernel.recorded.map(|side| {
            side.map(|[count, ns]| Launches { count: count.round() as i64, gpu_ns: ns.round() as i64 })
        });
        let path = matched.regions[kernel.region].path.clone();
        Self { name: kernel.name.clone(), compared: Compared { sides: sides.into(), change }, path }
    }
}

/// Returns how many go. The kernels, which come first, leave half of the rows to the regions.
fn cut(failures: &mut Vec<Failure>, rows: usize) -> usize {
    let (all, kernels) = (failures.len(), failures.partition_point(|it| it.subject == Subject::Kernel));
    let room = rows.saturating_sub(all - kernels).max(rows.div_ceil(2));
    failures.drain(room.min(kernels)..kernels);
    failures.truncate(rows);
    all - failures.len()
}

/// The greatest change in GPU time first. A list that is cut spends no rows on repetitions.
fn regions(matched: &Matched, changes: &[Changes], rows: usize) -> Vec<RegionChange> {
    let is_cut = rows < changes.len() - 1;
    let mut order: Vec<usize> =
        (1..changes.len()).filter(|&at| !(is_cut && matched.repeats_parent(at))).collect();
    order.sort_by_cached_key(|&at| {
        let (region, [before, after]) = (&matched.regions[at], matched.regions[at].counts());
        let size = |change: Option<Change>| {
            change.map_or(0, |it| (it.growth().abs() * region.weight()).round() as u64)
        };
        Reverse((
            size(Some(changes[at].gpu_time)),
            (after - before).abs() as u64,
            size(changes[at].host_time),
        ))
    });
    let change = |at: usize| {
        let region = &matched.regions[at];
        let sides = [0, 1].map(|side| mean_figures(region, side)).into();
        RegionChange { path: region.path.clone(), compared: Compared { sides, change: changes[at] } }
    };
    order.into_iter().take(rows).map(change).collect()
}

/// Over the runs that have the region.
fn mean_figures(region: &Region, side: usize) -> Option<RegionFigures> {
    let runs: Vec<&Figures> = region.runs[side].iter().flatten().collect();
    let count = i128::try_from(runs.len()).ok().filter(|&count| count > 0)?;
    let mean = |figure: &dyn Fn(&Figures) -> i64| {
        ((runs.iter().map(|it| i128::from(figure(it))).sum::<i128>() + count / 2) / count) as i64
    };
    let [p10_ns, p50_ns, p90_ns] = [0, 1, 2].map(|at| mean(&|it| it.percentiles[at]));
    let totals = Totals::from_each(|figure| mean(&|it| figure(&it.totals)));
    Some(RegionFigures { totals, p10_ns, p50_ns, p90_ns })
}
