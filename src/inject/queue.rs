//! The intercepted queues.

use std::cell::UnsafeCell;
use std::collections::VecDeque;
use std::ffi::c_void;
use std::ops::Range;
use std::slice;
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockWriteGuard};

use rtl_journal::record;

use super::directory::Directory;
use super::dispatch::Dispatcher;
use super::flight::{self, Arrivals, Pending, Progress, Reach};
use super::hsa::types::{PacketWriter, RawQueue, SUCCESS};
use super::hsa::{Agent, NEXT, Packet, Ring, slots};
use super::lock;
use super::room::Room;
use super::runtime::{QUEUE_IDS, Runtime};
use super::stamps::Stamps;
use crate::recorder::{Stamp, fence};

/// Points into the list of [`Queues`], and is changed under its lock.
static BY_HANDLE: Directory<Queue> = Directory::new();

/// The runtime holds a lock of its own while it shows a queue's packets, so a second one would only
/// add to the cost of each launch. Empty once the queue is destroyed.
struct InTurns<T>(UnsafeCell<Option<T>>);

// SAFETY: only the intercept callback reaches the value, and then the thread that destroyed the queue.
unsafe impl<T: Send> Sync for InTurns<T> {}

pub struct Queue {
    pub runtime: &'static Runtime,
    pub id: u32,
    pub agent: Agent,
    pub ring: Ring,
    pub stamps: Stamps,
    pub room: Room,
    dispatcher: InTurns<Dispatcher>,
    arrivals: Mutex<Option<Arrivals>>,
}

impl Queue {
    /// # Safety
    /// The queue is not destroyed while the result is used.
    #[inline]
    pub unsafe fn find<'a>(handle: *mut RawQueue) -> Option<&'a Self> {
        // SAFETY: an entry is removed only when its queue is destroyed.
        BY_HANDLE.get(handle.addr()).map(|queue| unsafe { &*queue })
    }

    /// The calling thread is about to write these packets.
    #[inline]
    pub fn reserve(&self, packets: Range<u64>, stamp: Option<Stamp>) {
        self.room.wait_for(&packets);
        self.stamps.put(packets, stamp);
    }

    pub fn harvest(&self, reach: Reach) -> Progress {
        let harvest = |arrivals: &mut Arrivals| arrivals.harvest(self.runtime, self.agent, self.id, reach);
        lock(&self.arrivals).as_mut().map_or(Progress::Idle, harvest)
    }

    /// Harvests for the last time, and returns the work that never ended.
    fn close(&self) -> VecDeque<Pending> {
        self.harvest(Reach::All);
        lock(&self.arrivals).take().map(Arrivals::close).unwrap_or_default()
    }

    /// # Safety
    /// The runtime has destroyed the queue.
    pub unsafe fn was_destroyed(&self) {
        // SAFETY: with the queue went its callback, and every packet that carried one of these signals.
        unsafe {
            for pending in self.close() {
                match pending {
                    Pending::Own(signal, _) => signal.destroy(),
                    Pending::Borrowed(ticket) => self.runtime.borrowed.cancel(ticket),
                }
            }
            let dispatcher = (*self.dispatcher.0.get()).take();
            dispatcher.into_iter().flat_map(Dispatcher::into_ready_signals).for_each(|it| it.destroy());
        }
    }
}

/// The runtime's intercept callback. Whatever happens, the packets are passed on, in one call.
unsafe extern "C" fn on_packets(
    packets: *const Packet,
    count: u64,
    index: u64,
    queue: *mut c_void,
    write: PacketWriter,
) {
    // SAFETY: the runtime passes that many packets, and the pointer from `Queues::attach`.
    let (packets, queue) =
        unsafe { (slice::from_raw_parts(packets, count as usize), &*queue.cast::<Queue>()) };
    // SAFETY: calls for one queue do not overlap.
    let mut dispatcher =
        unsafe { (*queue.dispatcher.0.get()).as_mut() }.filter(|_| queue.runtime.is_recording());
    let any_recorded = fence(None, || Some(dispatcher.as_mut()?.take(queue, packets, index)));
    let outgoing = any_recorded.and(dispatcher).and_then(|it| it.rewritten()).unwrap_or(packets);
    // SAFETY: the writer copies the packets before it returns.
    unsafe { write(outgoing.as_ptr(), outgoing.len() as u64) };
    if any_recorded == Some(true) {
        fence((), || queue.runtime.harvest_soon());
    }
}

#[derive(Default)]
pub struct Queues(RwLock<Vec<Arc<Queue>>>);

impl Queues {
    fn write(&self) -> RwLockWriteGuard<'_, Vec<Arc<Queue>>> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// Starts to trace a new queue. False if the runtime does not intercept it.
    ///
    /// # Safety
    /// Nobody has used the queue yet, and [`Self::detach`] is called before it is destroyed.
    pub unsafe fn attach(&self, runtime: &'static Runtime, agent: Agent, gpu: u32, ring: Ring) -> bool {
        let journal = &runtime.session.journal;
        let (departures, arrivals) = flight::channel(journal.stream());
        let mut all = self.write();
        let queue = Arc::new(Queue {
            runtime,
            id: QUEUE_IDS.peek(),
            agent,
            ring,
            stamps: Stamps::new(ring.size()),
            room: Room::new(ring),
            dispatcher: InTurns(Some(Dispatcher::new(runtime, departures)).into()),
            arrivals: Mutex::new(Some(arrivals)),
        });
        let state = Arc::as_ptr(&queue);
        let register = NEXT.get(slots::hsa_amd_queue_intercept_register);
        // SAFETY: the state lives until the queue is destroyed, or for ever.
        if unsafe { register(ring.handle(), on_packets, state.cast_mut().cast()) } != SUCCESS {
            return false;
        }
        all.push(Arc::clone(&queue));
        journal.declare(0, &record::Queue { address: ring.base_address(), id: QUEUE_IDS.next(), gpu }, &[]);
        // SAFETY: the queue exists, and is intercepted.
        unsafe {
            NEXT.get(slots::hsa_amd_profiling_set_profiler_enabled)(ring.handle(), 1);
            if runtime.is_rocm_5 {
                match ring.hardware_in_rocm_5() {
                    Some(hardware) => queue.room.hardware.set(hardware),
                    None => runtime.warn_once("this build of ROCm 5 may abort when a traced queue is full"),
                }
            }
        }
        if !BY_HANDLE.insert(ring.handle().addr(), state) {
            runtime.warn_once("there are too many queues to tell which thread launched each kernel");
        }
        true
    }

    /// The queue is about to be destroyed. Its state must be kept until then.
    pub fn detach(&self, handle: *mut RawQueue) -> Option<Arc<Queue>> {
        let mut all = self.write();
        BY_HANDLE.remove(handle.addr());
        let place = all.iter().position(|queue| queue.ring.handle() == handle)?;
        Some(all.swap_remove(place))
    }

    pub fn harvest(&self, reach: Reach) -> Progress {
        let all = self.0.read().unwrap_or_else(PoisonError::into_inner);
        all.iter().map(|queue| queue.harvest(reach)).max().unwrap_or(Progress::Idle)
    }

    /// The runtime shuts down. It may still show packets of the queues that are left, so they stay
    /// in the list, closed.
    pub fn abandon(&self) {
        let all = self.write();
        BY_HANDLE.clear();
        all.iter().for_each(|queue| drop(queue.close()));
    }

    /// In a forked child.
    pub fn disown() {
        BY_HANDLE.clear();
    }
}
