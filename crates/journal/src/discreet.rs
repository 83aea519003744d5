//! Keeps our system calls from showing in the program.

use std::ffi::c_int;
use std::marker::PhantomData;

const PTHREAD_CANCEL_DISABLE: c_int = 1;

unsafe extern "C" {
    fn pthread_setcancelstate(state: c_int, previous: *mut c_int) -> c_int;
}

/// While it lives, the thread cannot be cancelled, which would unwind through our locks. When it is
/// dropped, `errno` is what it was. Make one wherever a program's thread makes a system call for us.
pub struct Discreet {
    errno: c_int,
    cancel_state: c_int,
    _same_thread: PhantomData<*const ()>,
}

impl Discreet {
    #[must_use]
    #[expect(clippy::new_without_default, reason = "it has an effect")]
    pub fn new() -> Self {
        let mut cancel_state = 0;
        // SAFETY: both pointers are valid for this thread.
        let errno = unsafe {
            pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut cancel_state);
            *libc::__errno_location()
        };
        Self { errno, cancel_state, _same_thread: PhantomData }
    }
}

impl Drop for Discreet {
    fn drop(&mut self) {
        // SAFETY: as in `new`, on the same thread.
        unsafe {
            pthread_setcancelstate(self.cancel_state, &mut 0);
            *libc::__errno_location() = self.errno;
        }
    }
}
