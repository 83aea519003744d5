//! Collects the instances that took far longer than they should.

use std::cmp::Reverse;

use super::Tree;
use super::instance::Instance;
use super::peers::{self, Group};

const MAX_GROUPS_PER_REGION: usize = 64;
const MAX_GROUPS: usize = 10_000;
const MAX_CANDIDATES: usize = 50_000;
const MAX_OUTLIERS: usize = 1000;

pub struct Outlier {
    pub instance: Instance,
    pub median_ns: i64,
    /// How many instances the median is of.
    pub peers: u64,
    pub baseline: Baseline,
}

/// What a slow instance is explained against.
pub enum Baseline {
    /// One of its peers that took about their median.
    Typical(Box<Instance>),
}

impl Outlier {
    pub fn excess_ns(&self) -> i64 {
        self.instance.totals.host_ns.saturating_sub(self.median_ns)
    }

    pub fn is_big(&self) -> bool {
        self.instance.totals.host_ns >= peers::big_from(self.median_ns)
    }

    fn encloses(&self, other: &Self, tree: &Tree) -> bool {
        let (outer, inner) = (&self.instance, &other.instance);
        outer.range.start_ns <= inner.range.start_ns
            && inner.end_ns <= outer.end_ns
            && (outer.range.thread_id == inner.range.thread_id || inner.range.cross_thread)
            && tree.lineage(inner.node).skip(1).any(|node| node == outer.node)
    }
}

#[derive(Default)]
pub struct Outliers {
    /// By region.
    groups: Vec<Vec<Group>>,
    group_count: usize,
    candidates: usize,
    found: Vec<Outlier>,
}

impl Outliers {
    #[inline]
    pub fn note(&mut self, instance: &Instance) {
        if self.groups.len() <= instance.node {
            self.groups.resize_with(instance.node + 1, Vec::new);
        }
        let groups = &mut self.groups[instance.node];
        let at = groups.iter().position(|group| group.takes(&instance.work)).unwrap_or(groups.len());
        if at == groups.len() {
            let has_room = at == 0 || (at < MAX_GROUPS_PER_REGION && self.group_count < MAX_GROUPS);
            groups.push(Group::like(has_room.then_some(instance.work)));
            self.group_count += 1;
        }
        self.candidates += usize::from(groups[at].note(instance, self.candidates < MAX_CANDIDATES));
    }

    pub fn end_process(&mut self, tree: &Tree) {
        let mut slow: Vec<Outlier> =
            self.groups.drain(..).flat_map(|groups| peers::outliers(&groups)).collect();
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
