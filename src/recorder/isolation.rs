//! Keeps our panics and our threads from reaching the program.

use std::io;
use std::mem::MaybeUninit;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, Instant};

use rtl_journal::CriticalSection;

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

/// Starts a thread on which none of the program's signal handlers runs, and no signal is fatal.
pub fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    let (_critical, _blocked) = (CriticalSection::new(), BlockedSignals::all());
    Builder::new().name(name.into()).stack_size(4 << 20).spawn(|| {
        let _critical = CriticalSection::new();
        work()
    })
}

/// Runs `work` to its end on a thread of ours, since the caller's stack may be small. None if it panics.
///
/// No thread can start while the caller holds the loader's lock, as it does when a plugin's constructor
/// calls `exit`. The work is then done here after all.
pub(super) fn run_aside<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> Option<T> {
    const PATIENCE: Duration = Duration::from_secs(1);
    let waiting = Arc::new(Mutex::new(Some(work)));
    let (offered, asked) = (Arc::clone(&waiting), Instant::now());
    let thread = spawn(name, move || offered.lock().ok().and_then(|mut work| work.take()).map(|work| work()));
    while thread.is_ok() && waiting.lock().is_ok_and(|work| work.is_some()) && asked.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_micros(100));
    }
    let unclaimed = waiting.lock().ok()?.take();
    let Some(work) = unclaimed else { return thread.ok()?.join().ok()? };
    let blocked = BlockedSignals::all();
    let result = catch_panic(None, || Some(work()));
    blocked.discard(libc::SIGXFSZ);
    result
}

/// While it lives, this thread takes no signal.
pub(super) struct BlockedSignals {
    before: libc::sigset_t,
}

impl BlockedSignals {
    pub fn all() -> Self {
        let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::zeroed());
        // SAFETY: `sigfillset` fills `all` before it is read, and zeros are a valid set.
        unsafe {
            libc::sigfillset(all.as_mut_ptr());
            libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
            Self { before: before.assume_init() }
        }
    }

    /// Takes back a signal that this thread has just caused.
    pub fn discard(&self, signal: libc::c_int) {
        let mut only = MaybeUninit::uninit();
        let no_wait = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: `sigemptyset` fills `only` before it is read.
        unsafe {
            libc::sigemptyset(only.as_mut_ptr());
            libc::sigaddset(only.as_mut_ptr(), signal);
            libc::sigtimedwait(only.as_ptr(), std::ptr::null_mut(), &no_wait);
        }
    }
}

impl Drop for BlockedSignals {
    fn drop(&mut self) {
        // SAFETY: the set is valid.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.before, std::ptr::null_mut()) };
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_panic_gives_the_fallback() {
        assert_eq!(super::catch_panic(-1, || std::panic::resume_unwind(Box::new(()))), -1);
        assert_eq!(super::catch_panic(-1, || 3), 3);
    }
}
