//! System calls without the C library, so without `errno`, cancellation or anyone's wrappers.

use std::arch::asm;
use std::borrow::Cow;
use std::ffi::{c_int, c_long};
use std::io;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicU32;
use std::time::Duration;

/// # Safety
/// The arguments are what the system call wants, and what it does breaks nothing that Rust relies on.
pub unsafe fn syscall<const N: usize>(number: c_long, arguments: [usize; N]) -> io::Result<usize> {
    let argument = |index: usize| if index < N { arguments[index] } else { 0 };
    let result: isize;
    // SAFETY: the caller's promise. These are the registers of the kernel's convention.
    unsafe {
        asm!(
            "syscall",
            inlateout("rax") number => result,
            in("rdi") argument(0), in("rsi") argument(1), in("rdx") argument(2),
            in("r10") argument(3), in("r8") argument(4), in("r9") argument(5),
            lateout("rcx") _, lateout("r11") _,
            options(nostack),
        );
    }
    check(result)
}

pub(crate) fn check(result: isize) -> io::Result<usize> {
    usize::try_from(result).map_err(|_| io::Error::from_raw_os_error(-result as i32))
}

/// Maps memory that can be read and written, wherever the kernel likes.
pub fn map(bytes: usize, flags: c_int, descriptor: c_int, offset: u64) -> io::Result<NonNull<u8>> {
    let (access, flags) =
        ((libc::PROT_READ | libc::PROT_WRITE) as usize, (flags & !libc::MAP_FIXED) as usize);
    // SAFETY: without MAP_FIXED nothing is replaced.
    let start =
        unsafe { syscall(libc::SYS_mmap, [0, bytes, access, flags, descriptor as usize, offset as usize]) }?;
    NonNull::new(ptr::with_exposed_provenance_mut(start)).ok_or(io::ErrorKind::OutOfMemory.into())
}

/// # Safety
/// The memory came from [`map`], and nothing uses it any more.
pub unsafe fn unmap(start: NonNull<u8>, bytes: usize) {
    // SAFETY: the caller's promise.
    let _ = unsafe { syscall(libc::SYS_munmap, [start.as_ptr() as usize, bytes]) };
}

/// `CLOCK_MONOTONIC`, for a [`Worker`](crate::Worker).
pub fn monotonic() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid to write.
    let _ =
        unsafe { syscall(libc::SYS_clock_gettime, [libc::CLOCK_MONOTONIC as usize, &raw mut time as usize]) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Sleeps if `word` holds `value`. It may return early. The futex is not a private one, since the kernel's
/// wake-up at the end of a thread is not.
pub(crate) fn futex_wait(word: &AtomicU32, value: u32, timeout: Option<Duration>) {
    let time =
        timeout.map(|it| libc::timespec { tv_sec: it.as_secs() as i64, tv_nsec: it.subsec_nanos().into() });
    let time = time.as_ref().map_or(0, |time| ptr::from_ref(time) as usize);
    // SAFETY: the word and the time are valid to read.
    let _ = unsafe {
        syscall(libc::SYS_futex, [word.as_ptr() as usize, libc::FUTEX_WAIT as usize, value as usize, time])
    };
}

pub(crate) fn futex_wake(word: &AtomicU32) {
    // SAFETY: the word is only named.
    let _ = unsafe { syscall(libc::SYS_futex, [word.as_ptr() as usize, libc::FUTEX_WAKE as usize, 1]) };
}

/// An error in words. Printing it would call `strerror`, which locks and allocates to translate.
pub fn describe(error: &io::Error) -> Cow<'static, str> {
    let Some(number) = error.raw_os_error() else { return error.to_string().into() };
    Cow::Borrowed(match number {
        libc::EACCES => "Permission denied",
        libc::EAGAIN => "Too many threads",
        libc::EDQUOT => "Disk quota exceeded",
        libc::EFBIG => "File too large",
        libc::EIO => "Input/output error",
        libc::EMFILE | libc::ENFILE => "Too many open files",
        libc::ENOENT => "No such file or directory",
        libc::ENOSPC => "No space left on device",
        libc::EROFS => "Read-only file system",
        _ => return format!("{} (os error {number})", error.kind()).into(),
    })
}
