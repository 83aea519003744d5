//! Keeps our panics and our threads from reaching the program.

use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{Builder, JoinHandle};

use rtl_sys::{BlockedSignals, CriticalSection};

use super::say;

/// Runs `work`, and gives `fallback` if it panics. Every function that C can call goes through this.
#[inline(always)]
pub fn catch_panic<T>(fallback: T, work: impl FnOnce() -> T) -> T {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or(fallback)
}

/// The library has a standard library of its own, so this hook is not the program's.
pub(super) fn report_panics() {
    /// Orders nothing.
    static REPORTED: AtomicBool = AtomicBool::new(false);
    panic::set_hook(Box::new(|panic| {
        if !REPORTED.swap(true, Relaxed) {
            say(format_args!("internal error; the program goes on, but its trace may lack events: {panic}"));
        }
    }));
}

/// Starts a thread on which none of the program's signal handlers runs, and no signal is fatal. It may call
/// any library, but starting it calls `malloc`, and it must open files only `apart`. A roctx call uses a `Worker`.
pub fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    let (_critical, _blocked) = (CriticalSection::new(), BlockedSignals::for_pthread());
    Builder::new().name(name.into()).stack_size(4 << 20).spawn(|| {
        let _critical = CriticalSection::new();
        work()
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_panic_gives_the_fallback() {
        assert_eq!(super::catch_panic(-1, || std::panic::resume_unwind(Box::new(()))), -1);
        assert_eq!(super::catch_panic(-1, || 3), 3);
    }
}
