//! Notices when a signal handler has interrupted the tracer on this thread. Many programs call `exit`
//! from one, and the tracer would then wait for a lock that it holds itself.

use std::cell::Cell;
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

thread_local! {
    static IS_LOCKING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work`, which takes the locks of a harvest.
pub fn while_locking<T>(work: impl FnOnce() -> T) -> T {
    let before = IS_LOCKING.replace(true);
    // The fences order the flag against a handler on this thread.
    compiler_fence(SeqCst);
    let result = work();
    compiler_fence(SeqCst);
    IS_LOCKING.set(before);
    result
}

#[inline]
pub fn has_interrupted() -> bool {
    IS_LOCKING.get()
}
