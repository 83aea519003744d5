//! Opening the device and sysfs files, and the device's `ioctl`.

use std::ffi::{c_char, c_int, c_uint, c_ulong, c_void};
use std::io;
use std::os::fd::{IntoRawFd, OwnedFd};
use std::os::unix::fs::FileExt;

use libc::FILE;

use super::simulated;
use crate::kfd::{self, Driver, Errno};
use crate::knobs::KNOBS;
use crate::topology::Entry;

// Cancelling a thread unwinds it through these, hence `C-unwind`.
type Open = unsafe extern "C-unwind" fn(*const c_char, c_int, ...) -> c_int;
type Fopen = unsafe extern "C-unwind" fn(*const c_char, *const c_char) -> *mut FILE;
type Ioctl = unsafe extern "C" fn(c_int, c_ulong, ...) -> c_int;

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn open(path: *const c_char, flags: c_int, mode: c_uint) -> c_int {
    // SAFETY: the arguments are as libc's `open` wants them.
    unsafe {
        match simulated(path) {
            Some(entry) => descriptor_for(entry),
            None => next!(c"open" as Open)(path, flags, mode),
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn open64(path: *const c_char, flags: c_int, mode: c_uint) -> c_int {
    // SAFETY: the two names are one function on 64-bit Linux.
    unsafe { open(path, flags, mode) }
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn fopen(path: *const c_char, mode: *const c_char) -> *mut FILE {
    // SAFETY: the arguments are as libc's `fopen` wants them, and the descriptor is a new one.
    unsafe {
        match simulated(path).map(descriptor_for) {
            Some(-1) => std::ptr::null_mut(),
            Some(fd) => libc::fdopen(fd, c"r".as_ptr()),
            None => next!(c"fopen" as Fopen)(path, mode),
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn fopen64(path: *const c_char, mode: *const c_char) -> *mut FILE {
    // SAFETY: the two names are one function on 64-bit Linux.
    unsafe { fopen(path, mode) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(fd: c_int, request: c_ulong, args: *mut c_void) -> c_int {
    // The rest of a request encodes the size of its arguments, which differs between releases.
    let [number, family, ..] = request.to_le_bytes();
    let Some(driver) = (family == b'K').then(|| Driver::behind(fd)).flatten() else {
        // SAFETY: the arguments are the caller's own.
        return unsafe { next!(c"ioctl" as Ioctl)(fd, request, args) };
    };
    // SAFETY: the runtime passes the arguments that the real driver would read.
    let result = unsafe { driver.ioctl(number, args) };
    if KNOBS.debug {
        let status = result.err().map_or(0, |Errno(code)| -code);
        eprintln!("simgpu: ioctl {number:#04x} = {status}");
    }
    result.map_or_else(fail, |()| 0)
}

fn descriptor_for(entry: Entry) -> c_int {
    let opened = match entry {
        Entry::Device => Driver::open(),
        Entry::Text(text) => file_holding(&text),
        Entry::Folder(_) => return fail(Errno(libc::EISDIR)),
        Entry::Missing => return fail(Errno(libc::ENOENT)),
    };
    opened.map_or_else(|error| fail(error.into()), IntoRawFd::into_raw_fd)
}

/// A real descriptor, because C++ streams read around `FILE`.
fn file_holding(text: &str) -> io::Result<OwnedFd> {
    let file = kfd::memfd(c"simgpu-sysfs")?;
    file.write_all_at(text.as_bytes(), 0)?;
    Ok(file.into())
}

pub fn fail(Errno(code): Errno) -> c_int {
    // SAFETY: the location is this thread's `errno`.
    unsafe { *libc::__errno_location() = code };
    -1
}
