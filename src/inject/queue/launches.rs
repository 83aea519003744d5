//! Records a selected kernel, and finds the signal that will time it.

use std::iter;

use rtl_journal::LaunchWriter;
use rtl_journal::format::Counter;
use rtl_journal::record::Launch;

use super::Queue;
use super::decisions::Decision;
use crate::graphs::Placed;
use crate::inject::context::Context;
use crate::inject::hsa::{Dispatch, LiveSignal, OwnSignal, Packet, Signal};
use crate::inject::profiler::{Entrance, Selected};
use crate::inject::signals::{LaunchSide, Launched, Pending, RING_ENTRIES, Scan, Work};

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
    pub fn counter(self) -> Counter {
        match self {
            Self::NotSelected => Counter::NotSelected,
            Self::Skipped => Counter::Skipped,
            Self::Lost => Counter::Lost,
            Self::OwnSignal(_) | Self::ProgramSignal => Counter::Launched,
        }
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
#[derive(Clone, Copy)]
pub struct Kernel<'p> {
    pub packet: &'p Packet,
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
        Self { records, pool, signals_to_make: RING_ENTRIES, sequence: 0, last_launch_ns: 0 }
    }

    pub fn into_ready_signals(self) -> impl Iterator<Item = OwnSignal> {
        let mut ready = self.pool.ready;
        iter::from_fn(move || ready.pop().ok())
    }

    /// Everything from here to the ring is inlined: passing these small structs through memory stalls the processor.
    #[inline(always)]
    pub fn add(&mut self, queue: &Queue, kernel: Kernel, entrance: Option<&mut Entrance>) -> Outcome {
        if kernel.packet.completion_signal != Signal::NONE {
            return self.add_with_its_signal(queue, kernel, entrance);
        }
        let Some(signal) = self.pool.ready.pop().ok().or_else(|| self.find_signal(queue)) else {
            return Outcome::Lost;
        };
        let Some(launched) = self.record(queue, kernel, entrance) else {
            // SAFETY: it was put in no packet.
            unsafe { signal.destroy() };
            return Outcome::Lost;
        };
        let outcome = Outcome::OwnSignal(signal.handle());
        self.send(queue, Pending::Own(signal, launched));
        outcome
    }

    #[inline(always)]
    fn add_with_its_signal(
        &mut self,
        queue: &Queue,
        kernel: Kernel,
        entrance: Option<&mut Entrance>,
    ) -> Outcome {
        let Some(launched) = self.record(queue, kernel, entrance) else { return Outcome::Lost };
        // SAFETY: a packet's signal exists, and the watch ends before it is destroyed.
        let signal = unsafe { LiveSignal::new(kernel.packet.completion_signal) };
        let work = Work::Kernel { agent: queue.agent, queue: queue.id, launched };
        self.send(queue, Pending::Program(queue.program_signals.watch(signal, work)));
        Outcome::ProgramSignal
    }

    /// Writes the `Launch` record. None if the journal refuses it.
    #[inline(always)]
    fn record(&mut self, queue: &Queue, kernel: Kernel, entrance: Option<&mut Entrance>) -> Option<Launched> {
        let Kernel { packet, symbol, decision: Decision { mut stamp, stack, region }, placed } = kernel;
        // A queue's launches must be in time order. A thread reads the clock before it takes its index,
        // so the time of an earlier packet, if it is later, still lies within this launch.
        stamp.time_ns = stamp.time_ns.max(self.last_launch_ns);
        self.last_launch_ns = stamp.time_ns;
        self.sequence += 1;
        let Dispatch { grid, workgroup, private_bytes, group_bytes } = packet.dispatch();
        let (sequence, workgroup) = (self.sequence, workgroup.map(u32::from));
        let launch =
            Launch { sequence, queue: queue.id, symbol, grid, workgroup, group_bytes, private_bytes };
        self.records.launch(stamp.tid, stamp.time_ns, &launch, stack).then_some(())?;
        if let Some(placed) = placed
            && !self.records.replayed(&placed.record(queue.id, sequence))
        {
            queue.context.session.lose_event(stamp.tid);
        }
        let gate = entrance.map(|it| it.select(Selected { stamp, sequence, symbol, region }));
        Some(Launched { stamp, sequence, gate })
    }

    #[inline(always)]
    fn send(&mut self, queue: &Queue, pending: Pending) {
        while self.pool.launches.is_full() {
            queue.harvest(Scan::Oldest);
        }
        // Only this side fills the ring, so it still has room.
        let _ = self.pool.launches.push(pending);
    }

    /// The pool grows with the work in flight, but not because the harvester is short of CPU time.
    #[cold]
    fn find_signal(&mut self, queue: &Queue) -> Option<OwnSignal> {
        if self.signals_to_make == 0 {
            queue.harvest(Scan::Oldest);
            if let Ok(signal) = self.pool.ready.pop() {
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
