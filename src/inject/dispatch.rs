//! What happens to each packet on its way to the GPU.

use std::iter;

use rtl_journal::Stream;
use rtl_journal::format::Counter;
use rtl_journal::record::Launch;
use rtl_settings::Mode;
use rtrb::PushError;

use super::borrowed::Work;
use super::flight::{Departures, Launched, Pending, RING_ENTRIES, Reach};
use super::hsa::{Dispatch, LiveSignal, OwnSignal, Packet, PacketKind, Signal};
use super::queue::Queue;
use super::runtime::Runtime;
use super::symbols::SymbolCache;
use crate::recorder::{self, Stamp};

/// With nothing ready after a harvest, this many launches make new signals before the next one.
const GROWTH: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    NotSelected,
    Skipped,
    Lost,
    /// Recorded, and timed by this signal of ours.
    Signalled(Signal),
    /// Recorded, and timed by the program's signal.
    Watched,
}

impl Fate {
    fn counter(self) -> Counter {
        match self {
            Self::NotSelected => Counter::NotSelected,
            Self::Skipped => Counter::Skipped,
            Self::Lost => Counter::Lost,
            Self::Signalled(_) | Self::Watched => Counter::Launched,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::NotSelected => "not selected",
            Self::Skipped => "skipped by the mode",
            Self::Lost => "lost",
            Self::Signalled(_) => "recorded",
            Self::Watched => "recorded by the program's signal",
        }
    }
}

pub struct Dispatcher {
    mode: Mode,
    debug: u8,
    launches: Stream<'static>,
    departures: Departures,
    symbols: SymbolCache,
    /// The packets to pass on. Empty if they are the program's, unchanged.
    rewritten: Vec<Packet>,
    /// The runtime can tell the hardware's ring, and has not been asked yet.
    must_ask_for_ring: bool,
    /// How many more signals to make before a launch tries a harvest instead.
    signals_to_make: usize,
    sequence: u64,
    last_launch_ns: u64,
}

impl Dispatcher {
    pub fn new(runtime: &Runtime, departures: Departures) -> Self {
        Self {
            mode: runtime.session.settings.mode,
            debug: runtime.session.settings.debug,
            launches: runtime.session.journal.stream(),
            departures,
            symbols: SymbolCache::default(),
            rewritten: Vec::new(),
            must_ask_for_ring: !runtime.is_rocm_5,
            signals_to_make: RING_ENTRIES,
            sequence: 0,
            last_launch_ns: 0,
        }
    }

    pub fn into_ready_signals(self) -> impl Iterator<Item = OwnSignal> {
        let mut ready = self.departures.ready;
        iter::from_fn(move || ready.pop().ok())
    }

    /// The result of the last [`Self::take`], unless it changed nothing.
    #[inline]
    pub fn rewritten(&self) -> Option<&[Packet]> {
        (!self.rewritten.is_empty()).then_some(&self.rewritten)
    }

    /// Takes the packets from `first_index` on. True if any is now in flight.
    #[inline]
    pub fn take(&mut self, queue: &Queue, packets: &[Packet], first_index: u64) -> bool {
        if self.debug > 0 {
            debug_call(queue, packets, first_index);
        }
        self.rewritten.clear();
        let mut any_recorded = false;
        for (offset, packet) in packets.iter().enumerate() {
            let index = first_index + offset as u64;
            let fate = is_kernel(queue, packet).then(|| {
                // An unknown index is that of a packet which another tool added, or the program
                // moved the write index without calling the runtime.
                let stamp = queue.stamps.get(index).or_else(|| queue.stamps.get(first_index));
                self.decide(queue, packet, stamp.unwrap_or_else(recorder::launch_stamp), packets.len() > 1)
            });
            if self.debug > 1 {
                debug_packet(queue, packet, index, fate);
            }
            let Some(fate) = fate else { continue };
            queue.runtime.session.journal.count_dispatch(fate.counter(), queue.id as usize);
            any_recorded |= matches!(fate, Fate::Signalled(_) | Fate::Watched);
            if let Fate::Signalled(signal) = fate {
                self.copy(packets)[offset].completion_signal = signal;
            }
        }
        if self.must_ask_for_ring && !packets.is_empty() {
            self.must_ask_for_ring = false;
            // SAFETY: a queue's state outlives the queue, in one place.
            self.copy(packets).insert(0, unsafe { queue.room.hardware.question() });
        }
        any_recorded
    }

    #[inline]
    fn copy(&mut self, packets: &[Packet]) -> &mut Vec<Packet> {
        if self.rewritten.is_empty() {
            self.rewritten.extend_from_slice(packets);
        }
        &mut self.rewritten
    }

