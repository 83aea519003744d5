//! Groups a region's instances by the work that they launched, and judges which of them are slow.

use super::histogram::Histogram;
use super::instance::Instance;
use super::outliers::{Baseline, Outlier};
use super::work::Work;

/// With fewer instances, a group says little about what is usual.
pub const ENOUGH_PEERS: u64 = 5;
/// With fewer, a handful of stalls can lift the upper quartile.
const MANY_PEERS: u64 = 20;
/// How much the GPU's backlog may differ within a group.
const BACKLOG_RATIO: f64 = 1.75;
const LEAST_EXCESS_NS: i64 = 1_000_000;
/// From this much on, a quarter more than usual is slow. Below it, only twice as much is.
const LONG_EXCESS_NS: i64 = 50_000_000;
/// A stall is big, and is listed on little evidence, if it takes so many times as long, and so much longer.
const BIG_RATIO: i64 = 5;
const BIG_EXCESS_NS: i64 = 10_000_000;
/// The most that the host is taken to need for launching one more kernel.
const LAUNCH_NS: f64 = 200_000.0;
const SLOWEST_PER_GROUP: usize = 100;
const MAX_SAMPLES: usize = 8;

/// The least duration that is a big stall, where `usual_ns` is expected.
pub fn big_from(usual_ns: i64) -> i64 {
    usual_ns.saturating_mul(BIG_RATIO).max(usual_ns.saturating_add(BIG_EXCESS_NS))
}

/// The instances of one region in one process that resemble the first of them.
#[derive(Default)]
pub struct Group {
    /// None in the group that takes whatever fits no other, once there are too many.
    work: Option<Work>,
    host: Histogram,
    /// Longest first.
    slowest: Vec<Instance>,
    /// Every so many instances, from which to choose a typical one.
    samples: Vec<Instance>,
    stride_bits: u32,
}

impl Group {
    pub fn like(work: Option<Work>) -> Self {
        Self { work, ..Self::default() }
    }

    #[inline]
    pub fn takes(&self, work: &Work) -> bool {
        self.work.as_ref().is_none_or(|own| own.resembles(work, BACKLOG_RATIO))
    }

    /// Returns whether it now holds one more candidate for being slow.
    #[inline]
    pub fn note(&mut self, instance: &Instance, has_room: bool) -> bool {
        let host_ns = instance.totals.host_ns;
        if self.host.count().trailing_zeros() >= self.stride_bits {
            self.sample(instance);
        }
        self.host.note(host_ns);
        let is_full = self.slowest.len() == SLOWEST_PER_GROUP || (!has_room && !self.slowest.is_empty());
        if host_ns < LEAST_EXCESS_NS
            || (is_full && self.slowest.pop_if(|it| it.totals.host_ns < host_ns).is_none())
        {
            return false;
        }
        let place = self.slowest.partition_point(|other| other.totals.host_ns >= host_ns);
        self.slowest.insert(place, *instance);
        !is_full
    }

    fn sample(&mut self, instance: &Instance) {
        if self.samples.len() == MAX_SAMPLES {
            self.samples = self.samples.iter().step_by(2).copied().collect();
            self.stride_bits += 1;
        }
        self.samples.push(*instance);
    }

    fn count(&self) -> u64 {
        self.host.count()
    }

    fn norm(&self) -> Option<Norm<'_>> {
        let [low, median_ns, high] = [25, 50, 75].map(|percent| self.host.percentile(percent));
        let typical = self.samples.iter().min_by_key(|it| it.totals.host_ns.abs_diff(median_ns))?;
        let noise_ns = (high - low).saturating_mul(3).saturating_add(high - median_ns);
        Some(Norm { group: self, work: self.work.as_ref()?, median_ns, noise_ns, typical })
    }
}

/// What is usual in a group.
struct Norm<'g> {
    group: &'g Group,
    work: &'g Work,
    median_ns: i64,
    /// Durations that exceed the median by less than this are a matter of course.
    noise_ns: i64,
    typical: &'g Instance,
}

