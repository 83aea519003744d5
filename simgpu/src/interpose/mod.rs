//! The functions of libc and libdrm that this library replaces. A call that does not concern the
//! simulated devices goes on unchanged.
//!
//! Each has the contract of the function whose name it takes. `open` and `ioctl` are variadic in C;
//! on x86-64 their last argument travels in the same register as a declared one.

/// The definition that this library hides, as a function of the given type.
macro_rules! next {
    ($name:literal as $type:ty) => {{
        use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
        // Orders nothing: every thread that looks the name up finds the same address.
        static FOUND: AtomicPtr<libc::c_void> = AtomicPtr::new(std::ptr::null_mut());
        let mut address = FOUND.load(Relaxed);
        if address.is_null() {
            address = libc::dlsym(libc::RTLD_NEXT, $name.as_ptr());
            FOUND.store(address, Relaxed);
        }
        std::mem::transmute::<*mut libc::c_void, $type>(address)
    }};
}

mod directory;
mod drm;
mod files;
mod status;

use std::ffi::{CStr, c_char};

use crate::topology::{self, Entry};

/// # Safety
/// `path` is null or a C string.
unsafe fn simulated(path: *const c_char) -> Option<Entry> {
    if path.is_null() {
        return None;
    }
    // SAFETY: the caller's promise.
    topology::look_up(unsafe { CStr::from_ptr(path) }.to_str().ok()?)
}
