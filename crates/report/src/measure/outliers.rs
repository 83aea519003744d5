//! Collects the instances that took far longer than they should.

use std::cmp::Reverse;

use anyhow::Result;
use foldhash::HashMap;
use rtl_select::region_key;
use rtl_store::{Discarded, Id, Trace};

use super::instance::Instance;
use super::peers::{self, ENOUGH_PEERS, Group};
use super::{Totals, Tree, text};

const MAX_GROUPS_PER_REGION: usize = 64;
const MAX_GROUPS: usize = 10_000;
const MAX_CANDIDATES: usize = 50_000;
const MAX_OUTLIERS: usize = 1000;
/// A busy host holds a thread up for a few milliseconds now and then.
const JITTER_NS: i64 = 5_000_000;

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
    /// Under `--slower-than`, the figures of the instances that were fast.
    Discarded(Discarded),
}

impl Outlier {
    pub fn excess_ns(&self) -> i64 {
        self.instance.totals.host_ns.saturating_sub(self.median_ns)
    }

    /// Whether the user wants to see it, however much more others lost.
    pub fn is_big(&self) -> bool {
        self.was_kept() || self.instance.totals.host_ns >= peers::big_from(self.median_ns)
    }

    pub fn was_kept(&self) -> bool {
        matches!(self.baseline, Baseline::Discarded(_))
    }

    /// A short delay in some part of a step matters only if it makes the step slow.
    fn is_jitter(&self, tree: &Tree) -> bool {
        let absorbs = |around: &Totals| {
            around.count >= ENOUGH_PEERS as i64 && around.host_ns / around.count > self.excess_ns()
        };
        let mut around = tree.lineage(self.instance.node).skip(1);
        self.excess_ns() < JITTER_NS && around.any(|node| absorbs(&tree.nodes[node].totals))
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
    /// By process and region key.
    discarded: HashMap<(Id, u64), Discarded>,
    /// The instances of the process being read that `--slower-than` kept.
    kept: Vec<Outlier>,
}

impl Outliers {
    pub fn new(trace: &Trace) -> Result<Self> {
        let keyed = |row: Result<Discarded>| {
            let row = row?;
            Ok(((row.process_id, region_key(text(trace, row.name_id)?.as_bytes())), row))
        };
        Ok(Self { discarded: trace.rows().map(keyed).collect::<Result<_>>()?, ..Self::default() })
    }

    /// `region` is the name of its region.
    #[inline]
    pub fn note(&mut self, instance: &Instance, process: Id, region: &str) {
        if !self.discarded.is_empty()
            && let Some(&fast) = self.discarded.get(&(process, region_key(region.as_bytes())))
        {
            return self.note_kept(instance, fast);
        }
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

    /// All its peers in the trace are slow too, so it is compared with those that were discarded.
    fn note_kept(&mut self, &instance: &Instance, fast: Discarded) {
        if instance.totals.host_ns > fast.threshold_ns {
            let (median_ns, peers) = (fast.median_ns.unwrap_or(fast.threshold_ns), fast.count.unsigned_abs());
            self.kept.push(Outlier { instance, median_ns, peers, baseline: Baseline::Discarded(fast) });
        }
        if self.kept.len() > 2 * MAX_OUTLIERS {
            keep_worst(&mut self.kept);
        }
    }

    pub fn end_process(&mut self, tree: &Tree) {
        let mut slow: Vec<Outlier> =
            self.groups.drain(..).flat_map(|groups| peers::outliers(&groups)).collect();
        slow.retain(|it| !it.is_jitter(tree));
        slow.append(&mut self.kept);
        (self.group_count, self.candidates) = (0, 0);
        keep_worst(&mut slow);
        // A stall makes every range around it slow. The outermost stands for them, and names the cause.
        let is_inner: Vec<bool> = slow
            .iter()
            .map(|it| !it.was_kept() && slow.iter().any(|outer| outer.encloses(it, tree)))
            .collect();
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
