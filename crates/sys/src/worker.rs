//! A background thread that a roctx call can start, even in a signal handler.

use std::ffi::{CStr, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::time::Duration;

use crate::call::{futex_wait, futex_wake};
use crate::signals::BlockedSignals;
use crate::stack::Stack;
use crate::thread::{self, Table};
use crate::{Event, Lock, syscall, uninterrupted};

const STOPPED: u32 = 0;
const RUNNING: u32 = 1;
const WOKEN: u32 = 2;

/// Stands where the C library keeps a thread's state. Code with a stack protector reads a word of it.
static NO_STORAGE: [u64; 512] = [0; 512];

/// At most one thread, which is started when there is work and may stop when there is none. It has an empty
/// descriptor table of its own, takes no signal, and keeps no process alive.
#[derive(Default)]
pub struct Worker {
    /// Acquire and release: the thread sees what was done before it was woken.
    state: AtomicU32,
    id: AtomicU32,
    stack: Lock<Option<Stack>>,
    has_detached: Event,
}

/// What a new thread takes from its starter's stack.
struct Start<'s, C: 'static> {
    worker: &'static Worker,
    name: &'static CStr,
    table: Table,
    body: fn(&'static C),
    context: &'static C,
    detached: &'s mut io::Result<()>,
}

impl Worker {
    /// Wakes the thread, or starts one that runs `body(context)`. That returns once [`Self::try_stop`] agrees.
    ///
    /// # Safety
    /// The thread has no thread-local storage. So `body` does not panic, calls nothing in the C library but
    /// `memcpy` and its like, and allocates only if [`Heap`](crate::Heap) is the allocator. Of this crate it may
    /// use all but the functions that run a closure, and `CriticalSection`.
    pub unsafe fn wake<C: Sync>(
        &'static self,
        name: &'static CStr,
        body: fn(&'static C),
        context: &'static C,
    ) -> io::Result<()> {
        uninterrupted(|| {
            let mut stack = self.stack.lock();
            if self.state.swap(WOKEN, AcqRel) != STOPPED {
                futex_wake(&self.state);
                return Ok(());
            }
            thread::join(&self.id);
            let (table, mut detached, _blocked) = (Table::best(), Ok(()), BlockedSignals::all());
            let mut start = Start { worker: self, name, table, body, context, detached: &mut detached };
            let entry = (enter::<C> as _, (&raw mut start).cast());
            let started = stack.take().map_or_else(|| Stack::new(256 << 10), Ok).and_then(|new| {
                // SAFETY: the last thread has left the stack, and `start` is kept until the new one has read it.
                unsafe {
                    thread::start(stack.insert(new), table, Some(NO_STORAGE.as_ptr().cast()), &self.id, entry)
                }
            });
            let result = started.map(|_| self.has_detached.wait()).and(detached);
            result.inspect_err(|_| _ = self.state.swap(STOPPED, AcqRel))
        })
    }

    /// On the thread: waits to be woken, and returns whether it was.
    pub fn wait(&self, timeout: Duration) -> bool {
        if self.state.load(Acquire) == RUNNING {
            futex_wait(&self.state, RUNNING, Some(timeout));
        }
        self.state.swap(RUNNING, AcqRel) == WOKEN
    }

    /// On the thread: false if it has been woken since it last waited, and must go on.
    pub fn try_stop(&self) -> bool {
        self.state.compare_exchange(RUNNING, STOPPED, AcqRel, Acquire).is_ok()
    }
}

extern "C" fn enter<C: 'static>(start: *mut c_void) {
    // SAFETY: it is a `Start`, which `wake` keeps and leaves alone until the signal below.
    let Start { worker, name, table, body, context, detached } = unsafe { start.cast::<Start<C>>().read() };
    // SAFETY: the name is a C string.
    let _ = unsafe { syscall(libc::SYS_prctl, [libc::PR_SET_NAME as usize, name.as_ptr() as usize]) };
    *detached = table.detach(0);
    let may_run = detached.is_ok();
    worker.has_detached.signal();
    if may_run {
        body(context);
    }
}

/// On a worker: gives up root if the process has. `setuid` changes only the threads that the C library knows.
pub fn follow_credentials() {
    let mut process = MaybeUninit::<libc::stat>::zeroed();
    // SAFETY: the buffer is of the call's type, zeros are a valid value of it, and the rest take numbers.
    unsafe {
        if syscall(libc::SYS_geteuid, []).is_ok_and(|user| user == 0)
            && syscall(libc::SYS_stat, [c"/proc/self/".as_ptr() as usize, process.as_mut_ptr() as usize])
                .is_ok()
            && let libc::stat { st_uid: user @ 1.., st_gid: group, .. } = process.assume_init()
        {
            let _ = syscall(libc::SYS_setgroups, [0, 0]);
            let _ = syscall(libc::SYS_setresgid, [group as usize; 3]);
            let _ = syscall(libc::SYS_setresuid, [user as usize; 3]);
        }
    }
}
