//! The native half of `python/roctx`, which loads it with `ctypes`. Its interface is private.
//!
//! It is not an extension module, and knows the layout of no Python object, so one build serves every
//! version of CPython.

// Linking the unwinder in keeps the system's `libgcc_s` out of the process, where it would take the place of a
// newer one that an extension brings along.
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle,+whole-archive")]
unsafe extern "C" {}

mod backward;
mod block;
mod builtins;
mod creators;
mod interpreter;
mod torch;

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::transmute_copy;
use std::sync::OnceLock;

/// Looked up by handle: had they been linked, AMD's would win in a process that loaded those first.
struct Markers {
    mark: unsafe extern "C" fn(*const c_char),
    push: unsafe extern "C" fn(*const c_char) -> c_int,
    pop: extern "C" fn() -> c_int,
    start: unsafe extern "C" fn(*const c_char) -> u64,
    stop: extern "C" fn(u64),
}

static MARKERS: OnceLock<Markers> = OnceLock::new();

/// Takes the markers from `tracer`, and returns whether it has them all. Call this first.
///
/// # Safety
/// `tracer` is a `dlopen` handle of `libroctx_rtl.so`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtl_python_attach(tracer: *mut c_void) -> bool {
    // SAFETY: these are the types in `roctx.h`.
    let find = || unsafe {
        Some(Markers {
            mark: function(tracer, c"roctxMarkA")?,
            push: function(tracer, c"roctxRangePushA")?,
            pop: function(tracer, c"roctxRangePop")?,
            start: function(tracer, c"roctxRangeStartA")?,
            stop: function(tracer, c"roctxRangeStop")?,
        })
    };
    find().map(|markers| MARKERS.get_or_init(|| markers)).is_some()
}

fn markers() -> &'static Markers {
    MARKERS.get().expect("the package attaches the tracer first")
}

/// # Safety
/// `library` is a `dlopen` handle, and `F` is the type of a pointer to its function `name`.
unsafe fn function<F>(library: *mut c_void, name: &CStr) -> Option<F> {
    // SAFETY: the caller's promise.
    unsafe {
        let address = libc::dlsym(library, name.as_ptr());
        (!address.is_null()).then(|| transmute_copy(&address))
    }
}
