//! An intercepted queue: what happens when a thread reserves slots in it, and when its packets pass.

mod backpressure;
mod cooperative;
mod debug;
mod decisions;
mod directory;
mod dispatch;
mod launches;
mod origins;
mod outgoing;
mod registry;
mod replays;
mod shapes;

use std::cell::UnsafeCell;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, atomic};
use std::{mem, slice};

use self::backpressure::Backpressure;
pub use self::cooperative::Cooperative;
use self::decisions::Decisions;
use self::dispatch::Dispatcher;
pub use self::dispatch::Shortcut;
use self::launches::Outcome;
pub use self::registry::Queues;
use self::replays::Replays;
use super::context::Context;
use super::hsa::{Packet, Ring};
use super::lock::Lock;
use super::signals::{HarvestSide, Pending, ProgramSignals, Progress, Scan};
use crate::graphs::{Launch, with_launch};
use crate::recorder::{Decision, catch_panic};

/// A value that only the intercept callback uses. The runtime holds a lock of its own during that
/// call, so a second one would only add to the cost of each launch. Empty once the queue is destroyed.
struct CallbackOnly<T>(UnsafeCell<Option<T>>);

// SAFETY: only the intercept callback reaches the value, and then the thread that destroyed the queue.
unsafe impl<T: Send> Sync for CallbackOnly<T> {}

pub struct Queue {
    pub id: u32,
    pub ring: Ring,
    context: &'static Context,
    program_signals: &'static ProgramSignals,
    decisions: Decisions,
    replays: Replays,
    /// Its dispatcher is usual, and no other tool sees its packets.
    has_shortcuts: bool,
    backpressure: Backpressure,
    dispatcher: CallbackOnly<Dispatcher>,
    harvest_side: Lock<Option<HarvestSide>>,
    /// How many kernels were sent to the harvest side. Only the callback changes it. It orders nothing: a thread
    /// that has waited for a kernel is ordered after its launch.
    sent: AtomicU64,
    /// How many of them were harvested. It changes under `harvest_side`, and releasing it publishes their records.
    ended: AtomicU64,
}

impl Queue {
    /// The calling thread is about to write these packets. None if it is not selected.
    #[inline(always)]
    pub fn reserve(&self, packets: Range<u64>, decision: &Option<Decision>) {
        let has_room = self.backpressure.wait_for_room(packets.end);
        if let Some(decision) = decision {
            with_launch(|launch| {
                launch.map(|launch| self.replays.reserve(launch, self.ring, packets.clone(), Some(decision)))
            });
        }
        if has_room {
            self.decisions.put(packets, decision);
        } else {
            self.decisions.put_far_ahead(packets, *decision);
            registry::watch_doorbells();
        }
    }

    /// Whether the next packet of `launch` will almost surely reach [`Self::forward_own`], which makes its decision if
    /// it needs one.
    #[inline(always)]
    pub fn can_decide_later(&self, launch: &Launch) -> bool {
        self.has_shortcuts && launch.is_caught_up(self.ring.handle().addr())
    }

    /// Like [`Self::reserve`], if [`Self::can_decide_later`].
    #[inline(always)]
    pub fn reserve_undecided(&self, index: u64, launch: &Launch) {
        let packets = index..index.wrapping_add(1);
        let has_room = self.backpressure.wait_for_room(packets.end);
        self.replays.reserve(launch, self.ring, packets, None);
        if has_room { self.decisions.put_undecided(index) } else { registry::watch_doorbells() }
    }

    /// Waits until the doorbell may be rung. If the result is false, the harvester must ring it later.
    pub fn before_doorbell(&self) -> bool {
        self.backpressure.before_doorbell()
    }

