//! A `dlopen` that hands out our stand-in when a program opens one of AMD's roctx libraries by path.
//!
//! It changes the path and nothing else. It then *jumps* to the real `dlopen`, which tells by its
//! return address whose `RUNPATH`, `$ORIGIN` and namespace apply.

#![no_std]

use core::arch::naked_asm;
use core::ffi::{CStr, c_char, c_int, c_void};
use core::ptr;

#[cfg(preloaded)]
include!("../../companions/src/freestanding.rs");

const RTLD_NEXT: *mut c_void = ptr::without_provenance_mut(usize::MAX);
const R_OK: c_int = 4;

unsafe extern "C" {
    fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
    fn access(path: *const c_char, mode: c_int) -> c_int;
    safe fn __errno_location() -> *mut c_int;
}

/// The stem of each of AMD's libraries, and the soname of the stand-in that is already loaded for it.
const STAND_INS: [(&[u8], &CStr); 2] =
    [(b"libroctx64", c"libroctx64.so.4"), (b"librocprofiler-sdk-roctx", c"librocprofiler-sdk-roctx.so.1")];

/// Returned in `rax` and `rdx`.
#[repr(C)]
struct Route {
    dlopen: *mut c_void,
    path: *const c_char,
}

/// # Safety
/// As for the C library's `dlopen`.
#[unsafe(naked)]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void {
    naked_asm!(
        ".cfi_startproc",
        "push rsi",
        ".cfi_adjust_cfa_offset 8",
        "call {route}",
        "pop rsi",
        ".cfi_adjust_cfa_offset -8",
        "mov rdi, rdx",
        "jmp rax",
        ".cfi_endproc",
        route = sym route,
    )
}

unsafe extern "C" fn route(path: *const c_char) -> Route {
    // SAFETY: `path` is NULL or a C string, as `dlopen` demands, and `errno` is this thread's.
    unsafe {
        let errno = *__errno_location();
        let stand_in = if path.is_null() { None } else { stand_in_for(CStr::from_ptr(path).to_bytes()) };
        // A program that tries one folder after another must still see the wrong ones fail.
        let stand_in = stand_in.filter(|_| access(path, R_OK) == 0);
        let dlopen = dlsym(RTLD_NEXT, c"dlopen".as_ptr());
        *__errno_location() = errno;
        Route { dlopen, path: stand_in.map_or(path, CStr::as_ptr) }
    }
}

fn stand_in_for(path: &[u8]) -> Option<&'static CStr> {
    let slash = path.iter().rposition(|&byte| byte == b'/')?;
    let file = path.get(slash + 1..)?;
    let matches = |stem| file.strip_prefix(stem).is_some_and(is_library_suffix);
    STAND_INS.iter().find(|(stem, _)| matches(*stem)).map(|(_, soname)| *soname)
}

/// `.so` and any version numbers, after the `-1a2b3c4d` with which `auditwheel` renames a library.
fn is_library_suffix(suffix: &[u8]) -> bool {
    let suffix = match suffix.split_first_chunk::<9>() {
        Some(([b'-', hash @ ..], rest)) if hash.iter().all(u8::is_ascii_hexdigit) => rest,
        _ => suffix,
    };
    let is_version = |text: &[u8]| text.iter().all(|&byte| byte == b'.' || byte.is_ascii_digit());
    suffix.strip_prefix(b".so").is_some_and(is_version)
}
