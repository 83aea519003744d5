//! The HSA tool: times the kernels and copies that are selected.
//!
//! ```text
//! launching thread    takes a packet index ─▶ queue: the decision, and the wait for room
//! any thread          rings the doorbell   ─▶ queue::dispatch: a Launch record, and a signal to watch
//! harvester, or a thread whose wait ends   ─▶ signals: a Completion record
//! ```
//!
//! Each row uses only those below it:
//!
//! ```text
//! hooks                          what the runtime and the program call
//! runtime                        owns the parts, from `hsa_init` to `hsa_shut_down`
//! queue, copies, harvester       follow the work
//! signals                        its times
//! profiler                       its counters and thread trace, if asked for
//! symbols, gpus                  its names and its devices
//! context, lock, hsa, ...        what all of them share
//! ```

mod context;
mod copies;
#[cfg(debug_assertions)]
mod fault;
mod gpus;
mod harvester;
mod hooks;
mod hsa;
mod ids;
mod imports;
mod lock;
mod moved;
mod profiler;
mod queue;
mod runtime;
mod signals;
mod symbols;

use std::ffi::{c_char, c_void};

use self::hsa::Tables;
use self::runtime::Runtime;
use crate::recorder::{self, catch_panic};

/// From ROCm 6 on, the runtime loads every library in the process that exports this as a tool.
#[unsafe(no_mangle)]
pub static HSA_AMD_TOOL_PRIORITY: u32 = 50;

/// Called during `hsa_init`. It always succeeds: a runtime reports a tool that declines.
///
/// # Safety
/// `table` is null or the runtime's `HsaApiTable`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn OnLoad(table: *mut c_void, _: u64, _: u64, _: *const *const c_char) -> bool {
    // SAFETY: promised by the caller.
    unsafe { load(table) };
    true
}

/// Hooks the tables, unless that is done. AMD's own builds of the runtime offer them before `OnLoad`.
///
/// # Safety
/// As for [`OnLoad`].
pub unsafe fn load(table: *mut c_void) {
    catch_panic((), || {
        let Some(session) = recorder::session() else { return };
        // SAFETY: the runtime's tables are static.
        let loaded = unsafe { Tables::new(table) }.and_then(|tables| hooks::install(session, &tables));
        if let Err(reason) = loaded {
            session.warn(format_args!("no GPU work is recorded from this HSA runtime: {reason}"));
        }
    });
}

/// Called during the last `hsa_shut_down`. The runtime resets its tables itself.
#[unsafe(no_mangle)]
pub extern "C" fn OnUnload() {
    catch_panic((), || Runtime::current().map_or((), Runtime::unload));
}

/// Collects the last times before the journal is folded. Later launches go unrecorded.
pub fn at_exit() {
    Runtime::at_exit();
}

/// In a forked child, which has none of its parent's queues and signals. Takes no lock.
pub fn after_fork() {
    Runtime::after_fork();
}
