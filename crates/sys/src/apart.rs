//! Work with files, in a descriptor table that the program cannot reach.
//!
//! A descriptor in the program's table, however briefly, may be closed by another of its threads and the
//! number given to a file of its own, which we would then write. So the work is done by a short-lived thread
//! with its own table. The caller sleeps meanwhile, signals blocked, and lends that thread its thread-local
//! storage: to the C library and to Rust, the caller itself does the work.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use crate::critical::Flag;
use crate::signals::{BlockedSignals, discard_pending};
use crate::stack::{Stack, Task};
use crate::thread::{self, Table};
use crate::{CriticalSection, monotonic, syscall, uninterrupted};

/// Runs `work` where the descriptors that it opens are its own, and copies of the standard streams are all
/// that it has of the program's. None of them may outlast it. Fails only if no thread can be started.
pub fn apart<T>(work: impl FnOnce() -> T) -> io::Result<T> {
    uninterrupted(|| run(Stack::usual()?, &BlockedSignals::all(), false, work))
}

/// Like [`apart`], for long work: it has a larger stack, and a signal without a handler still ends the process.
pub fn apart_at_exit<T>(work: impl FnOnce() -> T) -> io::Result<T> {
    let blocked = BlockedSignals::all();
    let (_critical, _flag) = (CriticalSection::new(), Flag::uninterrupted());
    run(Stack::new(4 << 20)?, &blocked, true, work)
}

/// Whether the process is known to have no other thread, which could touch a descriptor.
pub fn is_only_thread() -> bool {
    thread_count() == Some(1)
}

fn thread_count() -> Option<u64> {
    std::fs::metadata("/proc/self/task").ok()?.nlink().checked_sub(2)
}

fn run<T>(
    mut stack: Stack,
    blocked: &BlockedSignals,
    is_long: bool,
    work: impl FnOnce() -> T,
) -> io::Result<T> {
    let (table, id, mut work) = (Table::best(), AtomicU32::new(0), Some(work));
    let mut task =
        Task::new(|| table.detach(libc::STDERR_FILENO + 1).map(|()| work.take().map(|work| work())));
    // SAFETY: signals are blocked, and until `join` returns this thread touches neither what it lends nor
    // its thread-local storage.
    let started = unsafe { thread::start(&stack, table, None, &id, task.entry()) };
    if let Ok(started) = started {
        if is_long {
            blocked.allow_unhandled();
        }
        thread::join(&id);
        await_removal(started);
    }
    let result = task.result().transpose()?.flatten();
    match (result, work) {
        (Some(result), _) => Ok(result),
        (None, Some(work)) if is_only_thread() => {
            let result = stack.run(work);
            if is_long {
                discard_pending(libc::SIGXFSZ);
            }
            Ok(result)
        }
        _ => Err(started.err().unwrap_or(io::ErrorKind::Other.into())),
    }
}

/// The kernel counts a thread for a moment after it has ended. A program that has only one must find it so:
/// `unshare` would fail, and Python would warn of its next `fork`.
fn await_removal(thread: u32) {
    /// Only a debugger that is slow to collect the thread takes this long.
    const PATIENCE: Duration = Duration::from_millis(200);
    let (since, nap) = (monotonic(), libc::timespec { tv_sec: 0, tv_nsec: 1000 });
    // SAFETY: signal 0 is never delivered, and `nap` is valid to read.
    unsafe {
        let process = syscall(libc::SYS_getpid, []).unwrap_or(0);
        while syscall(libc::SYS_tgkill, [process, thread as usize, 0]).is_ok()
            && thread_count().is_none_or(|count| count == 2)
            && monotonic() - since < PATIENCE
        {
            let _ = syscall(libc::SYS_nanosleep, [&raw const nap as usize, 0]);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::fd::{AsRawFd, IntoRawFd};

    use super::*;

    #[test]
    fn neither_side_sees_the_other_s_descriptors() {
        let outside = tempfile::NamedTempFile::new().unwrap();
        let target = |number| std::fs::read_link(format!("/proc/thread-self/fd/{number}")).ok();
        let (seen, left_open) = apart(|| {
            (target(outside.as_raw_fd()), std::fs::File::open("/proc/version").unwrap().into_raw_fd())
        })
        .unwrap();
        assert_eq!(seen, None);
        assert_ne!(target(left_open), Some("/proc/version".into()));
    }
}
