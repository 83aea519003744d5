//! Finds the instances that took far longer than others that launched similar work.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::histogram::Histogram;
use super::instance::{Instance, Work};
use super::{NodeId, Tree};

const LEAST_PEERS: u64 = 5;
/// How much the GPU's backlog may differ within a group.
const BACKLOG_RATIO: f64 = 1.75;
const LEAST_EXCESS_NS: i64 = 1_000_000;
const MAX_GROUPS_PER_REGION: usize = 64;
const MAX_GROUPS: usize = 10_000;
const SLOWEST_PER_GROUP: usize = 100;
const MAX_CANDIDATES: usize = 100_000;
const MAX_OUTLIERS: usize = 1000;

pub struct Outlier {
    pub instance: Instance,
    pub median_ns: i64,
    /// How many instances the median is of.
    pub peers: u64,
    pub least_gpu_ns: i64,
}

impl Outlier {
    pub fn excess_ns(&self) -> i64 {
        self.instance.totals.host_ns - self.median_ns
    }

    fn encloses(&self, other: &Self, tree: &Tree) -> bool {
        let (outer, inner) = (&self.instance, &other.instance);
        outer.range.start_ns <= inner.range.start_ns
            && inner.end_ns <= outer.end_ns
            && (outer.range.thread_id == inner.range.thread_id || inner.range.cross_thread)
            && tree.lineage(inner.node).skip(1).any(|node| node == outer.node)
    }
}

/// The instances of one region in one process that resemble the first of them.
struct Group {
    work: Work,
    host: Histogram,
    least_gpu_ns: i64,
    /// Longest first.
    slowest: Vec<Instance>,
}

#[derive(Default)]
pub struct Outliers {
    groups: HashMap<NodeId, Vec<Group>>,
    group_count: usize,
    candidates: usize,
    found: Vec<Outlier>,
}

impl Outliers {
    pub fn note(&mut self, instance: &Instance) {
        let groups = self.groups.entry(instance.node).or_default();
        let at = groups
            .iter()
            .position(|group| group.work.resembles(&instance.work, BACKLOG_RATIO))
            .unwrap_or(groups.len());
        if at == groups.len() && at < MAX_GROUPS_PER_REGION && self.group_count < MAX_GROUPS {
            let (host, slowest) = Default::default();
            groups.push(Group { work: instance.work, host, least_gpu_ns: i64::MAX, slowest });
            self.group_count += 1;
        }
        let Some(group) = groups.get_mut(at) else { return };
        let host_ns = instance.totals.host_ns;
        group.host.note(host_ns);
        group.least_gpu_ns = group.least_gpu_ns.min(instance.totals.gpu_ns);
        if host_ns < LEAST_EXCESS_NS {
            return;
        }
        let place = group.slowest.partition_point(|other| other.totals.host_ns >= host_ns);
        group.slowest.insert(place, *instance);
        if group.slowest.len() > SLOWEST_PER_GROUP
            || (self.candidates >= MAX_CANDIDATES && group.slowest.len() > 1)
        {
            group.slowest.pop();
        } else {
            self.candidates += 1;
        }
    }

    pub fn end_process(&mut self, tree: &Tree) {
        let mut slow: Vec<Outlier> = self.groups.drain().flat_map(|(_, groups)| in_region(&groups)).collect();
        (self.group_count, self.candidates) = (0, 0);
        keep_worst(&mut slow);
        // A stall makes every range around it slow. The outermost stands for them, and names the cause.
        let is_inner: Vec<bool> =
            slow.iter().map(|it| slow.iter().any(|outer| outer.encloses(it, tree))).collect();
        self.found
            .extend(slow.into_iter().zip(is_inner).filter_map(|(it, is_inner)| (!is_inner).then_some(it)));
        keep_worst(&mut self.found);
    }

    /// Worst first.
    pub fn finish(self) -> Vec<Outlier> {
        self.found
    }
}

fn keep_worst(outliers: &mut Vec<Outlier>) {
    outliers.sort_by_key(|it| (Reverse(it.excess_ns()), it.instance.range.id));
    outliers.truncate(MAX_OUTLIERS);
}

fn in_region(groups: &[Group]) -> Vec<Outlier> {
    let is_enough = |group: &&Group| group.host.count() >= LEAST_PEERS;
    // A backlog grows until something waits for it, so that instance may be nearly alone in its group.
    let neighbour = |small: &Group| {
        groups.iter().filter(is_enough).find(|it| it.work.resembles(&small.work, BACKLOG_RATIO.powi(2)))
    };
    let candidates = groups.iter().filter(|group| !group.slowest.is_empty());
    let judged = candidates.filter_map(|group| {
        Some(Some(group).filter(is_enough).or_else(|| neighbour(group))?.outliers_among(&group.slowest))
    });
    judged.flatten().collect()
}

impl Group {
    fn outliers_among(&self, slowest: &[Instance]) -> Vec<Outlier> {
        let [low, median_ns, high] = [25, 50, 75].map(|percent| self.host.percentile(percent));
        // Where durations vary widely as a matter of course, twice the median is nothing unusual.
        let unusual = high.saturating_add((high - low).saturating_mul(3));
        let limit = median_ns.saturating_add(median_ns.max(LEAST_EXCESS_NS)).max(unusual);
        let (peers, least_gpu_ns) = (self.host.count(), self.least_gpu_ns);
        let slow = slowest.iter().take_while(|instance| instance.totals.host_ns >= limit);
        slow.map(|&instance| Outlier { instance, median_ns, peers, least_gpu_ns }).collect()
    }
}
