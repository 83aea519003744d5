//! What `--fail-over` makes of a diff.

use serde::Serialize;

use super::Changes;
use super::estimate::{Change, ENOUGH_RUNS, Samples};
use super::kernels::Kernel;
use super::matched::{Matched, Region};

/// Growth below this share of the whole is jitter, however large for a tiny kernel or region.
const LEAST_SHARE: f64 = 0.005;
/// Host time is judged in the regions that have this share of it.
const LEAST_HOST_SHARE: f64 = 0.05;

#[derive(Clone, Copy)]
pub struct Gate {
    pub percent: f64,
    pub on: FailOn,
}

#[derive(Clone, Copy, Serialize)]
pub struct FailOn {
    pub gpu_time: bool,
    pub launches: bool,
    pub host_time: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Passed,
    Failed,
    Inconclusive,
}

#[derive(Serialize)]
pub struct Failure {
    pub subject: Subject,
    pub name: String,
    pub measure: Measure,
    /// As recorded in a run; for host time, the median.
    pub before: i64,
    pub after: i64,
    /// For a kernel, the region in which it changed the most.
    pub path: Vec<String>,
    /// What was judged.
    pub change: Change,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Subject {
    Kernel,
    Region,
    Total,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    /// A kernel's launches.
    Count,
    Ops,
    GpuNs,
    HostNs,
}

/// The figures of a diff, as the gate needs them.
pub struct Evidence<'a> {
    pub matched: &'a Matched,
    /// For each region.
    pub changes: &'a [Changes],
    pub kernels: &'a [(Kernel, Changes)],
}

/// How many of the figures could seem to grow by chance, and matter if they did.
pub fn comparisons(matched: &Matched, kernels: &[Kernel]) -> usize {
    let whole = &matched.regions[0];
    let matters = |it: &Samples, weight: f64, whole: &Samples| {
        it.varies() && larger(it.means()) * weight >= LEAST_SHARE * larger(whole.means())
    };
    let (gpu_time, launches) = (whole.gpu_time(), whole.launches());
    let of_region = |(at, region): (usize, &Region)| {
        let weight = if region.is_on_both_sides() && !matched.repeats_parent(at) {
            region.weight()
        } else {
            return 0;
        };
        let on_gpu =
            [matters(&region.gpu_time(), weight, &gpu_time), matters(&region.launches(), weight, &launches)];
        on_gpu.into_iter().chain([has_host_time(matched, at)]).filter(|&it| it).count()
    };
    let kernels = kernels.iter().filter(|kernel| matters(&kernel.gpu_time, 1.0, &gpu_time));
    matched.regions.iter().enumerate().map(of_region).sum::<usize>() + kernels.count()
}

/// Whether its host time is judged. That of a loop is not, if the loop's length changed.
pub fn has_host_time(matched: &Matched, at: usize) -> bool {
    let region = &matched.regions[at];
    let mut inner = region.children.iter().map(|&child| &matched.regions[child]);
    let holds_other_loop = inner.any(|it| it.is_rescaled && larger(it.counts()) > larger(region.counts()));
    at != 0
        && region.is_on_both_sides()
        && !holds_other_loop
        && host_ns(region) >= LEAST_HOST_SHARE * host_ns(&matched.regions[0])
}

fn host_ns(region: &Region) -> f64 {
    larger([0, 1].map(|side| region.mean(side, |it| it.totals.host_ns as f64)))
}

fn larger([before, after]: [f64; 2]) -> f64 {
    before.max(after)
}

impl Gate {
    /// What grew by more than the limit, whether or not the runs bear that out.
    pub(super) fn excesses(&self, evidence: &Evidence) -> Vec<Failure> {
        let Evidence { matched, changes, kernels } = *evidence;
        let mut has_new_kernel = vec![false; changes.len()];
        let new_in = kernels.iter().flat_map(|(kernel, _)| &kernel.new_in);
        new_in.flat_map(|&at| matched.lineage(at)).for_each(|at| has_new_kernel[at] = true);
        // A fused kernel takes over work from the regions beside it.
        let gained = |it: &Changes| it.gpu_time.growth() <= 0.0 && it.launches.growth() < 0.0;
        let is_fused =
            |at: usize| has_new_kernel[at] && matched.lineage(at).any(|around| gained(&changes[around]));
        let on_gpu: Vec<_> =
            (0..changes.len()).map(|at| self.on_gpu(evidence, at).filter(|_| !is_fused(at))).collect();

        let fails = |at: usize| on_gpu[at].as_ref().is_some_and(|it| it.change.is_sure);
        let mut excesses: Vec<_> = kernels
            .iter()
            .filter_map(|(kernel, changes)| self.kernel(evidence, kernel, changes, &fails))
            .collect();
        let mut regions: Vec<usize> = (1..changes.len()).filter(|&at| !matched.repeats_parent(at)).collect();
        let cost = |at: usize| (changes[at].gpu_time.growth() * matched.regions[at].weight()) as i64;
        regions.sort_by_key(|&at| std::cmp::Reverse(cost(at)));
        let mut on_gpu = on_gpu;
        excesses.extend(regions.iter().chain([&0]).filter_map(|&at| on_gpu[at].take()));
        excesses.extend((1..changes.len()).filter_map(|at| self.on_host(evidence, at)));
        excesses
    }