    #[inline]
    fn decide(&mut self, queue: &Queue, packet: &Packet, stamp: Option<Stamp>, is_batch: bool) -> Fate {
        let runtime = queue.runtime;
        let Some(stamp) = stamp else { return Fate::NotSelected };
        let Some(symbol) = self.symbols.verdict(packet.kernel_object, &runtime.symbols, runtime.session)
        else {
            return Fate::NotSelected;
        };
        let has_signal = packet.completion_signal != Signal::NONE;
        match self.mode {
            Mode::Lite if has_signal || is_batch => Fate::Skipped,
            Mode::Standard if is_batch => Fate::Skipped,
            _ if has_signal => self.watch(queue, packet, stamp, symbol),
            _ => self.signal(queue, packet, stamp, symbol),
        }
    }

    #[inline]
    fn signal(&mut self, queue: &Queue, packet: &Packet, stamp: Stamp, symbol: u32) -> Fate {
        let Some(signal) = self.departures.ready.pop().ok().or_else(|| self.find_signal(queue)) else {
            queue.runtime.warn_once("the runtime has no more signals, so some kernels are lost");
            return Fate::Lost;
        };
        let Some(launched) = self.record(queue, packet, stamp, symbol) else {
            // SAFETY: it was put in no packet.
            unsafe { signal.destroy() };
            return Fate::Lost;
        };
        let handle = signal.handle();
        self.send(queue, Pending::Own(signal, launched));
        Fate::Signalled(handle)
    }

    fn watch(&mut self, queue: &Queue, packet: &Packet, stamp: Stamp, symbol: u32) -> Fate {
        let Some(launched) = self.record(queue, packet, stamp, symbol) else { return Fate::Lost };
        // SAFETY: a packet's signal exists, and the watch ends before it is destroyed.
        let signal = unsafe { LiveSignal::new(packet.completion_signal) };
        let work = Work::Kernel { agent: queue.agent, queue: queue.id, launched };
        self.send(queue, Pending::Borrowed(queue.runtime.borrowed.watch(queue.runtime, signal, work)));
        Fate::Watched
    }

    #[inline]
    fn record(&mut self, queue: &Queue, packet: &Packet, mut stamp: Stamp, symbol: u32) -> Option<Launched> {
        // A thread reads the clock before it takes its index, so a later time of an earlier packet
        // still lies within this launch.
        stamp.time_ns = stamp.time_ns.max(self.last_launch_ns);
        self.last_launch_ns = stamp.time_ns;
        self.sequence += 1;
        let Dispatch { grid, workgroup, private_bytes, group_bytes } = packet.dispatch();
        let (sequence, workgroup) = (self.sequence, workgroup.map(u32::from));
        let launch =
            Launch { sequence, queue: queue.id, symbol, grid, workgroup, group_bytes, private_bytes };
        self.launches.append(stamp.tid, stamp.time_ns, &launch, &[]).then_some(Launched { stamp, sequence })
    }

    #[inline]
    fn send(&mut self, queue: &Queue, mut pending: Pending) {
        while let Err(PushError::Full(refused)) = self.departures.launches.push(pending) {
            queue.harvest(Reach::Front);
            pending = refused;
        }
    }

    /// The pool grows with the work in flight, but not because the harvester is short of CPU time.
    #[cold]
    fn find_signal(&mut self, queue: &Queue) -> Option<OwnSignal> {
        if self.signals_to_make == 0 {
            queue.harvest(Reach::Front);
            if let Ok(signal) = self.departures.ready.pop() {
                return Some(signal);
            }
            self.signals_to_make = GROWTH;
        }
        self.signals_to_make -= 1;
        OwnSignal::create()
    }
}

#[inline]
fn is_kernel(queue: &Queue, packet: &Packet) -> bool {
    let kind = packet.kind();
    if let PacketKind::UnknownFormat(format) = kind {
        let message = "are passed on unread; if they launch kernels, those are missing";
        queue.runtime.warn_once(format_args!("packets of the unknown format {format} {message}"));
    }
    kind == PacketKind::Kernel
}

#[cold]
fn debug_call(queue: &Queue, packets: &[Packet], index: u64) {
    recorder::say(format_args!("debug: intercept: queue={} index={index} count={}", queue.id, packets.len()));
}

#[cold]
fn debug_packet(queue: &Queue, packet: &Packet, index: u64, fate: Option<Fate>) {
    let Packet { header, kernel_object, completion_signal: Signal(signal), .. } = *packet;
    let what = fate.map_or("no kernel".into(), |fate| {
        let [x, y, z] = packet.dispatch().grid;
        format!("kernel={kernel_object:#x} grid={x},{y},{z}: {}", fate.name())
    });
    let queue = queue.id;
    recorder::say(format_args!(
        "debug: packet: queue={queue} index={index} header={header:#06x} signal={signal:#x} {what}"
    ));
}
