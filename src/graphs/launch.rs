//! The call of `hipGraphLaunch` that a thread is inside, and the slots of a queue that it is filling.

use std::cell::Cell;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::executables::{self, Executable};
use super::hip::ExecutableHandle;
use super::replay::{Replay, decide};
use super::{Gap, lock};
use crate::recorder::{Decision, catch_panic};

// The cell points into the frame of `run`, while HIP runs below it.
rtl_sys::zeroed_thread_local!(fn with_current: Cell<*const Launch> = "rtl_graph_launch");

/// A call of `hipGraphLaunch` that has not returned.
pub struct Launch {
    /// None if none of its kernels is selected.
    pub replay: Option<Arc<Replay>>,
    /// The slots that it reserved last.
    pub last_slots: Cell<Option<Arc<Slots>>>,
}

/// Neighbouring slots of one queue that a replay has reserved. The atomics order nothing.
pub struct Slots {
    /// The queue's handle.
    pub queue: usize,
    pub start: u64,
    /// The launch moves it on before it releases the packets, and it is read after they are acquired.
    pub end: AtomicU64,
    /// The packets below this index have been placed. Those who place take turns.
    pub placed_until: AtomicU64,
    /// For the packets that are left undecided. It was made in the same launch, before any of them.
    pub decision: Decision,
}

impl Launch {
    /// None unless it has selected kernels and has reserved slots.
    #[inline(always)]
    pub fn with_last_slots<T>(&self, work: impl FnOnce(&Replay, &Slots) -> T) -> Option<T> {
        let (replay, slots) = (self.replay.as_ref()?, self.last_slots.take()?);
        let result = work(replay, &slots);
        self.last_slots.set(Some(slots));
        Some(result)
    }

    /// Whether its last packets went to the queue with this handle, the callback has taken them all, and the order of
    /// the next is known.
    #[inline(always)]
    pub fn is_caught_up(&self, queue: usize) -> bool {
        let is_all_placed = |slots: &Slots| slots.placed_until.load(Relaxed) == slots.end.load(Relaxed);
        self.with_last_slots(
            #[inline(always)]
            |replay, slots| slots.queue == queue && is_all_placed(slots) && replay.is_in_order(),
        ) == Some(true)
    }
}

/// Gives `work` the launch that the calling thread is inside, if any.
#[inline(always)]
pub fn with_launch<T>(work: impl FnOnce(Option<&Launch>) -> T) -> T {
    // SAFETY: `run` resets the pointer before its frame ends, and that frame is above this one.
    work(unsafe { with_current(Cell::get).as_ref() })
}

/// Runs `hip_launch`, which replays the graph `handle` and returns whether it could.
pub(super) fn run(handle: ExecutableHandle, hip_launch: impl FnOnce() -> bool) {
    struct Leave;
    impl Drop for Leave {
        fn drop(&mut self) {
            with_current(|it| it.set(ptr::null()));
        }
    }

    // One of HIP's launch functions may call another.
    if !with_current(Cell::get).is_null() {
        hip_launch();
        return;
    }
    let mut is_unknown = false;
    let replay = catch_panic(None, || {
        let executable = executables::find(handle).unwrap_or_else(|| {
            is_unknown = true;
            executables::add(handle, Executable::default())
        });
        decide(&mut lock(&executable))
    });
    let launch = Launch { replay, last_slots: Cell::new(None) };
    let leave = Leave;
    with_current(|it| it.set(&launch));
    let has_launched = hip_launch();
    drop(leave);
    catch_panic((), || match (is_unknown, has_launched) {
        (true, true) => Gap::UnseenInstantiation.report(),
        (true, false) => executables::remove(handle),
        (false, true) => {}
        (false, false) => executables::change(handle, |executable| executable.replays -= 1),
    });
}
