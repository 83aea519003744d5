//! `rtl diff`: what changed from one trace to another, by region and by kernel.

mod print;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use rtl_load::Loaded;
use serde::Serialize;

use crate::measure::{Profile, Progress, Tally, Totals, Wanted};

/// Growth in GPU time below this share of the whole is jitter, however large for a tiny kernel.
const LEAST_SHARE: f64 = 0.005;

#[derive(Clone, Copy, Default)]
pub struct DiffOptions {
    /// Limits each list.
    pub rows: usize,
    pub keep_numbers: bool,
    pub fail_over_percent: Option<f64>,
}

#[derive(Serialize)]
pub struct Diff {
    total: Pair<Work>,
    regions: Vec<RegionChange>,
    regions_omitted: usize,
    kernels: Vec<KernelChange>,
    kernels_omitted: usize,
    fail_over_percent: Option<f64>,
    failed: bool,
    failures: Vec<Failure>,
    #[serde(skip)]
    rows: usize,
}

/// A side is None where its trace has no such thing.
#[derive(Clone, Copy, Default, Serialize)]
struct Pair<T> {
    before: Option<T>,
    after: Option<T>,
}

#[derive(Clone, Copy, Default, Serialize)]
struct Work {
    count: i64,
    gpu_ns: i64,
}

#[derive(Clone, Copy, Default, Serialize)]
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
    sides: Pair<RegionFigures>,
}

#[derive(Serialize)]
struct KernelChange {
    name: String,
    #[serde(flatten)]
    sides: Pair<Work>,
    /// The region in which it changed the most; empty for none.
    path: Vec<String>,
}

