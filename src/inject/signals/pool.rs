//! The kernels of one queue that are in flight, and the pool of signals that times them.
//!
//! The launching side and the harvesting side share only two wait-free rings: launches go one way,
//! and signals that are ready again come back.

use std::collections::VecDeque;
use std::iter;

use rtl_journal::clock::now_ns;
use rtrb::{Consumer, Producer, RingBuffer};

use super::ends::{Ends, Launched, OnQueue, Work};
use super::program::{ProgramSignals, WatchId};
use super::scan::{Progress, Scan, remove_finished};
use crate::inject::context::Context;
use crate::inject::hsa::{GpuClock, OwnSignal};
use crate::recorder::Stamp;

/// More than a thread launches between two harvests. It is no limit: a launch that finds a ring full
/// or empty harvests by itself.
pub const RING_ENTRIES: usize = 4096;

/// A kernel in flight, by whose signal it carries.
pub enum Pending {
    /// With the fields of a [`Launched`] it takes half a cache line.
    Own { signal: OwnSignal, sequence: u64, time_ns: u64, tid: u32 },
    Program(WatchId),
}

impl Pending {
    #[inline(always)]
    pub fn own(signal: OwnSignal, Launched { stamp: Stamp { tid, time_ns }, sequence }: Launched) -> Self {
        Self::Own { signal, sequence, time_ns, tid }
    }
}

pub struct LaunchSide {
    pub queue: OnQueue,
    pub launches: Producer<Pending>,
    pub ready: Consumer<OwnSignal>,
}

pub struct HarvestSide {
    queue: OnQueue,
    program_signals: &'static ProgramSignals,
    launches: Consumer<Pending>,
    ready: Producer<OwnSignal>,
    waiting: VecDeque<Pending>,
    clock: GpuClock,
    /// Ready signals for which the ring has no room. Kept in order, they go on lying side by side in memory.
    spare: VecDeque<OwnSignal>,
    ends: Ends,
}

/// The two sides of the pool of a queue.
pub fn pool(
    context: &'static Context,
    program_signals: &'static ProgramSignals,
    queue: OnQueue,
) -> (LaunchSide, HarvestSide) {
    let (launches, launches_out) = RingBuffer::new(RING_ENTRIES);
    let (ready, ready_out) = RingBuffer::new(RING_ENTRIES);
    let harvest_side = HarvestSide {
        queue,
        program_signals,
        launches: launches_out,
        ready,
        waiting: VecDeque::new(),
        clock: GpuClock::new(queue.agent),
        spare: VecDeque::new(),
        ends: Ends::new(context),
    };
    (LaunchSide { queue, launches, ready: ready_out }, harvest_side)
}

impl HarvestSide {
    pub fn harvest(&mut self, scan: Scan) -> Progress {
        if let Ok(launches) = self.launches.read_chunk(self.launches.slots()) {
            self.waiting.extend(launches);
        }
        let (queue, mut seen_ns) = (self.queue, 0);
        let has_ended = |pending: &Pending| match pending {
            Pending::Own { signal, .. } => signal.has_fired(),
            Pending::Program(watch) => self.program_signals.poll(*watch),
        };
        let progress = remove_finished(&mut self.waiting, scan, has_ended, #[inline(always)] |pending| {
            let Pending::Own { mut signal, sequence, time_ns, tid } = pending else { return };
            let times = signal.take_ticks().and_then(|ticks| self.clock.times(ticks));
            // One reading serves all kernels that lie well before it.
            if times.is_none_or(|it| it.start < time_ns || it.start.max(it.end) > seen_ns) {
                seen_ns = now_ns();
            }
            let launched = Launched { stamp: Stamp { tid, time_ns }, sequence };
            self.ends.record(Work::Kernel { queue, launched }, signal.handle(), times, seen_ns);
            self.spare.push_back(signal);
        });
        if let Ok(room) = self.ready.write_chunk_uninit(self.spare.len().min(self.ready.slots())) {
            room.fill_from_iter(iter::from_fn(|| self.spare.pop_front()));
        }
        progress
    }

    /// Harvests for the last time, destroys the spare signals, and returns the work that has not ended.
    pub fn close(mut self) -> VecDeque<Pending> {
        self.harvest(Scan::All);
        // SAFETY: these have fired.
        self.spare.into_iter().for_each(|signal| unsafe { signal.destroy() });
        self.waiting
    }
}
