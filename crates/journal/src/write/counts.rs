//! Counts what became of the dispatches of one queue.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use super::Journal;
use crate::format::{Counter, LANES};

/// The first queues have a lane of counters each, which spares their launches a locked instruction, and the others
/// share the last.
pub struct DispatchCounts<'j> {
    journal: &'j Journal,
    /// The first counters of its own lane.
    own: Option<[&'j AtomicU64; 4]>,
}

impl<'j> DispatchCounts<'j> {
    const SHARED_LANE: usize = LANES - 1;

    /// There must be only one for each `queue`.
    pub fn new(journal: &'j Journal, queue: usize) -> Self {
        let word = |counter: Counter| journal.head.word(counter.offset(queue));
        let has_lane = queue < Self::SHARED_LANE && !journal.disk.plain;
        Self {
            journal,
            own: has_lane.then(|| {
                [Counter::Launched, Counter::NotSelected, Counter::Skipped, Counter::Lost].map(word)
            }),
        }
    }

    #[inline(always)]
    pub fn add(&self, counter: Counter, dispatches: u64) {
        match self.own.as_ref().and_then(|own| own.get(counter as usize)) {
            // Release: a launch that is counted is in its chunk.
            Some(word) => word.store(word.load(Relaxed) + dispatches, Release),
            None => self.add_shared(counter, dispatches),
        }
    }

    #[inline(never)]
    fn add_shared(&self, counter: Counter, dispatches: u64) {
        self.journal.count(counter, Self::SHARED_LANE, dispatches);
    }
}
