//! Stacks of our own, so that slow paths need next to nothing of the program's.

use std::arch::naked_asm;
use std::ffi::c_void;
use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::{map, syscall, unmap};

const USUAL_BYTES: usize = 1 << 20;
const GUARD_BYTES: usize = 16 << 10;

/// Stacks of the usual size that are not in use. Release and acquire: a user comes after the last.
static IDLE: [AtomicPtr<u8>; 16] = [const { AtomicPtr::new(ptr::null_mut()) }; 16];

pub(crate) type Entry = extern "C" fn(*mut c_void);

pub(crate) struct Stack {
    start: NonNull<u8>,
    bytes: usize,
}

// SAFETY: it owns the memory.
unsafe impl Send for Stack {}

impl Stack {
    pub fn usual() -> io::Result<Self> {
        let idle = IDLE.iter().find_map(|slot| NonNull::new(slot.swap(ptr::null_mut(), Acquire)));
        idle.map_or_else(|| Self::new(USUAL_BYTES), |start| Ok(Self { start, bytes: USUAL_BYTES }))
    }

    pub fn new(bytes: usize) -> io::Result<Self> {
        let start = map(bytes, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_STACK, -1, 0)?;
        // SAFETY: the pages are the new mapping's first.
        let _ = unsafe {
            syscall(libc::SYS_mprotect, [start.as_ptr() as usize, GUARD_BYTES, libc::PROT_NONE as usize])
        };
        Ok(Self { start, bytes })
    }

    pub fn top(&self) -> *mut u8 {
        self.start.as_ptr().wrapping_add(self.bytes)
    }

    /// Runs `work` on this stack. No signal handler may run meanwhile: it would not know the stack.
    pub fn run<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let mut task = Task::new(work);
        let (entry, argument) = task.entry();
        // SAFETY: the stack is unused, and the entry neither unwinds nor outlasts the task.
        unsafe { call_on(argument, entry, self.top()) };
        task.result().expect("the task ran")
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        let keep = |slot: &AtomicPtr<u8>| {
            slot.compare_exchange(ptr::null_mut(), self.start.as_ptr(), Release, Relaxed).is_ok()
        };
        if self.bytes != USUAL_BYTES || !IDLE.iter().any(keep) {
            // SAFETY: this is the whole mapping, and nothing runs on it.
            unsafe { unmap(self.start, self.bytes) };
        }
    }
}

/// A closure that can be called through a C function, with its result or its panic.
pub(crate) struct Task<F, T> {
    work: Option<F>,
    outcome: Option<std::thread::Result<T>>,
}

impl<F: FnOnce() -> T, T> Task<F, T> {
    pub fn new(work: F) -> Self {
        Self { work: Some(work), outcome: None }
    }

    pub fn entry(&mut self) -> (Entry, *mut c_void) {
        (Self::enter, ptr::from_mut(self).cast())
    }

    extern "C" fn enter(task: *mut c_void) {
        // SAFETY: it came from `entry`, whose caller waits without touching it.
        let task = unsafe { &mut *task.cast::<Self>() };
        task.outcome = task.work.take().map(|work| panic::catch_unwind(AssertUnwindSafe(work)));
    }

    /// None if it has not run. If it panicked, the panic goes on from here.
    pub fn result(self) -> Option<T> {
        self.outcome.map(|outcome| outcome.unwrap_or_else(|panic| panic::resume_unwind(panic)))
    }
}

/// Calls `entry(argument)` with the stack pointer at `top`. The frame lets a debugger walk back.
#[unsafe(naked)]
unsafe extern "C" fn call_on(argument: *mut c_void, entry: Entry, top: *mut u8) {
    naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "mov rsp, rdx",
        "call rsi",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    )
}
