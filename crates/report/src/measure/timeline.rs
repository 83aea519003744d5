//! Divides one GPU's time among compute, communication, copies and idleness.

use foldhash::HashMap;
use serde::Serialize;

use super::op::{Class, Op, Pending};
use super::{NodeId, add, span};

/// Other tools' GPU clocks drift from the host's, so that a kernel may seem to start before its launch.
const CLOCK_SKEW_NS: i64 = 20_000_000;
const MAX_RUNNING_COLLECTIVES: usize = 64;

/// Work that overlaps counts once. `span_ns` is the sum of compute, the two exposed times, idle and unselected.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Breakdown {
    /// From the start of the first op to the end of the last.
    pub span_ns: i64,
    pub compute_ns: i64,
    pub communication_ns: i64,
    /// While no compute ran.
    pub exposed_communication_ns: i64,
    pub copy_ns: i64,
    /// While no kernel ran.
    pub exposed_copy_ns: i64,
    pub idle_ns: i64,
    /// Spent on work that a reader's selector left out.
    pub unselected_ns: i64,
    #[serde(skip)]
    pub busy_ns: i64,
}

impl Breakdown {
    pub fn absorb(&mut self, other: &Self) {
        add(&mut self.span_ns, other.span_ns);
        add(&mut self.compute_ns, other.compute_ns);
        add(&mut self.communication_ns, other.communication_ns);
        add(&mut self.exposed_communication_ns, other.exposed_communication_ns);
        add(&mut self.copy_ns, other.copy_ns);
        add(&mut self.exposed_copy_ns, other.exposed_copy_ns);
        add(&mut self.idle_ns, other.idle_ns);
        add(&mut self.unselected_ns, other.unselected_ns);
        add(&mut self.busy_ns, other.busy_ns);
    }
}

#[derive(Default)]
pub struct Timeline {
    pending: Pending,
    started: Started,
}

/// The ops that have started, as far as they still matter.
#[derive(Default)]
struct Started {
    /// Up to when the time is divided. None before the first selected op.
    now: Option<i64>,
    /// For each class, when the last of its started ops ends: of the selected ops, and of all.
    selected_until: [Option<i64>; 3],
    all_until: [Option<i64>; 3],
    /// When the last started op ends that is not selected compute.
    others_until: Option<i64>,
    /// The idle and the unselected time since the last selected op. They count only if another follows.
    trailing_ns: (i64, i64),
    /// The end and the region of each selected collective that is running.
    collectives: Vec<(i64, NodeId)>,
    breakdown: Breakdown,
    exposed: HashMap<NodeId, i64>,
}

impl Timeline {
    /// Ops come in the order of their launches.
    #[inline(always)]
    pub fn add(&mut self, op: Op) {
        self.pending.push(op);
        self.start_by(op.launch.saturating_sub(CLOCK_SKEW_NS));
    }

    /// Also returns, by region, for how long its collectives ran with no compute beside them.
    pub fn finish(mut self) -> (Breakdown, HashMap<NodeId, i64>) {
        self.start_by(i64::MAX);
        let mut started = self.started;
        if let Some(end) = started.selected_until.into_iter().max().flatten() {
            started.advance_to(end);
        }
        (started.breakdown, started.exposed)
    }

    #[inline]
    fn start_by(&mut self, time: i64) {
        self.pending.pop_started(time, |op| self.started.add(op));
    }
}

impl Started {
    #[inline(always)]
    fn add(&mut self, op: &Op) {
        let is_plain = op.class == Class::Compute && op.is_selected;
        if is_plain && self.others_until < self.now {
            return self.follow_compute(op);
        }
        if !is_plain {
            self.others_until = self.others_until.max(Some(op.end));
        }
        self.add_any(op);
    }

    fn add_any(&mut self, op: &Op) {
        self.advance_to(op.start);
        let class = op.class as usize;
        self.all_until[class] = self.all_until[class].max(Some(op.end));
        if !op.is_selected {
            return;
        }
        self.now.get_or_insert(op.start);
        self.selected_until[class] = self.selected_until[class].max(Some(op.end));
        let (idle_ns, unselected_ns) = std::mem::take(&mut self.trailing_ns);
        add(&mut self.breakdown.idle_ns, idle_ns);
        add(&mut self.breakdown.unselected_ns, unselected_ns);
        add(&mut self.breakdown.span_ns, idle_ns.saturating_add(unselected_ns));
        if op.class == Class::Communication && self.collectives.len() < MAX_RUNNING_COLLECTIVES {
            self.collectives.push((op.end, op.node as NodeId));
        }
    }

