//! The way into `libroctx_rtl.so`. Its `recorder::wrappers` is the other side.

use core::ffi::{c_char, c_void};
use core::mem::transmute;
use core::ptr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};

pub use crate::domain::Domain;
use crate::loader;

const VERSION: u32 = 2;

/// What the tracer knows of a function.
#[repr(C)]
pub struct Declaration {
    /// The tracer's to use.
    pub state: AtomicU64,
    pub domain: Domain,
    pub name: *const c_char,
    pub template: *const c_char,
}

// SAFETY: the strings are static and never change.
unsafe impl Sync for Declaration {}

/// Its functions keep `errno`.
#[repr(C)]
pub struct Recorder {
    version: u32,
    /// A bit for each domain that is on.
    domains: u32,
    begin: unsafe extern "C" fn(&Declaration, *const u8, usize, Option<&u64>) -> u64,
    end: extern "C" fn(u64),
    /// Resumes all threads for true, and pauses them for false. It is there under `--start-paused`.
    switch: Option<extern "C" fn(bool)>,
}

/// Its release store publishes the fields.
static RECORDER: AtomicPtr<Recorder> = AtomicPtr::new(ptr::null_mut());

/// The tracer calls this when it becomes active.
#[unsafe(no_mangle)]
pub extern "C" fn rtl_wrappers_attach(recorder: &'static Recorder) {
    if recorder.version == VERSION {
        RECORDER.store(ptr::from_ref(recorder).cast_mut(), Release);
    }
}

impl Recorder {
    #[inline]
    pub fn get() -> Option<&'static Self> {
        // SAFETY: it is NULL or came from a static reference.
        let attached = || unsafe { RECORDER.load(Acquire).as_ref() };
        attached().or_else(|| {
            wake_tracer();
            attached()
        })
    }

    pub fn is_on(&self, domain: Domain) -> bool {
        self.domains & 1 << domain as u32 != 0
    }

    /// Returns what to give to [`Self::end`], if the calling thread records.
    #[inline]
    pub fn begin(&self, function: &Declaration, words: &[u64], stream: Option<u64>) -> Option<u64> {
        // SAFETY: the pointer and the size are those of `words`.
        let call =
            unsafe { (self.begin)(function, words.as_ptr().cast(), size_of_val(words), stream.as_ref()) };
        (call != 0).then_some(call)
    }

    #[inline]
    pub fn end(&self, call: u64) {
        (self.end)(call);
    }

    /// Returns whether this run obeys the program's profiler switches.
    pub fn switch(&self, resume: bool) -> bool {
        self.switch.map(|switch| switch(resume)).is_some()
    }
}

/// The constructors of the program's libraries, which register their kernels, run before the tracer's.
/// This harmless call makes it start early.
#[cold]
fn wake_tracer() {
    /// Orders nothing.
    static TRIED: AtomicBool = AtomicBool::new(false);
    if TRIED.swap(true, Relaxed) {
        return;
    }
    crate::thread::keeping_errno(|| {
        let version = loader::lookup(loader::RTLD_DEFAULT, c"roctx_version_major")?;
        // SAFETY: every roctx library gives it this signature.
        Some(unsafe { transmute::<*mut c_void, extern "C" fn() -> u32>(version) }())
    });
}
