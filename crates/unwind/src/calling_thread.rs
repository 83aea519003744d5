//! The thread that runs this code, as a [`Target`].

use std::arch::asm;
use std::mem::{MaybeUninit, transmute};
use std::ops::Range;
use std::path::PathBuf;
use std::{ptr, slice};

use rtl_journal::{CriticalSection, apart};

use crate::{Interpreter, Memory, Module, Registers, Target, Walker, loader};

const PAGE_BYTES: u64 = 4096;

/// Made once for each thread, and used only on it.
pub struct CallingThread {
    own_stack: Range<u64>,
    /// The part of it that holds frames during this walk.
    in_use: Range<u64>,
    /// The page last found readable during this walk, outside the thread's own stack.
    probed_page: Option<u64>,
}

impl CallingThread {
    /// It allocates and makes system calls, which no walk of the thread's own stack does.
    #[expect(clippy::new_without_default, reason = "it belongs to the calling thread")]
    pub fn new() -> Self {
        let (mut attributes, mut start, mut bytes) = (MaybeUninit::uninit(), ptr::null_mut(), 0);
        // For the main thread, glibc reads a file.
        // SAFETY: the attributes are read and destroyed only if they were filled in.
        let _ = apart(|| unsafe {
            if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
                libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut bytes);
                libc::pthread_attr_destroy(attributes.as_mut_ptr());
            }
        });
        Self { own_stack: start as u64..start as u64 + bytes as u64, in_use: 0..0, probed_page: None }
    }

    /// Walks from here outwards, and leaves out the first frames, which are this library's.
    #[inline(never)]
    pub fn walk(&mut self, walker: &mut Walker) {
        let (ip, sp, bp);
        // SAFETY: it only copies registers. `rbp` comes first, since it may be chosen for an output.
        unsafe {
            asm!("mov {}, rbp", "mov {}, rsp", "lea {}, [rip]", out(reg) bp, out(reg) sp, out(reg) ip,
                options(nomem, nostack, preserves_flags));
        }
        self.in_use = if self.own_stack.contains(&sp) { sp..self.own_stack.end - 7 } else { 0..0 };
        self.probed_page = None;
        walker.walk(self, Registers { ip, sp, bp: Some(bp) }, true);
    }

    /// The stack of a coroutine or signal handler has no known bounds, so the kernel is asked.
    #[cold]
    fn is_readable(&mut self, address: u64) -> bool {
        let page = address & !(PAGE_BYTES - 1);
        if page == 0 || !address.is_multiple_of(8) {
            return false;
        }
        if self.probed_page != Some(page) {
            let _critical = CriticalSection::new();
            // SAFETY: the kernel reads the mask, and only then refuses the operation -1. Nothing changes.
            unsafe { libc::syscall(libc::SYS_rt_sigprocmask, -1, address, 0, 8) };
            let was_read = std::io::Error::last_os_error().raw_os_error() == Some(libc::EINVAL);
            self.probed_page = was_read.then_some(page);
        }
        self.probed_page.is_some()
    }
}

impl Memory for CallingThread {
    #[inline]
    fn bytes(&mut self, address: u64, length: usize) -> Option<&[u8]> {
        // SAFETY: only `python` reads through this, and only this thread's frames and the code objects
        // and strings that they hold. None of those changes or is freed while this thread is here.
        (address >= PAGE_BYTES).then(|| unsafe { slice::from_raw_parts(address as *const u8, length) })
    }
}

impl Target for CallingThread {
    #[inline]
    fn stack_word(&mut self, address: u64) -> Option<u64> {
        let is_mapped = self.in_use.contains(&address) || self.is_readable(address);
        // SAFETY: all eight bytes are mapped.
        is_mapped.then(|| unsafe { (address as *const u64).read_unaligned() })
    }

    #[inline]
    fn module(&mut self, address: u64) -> Option<Module> {
        loader::find(address).map(|(module, _)| module)
    }

    fn path(&mut self, address: u64) -> Option<PathBuf> {
        loader::path(address)
    }

    #[inline]
    fn python_thread(&mut self, interpreter: &Interpreter) -> Option<u64> {
        // SAFETY: it is `PyGILState_GetThisThreadState` in a loaded interpreter, and needs no GIL.
        let state = unsafe { transmute::<u64, extern "C" fn() -> u64>(interpreter.this_thread_state)() };
        (state != 0).then_some(state)
    }

    #[inline]
    fn python_is_alive(&mut self, interpreter: &Interpreter) -> bool {
        // SAFETY: it is `Py_IsFinalizing` in a loaded interpreter, and needs no GIL.
        unsafe { transmute::<u64, extern "C" fn() -> libc::c_int>(interpreter.is_finalizing)() == 0 }
    }
}