/// The slow instances among the groups of one region.
pub fn outliers(groups: &[Group]) -> Vec<Outlier> {
    if groups.iter().all(|group| group.slowest.is_empty()) {
        return Vec::new();
    }
    let norms: Vec<Norm> = groups.iter().filter_map(Group::norm).collect();
    let mut found = Vec::new();
    for group in groups {
        let peers = peers_of(group, &norms);
        for instance in &group.slowest {
            let host_ns = instance.totals.host_ns;
            let by_usual =
                usual_for(group, &instance.work, &norms).filter(|it| it.finds_slow(instance, group));
            let Some(norm) = by_usual.or(peers.filter(|it| host_ns >= it.limit(it.median_ns))) else {
                continue;
            };
            let baseline = Baseline::Typical(Box::new(*norm.typical));
            found.push(Outlier {
                instance: *instance,
                median_ns: norm.median_ns,
                peers: norm.group.count(),
                baseline,
            });
        }
    }
    found
}

/// The group itself, as a rule. But a backlog grows until something waits for it, so that instance may be
/// nearly alone in its group.
fn peers_of<'n, 'g>(group: &Group, norms: &'n [Norm<'g>]) -> Option<&'n Norm<'g>> {
    let own = norms.iter().find(|it| std::ptr::eq(it.group, group))?;
    let is_neighbour = |it: &&Norm| it.has_enough() && it.work.resembles(own.work, BACKLOG_RATIO.powi(2));
    Some(own).filter(|own| own.has_enough()).or_else(|| norms.iter().find(is_neighbour)).or(Some(own))
}

/// For an instance of an uncommon kind, the common kind that comes closest to it.
fn usual_for<'n, 'g>(group: &Group, work: &Work, norms: &'n [Norm<'g>]) -> Option<&'n Norm<'g>> {
    let least_count = match group.count() {
        _ if group.work.is_none() => 1,
        count @ ..ENOUGH_PEERS => count,
        count => 4 * count,
    };
    let common = norms.iter().filter(|it| !std::ptr::eq(it.group, group) && it.group.count() >= least_count);
    common.max_by_key(|it| {
        let included_kernels = work.includes(it.work).then_some(it.work.kernels.min(work.kernels) as u64);
        (included_kernels.is_some(), it.has_enough(), included_kernels, it.group.count())
    })
}

impl Norm<'_> {
    fn has_enough(&self) -> bool {
        self.group.count() >= ENOUGH_PEERS
    }

    /// The least duration that is slow, where `expected_ns` is not.
    fn limit(&self, expected_ns: i64) -> i64 {
        let notable_ns = expected_ns.min((expected_ns / 4).max(LONG_EXCESS_NS)).max(LEAST_EXCESS_NS);
        let by_quartiles = expected_ns.saturating_add(notable_ns.max(self.noise_ns));
        match self.group.count() {
            ..ENOUGH_PEERS => big_from(expected_ns),
            ENOUGH_PEERS..MANY_PEERS => big_from(expected_ns).min(by_quartiles),
            _ => by_quartiles,
        }
    }

    /// Judges an instance of `group`, which launched other work than this one.
    fn finds_slow(&self, instance: &Instance, group: &Group) -> bool {
        let (work, usual, median) = (&instance.work, &self.typical.work, self.median_ns as f64);
        let more = |own: f64, usual: f64| (own - usual).max(0.0);
        let backlog = more(work.backlog_ns, usual.backlog_ns);
        // The time that it needs for its further work: to launch it, and to wait for it.
        let launching = more(work.kernels, usual.kernels) * LAUNCH_NS.min(median / usual.kernels.max(1.0));
        let running = more(instance.totals.gpu_ns as f64, self.typical.totals.gpu_ns as f64);
        let explained = median + launching + running;
        let is_rare = group.count() < ENOUGH_PEERS || group.work.is_none();
        let host_ns = instance.totals.host_ns;

        if !work.includes(self.work) {
            // Another kind of work, as a prefill is, may take as long as that work needs.
            let expected_ns = (explained + backlog) as i64;
            let limit = expected_ns.saturating_mul(3).max(expected_ns.saturating_add(BIG_EXCESS_NS));
            return is_rare && host_ns >= limit.max(self.limit(self.median_ns));
        }
        // More of the same kernels is a larger batch, and may take longer in proportion. Others are a detour.
        let growth = (work.kernels / usual.kernels).max(work.work_items / usual.work_items).max(1.0);
        let expected = if work.has_kinds_beyond(self.work) { median } else { explained.min(median * growth) };
        let expected_ns = (expected + backlog) as i64;
        host_ns >= self.limit(expected_ns) && (is_rare || host_ns >= big_from(expected_ns))
    }
}
