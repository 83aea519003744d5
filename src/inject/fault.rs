//! Lets the tests break the tracer while it holds a lock. A release build has none of this.
//!
//! `ROCTX_RTL_FAULT=panic FILE` panics the first time that the main thread takes a lock in that source
//! file, and `ROCTX_RTL_FAULT=signal FILE` raises `SIGUSR1` there.

use std::panic::Location;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static WANTED: OnceLock<Option<(String, String)>> = OnceLock::new();
/// Orders nothing.
static HAS_HAPPENED: AtomicBool = AtomicBool::new(false);

pub fn inject(at: &Location) {
    let read = || {
        let value = std::env::var("ROCTX_RTL_FAULT").ok()?;
        value.split_once(' ').map(|(kind, file)| (kind.to_owned(), file.to_owned()))
    };
    let Some((kind, file)) = WANTED.get_or_init(read) else { return };
    // SAFETY: these calls have no preconditions.
    let is_main_thread = unsafe { libc::syscall(libc::SYS_gettid) == libc::getpid().into() };
    if at.file().ends_with(file) && is_main_thread && !HAS_HAPPENED.swap(true, Relaxed) {
        assert!(kind != "panic", "injected at {at}");
        // SAFETY: as above.
        unsafe { libc::raise(libc::SIGUSR1) };
    }
}
