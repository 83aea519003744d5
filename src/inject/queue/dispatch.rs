//! What happens to each packet on its way to the GPU.

use std::iter;
use std::ops::Range;

use rtl_journal::EventWriter;
use rtl_journal::format::Counter;
use rtl_journal::record::Launch;
use rtl_journal::stack::NO_STACK;
use rtl_settings::Mode;

use super::decisions::Decision;
use super::origins::{Origin, Origins};
use super::outgoing::Outgoing;
use super::{Queue, debug};
use crate::graphs::Placed;
use crate::inject::context::Context;
use crate::inject::hsa::{Dispatch, LiveSignal, OwnSignal, Packet, PacketKind, Signal};
use crate::inject::profiler::{Entrance, MOST_PACKETS, Selected};
use crate::inject::signals::{LaunchSide, Launched, Pending, RING_ENTRIES, Scan, Work};
use crate::inject::symbols::{SymbolCache, Symbols};

/// With nothing ready after a harvest, this many launches make new signals before the next one.
const GROWTH: usize = 256;

/// What became of a kernel.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    NotSelected,
    Skipped,
    Lost,
    /// Recorded, and timed by this signal of ours.
    OwnSignal(Signal),
    /// Recorded, and timed by the program's signal.
    ProgramSignal,
}

impl Outcome {
    fn counter(self) -> Counter {
        match self {
            Self::NotSelected => Counter::NotSelected,
            Self::Skipped => Counter::Skipped,
            Self::Lost => Counter::Lost,
            Self::OwnSignal(_) | Self::ProgramSignal => Counter::Launched,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::NotSelected => "not selected",
            Self::Skipped => "skipped by the mode",
            Self::Lost => "lost",
            Self::OwnSignal(_) => "recorded",
            Self::ProgramSignal => "recorded by the program's signal",
        }
    }
}

pub struct Dispatcher {
    mode: Mode,
    debug: u8,
    launches: EventWriter<'static>,
    pool: LaunchSide,
    symbols: SymbolCache,
    origins: Origins,
    outgoing: Outgoing,
    /// None without counters or a thread trace.
    entrance: Option<Entrance>,
    /// By packet, for the callback that is running. Empty if none is a graph's.
    placed: Vec<Option<Placed>>,
    /// The runtime can name the hardware's ring, and has not been asked yet.
    must_ask_for_ring: bool,
    /// How many more signals to make before a launch tries a harvest instead.
    signals_to_make: usize,
    sequence: u64,
    last_launch_ns: u64,
}

impl Dispatcher {
    pub fn new(
        context: &Context,
        symbols: &'static Symbols,
        pool: LaunchSide,
        entrance: Option<Entrance>,
    ) -> Self {
        Self {
            mode: context.session.settings.mode,
            debug: context.session.settings.debug,
            launches: context.session.journal.writer(),
            pool,
            symbols: SymbolCache::new(symbols),
            origins: Origins::default(),
            outgoing: Outgoing::default(),
            entrance,
            placed: Vec::new(),
            must_ask_for_ring: !context.is_rocm_5,
            signals_to_make: RING_ENTRIES,
            sequence: 0,
            last_launch_ns: 0,
        }
    }

    /// The most packets that [`Self::dispatch`] makes of one. A launch waits for room for that many.
    pub fn packets_per_dispatch(&self) -> u64 {
        if self.entrance.is_some() { MOST_PACKETS } else { 1 }
    }

    pub fn into_ready_signals(self) -> impl Iterator<Item = OwnSignal> {
        let mut ready = self.pool.ready;
        iter::from_fn(move || ready.pop().ok())
    }