#[derive(Serialize)]
struct Failure {
    subject: Subject,
    name: String,
    measure: Measure,
    before: i64,
    after: i64,
    /// For a kernel, the region in which it changed the most.
    path: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Subject {
    Kernel,
    Region,
    Total,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Measure {
    Count,
    GpuNs,
}

impl<T: Copy + Default> Pair<T> {
    fn side(&mut self, is_after: bool) -> &mut T {
        (if is_after { &mut self.after } else { &mut self.before }).get_or_insert_default()
    }

    fn figures(&self, figure: impl Fn(T) -> i64) -> (i64, i64) {
        (self.before.map_or(0, &figure), self.after.map_or(0, &figure))
    }

    fn distance(&self, figure: impl Fn(T) -> i64) -> u64 {
        let (before, after) = self.figures(figure);
        before.abs_diff(after)
    }
}

impl Work {
    fn add(&mut self, tally: &Tally) {
        self.count += tally.count;
        self.gpu_ns = self.gpu_ns.saturating_add(tally.total_ns);
    }
}

impl Diff {
    pub fn of(before: &Loaded, after: &Loaded, options: DiffOptions, progress: Progress) -> Result<Self> {
        let wanted = Wanted { keep_numbers: options.keep_numbers, by_kernel: true, ..Wanted::default() };
        let profile = |it: &Loaded| Profile::of(it, Wanted { whole: it.unfiltered(), ..wanted }, progress);
        let profiles = [profile(before)?, profile(after)?];
        let [before, after] =
            profiles.each_ref().map(|it| Some(Work { count: it.all.ops(), gpu_ns: it.all.gpu_ns }));
        let (total, mut regions, mut kernels) =
            (Pair { before, after }, regions(&profiles), kernels(&profiles));
        let failures =
            options.fail_over_percent.map_or(Vec::new(), |it| failures(it, &total, &regions, &kernels));
        Ok(Self {
            total,
            regions_omitted: regions.drain(options.rows.min(regions.len())..).count(),
            regions,
            kernels_omitted: kernels.drain(options.rows.min(kernels.len())..).count(),
            kernels,
            fail_over_percent: options.fail_over_percent,
            failed: !failures.is_empty(),
            failures,
            rows: options.rows,
        })
    }

    /// Whether something grew by more than the limit.
    pub fn failed(&self) -> bool {
        self.failed
    }
}

/// The greatest change in GPU time first.
fn regions(profiles: &[Profile; 2]) -> Vec<RegionChange> {
    let mut by_path: BTreeMap<Vec<String>, Pair<RegionFigures>> = BTreeMap::new();
    for (profile, is_after) in profiles.iter().zip([false, true]) {
        for (id, node) in profile.tree.nodes.iter().enumerate().skip(1) {
            let [p10_ns, p50_ns, p90_ns] = [10, 50, 90].map(|percent| node.host.percentile(percent));
            *by_path.entry(profile.tree.path(id)).or_default().side(is_after) =
                RegionFigures { totals: node.totals, p10_ns, p50_ns, p90_ns };
        }
    }
    let mut changes: Vec<_> = by_path.into_iter().map(|(path, sides)| RegionChange { path, sides }).collect();
    changes.sort_by_key(|RegionChange { sides, .. }| {
        let (gpu, count) = (sides.distance(|it| it.totals.gpu_ns), sides.distance(|it| it.totals.count));
        Reverse((gpu, count, sides.distance(|it| it.totals.host_ns)))
    });
    changes
}

/// Those whose count changed first, and then by the change in GPU time.
fn kernels(profiles: &[Profile; 2]) -> Vec<KernelChange> {
    // Overloads are told apart in both traces if they must be in either.
    let overloaded = profiles.iter().flat_map(|profile| {
        let functions = profile.kernels.functions.iter().enumerate();
        functions.filter(|&(at, it)| profile.kernels.label(at) != it.name).map(|(_, it)| &it.name)
    });
    let overloaded: std::collections::BTreeSet<_> = overloaded.collect();
    let mut by_name: BTreeMap<&String, Pair<Work>> = BTreeMap::new();
    let mut places: BTreeMap<&String, BTreeMap<Vec<String>, Pair<Work>>> = BTreeMap::new();
    for (profile, is_after) in profiles.iter().zip([false, true]) {
        let functions = profile.kernels.functions.iter();
        let names: Vec<_> = functions
            .map(|it| if overloaded.contains(&it.name) { &it.signature } else { &it.name })
            .collect();
        for (name, function) in names.iter().zip(&profile.kernels.functions) {
            by_name.entry(name).or_default().side(is_after).add(&function.tally);
        }
        for (&(node, function), tally) in &profile.by_kernel {
            let place = places.entry(names[function]).or_default().entry(profile.tree.path(node));
            place.or_default().side(is_after).add(tally);
        }
    }
    let size = |sides: &Pair<Work>| (sides.distance(|it| it.count) > 0, sides.distance(|it| it.gpu_ns));
    let change = |(name, sides): (&String, Pair<Work>)| {
        let place = places.remove(name).into_iter().flatten().max_by_key(|(_, sides)| size(sides));
        KernelChange { name: name.clone(), sides, path: place.map_or(Vec::new(), |(path, _)| path) }
    };
    let mut changes: Vec<_> = by_name.into_iter().map(change).collect();
    changes.sort_by_key(|change| Reverse(size(&change.sides)));
    changes
}

/// What grew by more than `percent`. Host time is left out: it varies too much between equal runs.
fn failures(
    percent: f64,
    total: &Pair<Work>,
    regions: &[RegionChange],
    kernels: &[KernelChange],
) -> Vec<Failure> {
    let (total_before, total_after) = total.figures(|it| it.gpu_ns);
    let jitter_ns = total_before.max(total_after) as f64 * LEAST_SHARE.min(percent / 100.0);
    let mut failures = Vec::new();
    let mut check = |subject, name: &str, path: &[String], counts, times| {
        let growths = [(Measure::Count, counts, 0.0), (Measure::GpuNs, times, jitter_ns)];
        let is_over = |&(_, (before, after), slack): &(Measure, (i64, i64), f64)| {
            (after - before) as f64 > (before as f64 * percent / 100.0).max(slack)
        };
        if let Some((measure, (before, after), _)) = growths.into_iter().find(is_over) {
            failures.push(Failure { subject, name: name.into(), measure, before, after, path: path.into() });
        }
    };
    for KernelChange { name, sides, path } in kernels {
        check(Subject::Kernel, name, path, sides.figures(|it| it.count), sides.figures(|it| it.gpu_ns));
    }
    for RegionChange { path, sides } in regions {
        let (ops, times) = (sides.figures(|it| it.totals.ops()), sides.figures(|it| it.totals.gpu_ns));
        check(Subject::Region, &path.join("/"), path, ops, times);
    }
    check(Subject::Total, "", &[], total.figures(|it| it.count), (total_before, total_after));
    failures
}
