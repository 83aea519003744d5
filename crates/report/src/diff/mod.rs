//! `rtl diff`: what changed from one trace to another, by region and by kernel.

mod print;
mod verdict;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use rtl_load::Loaded;
use serde::Serialize;

use crate::health::Health;
use crate::measure::{Durations, Profile, Progress, Totals, Wanted};
pub use verdict::Verdict;
use verdict::{Failure, doubts, failures};

#[derive(Clone, Copy, Default)]
pub struct DiffOptions {
    /// Limits each list.
    pub rows: usize,
    pub keep_numbers: bool,
    pub fail_over_percent: Option<f64>,
}

#[derive(Serialize)]
pub struct Diff {
    before: Health,
    after: Health,
    total: Pair<Total>,
    regions: Vec<RegionChange>,
    regions_omitted: usize,
    kernels: Vec<KernelChange>,
    kernels_omitted: usize,
    fail_over_percent: Option<f64>,
    /// None without a limit.
    pub verdict: Option<Verdict>,
    /// Why the verdict is inconclusive.
    pub doubts: Vec<String>,
    failures: Vec<Failure>,
    failures_omitted: usize,
}

/// A side is None where its trace has no such thing.
#[derive(Clone, Copy, Default, Serialize)]
struct Pair<T> {
    before: Option<T>,
    after: Option<T>,
}

#[derive(Clone, Copy, Default, Serialize)]
struct Total {
    ops: i64,
    gpu_ns: i64,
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
    fn add(&mut self, durations: &Durations) {
        self.count += durations.count;
        self.gpu_ns = self.gpu_ns.saturating_add(durations.total_ns);
    }
}

impl Diff {
    pub fn of(before: &Loaded, after: &Loaded, options: DiffOptions, progress: Progress) -> Result<Self> {
        let wanted = Wanted { keep_numbers: options.keep_numbers, by_kernel: true, ..Wanted::default() };
        let profile = |it: &Loaded| Profile::of(it, Wanted { whole: it.unfiltered(), ..wanted }, progress);
        let profiles = [profile(before)?, profile(after)?];
        let totals = profiles.each_ref().map(|it| Some(Total { ops: it.all.ops(), gpu_ns: it.all.gpu_ns }));
        let total = Pair { before: totals[0], after: totals[1] };
        let (mut regions, mut kernels) = (regions(&profiles), kernels(&profiles));
        let (mut failures, doubts) = match options.fail_over_percent {
            Some(limit) => (failures(limit, &total, &regions, &kernels), doubts(before, after, &total)?),
            None => Default::default(),
        };
        Ok(Self {
            before: Health::of(before, &before.all()?)?,
            after: Health::of(after, &after.all()?)?,
            total,
            regions_omitted: regions.drain(options.rows.min(regions.len())..).count(),
            regions,
            kernels_omitted: kernels.drain(options.rows.min(kernels.len())..).count(),
            kernels,
            fail_over_percent: options.fail_over_percent,
            verdict: options.fail_over_percent.map(|_| Verdict::of(&failures, &doubts)),
            doubts,
            failures_omitted: failures.drain(options.rows.min(failures.len())..).count(),
            failures,
        })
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
            by_name.entry(name).or_default().side(is_after).add(&function.durations);
        }
        for (&(node, function), durations) in &profile.by_kernel {
            let place = places.entry(names[function]).or_default().entry(profile.tree.path(node));
            place.or_default().side(is_after).add(durations);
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
