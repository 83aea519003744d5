//! Under `RTL_SLOWER_THAN`, the times that slow instances cover, and a few fast ones.
//!
//! It may cover too much, never too little: the fold makes the exact cut.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use rtl_sys::Lock;

use super::fast::Fast;
use crate::record::FastInstances;

/// The instances of further regions leave no figures.
const MAX_REGIONS: usize = 64;
/// Past this many separate spans, the two oldest become one.
const MAX_SPANS: usize = 1 << 14;

pub(super) struct Instances {
    threshold_ns: u64,
    thread_scope: bool,
    state: Lock<State>,
}

#[derive(Default)]
struct State {
    /// By opening time and thread; its region, and whether the reclaimer has taken it to be slow.
    open: BTreeMap<(u64, u32), (u64, bool)>,
    /// By region.
    fast: BTreeMap<u64, Fast>,
    /// From start to end. They do not overlap.
    slow: BTreeMap<u64, u64>,
}

/// What is known to be slow.
pub(super) struct Coverage {
    spans: Vec<RangeInclusive<u64>>,
    /// Since when an instance has been open: on each thread, or under 0 for all.
    open_since: BTreeMap<u32, u64>,
}

impl Coverage {
    pub fn covers(&self, tid: u32, time_ns: u64) -> bool {
        let next = self.spans.partition_point(|span| *span.end() < time_ns);
        let open_since = self.open_since.get(&0).or_else(|| self.open_since.get(&tid));
        open_since.is_some_and(|&since| time_ns >= since)
            || self.spans.get(next).is_some_and(|span| span.contains(&time_ns))
    }
}

impl Instances {
    pub fn new(threshold_ns: u64, thread_scope: bool) -> Self {
        Self { threshold_ns, thread_scope, state: Lock::default() }
    }

    /// The clock is read under the lock. A thread that was preempted between the two would have an instance
    /// that began before what [`Self::decided_until`] has already promised.
    pub fn open(&self, tid: u32, region: u64, now_ns: impl FnOnce() -> u64) -> u64 {
        let mut state = self.state.lock();
        let time_ns = now_ns();
        state.open.insert((time_ns, tid), (region, false));
        time_ns
    }

    pub fn close(&self, tid: u32, opened_ns: u64, time_ns: u64) -> Option<FastInstances> {
        let mut state = self.state.lock();
        let (open, ns) = (state.open.remove(&(opened_ns, tid)), time_ns.saturating_sub(opened_ns));
        let has_room = |region: &u64| state.fast.len() < MAX_REGIONS || state.fast.contains_key(region);
        let figures = open.map(|(region, _)| region).filter(has_room).map(|region| {
            let fast = state.fast.entry(region).or_default();
            let is_example = (ns <= self.threshold_ns && fast.note(ns)).into();
            FastInstances { opened_ns, region, count: fast.count, median_ns: fast.median_ns, is_example }
        });
        let stays = open.is_some_and(|(_, taken_as_slow)| taken_as_slow)
            || figures.is_some_and(|it| it.is_example != 0);
        if stays || ns > self.threshold_ns {
            state.add(opened_ns, time_ns);
        }
        figures
    }

    /// Every instance that was open before this time has closed, or has proven slow.
    pub fn decided_until(&self, now_ns: u64) -> u64 {
        let oldest_open = self.state.lock().open.first_key_value().map_or(now_ns, |(key, _)| key.0);
        oldest_open.max(now_ns.saturating_sub(self.threshold_ns))
    }

    /// The coverage of `times`, which end before [`Self::decided_until`].
    pub fn coverage(&self, times: &RangeInclusive<u64>) -> Coverage {
        let mut state = self.state.lock();
        let (mut open_since, relevant) = (BTreeMap::new(), if self.thread_scope { usize::MAX } else { 1 });
        for (&(since, tid), (_, is_slow)) in state.open.range_mut(..=(*times.end(), u32::MAX)).take(relevant)
        {
            *is_slow = true;
            open_since.entry(if self.thread_scope { tid } else { 0 }).or_insert(since);
        }
        let newest_first =
            state.slow.range(..=*times.end()).rev().take_while(|(_, end)| *end >= times.start());
        let mut spans: Vec<_> = newest_first.map(|(&start, &end)| start..=end).collect();
        spans.reverse();
        Coverage { spans, open_since }
    }
}

impl State {
    fn add(&mut self, mut start: u64, mut end: u64) {
        while let Some((&from, &to)) = self.slow.range(..=end).next_back().filter(|(_, to)| **to >= start) {
            self.slow.remove(&from);
            (start, end) = (start.min(from), end.max(to));
        }
        self.slow.insert(start, end);
        if self.slow.len() > MAX_SPANS
            && let (Some((start, _)), Some((_, end))) = (self.slow.pop_first(), self.slow.pop_first())
        {
            self.slow.insert(start, end);
        }
    }
}
