//! All the intercepted queues: attaching to one, finding it by its handle, and letting go of it.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize, Ordering::Relaxed};

use rtl_journal::record;

use super::backpressure::Backpressure;
use super::decisions::Decisions;
use super::directory::{Directory, Entry};
use super::dispatch::Dispatcher;
use super::replays::Replays;
use super::{CallbackOnly, Queue};
use crate::inject::context::Context;
use crate::inject::hsa::staging::CxxHeap;
use crate::inject::hsa::types::{InterceptHandler, RawQueue, SUCCESS};
use crate::inject::hsa::{Agent, NEXT, Ring, Signal, slots};
use crate::inject::ids::QUEUE_IDS;
use crate::inject::lock::{Lock, SharedLock};
use crate::inject::profiler::Profiler;
use crate::inject::signals::{self, OnQueue, ProgramSignals, Progress, Scan};
use crate::inject::symbols::Symbols;

/// The driver gives a process at most 1,024 queues on a GPU, and programs use a few.
const ENTRIES: usize = 16384;

/// By the handles of both a queue and its doorbell. Points into the list of [`Queues`], and is changed
/// under its lock.
static BY_HANDLE: Directory<Queue, ENTRIES> = Directory(
    [const { Entry { key: AtomicUsize::new(0), value: AtomicPtr::new(ptr::null_mut()) } }; ENTRIES],
);

/// Some queue has been short of room. Until then no doorbell needs a look. Orders nothing: the thread that
/// must wait at its doorbell has set it itself.
static WATCHES_DOORBELLS: AtomicBool = AtomicBool::new(false);

pub(super) fn watch_doorbells() {
    WATCHES_DOORBELLS.store(true, Relaxed);
}

impl Queue {
    #[inline]
    pub fn any_was_short_of_room() -> bool {
        WATCHES_DOORBELLS.load(Relaxed)
    }

    /// The queue whose doorbell this is, if it may lack room.
    ///
    /// # Safety
    /// As for [`Self::find`].
    #[inline]
    pub unsafe fn short_of_room<'a>(doorbell: Signal) -> Option<&'a Self> {
        let queue = Self::any_was_short_of_room().then(|| BY_HANDLE.get(doorbell.0 as usize))??;
        // SAFETY: an entry is removed only when its queue is destroyed.
        Some(unsafe { &*queue })
    }

    /// # Safety
    /// The queue is not destroyed while the result is used.
    #[inline]
    pub unsafe fn find<'a>(handle: *mut RawQueue) -> Option<&'a Self> {
        // SAFETY: an entry is removed only when its queue is destroyed.
        BY_HANDLE.get(handle.addr()).map(|queue| unsafe { &*queue })
    }
}

fn keys(ring: Ring) -> [usize; 2] {
    [ring.handle().addr(), ring.doorbell().0 as usize]
}

pub struct Queues {
    context: &'static Context,
    symbols: &'static Symbols,
    program_signals: &'static ProgramSignals,
    profiler: Option<&'static Profiler>,
    all: SharedLock<Vec<Arc<Queue>>>,
    /// For the releases that may overrun their staging buffer.
    cxx_heap: Option<CxxHeap>,
}

impl Queues {
    pub fn new(
        context: &'static Context,
        symbols: &'static Symbols,
        program_signals: &'static ProgramSignals,
        profiler: Option<&'static Profiler>,
    ) -> Self {
        let may_overrun = NEXT.is_rocm_6_4_or_later() && NEXT.find(slots::hsa_amd_queue_create).is_none();
        Self {
            context,
            symbols,
            program_signals,
            profiler,
            all: SharedLock::default(),
            cxx_heap: may_overrun.then(CxxHeap::find),
        }
    }

