//! A `dlsym` that hands out a wrapper where the real one finds the wrapped function. This is how
//! Triton, ctypes and `hipGetProcAddress` get theirs.

use core::arch::naked_asm;
use core::ffi::{CStr, c_char, c_void};
use core::sync::atomic::Ordering::Relaxed;

use crate::loader::{self, Dlsym, RTLD_NEXT};
use crate::thread::keeping_errno;

/// Returned in `rax` and `rdx`.
#[repr(C)]
struct Answer {
    wrapper: Option<unsafe extern "C" fn()>,
    otherwise: Dlsym,
}

/// Every other question *jumps* to the real `dlsym`, whose answer depends on its return address.
///
/// # Safety
/// As for the C library's `dlsym`.
#[unsafe(naked)]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    naked_asm!(
        ".cfi_startproc",
        "sub rsp, 24",
        ".cfi_adjust_cfa_offset 24",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "call {answer}",
        "mov rdi, [rsp]",
        "mov rsi, [rsp + 8]",
        "add rsp, 24",
        ".cfi_adjust_cfa_offset -24",
        "test rax, rax",
        "jnz 2f",
        "jmp rdx",
        "2: ret",
        ".cfi_endproc",
        answer = sym answer,
    )
}

unsafe extern "C" fn answer(handle: *mut c_void, name: *const c_char) -> Answer {
    keeping_errno(|| {
        let otherwise = loader::next_dlsym();
        // Whoever asks for the next definition is a wrapper too, and must not be sent back to ours.
        // SAFETY: the arguments are those of a call of `dlsym`.
        let wrapper = (handle != RTLD_NEXT).then(|| unsafe { wrapper(otherwise, handle, name) }).flatten();
        Answer { wrapper, otherwise }
    })
}

unsafe fn wrapper(dlsym: Dlsym, handle: *mut c_void, name: *const c_char) -> Option<unsafe extern "C" fn()> {
    // SAFETY: `dlsym` takes a C string.
    let symbol = unsafe { CStr::from_ptr(name) };
    let function = crate::wrapped().find(|function| function.symbol == symbol)?;
    // SAFETY: this is the program's own question.
    let found = loader::checked(unsafe { dlsym(handle, name) })?;
    let route = function.looked_up;
    if route.real.load(Relaxed).is_null() {
        loader::pin(found);
    }
    // A second function of that name, as from another copy of the library, stays as it is.
    (route.settle(found) == found).then_some(route.stub)
}
