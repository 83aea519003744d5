//! The way of a call from its stub to the real function.

use core::arch::naked_asm;
use core::ffi::c_void;
use core::mem::transmute;
use core::sync::atomic::Ordering::Relaxed;

use crate::arguments::{Shown, Words};
use crate::function::Route;
use crate::loader;
use crate::switches::Switch;
use crate::thread::{keeping_errno, set_inside};
use crate::tracer::{Domain, Recorder};

const REGISTERS: usize = 6;
const HIP_STREAM_PER_THREAD: u64 = 2;
const HIP_ERROR_NOT_FOUND: u64 = 500;
const NCCL_SYSTEM_ERROR: u64 = 2;

/// The stack as [`enter`] lays it out.
#[repr(C)]
struct Frame {
    registers: [u64; REGISTERS],
    alignment: u64,
    return_address: *const c_void,
    /// The arguments after the sixth follow.
    stack: [u64; 0],
}

/// Where a stub jumps, with its [`Route`] in `r11` and the program's arguments in place.
#[unsafe(naked)]
pub unsafe extern "C" fn enter() {
    naked_asm!(
        ".cfi_startproc",
        "sub rsp, 56",
        ".cfi_adjust_cfa_offset 56",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "mov [rsp + 16], rdx",
        "mov [rsp + 24], rcx",
        "mov [rsp + 32], r8",
        "mov [rsp + 40], r9",
        "mov rdi, r11",
        "mov rsi, rsp",
        "call {wrap}",
        "add rsp, 56",
        ".cfi_adjust_cfa_offset -56",
        "ret",
        ".cfi_endproc",
        wrap = sym wrap,
    )
}

unsafe extern "C" fn wrap(route: &Route, frame: *const Frame) -> u64 {
    let function = route.function;
    let mut words = Words::default();
    // SAFETY: `enter` made the frame, and the caller put the other arguments after it.
    let caller = unsafe {
        words[..REGISTERS].copy_from_slice(&(*frame).registers);
        let stack = (&raw const (*frame).stack).cast::<u64>();
        for (index, word) in words.iter_mut().take(function.word_count).skip(REGISTERS).enumerate() {
            *word = stack.add(index).read_volatile(); // Volatile, lest this become a call of memcpy.
        }
        (*frame).return_address
    };

    if function.switch.is_some_and(Switch::apply) {
        return 0;
    }
    let domain = function.declaration.domain;
    let Some(real) = route.real_for(caller) else {
        // Untraced, the loader would have stopped a program that calls what no library defines.
        return if domain == Domain::RcclApi { NCCL_SYSTEM_ERROR } else { HIP_ERROR_NOT_FOUND };
    };
    if function.switch.is_some() {
        // SAFETY: these are the program's arguments for this function.
        return unsafe { forward(real, &words) };
    }
    // HIP and RCCL call some of their own exports, which are not the program's calls.
    let is_nested = set_inside(domain, true);
    // SAFETY: these are the program's arguments for this function.
    let open = if is_nested { None } else { unsafe { begin(route, real, &words) } };
    // SAFETY: as above.
    let result = unsafe { forward(real, &words) };
    if let Some((recorder, call)) = open {
        recorder.end(call);
    }
    set_inside(domain, is_nested);
    result
}

impl Route {
    #[inline]
    fn real_for(&self, caller: *const c_void) -> Option<*mut c_void> {
        let known = self.real.load(Relaxed);
        if !known.is_null() {
            return Some(known);
        }
        Some(self.settle(keeping_errno(|| loader::find(self.function.symbol, caller))?))
    }
}

#[inline]
unsafe fn begin(route: &Route, real: *mut c_void, words: &Words) -> Option<(&'static Recorder, u64)> {
    let (recorder, function) = (Recorder::get()?, route.function);
    if !recorder.is_on(function.declaration.domain) {
        route.entry.store(real, Relaxed);
        return None;
    }
    let mut shown = Shown::default();
    // SAFETY: the caller vouches for the arguments.
    unsafe { shown.take(function.kinds, words, |communicator| route.queries.ask(real, communicator)) };
    let stream = match shown.stream.or(function.on_null_stream.then_some(0)) {
        Some(0) if function.per_thread => Some(HIP_STREAM_PER_THREAD),
        stream => stream,
    };
    Some((recorder, recorder.begin(&function.declaration, shown.words(), stream)?))
}

/// One signature serves all: the caller removes the arguments, so a function ignores those too many.
#[inline]
unsafe fn forward(real: *mut c_void, words: &Words) -> u64 {
    type W = u64;
    type Real = unsafe extern "C" fn(W, W, W, W, W, W, W, W, W, W, W, W, W, W) -> W;
    let [a, b, c, d, e, f, g, h, i, j, k, l, m, n] = *words;
    // SAFETY: every function in the table takes at most this many integer words, and returns one or none.
    unsafe { transmute::<*mut c_void, Real>(real)(a, b, c, d, e, f, g, h, i, j, k, l, m, n) }
}
