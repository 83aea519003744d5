//! Holds a process's exit until the runtime's threads have dealt with their interrupts.
//!
//! HIP 7.2 destroys its devices at exit without waiting for a signal handler that is still running,
//! and then crashes. With the GPU taking a core from the host, that happens in one run of twenty.

use std::cell::Cell;
use std::sync::{Mutex, Once};
use std::time::{Duration, Instant};
use std::{fs, thread};

use super::Driver;
use crate::lock;

/// A thread of the program's own may have waited once, and compute for ever since.
const PATIENCE: Duration = Duration::from_millis(500);

/// The threads that have ever waited for an event.
#[derive(Default)]
pub struct Waiters(Mutex<Vec<libc::pid_t>>);

impl Waiters {
    pub fn note_caller(&self) {
        thread_local!(static IS_NOTED: Cell<bool> = const { Cell::new(false) });
        static AT_EXIT: Once = Once::new();
        if !IS_NOTED.replace(true) {
            lock(&self.0).push(tid());
            // SAFETY: the library is preloaded, so the handler stays mapped.
            AT_EXIT.call_once(|| _ = unsafe { libc::atexit(let_them_finish) });
        }
    }
}

extern "C" fn let_them_finish() {
    let Some(driver) = Driver::current() else { return };
    // A signal that has changed has then raised its interrupt too.
    driver.engines.await_end_of_turn();
    let (start, waiters) = (Instant::now(), lock(&driver.waiters.0).clone());
    while waiters.iter().any(|&other| other != tid() && is_runnable(other)) && start.elapsed() < PATIENCE {
        thread::sleep(Duration::from_micros(100));
    }
}

fn is_runnable(tid: libc::pid_t) -> bool {
    let stat = fs::read_to_string(format!("/proc/self/task/{tid}/stat")).unwrap_or_default();
    stat.rsplit_once(") ").is_some_and(|(_, fields)| fields.starts_with(['R', 'D']))
}

fn tid() -> libc::pid_t {
    // SAFETY: it has no preconditions.
    unsafe { libc::gettid() }
}
