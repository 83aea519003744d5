//! Threads that the C library does not know of. Starting one calls no `malloc` and takes no lock.

use std::arch::naked_asm;
use std::ffi::{c_int, c_void};
use std::io;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Acquire;

use crate::call::{check, futex_wait};
use crate::stack::{Entry, Stack};
use crate::{Descriptor, syscall};

/// How a new thread comes by a descriptor table of its own.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Table {
    /// It shares the program's, until it swaps that for an empty one. No file of the program's is touched.
    Unshared,
    /// It starts with a copy: before Linux 5.9, and where a sandbox refuses `close_range`.
    Copied,
}

impl Table {
    pub fn best() -> Self {
        // SAFETY: no descriptor has this number.
        let probe = unsafe { syscall(libc::SYS_close_range, [u32::MAX as usize, u32::MAX as usize, 0]) };
        if probe.is_ok() { Self::Unshared } else { Self::Copied }
    }

    /// On the new thread: leaves the program's table, and keeps only copies of the descriptors below `first`.
    pub fn detach(self, first: c_int) -> io::Result<()> {
        if self == Self::Unshared {
            let flags = libc::CLOSE_RANGE_UNSHARE as usize;
            // SAFETY: with this flag the program's own table stays as it is.
            return unsafe { syscall(libc::SYS_close_range, [first as usize, u32::MAX as usize, flags]) }
                .map(drop);
        }
        // SAFETY: the table is this thread's own copy.
        let close = |number: c_int| _ = unsafe { syscall(libc::SYS_close, [number as usize]) };
        // The table may be full, and the listing needs a place.
        close(first);
        if let Ok(listing) = Descriptor::open(None, c"/proc/thread-self/fd", libc::O_DIRECTORY) {
            let is_unwanted = |&number: &c_int| number >= first && number != listing.number();
            listing.for_each_name(|name| {
                name.to_str().ok().and_then(|it| it.parse().ok()).filter(is_unwanted).map(close);
            })?;
        }
        Ok(())
    }
}

/// Starts a thread that calls `entry(argument)` and ends. `id` holds its id until then. It gets the caller's
/// signal mask, and the caller's thread-local storage unless `storage` is given.
///
/// # Safety
/// The stack, the argument, the storage and `id` are the thread's until [`join`] returns. All signals are blocked.
pub(crate) unsafe fn start(
    stack: &Stack,
    table: Table,
    storage: Option<*const c_void>,
    id: &AtomicU32,
    (entry, argument): (Entry, *mut c_void),
) -> io::Result<u32> {
    let thread =
        libc::CLONE_VM | libc::CLONE_FS | libc::CLONE_SIGHAND | libc::CLONE_THREAD | libc::CLONE_SYSVSEM;
    let flags = thread
        | libc::CLONE_PARENT_SETTID
        | libc::CLONE_CHILD_CLEARTID
        | if table == Table::Unshared { libc::CLONE_FILES } else { 0 }
        | storage.map_or(0, |_| libc::CLONE_SETTLS);
    let storage = storage.unwrap_or(std::ptr::null());
    // SAFETY: the caller's promise.
    check(unsafe { clone(flags as usize, stack.top(), id.as_ptr(), storage, entry, argument) })
        .map(|id| id as u32)
}

/// Waits until the thread has left its stack. Acquire: all that it wrote is then seen.
pub(crate) fn join(id: &AtomicU32) {
    while let running @ 1.. = id.load(Acquire) {
        futex_wait(id, running, None);
    }
}

/// Not the C library's, which ThreadSanitizer takes for a fork.
#[unsafe(naked)]
unsafe extern "C" fn clone(
    flags: usize,
    top: *mut u8,
    id: *mut u32,
    storage: *const c_void,
    entry: Entry,
    argument: *mut c_void,
) -> isize {
    naked_asm!(
        ".cfi_startproc",
        "sub rsi, 16",
        "mov [rsi], r8",
        "mov [rsi + 8], r9",
        "mov r10, rdx",
        "mov r8, rcx",
        "mov eax, {clone}",
        "syscall",
        "test rax, rax",
        "jz 2f",
        "ret",
        // The new thread, whose backtraces end here.
        "2:",
        ".cfi_undefined rip",
        "xor ebp, ebp",
        "pop rax",
        "pop rdi",
        "call rax",
        "xor edi, edi",
        "mov eax, {exit}",
        "syscall",
        ".cfi_endproc",
        clone = const libc::SYS_clone,
        exit = const libc::SYS_exit,
    )
}
