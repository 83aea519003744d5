//! The HSA tool: times the kernels and copies that are selected.
//!
//! ```text
//! launching thread    takes a packet index ─▶ stamps (the decision), room (the wait)
//! any thread          rings the doorbell   ─▶ dispatch: a Launch record, and a signal to watch
//! harvester, or a thread whose wait ends   ─▶ flight: a Completion record
//! ```

mod borrowed;
mod cooperative;
mod copies;
mod directory;
mod dispatch;
mod flight;
mod gpus;
mod harvester;
mod hooks;
mod hsa;
mod queue;
mod reentry;
mod room;
mod runtime;
mod stamps;
mod symbols;

use std::ffi::{c_char, c_void};
use std::sync::{Mutex, MutexGuard, PoisonError};

use self::hsa::Tables;
use self::runtime::Runtime;
use crate::recorder::{self, fence};

/// From ROCm 6 on, the runtime loads every library in the process that exports this as a tool.
#[unsafe(no_mangle)]
pub static HSA_AMD_TOOL_PRIORITY: u32 = 50;

/// Called during `hsa_init`. It always succeeds: a runtime reports a tool that declines.
///
/// # Safety
/// `table` is null or the runtime's `HsaApiTable`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn OnLoad(table: *mut c_void, _: u64, _: u64, _: *const *const c_char) -> bool {
    fence((), || {
        let Some(session) = recorder::session() else { return };
        // SAFETY: the runtime's tables are static.
        let loaded = unsafe { Tables::new(table) }.and_then(|tables| Runtime::load(session, &tables));
        if let Err(reason) = loaded {
            session.warn(format_args!("no GPU work is recorded from this HSA runtime: {reason}"));
        }
    });
    true
}

/// Called during the last `hsa_shut_down`. The runtime resets its tables itself.
#[unsafe(no_mangle)]
pub extern "C" fn OnUnload() {
    fence((), || Runtime::current().map_or((), Runtime::unload));
}

/// Collects the last times before the journal is folded. Later launches go unrecorded.
pub fn at_exit() {
    Runtime::at_exit();
}

/// In a forked child, which has none of its parent's queues and signals. Takes no lock.
pub fn after_fork() {
    Runtime::disown();
}

/// A panic under a lock is caught at the C boundary, and the tracer goes on.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
