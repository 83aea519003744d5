//! Reads the program's signals before it reuses them.

use super::{must_leak, with_runtime};
use crate::inject::hsa::types::{SUCCESS, Status};
use crate::inject::hsa::{NEXT, Signal, Slot, Tables, slots};
use crate::inject::queue::Queue;
use crate::inject::runtime::Runtime;

const STORE: [Slot<unsafe extern "C" fn(Signal, i64)>; 4] = [
    slots::hsa_signal_store_relaxed,
    slots::hsa_signal_store_screlease,
    slots::hsa_signal_silent_store_relaxed,
    slots::hsa_signal_silent_store_screlease,
];

pub fn install(tables: &Tables) {
    tables.hook_each(STORE, [store::<0>, store::<1>, store::<2>, store::<3>]);
    tables.hook(slots::hsa_signal_destroy, destroy);
}

/// Every doorbell comes through here too.
unsafe extern "C" fn store<const VARIANT: usize>(signal: Signal, value: i64) {
    let has_work =
        Runtime::latest().is_some_and(|it| !it.program_signals.is_empty()) || Queue::any_was_short_of_room();
    // SAFETY: the caller keeps the signal alive.
    if !(has_work && unsafe { before_store(signal) }) {
        // SAFETY: passed on.
        unsafe { NEXT.get(STORE[VARIANT])(signal, value) }
    }
}

/// True if it is a doorbell that will be rung later.
///
/// # Safety
/// The signal exists.
#[inline(never)]
unsafe fn before_store(signal: Signal) -> bool {
    let is_deferred = with_runtime(|runtime| {
        if !runtime.program_signals.is_empty() {
            runtime.program_signals.before_store(signal);
        }
        // SAFETY: the caller keeps the signal alive, and so its queue.
        let is_deferred =
            unsafe { Queue::short_of_room(signal) }.is_some_and(|queue| !queue.before_doorbell());
        if is_deferred {
            runtime.harvest_soon();
        }
        is_deferred
    });
    is_deferred == Some(true)
}

unsafe extern "C" fn destroy(signal: Signal) -> Status {
    if must_leak() {
        return SUCCESS;
    }
    with_runtime(|runtime| {
        if !runtime.program_signals.is_empty() {
            runtime.program_signals.before_destroy(signal);
        }
    });
    // SAFETY: passed on.
    unsafe { NEXT.get(slots::hsa_signal_destroy)(signal) }
}
