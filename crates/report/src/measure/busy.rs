//! How long a GPU has been busy, where work that overlaps counts once.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::{add, span};

/// Far more than a runtime keeps in flight.
const MAX_PENDING: usize = 1 << 20;

/// Work is added as it is launched. What is launched later starts later, so the time up to "now" is known.
#[derive(Default)]
pub struct Busy {
    /// Work that has not started. Most arrives in order, and is spared the heap.
    in_order: VecDeque<(i64, i64)>,
    out_of_order: BinaryHeap<Reverse<(i64, i64)>>,
    started_ns: i64,
    /// When the last of the started work ends.
    covered_until: Option<i64>,
    last_end: Option<i64>,
}

impl Busy {
    pub fn add(&mut self, start: i64, end: i64) {
        self.last_end = self.last_end.max(Some(end));
        if self.in_order.back().is_none_or(|&(last, _)| last <= start) {
            self.in_order.push_back((start, end));
        } else {
            self.out_of_order.push(Reverse((start, end)));
        }
        if self.in_order.len() + self.out_of_order.len() > MAX_PENDING {
            self.start_next(i64::MAX);
        }
    }

    /// The busy time before `now`, which must not go back from call to call.
    #[inline]
    pub fn until(&mut self, now: i64) -> i64 {
        while self.start_next(now) {}
        self.started_ns - self.covered_until.map_or(0, |end| span(now, end))
    }

    /// When all the work added so far is done.
    pub fn last_end(&self) -> Option<i64> {
        self.last_end
    }

    #[inline]
    fn start_next(&mut self, now: i64) -> bool {
        // What is out of order starts before the last of `in_order`, so that runs empty last.
        let Some(&(first, _)) = self.in_order.front() else { return false };
        let next = match self.out_of_order.peek() {
            Some(&Reverse((start, _))) if start <= first.min(now) => self.out_of_order.pop().map(|it| it.0),
            _ if first <= now => self.in_order.pop_front(),
            _ => None,
        };
        let Some((start, end)) = next else { return false };
        add(&mut self.started_ns, span(self.covered_until.map_or(start, |it| it.max(start)), end));
        self.covered_until = self.covered_until.max(Some(end));
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlap_counts_once_in_any_order() {
        let mut busy = Busy::default();
        for (start, end) in [(50, 60), (10, 30), (20, 40), (22, 25), (70, 70)] {
            busy.add(start, end);
        }
        assert_eq!([5, 15, 35, 45, 55, 99].map(|now| busy.until(now)), [0, 5, 25, 30, 35, 40]);
    }
}