    /// The usual case, in short: nothing but selected compute has run since `now`, and `op` is more of it.
    #[inline]
    fn follow_compute(&mut self, op: &Op) {
        let (now, until) = (self.now.unwrap_or(op.start), &mut self.selected_until[Class::Compute as usize]);
        let (passed_ns, busy_ns) = (span(now, op.start), span(now, until.unwrap_or(now).min(op.start)));
        add(&mut self.breakdown.span_ns, passed_ns);
        add(&mut self.breakdown.busy_ns, busy_ns);
        add(&mut self.breakdown.compute_ns, busy_ns);
        add(&mut self.breakdown.idle_ns, passed_ns - busy_ns);
        *until = (*until).max(Some(op.end));
        (self.all_until[Class::Compute as usize], self.now) = (*until, Some(now.max(op.start)));
    }

    /// No op starts before `time`, so whatever runs until then runs from `now` on without a break.
    #[inline]
    fn advance_to(&mut self, time: i64) {
        let Some(now) = self.now.filter(|&now| now < time) else { return };
        let running_ns = |end: Option<i64>| end.map_or(0, |end| span(now, end.min(time)));
        let [compute, communication, copy] = self.selected_until.map(running_ns);
        let [any_compute, any_communication, any_copy] = self.all_until.map(running_ns);
        let any_kernel = any_compute.max(any_communication);
        let (busy, any) = (compute.max(communication).max(copy), any_kernel.max(any_copy));
        let (exposed_communication, exposed_copy) =
            (span(any_compute, communication), span(any_kernel, copy));

        let sums = &mut self.breakdown;
        add(&mut sums.span_ns, busy);
        add(&mut sums.busy_ns, busy);
        add(&mut sums.compute_ns, compute);
        add(&mut sums.communication_ns, communication);
        add(&mut sums.exposed_communication_ns, exposed_communication);
        add(&mut sums.copy_ns, copy);
        add(&mut sums.exposed_copy_ns, exposed_copy);
        add(&mut sums.unselected_ns, busy - compute - exposed_communication - exposed_copy);
        add(&mut self.trailing_ns.0, span(any, span(now, time)));
        add(&mut self.trailing_ns.1, any - busy);
        self.collectives.retain(|&(end, node)| {
            add(self.exposed.entry(node).or_default(), span(any_compute, running_ns(Some(end))));
            end > time
        });
        self.now = Some(time);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const CLASSES: [Class; 3] = [Class::Compute, Class::Communication, Class::Copy];

    proptest! {
        #[test]
        fn it_agrees_with_a_look_at_every_nanosecond(
            drawn in prop::collection::vec((0..60_i64, 1..15_i64, 0..3_usize, any::<bool>()), 1..12)
        ) {
            let op = |&(start, ns, class, is_selected): &(i64, i64, usize, bool)| {
                Op { start, end: start + ns, class: CLASSES[class], is_selected, ..Op::default() }
            };
            let (ops, mut timeline): (Vec<Op>, _) = (drawn.iter().map(op).collect(), Timeline::default());
            ops.iter().for_each(|&op| timeline.add(op));
            let (found, _) = timeline.finish();

            let selected = || ops.iter().filter(|op| op.is_selected);
            let times = selected().map(|op| op.start).min().unwrap_or(0)..selected().map(|op| op.end).max().unwrap_or(0);
            let runs = |ns, class: usize, must_be_selected: bool| {
                let is_meant = |op: &&Op| op.class == CLASSES[class] && (op.is_selected || !must_be_selected);
                ops.iter().filter(is_meant).any(|op| (op.start..op.end).contains(&ns))
            };
            let count = |holds: &dyn Fn(i64) -> bool| times.clone().filter(|&ns| holds(ns)).count() as i64;
            prop_assert_eq!(found.span_ns, count(&|_| true));
            prop_assert_eq!(found.compute_ns, count(&|ns| runs(ns, 0, true)));
            prop_assert_eq!(found.exposed_communication_ns, count(&|ns| runs(ns, 1, true) && !runs(ns, 0, false)));
            prop_assert_eq!(found.idle_ns, count(&|ns| (0..3).all(|class| !runs(ns, class, false))));
            let exposed_ns = found.exposed_communication_ns + found.exposed_copy_ns;
            prop_assert_eq!(found.compute_ns + exposed_ns + found.idle_ns + found.unselected_ns, found.span_ns);
        }
    }
}
