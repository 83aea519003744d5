//! Where the loader, `fork` and `exit` call the library.

use std::ffi::{c_int, c_void};
use std::ptr;

use crate::recorder::{self, catch_panic};
use crate::{inject, markers, sdk};

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = construct;

#[used]
#[unsafe(link_section = ".fini_array")]
static FINALIZER: extern "C" fn() = finalize;

unsafe extern "C" {
    fn __cxa_atexit(
        handler: extern "C" fn(*mut c_void),
        argument: *mut c_void,
        library: *mut c_void,
    ) -> c_int;
}

extern "C" fn construct() {
    if sdk::is_asked_for() {
        markers::expect_sdk();
    }
    catch_panic((), markers::prepare);
    if catch_panic(false, recorder::is_active) {
        // SAFETY: the handler is a function of this library, which is never unloaded.
        unsafe { libc::pthread_atfork(None, None, Some(in_forked_child)) };
    }
}

extern "C" fn in_forked_child() {
    catch_panic((), || {
        recorder::after_fork();
        inject::after_fork();
    });
}

extern "C" fn finalize() {
    if !catch_panic(false, recorder::is_active) {
        return;
    }
    catch_panic((), inject::at_exit);
    // Other libraries' destructors may still close ranges. A handler that is registered now, for no
    // library, runs once they all have.
    // SAFETY: as in `construct`.
    if unsafe { __cxa_atexit(fold, ptr::null_mut(), ptr::null_mut()) } != 0 {
        fold(ptr::null_mut());
    }
}

extern "C" fn fold(_: *mut c_void) {
    catch_panic((), recorder::at_exit);
}
