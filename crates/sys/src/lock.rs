//! A lock and an event that a [`Worker`](crate::Worker) can use. The standard library's read `errno` and
//! the count of panics, which are thread-local.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::call::{futex_wait, futex_wake};

const FREE: u32 = 0;
const HELD: u32 = 1;
const CONTENDED: u32 = 2;

/// A program's thread takes it only inside [`uninterrupted`](crate::uninterrupted). A panic does not poison it.
#[derive(Default)]
pub struct Lock<T> {
    /// Acquire and release: each holder sees what the last one did.
    state: AtomicU32,
    value: UnsafeCell<T>,
}

// SAFETY: only the holder reaches the value.
unsafe impl<T: Send> Sync for Lock<T> {}

pub struct LockGuard<'l, T> {
    state: &'l AtomicU32,
    value: *mut T,
}

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self { state: AtomicU32::new(FREE), value: UnsafeCell::new(value) }
    }

    pub fn lock(&self) -> LockGuard<'_, T> {
        if self.state.compare_exchange(FREE, HELD, Acquire, Relaxed).is_err() {
            while self.state.swap(CONTENDED, Acquire) != FREE {
                futex_wait(&self.state, CONTENDED, None);
            }
        }
        LockGuard { state: &self.state, value: self.value.get() }
    }
}

impl<T> Deref for LockGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the lock is held, and outlives the guard.
        unsafe { &*self.value }
    }
}

impl<T> DerefMut for LockGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as in `deref`.
        unsafe { &mut *self.value }
    }
}

impl<T> Drop for LockGuard<'_, T> {
    fn drop(&mut self) {
        if self.state.swap(FREE, Release) == CONTENDED {
            futex_wake(self.state);
        }
    }
}

/// Lets one thread wait for another. Release and acquire: the waiter sees what came before the signal.
#[derive(Default)]
pub struct Event(AtomicU32);

impl Event {
    pub fn signal(&self) {
        self.0.store(1, Release);
        futex_wake(&self.0);
    }

    pub fn wait(&self) {
        while self.0.swap(0, Acquire) == 0 {
            futex_wait(&self.0, 0, None);
        }
    }
}
