//! Records a selected kernel, and finds the signal that will time it.

use std::iter;
use std::num::NonZeroU64;
use std::sync::atomic::Ordering::Relaxed;

use rtl_journal::format::Counter;
use rtl_journal::record::{Launch, Replayed};
use rtl_journal::{LaunchWriter, Place};

use super::Queue;
use super::shapes::Shape;
use crate::graphs::Placed;
use crate::inject::context::Context;
use crate::inject::hsa::{Dispatch, LiveSignal, OwnSignal, Packet, Signal};
use crate::inject::profiler::{Entrance, Selected};
use crate::inject::signals::{CHANNEL_SIZE, LaunchSide, Launched, Pending, Scan, Work};
use crate::recorder::{Decision, Stamp};

/// With nothing ready after a harvest, this many launches make new signals before the next one.
const GROWTH: usize = 256;

/// What became of a kernel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    NotSelected,
    Skipped,
    Lost,
    /// Recorded, and timed by this signal of ours.
    OwnSignal(Signal),
    /// Recorded, and timed by the program's signal.
    ProgramSignal,
}

impl Outcome {
    #[inline(always)]
    pub fn counter(self) -> Counter {
        match self {
            Self::NotSelected => Counter::NotSelected,
            Self::Skipped => Counter::Skipped,
            Self::Lost => Counter::Lost,
            Self::OwnSignal(_) | Self::ProgramSignal => Counter::Launched,
        }
    }

    #[inline(always)]
    pub fn is_recorded(self) -> bool {
        matches!(self, Self::OwnSignal(_) | Self::ProgramSignal)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::NotSelected => "not selected",
            Self::Skipped => "skipped by the mode",
            Self::Lost => "lost",
            Self::OwnSignal(_) => "recorded",
            Self::ProgramSignal => "recorded by the program's signal",
        }
    }
}

/// A kernel that is to be recorded.
pub struct Kernel<'s> {
    pub shape: Shape<'s>,
    pub symbol: u32,
    pub decision: Decision,
    /// None unless it is a graph's.
    pub placed: Option<Placed>,
}

pub struct Launches {
    records: LaunchWriter<'static>,
    pool: LaunchSide,
    /// How many more signals to make before a launch tries a harvest instead.
    signals_to_make: usize,
    sequence: u64,
    last_launch_ns: u64,
}

impl Launches {
    pub fn new(context: &Context, pool: LaunchSide) -> Self {
        let records = LaunchWriter::new(&context.session.journal);
        Self { records, pool, signals_to_make: CHANNEL_SIZE, sequence: 0, last_launch_ns: 0 }
    }

    pub fn into_ready_signals(self) -> impl Iterator<Item = OwnSignal> {
        let mut ready = self.pool.ready;
        iter::from_fn(move || ready.receive())
    }

    /// Everything from here to the channel is inlined: passing these small structs through memory stalls the processor.
    #[inline(always)]
    pub fn add(&mut self, queue: &Queue, kernel: Kernel, entrance: Option<&mut Entrance>) -> Outcome {
        let programs_signal = kernel.shape.packet.completion_signal;
        let own_signal = match programs_signal {
            Signal::NONE => match self.pool.ready.receive().or_else(|| self.find_signal(queue)) {
                None => return Outcome::Lost,
                signal => signal,
            },
            _ => None,
        };
        match (self.record(queue, kernel, entrance), own_signal) {
            (Some(launched), Some(signal)) => {
                let outcome = Outcome::OwnSignal(signal.handle());
                self.send(queue, Pending::Own(signal, launched));
                outcome
            }
            (Some(launched), None) => self.watch(queue, programs_signal, launched),
            (None, unused) => {
                // SAFETY: it was put in no packet.
                unused.into_iter().for_each(|signal| unsafe { signal.destroy() });
                Outcome::Lost
            }
        }
    }

    #[inline(never)]
    fn watch(&mut self, queue: &Queue, signal: Signal, launched: Launched) -> Outcome {
        // SAFETY: a packet's signal exists, and the watch ends before it is destroyed.
        let signal = unsafe { LiveSignal::new(signal) };
        let work = Work::Kernel { queue: self.pool.queue, launched };
        self.send(queue, Pending::Program(queue.program_signals.watch(signal, work)));
        Outcome::ProgramSignal
    }

    /// Writes the `Launch` record. None if the journal refuses it.
    #[inline(always)]
    fn record(&mut self, queue: &Queue, kernel: Kernel, entrance: Option<&mut Entrance>) -> Option<Launched> {
        let Kernel { mut shape, symbol, decision: Decision { mut stamp, stack, region }, placed } = kernel;
        // A queue's launches must be in time order. A packet's time is read before the next index is taken,
        // so the time of an earlier packet, if it is later, still lies within this launch.
        stamp.time_ns = stamp.time_ns.max(self.last_launch_ns);
        self.last_launch_ns = stamp.time_ns;
        let number = NonZeroU64::MIN.saturating_add(self.sequence);
        self.sequence = number.get();
        let (sequence, packet, earlier) = (self.sequence, shape.packet, shape.record(stamp.tid));
        let replayed = || placed.map(|placed| placed.record(queue.id, sequence));
        if !self.records.repeat(*earlier, stamp.tid, stamp.time_ns, sequence, replayed()) {
            *earlier = self.write_apart(queue, packet, (symbol, stack, *earlier), stamp, replayed())?;
        }
        entrance.into_iter().for_each(|it| it.select(Selected { stamp, sequence, symbol, region }));
        Some(Launched { stamp, sequence: number })
    }

    /// For a launch that needs a whole record, or whose place in its graph does. Returns where its shape is written.
    #[inline(never)]
    fn write_apart(
        &mut self,
        queue: &Queue,
        packet: &Packet,
        (symbol, stack, earlier): (u32, u32, Place),
        stamp: Stamp,
        replayed: Option<Replayed>,
    ) -> Option<Place> {
        let Dispatch { grid, workgroup, private_bytes, group_bytes } = packet.dispatch();
        let (sequence, workgroup) = (self.sequence, workgroup.map(u32::from));
        let launch =
            Launch { sequence, queue: queue.id, symbol, grid, workgroup, group_bytes, private_bytes };
        let is_repeat =
            replayed.is_some() && self.records.repeat(earlier, stamp.tid, stamp.time_ns, sequence, None);
        let place = if is_repeat {
            earlier
        } else {
            self.records.launch(stamp.tid, stamp.time_ns, &launch, stack)?
        };
        if replayed.is_some_and(|replayed| !self.records.replayed(&replayed)) {
            queue.context.session.lose_event(stamp.tid);
        }
        Some(place)
    }

    #[inline(always)]
    fn send(&mut self, queue: &Queue, pending: Pending) {
        while !self.pool.launches.has_room() {
            queue.harvest_now(Scan::Oldest);
        }
        queue.sent.store(queue.sent.load(Relaxed) + 1, Relaxed);
        // Only this side fills the channel, so it still has room.
        let _ = self.pool.launches.send(pending);
    }

    /// The pool grows with the work in flight, but not because the harvester is short of CPU time.
    #[cold]
    fn find_signal(&mut self, queue: &Queue) -> Option<OwnSignal> {
        if self.signals_to_make == 0 {
            queue.harvest_now(Scan::Oldest);
            if let Some(signal) = self.pool.ready.receive() {
                return Some(signal);
            }
            self.signals_to_make = GROWTH;
        }
        self.signals_to_make -= 1;
        let signal = OwnSignal::create();
        if signal.is_none() {
            queue.context.warn_once("the runtime has no more signals, so some kernels are lost");
        }
        signal
    }
}
