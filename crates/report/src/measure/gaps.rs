//! The longest times in which a process kept no GPU busy, and what its host threads were in meanwhile.

use rtl_store::Id;

use super::op::Op;
use super::{NodeId, span};

/// Shorter gaps are the ordinary space between two kernels.
const LEAST_GAP_NS: i64 = 10_000;
const MAX_HOST_SPANS: usize = 512;

pub struct Gap {
    pub process_id: Id,
    pub start_ns: i64,
    pub end_ns: i64,
    /// The op that ended it.
    pub next: Op,
    /// The innermost range and call that each cover more than half of it.
    pub range: Option<HostSpan>,
    pub call: Option<HostSpan>,
}

/// A range or a call.
#[derive(Clone, Copy)]
pub struct HostSpan {
    pub id: Id,
    pub name_id: Id,
    pub start_ns: i64,
    pub end_ns: i64,
    /// None for a call.
    pub node: Option<NodeId>,
}

pub struct Gaps {
    limit: usize,
    /// Longest first.
    found: Vec<Gap>,
    /// A gap must be longer than this to be among them.
    least_ns: i64,
    /// The ranges and calls that may yet cover half of such a gap, oldest first.
    host: Vec<HostSpan>,
    process_id: Id,
    only_in_ranges: bool,
}

impl Gaps {
    pub fn keeping(limit: usize) -> Self {
        let least_ns = if limit == 0 { i64::MAX } else { LEAST_GAP_NS };
        Self { limit, found: Vec::new(), least_ns, host: Vec::new(), process_id: 0, only_in_ranges: false }
    }

    /// With a selector, the time outside the ranges is not the user's concern, and may not be idle at all.
    pub fn begin_process(&mut self, process_id: Id, only_in_ranges: bool) {
        (self.process_id, self.only_in_ranges) = (process_id, only_in_ranges);
        self.host.clear();
    }

    /// No gap that is still to be offered begins before `busy_until`.
    #[inline]
    pub fn note_host(&mut self, host: HostSpan, busy_until: Option<i64>) {
        if span(host.start_ns, host.end_ns) > self.least_ns / 2 {
            if self.host.len() == MAX_HOST_SPANS {
                self.make_room(host.start_ns, busy_until.unwrap_or(host.start_ns));
            }
            self.host.push(host);
        }
    }

    #[cold]
    fn make_room(&mut self, now: i64, idle_since: i64) {
        let least_ns = if self.only_in_ranges { 0 } else { span(idle_since, now) / 2 };
        self.host.retain(|it| it.end_ns > now || it.overlap(idle_since, now) > least_ns);
        if self.host.len() > MAX_HOST_SPANS / 2 {
            self.host.sort_by_key(|it| std::cmp::Reverse(it.overlap(idle_since, i64::MAX)));
            self.host.truncate(MAX_HOST_SPANS / 2);
        }
    }

    /// Nothing ran from `since` until `next` started.
    #[inline]
    pub fn offer(&mut self, since: i64, next: &Op) {
        if span(since, next.start) > self.least_ns {
            self.keep(since, next);
        }
    }

    #[cold]
    fn keep(&mut self, mut start_ns: i64, next: &Op) {
        let mut end_ns = next.start;
        if self.only_in_ranges {
            let ranges = self.host.iter().filter(|it| it.node.is_some());
            let Some(widest) = ranges.max_by_key(|it| it.overlap(start_ns, end_ns)) else { return };
            (start_ns, end_ns) = (start_ns.max(widest.start_ns), end_ns.min(widest.end_ns));
        }
        let length_ns = span(start_ns, end_ns);
        if length_ns <= self.least_ns {
            return;
        }
        let innermost = |is_range: bool| {
            let covering = self.host.iter().filter(|it| it.overlap(start_ns, end_ns) > length_ns / 2);
            let of_kind = covering.filter(|it| it.node.is_some() == is_range);
            of_kind.min_by_key(|it| (span(it.start_ns, it.end_ns), std::cmp::Reverse(it.id))).copied()
        };
        let (range, call) = (innermost(true), innermost(false));
        let place = self.found.partition_point(|it| span(it.start_ns, it.end_ns) >= length_ns);
        self.found
            .insert(place, Gap { process_id: self.process_id, start_ns, end_ns, next: *next, range, call });
        self.found.truncate(self.limit);
        if let Some(last) = self.found.get(self.limit - 1) {
            self.least_ns = span(last.start_ns, last.end_ns);
        }
    }

    /// Longest first.
    pub fn finish(self) -> Vec<Gap> {
        self.found
    }
}

impl HostSpan {
    pub fn overlap(&self, start_ns: i64, end_ns: i64) -> i64 {
        span(self.start_ns.max(start_ns), self.end_ns.min(end_ns))
    }
}
