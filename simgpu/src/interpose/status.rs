//! `stat` and `access`, with which RCCL and rocprofiler-sdk look at a file before they open it.

use std::ffi::{c_char, c_int};

use super::files::fail;
use super::simulated;
use crate::kfd::Errno;
use crate::topology::Entry;

type Access = unsafe extern "C" fn(*const c_char, c_int) -> c_int;

/// The second name of each pair is the one that programs built before glibc 2.33 call. The loader
/// cannot look that up by name alone, so all of them go on through `fstatat`.
macro_rules! stat_functions {
    ($($name:ident, $old_name:ident: $flags:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(path: *const c_char, status: *mut libc::stat) -> c_int {
            // SAFETY: the arguments are as libc's `stat` wants them.
            unsafe { describe(path, status, $flags) }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $old_name(_version: c_int, path: *const c_char, status: *mut libc::stat) -> c_int {
            // SAFETY: the same, and x86-64 has had only one `struct stat`.
            unsafe { describe(path, status, $flags) }
        }
    )*};
}

stat_functions! {
    stat, __xstat: 0;
    stat64, __xstat64: 0;
    lstat, __lxstat: libc::AT_SYMLINK_NOFOLLOW;
    lstat64, __lxstat64: libc::AT_SYMLINK_NOFOLLOW;
}

/// # Safety
/// `path` is null or a C string, and `status` is writable.
unsafe fn describe(path: *const c_char, status: *mut libc::stat, flags: c_int) -> c_int {
    // SAFETY: the caller's promise; all zeros is a valid `stat`.
    unsafe {
        let mode = match simulated(path) {
            None => return libc::fstatat(libc::AT_FDCWD, path, status, flags),
            Some(Entry::Missing) => return fail(Errno(libc::ENOENT)),
            Some(Entry::Device) => libc::S_IFCHR | 0o666,
            Some(Entry::Folder(_)) => libc::S_IFDIR | 0o555,
            Some(Entry::Text(_)) => libc::S_IFREG | 0o444,
        };
        status.write_bytes(0, 1);
        (*status).st_mode = mode;
        (*status).st_nlink = 1;
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn access(path: *const c_char, mode: c_int) -> c_int {
    // SAFETY: the arguments are as libc's `access` wants them.
    unsafe {
        match simulated(path) {
            None => next!(c"access" as Access)(path, mode),
            Some(Entry::Missing) => fail(Errno(libc::ENOENT)),
            Some(_) => 0,
        }
    }
}
