//! Counts the selected and excluded ranges that are open in one scope.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

/// The atomics order nothing else. A thread that must see another's range has synchronised with it.
#[derive(Default)]
pub(crate) struct RegionCount {
    /// A [`Regions`], in one word so that its halves change together.
    selected: AtomicU64,
    excluded: AtomicU32,
}

/// How many selected ranges are open, and the current epoch.
#[derive(Clone, Copy)]
pub(crate) struct Regions(u64);

const NEXT_EPOCH: u64 = 1 << 32;

impl Regions {
    #[inline]
    pub fn any_open(self) -> bool {
        self.0 as u32 != 0
    }

    /// Counts the times that the selection was left. A pause holds only for the epoch in which it was
    /// made, so leaving a region resets pauses without touching any thread.
    #[inline]
    pub fn epoch(self) -> u32 {
        (self.0 / NEXT_EPOCH) as u32
    }
}

impl RegionCount {
    #[inline]
    pub fn regions(&self) -> Regions {
        Regions(self.selected.load(Relaxed))
    }

    #[inline]
    pub fn any_excluded(&self) -> bool {
        self.excluded.load(Relaxed) != 0
    }

    pub fn open_selected(&self) {
        self.selected.fetch_add(1, Relaxed);
    }

    pub fn close_selected(&self, last_ends_epoch: bool) {
        self.update(1, last_ends_epoch);
    }

    pub fn end_epoch_if_outside(&self) {
        self.update(0, true);
    }

    fn update(&self, closed: u64, may_end_epoch: bool) {
        let _ = self.selected.fetch_update(Relaxed, Relaxed, |word| {
            let left = word - closed;
            let ends = may_end_epoch && !Regions(left).any_open();
            Some(if ends { left.wrapping_add(NEXT_EPOCH) } else { left })
        });
    }

    pub fn open_excluded(&self) {
        self.excluded.fetch_add(1, Relaxed);
    }

    pub fn close_excluded(&self) {
        self.excluded.fetch_sub(1, Relaxed);
    }
}
