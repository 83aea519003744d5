//! The only lock of the HSA tool, which also guards against re-entry.
//!
//! Many programs call `exit` from a signal handler. If the handler has interrupted the tracer, the
//! tracer must not wait for a lock that the same thread holds. So a thread counts the locks that it
//! holds or waits for, and every way into the tracer first asks [`is_held`].

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

rtl_sys::zeroed_thread_local!(fn with_held: Cell<u32> = "rtl_locks_held");

/// Whether the calling thread holds one of these locks. At a way in, that means re-entry.
#[inline]
pub fn is_held() -> bool {
    with_held(Cell::get) > 0
}

/// One of the locks that are counted. A panic drops it like any other value.
struct Counted(PhantomData<*const ()>);

impl Counted {
    #[inline(always)]
    fn new() -> Self {
        with_held(|held| held.update(|count| count + 1));
        // Orders the count before the locking, as a signal handler on this thread sees them.
        compiler_fence(SeqCst);
        Self(PhantomData)
    }
}

impl Drop for Counted {
    #[inline(always)]
    fn drop(&mut self) {
        // Orders the unlocking before the count, likewise.
        compiler_fence(SeqCst);
        with_held(|held| held.update(|count| count - 1));
    }
}

/// The fields are dropped in this order, so the count outlasts the lock.
pub struct Guard<G> {
    inner: G,
    _counted: Counted,
}

impl<G> Guard<G> {
    /// Poisoning is ignored: a panic is caught at the C boundary, and the tracer goes on.
    #[cfg_attr(debug_assertions, track_caller)]
    #[inline]
    fn new(acquire: impl FnOnce() -> Result<G, PoisonError<G>>) -> Self {
        let _counted = Counted::new();
        let guard = Self { inner: acquire().unwrap_or_else(PoisonError::into_inner), _counted };
        #[cfg(debug_assertions)]
        super::fault::inject(std::panic::Location::caller());
        guard
    }
}

impl<G: Deref> Deref for Guard<G> {
    type Target = G::Target;

    fn deref(&self) -> &G::Target {
        &self.inner
    }
}

impl<G: DerefMut> DerefMut for Guard<G> {
    fn deref_mut(&mut self) -> &mut G::Target {
        &mut self.inner
    }
}

#[derive(Default)]
pub struct Lock<T>(Mutex<T>);

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    #[cfg_attr(debug_assertions, track_caller)]
    pub fn lock(&self) -> Guard<MutexGuard<'_, T>> {
        Guard::new(|| self.0.lock())
    }
}

/// A [`Lock`] that many may hold for reading.
#[derive(Default)]
pub struct SharedLock<T>(RwLock<T>);

impl<T> SharedLock<T> {
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn read(&self) -> Guard<RwLockReadGuard<'_, T>> {
        Guard::new(|| self.0.read())
    }

    #[cfg_attr(debug_assertions, track_caller)]
    pub fn write(&self) -> Guard<RwLockWriteGuard<'_, T>> {
        Guard::new(|| self.0.write())
    }
}

#[cfg(test)]
mod tests {
    use std::panic;

    use super::*;

    #[test]
    fn a_lock_counts_until_it_is_released_even_by_a_panic() {
        let (outer, inner) = (SharedLock::<()>::default(), Lock::new(1));
        let reading = outer.read();
        let panicked = panic::catch_unwind(|| {
            let _held = inner.lock();
            panic::resume_unwind(Box::new(()))
        });
        assert!(panicked.is_err() && is_held());
        drop(reading);
        assert!(!is_held());
        assert_eq!(*inner.lock(), 1);
    }
}
