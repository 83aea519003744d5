//! Keeps our system calls from showing in the program.

use std::cell::Cell;
use std::ffi::c_int;
use std::marker::PhantomData;

const PTHREAD_CANCEL_DISABLE: c_int = 1;

unsafe extern "C" {
    fn pthread_setcancelstate(state: c_int, previous: *mut c_int) -> c_int;
}

thread_local! {
    static IS_ENTERED: Cell<bool> = const { Cell::new(false) };
}

/// While it lives, the thread cannot be cancelled, which would unwind through our locks. When it is
/// dropped, `errno` is what it was. Make one wherever a program's thread makes a system call for us.
pub struct CriticalSection {
    errno: c_int,
    cancel_state: c_int,
    was_entered: bool,
    _same_thread: PhantomData<*const ()>,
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
        Self { errno, cancel_state, was_entered: IS_ENTERED.replace(true), _same_thread: PhantomData }
    }

    /// Whether this thread is at work for us. A roctx call then comes from a signal handler, or from
    /// the program's own `malloc` or `read`, which we have called.
    pub fn is_entered() -> bool {
        IS_ENTERED.get()
    }
}

impl Drop for CriticalSection {
    fn drop(&mut self) {
        IS_ENTERED.set(self.was_entered);
        // SAFETY: as in `new`, on the same thread.
        unsafe {
            pthread_setcancelstate(self.cancel_state, &mut 0);
            *libc::__errno_location() = self.errno;
        }
    }
}
