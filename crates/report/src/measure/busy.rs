//! How long a process has kept any GPU busy, where work that overlaps counts once.

use super::gaps::Gaps;
use super::op::{Op, Pending};
use super::{add, span};

/// Work is added as it is launched. What is launched later starts later, so the time up to "now" is known.
#[derive(Default)]
pub struct Busy {
    pending: Pending,
    started_ns: i64,
    /// When the last of the started work ends.
    covered_until: Option<i64>,
    last_end: Option<i64>,
}

impl Busy {
    #[inline(always)]
    pub fn add(&mut self, op: Op) {
        self.last_end = self.last_end.max(Some(op.end));
        self.pending.push(op);
    }

    /// The busy time before `now`, which must not go back from call to call.
    #[inline(always)]
    pub fn until(&mut self, now: i64, gaps: &mut Gaps) -> i64 {
        self.pending.pop_started(
            now,
            #[inline(always)]
            |op| {
                let covered_until = self.covered_until.unwrap_or(op.start);
                gaps.offer(covered_until, op);
                add(&mut self.started_ns, span(covered_until.max(op.start), op.end));
                self.covered_until = Some(covered_until.max(op.end));
            },
        );
        self.started_ns - self.covered_until.map_or(0, |end| span(now, end))
    }

    /// When the work that has started is done.
    pub fn covered_until(&self) -> Option<i64> {
        self.covered_until
    }

    /// When all the work added so far is done.
    pub fn last_end(&self) -> Option<i64> {
        self.last_end
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlap_counts_once_in_any_order() {
        let (mut busy, mut gaps) = (Busy::default(), Gaps::keeping(0));
        for (start, end) in [(50, 60), (10, 30), (20, 40), (22, 25), (70, 70)] {
            busy.add(Op { start, end, ..Op::default() });
        }
        assert_eq!([5, 15, 35, 45, 55, 99].map(|now| busy.until(now, &mut gaps)), [0, 5, 25, 30, 35, 40]);
    }
}