    fn is_over(&self, change: &Change, weight: f64, whole: f64) -> bool {
        let share = self.percent / 100.0;
        // Equal sums of equal figures may differ in their last digits.
        let rounding = change.before * 1e-9;
        change.growth() > change.before * share + rounding
            && change.growth() * weight > whole * LEAST_SHARE.min(share)
    }

    fn on_gpu(&self, Evidence { matched, changes, .. }: &Evidence, at: usize) -> Option<Failure> {
        let region = Some(&matched.regions[at]).filter(|it| it.is_on_both_sides())?;
        let checks = [
            (self.on.launches, Measure::Ops, changes[at].launches, changes[0].launches),
            (self.on.gpu_time, Measure::GpuNs, changes[at].gpu_time, changes[0].gpu_time),
        ];
        let over = checks.into_iter().filter(|(is_on, _, change, whole)| {
            *is_on && self.is_over(change, region.weight(), whole.before.max(whole.after))
        });
        let (_, measure, change, _) = over.min_by_key(|it| !it.2.is_sure)?;
        let recorded = |side| {
            region.mean(side, |it| {
                (if measure == Measure::Ops { it.totals.ops() } else { it.totals.gpu_ns }) as f64
            })
        };
        let subject = if at == 0 { Subject::Total } else { Subject::Region };
        Some(Failure::new(subject, region.path.join("/"), region, measure, [0, 1].map(recorded), change))
    }

    fn on_host(&self, Evidence { matched, changes, .. }: &Evidence, at: usize) -> Option<Failure> {
        let (region, change) = (&matched.regions[at], changes[at].host_time?);
        let has_runs = region.runs.iter().all(|side| side.iter().flatten().count() >= ENOUGH_RUNS);
        let is_judged = self.on.host_time && has_runs && has_host_time(matched, at);
        (is_judged && self.is_over(&change, region.weight(), host_ns(&matched.regions[0]))).then(|| {
            Failure::new(
                Subject::Region,
                region.path.join("/"),
                region,
                Measure::HostNs,
                [change.before, change.after],
                change,
            )
        })
    }

    /// A kernel that is new, or runs more often, is only named as the reason why its region fails. One that
    /// takes longer fails by itself, unless that is made up for.
    fn kernel(
        &self,
        evidence: &Evidence,
        kernel: &Kernel,
        own: &Changes,
        fails: &dyn Fn(usize) -> bool,
    ) -> Option<Failure> {
        let Evidence { matched, changes, .. } = *evidence;
        let growth_of = |at: usize| changes[at].gpu_time.growth() * matched.regions[at].weight();
        let costs = |at: usize| growth_of(at) >= own.gpu_time.growth() / 2.0;
        let launches_more = self.is_over(&own.launches, 1.0, 0.0) && own.launches.is_sure;
        let explains = |at: usize| fails(at) && (costs(at) || changes[at].launches.growth() > 0.0);
        let takes_longer = self.on.gpu_time
            && self.is_over(&own.gpu_time, 1.0, changes[0].gpu_time.before.max(changes[0].gpu_time.after));
        let (measure, figure, change) = match launches_more {
            true if matched.lineage(kernel.region).any(explains) => (Measure::Count, 0, own.launches),
            false if takes_longer && costs(kernel.region) && costs(0) => (Measure::GpuNs, 1, own.gpu_time),
            _ => return None,
        };
        let recorded = kernel.recorded.map(|side| side.map_or(0.0, |it| it[figure]));
        Some(Failure::new(
            Subject::Kernel,
            kernel.name.clone(),
            &matched.regions[kernel.region],
            measure,
            recorded,
            change,
        ))
    }
}

impl Failure {
    fn new(
        subject: Subject,
        name: String,
        region: &Region,
        measure: Measure,
        recorded: [f64; 2],
        change: Change,
    ) -> Self {
        let [before, after] = recorded.map(|it| it.round() as i64);
        Self { subject, name, measure, before, after, path: region.path.clone(), change }
    }
}
