//! Finds the tracer's state for a queue handle, on every launch, without a lock.
//!
//! `tests/models` compiles this file with other atomics, so it takes them from its parent and makes none.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::atomic::{AtomicPtr, AtomicUsize};

const NEVER_USED: usize = 0;
const REMOVED: usize = 1;

/// It starts as zeroes.
pub struct Entry<T> {
    /// Released after `value` is set.
    pub key: AtomicUsize,
    pub value: AtomicPtr<T>,
}

/// A hash table from addresses to pointers. Readers need no lock; writers must take turns, and nobody
/// may look for a key while it is being removed. `ENTRIES` is a power of two.
pub struct Directory<T, const ENTRIES: usize>(pub [Entry<T>; ENTRIES]);

impl<T, const ENTRIES: usize> Directory<T, ENTRIES> {
    #[inline]
    fn probe(&self, key: usize) -> impl Iterator<Item = &Entry<T>> {
        let start = (key as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (u64::BITS - ENTRIES.ilog2());
        (0..ENTRIES).map(move |step| &self.0[(start as usize + step) % ENTRIES])
    }

    #[inline]
    fn entry(&self, key: usize) -> Option<&Entry<T>> {
        for entry in self.probe(key) {
            match entry.key.load(Acquire) {
                NEVER_USED => break,
                found if found == key => return Some(entry),
                _ => {}
            }
        }
        None
    }

    #[inline]
    pub fn get(&self, key: usize) -> Option<*const T> {
        self.entry(key).map(|entry| entry.value.load(Relaxed).cast_const())
    }

    /// False if the table is full.
    pub fn insert(&self, key: usize, value: *const T) -> bool {
        let Some(entry) = self.probe(key).find(|entry| entry.key.load(Relaxed) <= REMOVED) else {
            return false;
        };
        entry.value.store(value.cast_mut(), Relaxed);
        entry.key.store(key, Release);
        true
    }

    pub fn remove(&self, key: usize) {
        if let Some(entry) = self.entry(key) {
            entry.key.store(REMOVED, Release);
        }
    }

    pub fn clear(&self) {
        // Reading first leaves the pages that were never used unallocated.
        for entry in self.0.iter().filter(|entry| entry.key.load(Relaxed) != NEVER_USED) {
            entry.key.store(NEVER_USED, Release);
        }
    }
}
