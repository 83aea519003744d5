//! Questions to the dynamic loader. None loads a library, or leaves an error for the program's `dlerror`.

use std::ffi::{CStr, CString, c_void};
use std::mem;

pub fn symbol(scope: *mut c_void, name: &CStr) -> Option<*mut c_void> {
    // SAFETY: the callers pass an open handle or one of the loader's constants.
    checked(unsafe { libc::dlsym(scope, name.as_ptr()) })
}

/// A symbol of this library or its dependencies, if it is loaded. The library then stays loaded.
pub fn symbol_of(library: &CStr, name: &CStr) -> Option<*mut c_void> {
    // SAFETY: with RTLD_NOLOAD no code runs.
    symbol(checked(unsafe { libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) })?, name)
}

/// The path of the library that holds the address.
pub fn file_of(address: *const c_void) -> Option<CString> {
    // SAFETY: zeroes are a valid `Dl_info`, `dladdr` takes any address, and the name is a C string.
    unsafe {
        let mut info: libc::Dl_info = mem::zeroed();
        let is_found = libc::dladdr(address, &mut info) != 0 && !info.dli_fname.is_null();
        is_found.then(|| CStr::from_ptr(info.dli_fname).into())
    }
}

/// Whether the address lies in a library whose file name starts with `stem`.
pub fn is_in(address: *const c_void, stem: &str) -> bool {
    file_of(address).is_some_and(|path| {
        path.to_bytes().rsplit(|&byte| byte == b'/').next().is_some_and(|it| it.starts_with(stem.as_bytes()))
    })
}

fn checked(result: *mut c_void) -> Option<*mut c_void> {
    if result.is_null() {
        // SAFETY: it has no preconditions.
        unsafe { libc::dlerror() };
    }
    (!result.is_null()).then_some(result)
}