    /// Counts a lone kernel that is known not to be selected. None if the packets must go through [`Self::forward`].
    ///
    /// # Safety
    /// Only the queue's intercept callback calls this.
    #[inline(always)]
    pub unsafe fn shortcut(&self, packets: &[Packet], index: u64) -> Option<Shortcut> {
        // SAFETY: the runtime's calls for one queue do not overlap.
        let (Some(dispatcher), [packet]) = (unsafe { &*self.dispatcher.0.get() }, packets) else {
            return None;
        };
        if !self.context.is_recording() {
            return None;
        }
        catch_panic(
            None,
            #[inline(always)]
            || dispatcher.shortcut(self, packet, index),
        )
    }

    /// [`Self::forward`] for [`Shortcut::Undecided`], with the same result. None, with nothing written, if that
    /// must take it after all.
    ///
    /// # Safety
    /// Only the queue's intercept callback calls this.
    #[inline(always)]
    pub unsafe fn forward_own(
        &self,
        packet: &Packet,
        index: u64,
        write: impl FnOnce(&[Packet]),
    ) -> Option<bool> {
        // SAFETY: the runtime's calls for one queue do not overlap.
        let dispatcher = unsafe { (*self.dispatcher.0.get()).as_mut() }?;
        let outcome = catch_panic(
            Some(Outcome::Lost),
            #[inline(always)]
            || dispatcher.take_own(self, packet, index),
        )?;
        match outcome {
            Outcome::OwnSignal(signal) => write(&[packet.with_signal(signal)]),
            _ => write(slice::from_ref(packet)),
        }
        Some(outcome.is_recorded())
    }

    /// Records the packets from `first_index` on and, whatever happens, passes them to `write` in one
    /// call. True if any is now in flight.
    ///
    /// # Safety
    /// Only the queue's intercept callback calls this.
    #[inline]
    pub unsafe fn forward(
        &self,
        packets: &[Packet],
        first_index: u64,
        write: impl FnOnce(&[Packet]),
    ) -> bool {
        // SAFETY: the runtime's calls for one queue do not overlap.
        let dispatcher =
            unsafe { (*self.dispatcher.0.get()).as_mut() }.filter(|_| self.context.is_recording());
        let dispatched = catch_panic(None, || Some(dispatcher?.dispatch(self, packets, first_index)));
        let (outgoing, any_recorded) = dispatched.unwrap_or((packets, false));
        match &self.context.moved_signals {
            Some(moved) if any_recorded => {
                moved.write_and_check(outgoing, &self.backpressure.hardware, write)
            }
            _ => write(outgoing),
        }
        any_recorded
    }

    #[inline(always)]
    fn harvest(&self, scan: Scan) -> Progress {
        if self.ended.load(Acquire) == self.sent.load(Relaxed) {
            Progress::Idle
        } else {
            self.harvest_now(scan)
        }
    }

    #[inline(never)]
    fn harvest_now(&self, scan: Scan) -> Progress {
        let mut side = self.harvest_side.lock();
        let progress = side.as_mut().map_or(Progress::Idle, |side| side.harvest(scan));
        if let Progress::Busy { ended } = progress {
            self.ended.store(self.ended.load(Relaxed) + ended as u64, Release);
        }
        progress
    }

    /// Harvests for the last time, and returns the work that never ended.
    fn close(&self) -> VecDeque<Pending> {
        self.harvest_side.lock().take().map(HarvestSide::close).unwrap_or_default()
    }

    /// # Safety
    /// `hsa_queue_destroy` has returned.
    pub unsafe fn was_destroyed(self: &Arc<Self>) {
        if self.context.follows_the_sdk {
            // The SDK keeps the queue, so the GPU may still write our signals and the callback still come.
            return mem::forget((self.close(), Arc::clone(self)));
        }
        // SAFETY: with the queue went its callback, and every packet that carried one of these signals.
        unsafe {
            for pending in self.close() {
                match pending {
                    Pending::Own(signal, _) => signal.destroy(),
                    Pending::Program(watch) => self.program_signals.cancel(watch),
                }
            }
            let dispatcher = (*self.dispatcher.0.get()).take();
            dispatcher.into_iter().flat_map(Dispatcher::into_ready_signals).for_each(|it| it.destroy());
        }
    }
}
