//! Finds the tracer's state for a queue handle, on every launch, without a lock.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

/// The driver gives a process at most 1,024 queues on a GPU, and programs use a few.
const ENTRIES: usize = 8192;
const NEVER_USED: usize = 0;
const REMOVED: usize = 1;

struct Entry<T> {
    /// Released after `value` is set.
    key: AtomicUsize,
    value: AtomicPtr<T>,
}

/// A hash table from addresses to pointers. Readers need no lock; writers must take turns.
pub struct Directory<T>([Entry<T>; ENTRIES]);

impl<T> Directory<T> {
    pub const fn new() -> Self {
        Self(
            [const { Entry { key: AtomicUsize::new(NEVER_USED), value: AtomicPtr::new(ptr::null_mut()) } };
                ENTRIES],
        )
    }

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_table_keeps_every_entry_and_reuses_removed_ones() {
        static DIRECTORY: Directory<u8> = Directory::new();
        let keys = || (1..=ENTRIES).map(|page| page << 12);
        assert!(keys().all(|key| DIRECTORY.insert(key, ptr::without_provenance(key + 1))));
        assert!(!DIRECTORY.insert(64, ptr::null()));

        DIRECTORY.remove(1 << 12);
        assert_eq!(DIRECTORY.get(1 << 12), None);
        assert!(DIRECTORY.insert(64, ptr::null()));
        assert!(keys().skip(1).all(|key| DIRECTORY.get(key) == Some(ptr::without_provenance(key + 1))));
    }
}