    /// Takes the packets from `first_index` on. Returns those to pass on, and whether any was recorded.
    #[inline]
    pub fn dispatch<'a>(
        &'a mut self,
        queue: &Queue,
        packets: &'a [Packet],
        first_index: u64,
    ) -> (&'a [Packet], bool) {
        if self.debug > 0 {
            debug::print_call(queue.id, packets, first_index);
        }
        self.outgoing.clear();
        if self.must_ask_for_ring && !packets.is_empty() {
            self.must_ask_for_ring = false;
            // SAFETY: a queue's state outlives the queue, in one place.
            self.outgoing.insert(packets, 0, &[unsafe { queue.backpressure.hardware.discovery_packet() }]);
        }
        self.origins.find(queue.ring, packets, first_index);
        if self.needs_only_counting(queue, first_index..first_index + packets.len() as u64) {
            let kernels = packets.iter().filter(|packet| is_kernel(queue, packet)).count() as u64;
            queue.context.session.journal.count_dispatches(Counter::NotSelected, queue.id as usize, kernels);
            return (self.outgoing.finish(packets), false);
        }
        queue.replays.place(packets, &self.origins, &mut self.placed);
        let mut any_recorded = false;
        for (offset, packet) in packets.iter().enumerate() {
            let origin @ Origin { index, .. } = self.origins.of(offset, packet);
            let outcome = is_kernel(queue, packet).then(|| {
                // The index is unknown if the program moved the write index without calling the runtime.
                let mut decision = queue.decisions.get(index).unwrap_or_else(Decision::now);
                if let Some(Some(placed)) = self.placed.get(offset) {
                    decision = decision.and_then(|decision| decision.placed(placed));
                }
                self.kernel(queue, (offset, packet), decision, origin)
            });
            if self.debug > 1 {
                debug::print_packet(queue.id, packet, index, outcome.map(Outcome::name));
            }
            let Some(outcome) = outcome else { continue };
            queue.context.session.journal.count_dispatches(outcome.counter(), queue.id as usize, 1);
            any_recorded |= matches!(outcome, Outcome::OwnSignal(_) | Outcome::ProgramSignal);
            let completion_signal =
                if let Outcome::OwnSignal(signal) = outcome { signal } else { packet.completion_signal };
            if let Some(entrance) = &mut self.entrance
                && let Some(gated) = entrance.pass(Packet { completion_signal, ..*packet })
            {
                self.outgoing.replace(packets, offset, &gated);
            } else if completion_signal != packet.completion_signal {
                self.outgoing.set_signal(packets, offset, completion_signal);
            }
        }
        (self.outgoing.finish(packets), any_recorded)
    }

    /// A replay that is not selected comes as hundreds of packets at once, and HIP spends little on each.
    #[inline(always)]
    fn needs_only_counting(&self, queue: &Queue, packets: Range<u64>) -> bool {
        self.origins.are_in_the_ring()
            && queue.decisions.are_unselected(packets)
            && self.entrance.is_none()
            && self.debug == 0
    }

    /// Everything from here to the ring is inlined: passing these small structs through memory stalls the processor.
    #[inline(always)]
    fn kernel(
        &mut self,
        queue: &Queue,
        (offset, packet): (usize, &Packet),
        decision: Option<Decision>,
        origin: Origin,
    ) -> Outcome {
        let Some(decision) = decision else { return Outcome::NotSelected };
        let Some(symbol) = self.symbols.selected_id(packet.kernel_object) else {
            return Outcome::NotSelected;
        };
        let is_batch = self.origins.is_batch();
        let own_signal = match self.mode {
            Mode::Lite if origin.has_signal || is_batch => return Outcome::Skipped,
            Mode::Standard if is_batch => return Outcome::Skipped,
            _ if packet.completion_signal != Signal::NONE => None,
            _ => match self.pool.ready.pop().ok().or_else(|| self.find_signal(queue)) {
                None => return Outcome::Lost,
                signal => signal,
            },
        };
        let Some(launched) = self.record(queue, (offset, packet), decision, symbol) else {
            // SAFETY: it was put in no packet.
            own_signal.into_iter().for_each(|signal| unsafe { signal.destroy() });
            return Outcome::Lost;
        };
        let (outcome, pending) = if let Some(signal) = own_signal {
            (Outcome::OwnSignal(signal.handle()), Pending::Own(signal, launched))
        } else {
            // SAFETY: a packet's signal exists, and the watch ends before it is destroyed.
            let signal = unsafe { LiveSignal::new(packet.completion_signal) };
            let work = Work::Kernel { agent: queue.agent, queue: queue.id, launched };
            (Outcome::ProgramSignal, Pending::Program(queue.program_signals.watch(signal, work)))
        };
        self.send(queue, pending);
        outcome
    }

    /// Writes the `Launch` record. None if the journal refuses it.
    #[inline(always)]
    fn record(
        &mut self,
        queue: &Queue,
        (offset, packet): (usize, &Packet),
        decision: Decision,
        symbol: u32,
    ) -> Option<Launched> {
        // A queue's launches must be in time order. A thread reads the clock before it takes its index,
        // so the time of an earlier packet, if it is later, still lies within this launch.
        let mut stamp = decision.stamp;
        stamp.time_ns = stamp.time_ns.max(self.last_launch_ns);
        self.last_launch_ns = stamp.time_ns;
        self.sequence += 1;
        let Dispatch { grid, workgroup, private_bytes, group_bytes } = packet.dispatch();
        let (sequence, workgroup) = (self.sequence, workgroup.map(u32::from));
        let launch =
            Launch { sequence, queue: queue.id, symbol, grid, workgroup, group_bytes, private_bytes };
        let stack: &[u8] = if decision.stack == NO_STACK { &[] } else { &decision.stack.to_le_bytes() };
        self.launches.append(stamp.tid, stamp.time_ns, &launch, stack).then_some(())?;
        if let Some(Some(placed)) = self.placed.get(offset)
            && !self.launches.append(stamp.tid, stamp.time_ns, &placed.record(queue.id, sequence), &[])
        {
            queue.context.session.lose_event(stamp.tid);
        }
        let selected = Selected { stamp, sequence, symbol, region: decision.region };
        Some(Launched { stamp, sequence, gate: self.entrance.as_mut().map(|it| it.select(selected)) })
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

#[inline]
fn is_kernel(queue: &Queue, packet: &Packet) -> bool {
    let kind = packet.kind();
    if let PacketKind::UnknownFormat(format) = kind {
        let message = "are passed on unread; if they launch kernels, those are missing";
        queue.context.warn_once(format_args!("packets of the unknown format {format} {message}"));
    }
    kind == PacketKind::Kernel
}
