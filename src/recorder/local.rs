//! Finds the calling thread's state, and ends it with the thread.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::compiler_fence;

use rtl_sys::{CriticalSection, uninterrupted};
use zerocopy::FromZeros;

use super::session::begun;
use super::thread::Thread;
use super::{catch_panic, fork, is_active, session};

/// It has no destructor, so it costs nothing to reach and works until the thread's last instruction.
#[derive(FromZeros)]
pub struct Local {
    /// How many ranges are pushed. It is kept even when the library is idle.
    pub depth: Cell<i32>,
    /// Taken out while it is in use, so that a signal handler which calls roctx cannot reach it.
    thread: Cell<Option<NonNull<Thread>>>,
    has_joined: Cell<bool>,
    /// It forked this process, and has not yet claimed the state that it inherits.
    may_inherit: Cell<bool>,
}

rtl_sys::zeroed_thread_local!(pub fn with_local: Local = "rtl_local");

/// Runs `work` on the calling thread's state. None if the library does not record.
#[inline(always)]
pub fn with_thread<T>(work: impl FnOnce(&mut Thread) -> T) -> Option<T> {
    with_local(|local| local.with_thread(work))
}

impl Local {
    /// If `work` panics, the state is not put back, and this thread's further events count as lost.
    #[inline(always)]
    pub fn with_thread<T>(&self, work: impl FnOnce(&mut Thread) -> T) -> Option<T> {
        let mut thread = self.thread.take().or_else(|| self.join())?;
        // The fences order these stores against a signal handler on this thread.
        compiler_fence(SeqCst);
        // SAFETY: it came from a box that only `end_thread` frees, and nothing else points to it now.
        let result = work(unsafe { thread.as_mut() });
        compiler_fence(SeqCst);
        self.thread.set(Some(thread));
        Some(result)
    }

    #[cold]
    fn join(&self) -> Option<NonNull<Thread>> {
        if !is_active() {
            return None;
        }
        if self.has_joined.get() {
            begun()?.lose_event(0);
            return None;
        }
        if CriticalSection::is_entered() {
            return None;
        }
        uninterrupted(|| self.thread.take().or_else(|| self.begin_thread()))
    }

    fn begin_thread(&self) -> Option<NonNull<Thread>> {
        self.has_joined.set(true);
        // SAFETY: `gettid` has no preconditions.
        let (session, tid) = (session()?, unsafe { libc::syscall(libc::SYS_gettid) } as u32);
        let inherited = self.may_inherit.take().then(|| session.fork_state.take_inherited()).flatten();
        let thread = inherited.unwrap_or_else(|| Box::leak(Box::new(Thread::new(session, tid))).into());
        session.upkeep.thread_began(session);
        if let Some(key) = exit_key() {
            // SAFETY: the key exists. Any value but NULL makes its destructor run.
            unsafe { libc::pthread_setspecific(key, ptr::dangling()) };
        }
        Some(thread)
    }
}

/// A key's destructor runs after those of C++ `thread_local` objects, which may still pop ranges.
fn exit_key() -> Option<libc::pthread_key_t> {
    static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
    *KEY.get_or_init(|| {
        let mut key = 0;
        // SAFETY: `key` is valid to write, and the library is never unloaded.
        (unsafe { libc::pthread_key_create(&mut key, Some(end_thread)) } == 0).then_some(key)
    })
}

extern "C" fn end_thread(_: *mut c_void) {
    let end = |local: &Local| {
        let Some(thread) = local.thread.take() else { return };
        // SAFETY: it came from a box, and was the only pointer to it.
        catch_panic((), || unsafe { Box::from_raw(thread.as_ptr()) }.end());
        local.has_joined.set(false);
    };
    uninterrupted(|| with_local(end));
}

/// Does now what a thread would do once for the process, so that a fork cannot find it half done.
pub(super) fn prepare() {
    exit_key();
    super::clock::Clock::new();
}

pub(super) fn after_fork() {
    with_local(|local| {
        local.may_inherit.set(fork::after_fork(local.thread.take(), local.may_inherit.get()));
        local.has_joined.set(false);
    });
}
