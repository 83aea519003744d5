//! A simulated amdkfd driver and its GPUs, as a library for `LD_PRELOAD`. See `README.md`.
//!
//! ```text
//! ROCr ─ libc, libdrm ─▶ interpose ─┬─▶ topology   the files under /sys
//!                                   └─▶ kfd        ioctls: memory, events, queues
//! ROCr ─ doorbells ───────────────────▶ gpu        the thread that runs the queues
//! ```
//!
//! There is no constructor: nothing happens in a process until it asks for a GPU.

mod clock;
mod gpu;
mod interpose;
mod kfd;
mod knobs;
mod topology;

use std::fmt::Display;
use std::io::Write;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Ends the process, because the simulation can no longer be trusted.
fn die(reason: impl Display) -> ! {
    const EX_SOFTWARE: i32 = 70;
    let _ = std::io::stderr().write_all(format!("simgpu: {reason}\n").as_bytes());
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(EX_SOFTWARE) }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
