//! The calling thread's state.

use core::arch::{asm, global_asm};
use core::ffi::c_int;

use crate::tracer::Domain;

unsafe extern "C" {
    safe fn __errno_location() -> *mut c_int;
}

/// Runs `work` and puts `errno` back.
#[inline]
pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    let errno = __errno_location();
    // SAFETY: the pointer is valid for as long as the thread lives.
    let before = unsafe { errno.read() };
    let result = work();
    // SAFETY: as above.
    unsafe { errno.write(before) };
    result
}

// Stable Rust has no thread-local variable without the standard library. This is a byte for HIP and
// one for RCCL.
global_asm!(
    ".pushsection .tbss, \"awT\", @nobits",
    ".globl rtl_inside",
    ".hidden rtl_inside",
    "rtl_inside: .zero 2",
    ".popsection",
);

/// Notes whether this thread is inside the library of `domain`, and returns whether it was.
#[inline]
pub fn set_inside(domain: Domain, is_inside: bool) -> bool {
    let flags: *mut bool;
    // SAFETY: the initial-exec model, which holds for a preloaded library, gives this thread's two bytes.
    unsafe {
        asm!(
            "mov {0}, qword ptr [rip + rtl_inside@GOTTPOFF]",
            "add {0}, qword ptr fs:[0]",
            out(reg) flags,
            options(pure, nomem, nostack),
        );
        flags.add(usize::from(domain == Domain::RcclApi)).replace(is_inside)
    }
}
