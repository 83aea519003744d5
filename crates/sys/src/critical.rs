//! Keeps our slow paths from showing in the program, and the program from breaking into them.

use std::cell::Cell;
use std::ffi::c_int;
use std::marker::PhantomData;

use crate::signals::BlockedSignals;
use crate::stack::Stack;

const PTHREAD_CANCEL_DISABLE: c_int = 1;

unsafe extern "C" {
    fn pthread_setcancelstate(state: c_int, previous: *mut c_int) -> c_int;
}

crate::zeroed_thread_local!(fn with_flags: Cell<u8> = "rtl_critical_flags");
const IN_SECTION: u8 = 1;
const UNINTERRUPTED: u8 = 2;
const NOT_REENTRANT: u8 = 4;

/// Sets one of this thread's flags until it is dropped, which a panic does too.
pub(crate) struct Flag {
    /// 0 if it was set already.
    to_clear: u8,
    _same_thread: PhantomData<*const ()>,
}

impl Flag {
    fn set(flag: u8) -> Self {
        let before = with_flags(|flags| flags.replace(flags.get() | flag));
        Self { to_clear: flag & !before, _same_thread: PhantomData }
    }

    /// For code that has a large stack and its signals blocked by other means.
    pub fn uninterrupted() -> Self {
        Self::set(UNINTERRUPTED)
    }
}

impl Drop for Flag {
    fn drop(&mut self) {
        with_flags(|flags| flags.set(flags.get() & !self.to_clear));
    }
}

fn is_set(flag: u8) -> bool {
    with_flags(Cell::get) & flag != 0
}

/// While it lives, the thread cannot be cancelled, which would unwind through our locks. When it is
/// dropped, `errno` is what it was. Signals still arrive, so it suits a long wait; code that takes a lock
/// which a roctx call may want needs [`uninterrupted`].
pub struct CriticalSection {
    errno: c_int,
    cancel_state: c_int,
    _flag: Flag,
}

impl CriticalSection {
    #[must_use]
    #[expect(clippy::new_without_default, reason = "it has an effect")]
    pub fn new() -> Self {
        let mut cancel_state = 0;
        // SAFETY: both pointers are valid for this thread.
        let errno = unsafe {
            pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut cancel_state);
            *libc::__errno_location()
        };
        Self { errno, cancel_state, _flag: Flag::set(IN_SECTION) }
    }

    /// Whether this thread is at work for us. A roctx call then comes from a signal handler, or from a
    /// function such as `read` that the program has replaced and we have called.
    pub fn is_entered() -> bool {
        is_set(IN_SECTION)
    }
}

impl Drop for CriticalSection {
    fn drop(&mut self) {
        // SAFETY: as in `new`, on the same thread.
        unsafe {
            pthread_setcancelstate(self.cancel_state, &mut 0);
            *libc::__errno_location() = self.errno;
        }
    }
}

/// Runs `work` in a [`CriticalSection`], with signals held back, and on a stack of ours. So no handler ever
/// runs on a thread that holds one of our locks, whether it then calls roctx, exits, jumps away or sleeps.
/// It costs two system calls, and nothing when it is nested.
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    if is_set(UNINTERRUPTED) {
        return on_this_stack(work);
    }
    let _blocked = BlockedSignals::all_but_faults();
    let (_critical, _flag) = (CriticalSection::new(), Flag::uninterrupted());
    match Stack::usual() {
        Ok(mut stack) => stack.run(work),
        Err(_) => on_this_stack(work),
    }
}

/// Out of line, so that the frame of `work` is not part of its caller's.
#[inline(never)]
fn on_this_stack<T>(work: impl FnOnce() -> T) -> T {
    work()
}

/// Like [`uninterrupted`], but None if this thread is inside another such call. That one holds locks, and
/// has called a function that the program replaced with one that calls roctx.
pub fn unless_reentered<T>(work: impl FnOnce() -> T) -> Option<T> {
    uninterrupted(|| {
        let flag = Flag::set(NOT_REENTRANT);
        (flag.to_clear != 0).then(work)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_crosses_the_stacks_and_leaves_no_flag_behind() {
        let panic = || unless_reentered(|| std::panic::resume_unwind(Box::new(())));
        assert!(std::panic::catch_unwind(panic).is_err());
        assert!(!CriticalSection::is_entered());
        assert_eq!(unless_reentered(|| unless_reentered(|| 1)), Some(None));
    }
}
