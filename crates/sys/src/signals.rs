//! The calling thread's signal mask.

use std::ffi::c_int;

use crate::syscall;

/// As the kernel has a set of signals.
type Set = u64;
const SET_BYTES: usize = size_of::<Set>();

const fn bit(signal: c_int) -> Set {
    1 << (signal - 1)
}

/// What an instruction itself raises. The kernel kills a process that has these blocked, though it may
/// have a handler that mends the cause.
const FAULTS: Set = bit(libc::SIGSEGV)
    | bit(libc::SIGBUS)
    | bit(libc::SIGILL)
    | bit(libc::SIGFPE)
    | bit(libc::SIGTRAP)
    | bit(libc::SIGSYS);

/// Puts the mask back when it is dropped.
pub struct BlockedSignals {
    before: Set,
}

impl BlockedSignals {
    pub(crate) fn all() -> Self {
        Self { before: change_mask(libc::SIG_BLOCK, Set::MAX) }
    }

    /// All but the two that the C library sends to its threads, for cancellation and for `setuid`.
    pub fn for_pthread() -> Self {
        Self { before: change_mask(libc::SIG_BLOCK, !(bit(32) | bit(33))) }
    }

    pub(crate) fn all_but_faults() -> Self {
        Self { before: change_mask(libc::SIG_BLOCK, !FAULTS) }
    }

    /// Lets through again what runs no handler, so that the process can still be stopped or ended.
    pub(crate) fn allow_unhandled(&self) {
        let is_unhandled = |&signal: &c_int| {
            let mut action = [0usize; 4];
            // SAFETY: the kernel's `sigaction` is four words, the handler first. Nothing is set.
            let read = unsafe {
                syscall(libc::SYS_rt_sigaction, [signal as usize, 0, action.as_mut_ptr() as usize, SET_BYTES])
            };
            read.is_ok() && action[0] == libc::SIG_DFL
        };
        change_mask(libc::SIG_UNBLOCK, (1..32).filter(is_unhandled).map(bit).sum::<Set>() & !self.before);
    }
}

impl Drop for BlockedSignals {
    fn drop(&mut self) {
        change_mask(libc::SIG_SETMASK, self.before);
    }
}

fn change_mask(how: c_int, set: Set) -> Set {
    let mut before: Set = 0;
    // SAFETY: both sets are valid.
    let _ = unsafe {
        syscall(
            libc::SYS_rt_sigprocmask,
            [how as usize, &raw const set as usize, &raw mut before as usize, SET_BYTES],
        )
    };
    before
}

/// Takes back a blocked signal that this thread has just caused.
pub fn discard_pending(signal: c_int) {
    let (only, no_wait) = (bit(signal), libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: the set and the time are valid to read.
    let _ = unsafe {
        syscall(
            libc::SYS_rt_sigtimedwait,
            [&raw const only as usize, 0, &raw const no_wait as usize, SET_BYTES],
        )
    };
}
