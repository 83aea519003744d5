//! One range, while the walk is inside it.

use rtl_store::{Id, Range};

use super::catalog::Launch;
use super::{NodeId, Totals, add, span};

#[derive(Clone, Copy, Default)]
pub struct Instance {
    pub range: Range,
    /// Its region, or the one that it counts as a part of.
    pub node: NodeId,
    pub is_own_node: bool,
    /// Its end, or its process's.
    pub end_ns: i64,
    /// How long the GPU had been busy when it opened.
    pub busy_before_ns: i64,
    pub totals: Totals,
    pub work: Work,
    pub suspects: Suspects,
    /// The time that its thread spent in the ranges directly inside it.
    pub inner_ns: i64,
    /// The longest call made directly in it.
    pub own_call: Longest<Id>,
}

/// What decides whether two instances of a region can be compared.
#[derive(Clone, Copy, Default)]
pub struct Work {
    /// A bit for each pair of a kernel function and the region that launched it. Pairs may share one.
    pub kinds: [u64; 4],
    pub kernels: f64,
    pub work_items: f64,
    /// How far the GPU was behind when the range opened: a wait inside it lasts at least that long.
    pub backlog_ns: f64,
}

/// The longest things in a range and in those inside it.
#[derive(Clone, Copy, Default)]
pub struct Suspects {
    /// By the time spent directly in it.
    pub range: Longest<Culprit>,
    pub kernel: Longest<usize>,
    /// The text id of its kind, and its size.
    pub copy: Longest<(Id, i64)>,
}

#[derive(Clone, Copy, Default)]
pub struct Culprit {
    pub range_id: Id,
    pub name_id: Id,
    pub call: Longest<Id>,
}

#[derive(Clone, Copy, Default)]
pub struct Longest<T> {
    pub ns: i64,
    pub what: T,
}

impl<T> Longest<T> {
    pub fn offer(&mut self, ns: i64, what: T) {
        if ns > self.ns {
            *self = Self { ns, what };
        }
    }
}

impl Instance {
    pub fn note_kernel(&mut self, launch: Launch, ns: i64) {
        let pair = (self.node as u64) << 32 ^ launch.function as u64;
        let bit = pair.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56;
        self.work.kinds[bit as usize / 64] |= 1 << (bit % 64);
        self.work.kernels += 1.0;
        self.work.work_items += launch.work_items;
        self.suspects.kernel.offer(ns, launch.function);
    }

    /// `busy_ns` is how long the GPU has been busy by its end; None if the process has no GPU work.
    pub fn close(&mut self, busy_ns: Option<i64>) {
        let host_ns = span(self.range.start_ns, self.end_ns);
        self.totals.count = 1;
        self.totals.host_ns = host_ns;
        self.totals.gpu_idle_ns = busy_ns.map_or(0, |busy| span(span(self.busy_before_ns, busy), host_ns));
        let itself = Culprit { range_id: self.range.id, name_id: self.range.name_id, call: self.own_call };
        self.suspects.range.offer(span(self.inner_ns, host_ns), itself);
    }

    pub fn absorb(&mut self, child: &Self) {
        self.totals.absorb_work(&child.totals);
        if child.range.thread_id == self.range.thread_id {
            add(&mut self.inner_ns, child.totals.host_ns);
        }
        self.work.kinds.iter_mut().zip(child.work.kinds).for_each(|(own, more)| *own |= more);
        self.work.kernels += child.work.kernels;
        self.work.work_items += child.work.work_items;
        let Suspects { range, kernel, copy } = child.suspects;
        self.suspects.range.offer(range.ns, range.what);
        self.suspects.kernel.offer(kernel.ns, kernel.what);
        self.suspects.copy.offer(copy.ns, copy.what);
    }
}

impl Work {
    pub fn resembles(&self, other: &Self, backlog_ratio: f64) -> bool {
        /// A backlog below this makes no instance slow.
        const SLIGHT_BACKLOG_NS: f64 = 1e6;
        let near = |a: f64, b: f64, ratio: f64| a.max(b) <= a.min(b) * ratio;
        let bits = |both: fn(u64, u64) -> u64| -> u32 {
            self.kinds.iter().zip(other.kinds).map(|(&a, b)| both(a, b).count_ones()).sum()
        };
        near(self.kernels, other.kernels, 1.25)
            && near(self.work_items, other.work_items, 1.5)
            && near(self.backlog_ns + SLIGHT_BACKLOG_NS, other.backlog_ns + SLIGHT_BACKLOG_NS, backlog_ratio)
            && (self.kinds == other.kinds || 4 * bits(|a, b| a & b) >= 3 * bits(|a, b| a | b))
    }
}