    fn new_queue(&self, id: u32, agent: Agent, ring: Ring) -> Queue {
        let Self { context, symbols, program_signals, .. } = *self;
        let entrance = self.profiler.and_then(|profiler| profiler.entrance(agent, id));
        let on_queue = OnQueue { id, agent, gate: entrance.as_ref().map(|entrance| entrance.gate) };
        let (launch_side, harvest_side) = signals::pool(context, program_signals, on_queue);
        let dispatcher = Dispatcher::new(context, symbols, launch_side, entrance);
        Queue {
            id,
            ring,
            context,
            program_signals,
            decisions: Decisions::new(ring.size()),
            replays: Replays::new(symbols),
            has_shortcuts: dispatcher.is_usual && context.moved_signals.is_none(),
            backpressure: Backpressure::new(context, ring, dispatcher.packets_per_dispatch()),
            dispatcher: CallbackOnly(Some(dispatcher).into()),
            harvest_side: Lock::new(Some(harvest_side)),
            sent: AtomicU64::new(0),
            ended: AtomicU64::new(0),
        }
    }

    /// Starts to trace a new queue: the runtime will show its packets to `callback`, with a pointer to
    /// its [`Queue`]. False if the runtime does not intercept it.
    ///
    /// # Safety
    /// Nobody has used the queue yet, and [`Self::detach`] is called before it is destroyed.
    pub unsafe fn attach(&self, agent: Agent, gpu: u32, ring: Ring, callback: InterceptHandler) -> bool {
        let mut all = self.all.write();
        let queue = Arc::new(self.new_queue(QUEUE_IDS.peek(), agent, ring));
        let state = Arc::as_ptr(&queue);
        let register = NEXT.get(slots::hsa_amd_queue_intercept_register);
        // SAFETY: the state lives until the queue is destroyed, or for ever.
        if unsafe { register(ring.handle(), callback, state.cast_mut().cast()) } != SUCCESS {
            return false;
        }
        all.push(Arc::clone(&queue));
        let declaration = record::Queue { address: ring.base_address(), id: QUEUE_IDS.next(), gpu };
        self.context.session.journal.declare(0, &declaration, &[]);
        // SAFETY: the queue exists, and is intercepted.
        unsafe {
            NEXT.get(slots::hsa_amd_profiling_set_profiler_enabled)(ring.handle(), 1);
            if self.cxx_heap.is_some_and(|heap| !heap.enlarge_staging(ring)) {
                self.context.warn_once(
                    "this build of ROCm 7 is unknown, and may crash if more than 256 packets wait at the end of \
                     a traced queue's ring; ROCm 7.13 and later do not",
                );
            }
            if self.context.is_rocm_5 {
                match ring.hardware_in_rocm_5() {
                    Some(hardware) => queue.backpressure.hardware.set(hardware),
                    None => {
                        self.context.warn_once("this build of ROCm 5 may abort when a traced queue is full")
                    }
                }
            }
        }
        if !keys(ring).into_iter().all(|key| BY_HANDLE.insert(key, state)) {
            self.context.warn_once("there are too many queues to tell which thread launched each kernel");
        }
        true
    }

    /// The queue is about to be destroyed. Its state must be kept until then.
    pub fn detach(&self, handle: *mut RawQueue) -> Option<Arc<Queue>> {
        let mut all = self.all.write();
        let place = all.iter().position(|queue| queue.ring.handle() == handle)?;
        keys(all[place].ring).into_iter().for_each(|key| BY_HANDLE.remove(key));
        Some(all.swap_remove(place))
    }

    pub fn harvest(&self, scan: Scan) -> Progress {
        self.all.read().iter().map(|queue| queue.harvest(scan)).max().unwrap_or(Progress::Idle)
    }

    pub fn ring_owed_doorbells(&self) -> Progress {
        let owed = self.all.read().iter().filter(|queue| queue.backpressure.ring_if_owed()).count();
        if owed > 0 { Progress::Busy { ended: 0 } } else { Progress::Idle }
    }

    /// The runtime shuts down. It may still show packets of the queues that are left, so they stay
    /// in the list, closed.
    pub fn abandon(&self) {
        let all = self.all.write();
        BY_HANDLE.clear();
        for queue in all.iter() {
            queue.backpressure.forget_doorbell();
            drop(queue.close());
        }
    }

    /// A forked child has none of the queues.
    pub fn after_fork() {
        BY_HANDLE.clear();
    }
}
