//! One place in the table of started ranges. It takes no lock, and `tests/models` checks it under every order of events.

use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
#[cfg(not(loom))]
use std::{cell::UnsafeCell, sync::atomic::AtomicU64};

#[cfg(loom)]
use loom::{cell::UnsafeCell, sync::atomic::AtomicU64};

/// A slot's state is 0 when it is free, and otherwise its id, shifted, with one of these.
const BUSY: u64 = 0;
const HELD: u64 = 1;
const SETTLED: u64 = 2;
const KEPT_LATE: u64 = 3;
const PHASE_BITS: u32 = 2;

/// Zeros are a free slot. Ids count from 1.
pub struct Slot<T> {
    /// Release when `value` has been written or taken, and acquire before doing either.
    state: AtomicU64,
    value: UnsafeCell<MaybeUninit<T>>,
}

// SAFETY: only the thread that moved `state` to BUSY touches `value`.
unsafe impl<T: Send> Sync for Slot<T> {}

/// A slot that awaits its value.
pub struct Vacancy<'s, T> {
    pub id: u64,
    slot: &'s Slot<T>,
}

impl<T> Vacancy<'_, T> {
    /// Only a value that `is_held` can be kept later.
    pub fn fill(self, value: T, is_held: bool) {
        // SAFETY: the slot is BUSY for this vacancy alone.
        self.slot.with_value(|place| _ = unsafe { (*place).write(value) });
        self.slot.state.store(self.id << PHASE_BITS | if is_held { HELD } else { SETTLED }, Release);
    }
}

impl<T> Slot<T> {
    #[cfg(loom)]
    pub fn free() -> Self {
        Self { state: AtomicU64::new(0), value: UnsafeCell::new(MaybeUninit::uninit()) }
    }

    /// None if it is not free.
    pub fn reserve(&self, id: u64) -> Option<Vacancy<'_, T>> {
        self.state.compare_exchange(0, id << PHASE_BITS | BUSY, Acquire, Relaxed).ok()?;
        Some(Vacancy { id, slot: self })
    }

    /// Frees the slot if it holds `id`. Returns the value, and whether [`Self::keep`] succeeded for it.
    pub fn take(&self, id: u64) -> Option<(T, bool)> {
        let seize = |state: u64| (phase_of(state, id)? != BUSY).then_some(id << PHASE_BITS | BUSY);
        let state = self.state.fetch_update(Acquire, Relaxed, seize).ok()?;
        // SAFETY: a phase other than BUSY said that it was written, and now it is BUSY for this thread.
        let value = self.with_value(|place| unsafe { (*place).assume_init_read() });
        self.state.store(0, Release);
        Some((value, phase_of(state, id) == Some(KEPT_LATE)))
    }

    /// Notes that the held value of `id` is kept after all. False if it has been taken.
    pub fn keep(&self, id: u64) -> bool {
        self.state
            .compare_exchange(id << PHASE_BITS | HELD, id << PHASE_BITS | KEPT_LATE, Relaxed, Relaxed)
            .is_ok()
    }

    /// None if it is free.
    pub fn id(&self) -> Option<u64> {
        Some(self.state.load(Relaxed) >> PHASE_BITS).filter(|&id| id != 0)
    }

    fn with_value<R>(&self, work: impl FnOnce(*mut MaybeUninit<T>) -> R) -> R {
        #[cfg(loom)]
        return self.value.with_mut(work);
        #[cfg(not(loom))]
        work(self.value.get())
    }
}

fn phase_of(state: u64, id: u64) -> Option<u64> {
    (state != 0 && state >> PHASE_BITS == id).then_some(state & ((1 << PHASE_BITS) - 1))
}
