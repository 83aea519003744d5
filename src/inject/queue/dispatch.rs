//! What happens to each packet on its way to the GPU.

mod shortcuts;

use std::ops::Range;
use std::slice;

use rtl_journal::DispatchCounts;
use rtl_journal::format::Counter;
use rtl_journal::stack::NO_STACK;
use rtl_settings::Mode;

pub use self::shortcuts::Shortcut;
use super::launches::{Kernel, Launches, Outcome};
use super::origins::{Origin, Origins};
use super::outgoing::Outgoing;
use super::replays::Span;
use super::shapes::Shapes;
use super::{Queue, debug};
use crate::inject::context::Context;
use crate::inject::hsa::{OwnSignal, Packet, PacketKind};
use crate::inject::profiler::{Entrance, MOST_PACKETS};
use crate::inject::signals::LaunchSide;
use crate::inject::symbols::Symbols;
use crate::recorder::Decision;

pub struct Dispatcher {
    mode: Mode,
    debug: u8,
    counts: DispatchCounts<'static>,
    launches: Launches,
    shapes: Shapes,
    origins: Origins,
    outgoing: Outgoing,
    /// None without counters or a thread trace.
    entrance: Option<Entrance>,
    /// The runtime can name the hardware's ring, and has not been asked yet.
    must_ask_for_ring: bool,
    /// Like most queues, it prints no debug lines, has no entrance, and its mode skips nothing.
    pub is_usual: bool,
    /// In the callback that is running.
    has_recorded: bool,
}

impl Dispatcher {
    pub fn new(
        context: &Context,
        symbols: &'static Symbols,
        pool: LaunchSide,
        entrance: Option<Entrance>,
    ) -> Self {
        let (mode, debug) = (context.session.settings.mode, context.session.settings.debug);
        Self {
            mode,
            debug,
            is_usual: debug == 0 && entrance.is_none() && !matches!(mode, Mode::Lite | Mode::Standard),
            counts: DispatchCounts::new(&context.session.journal, pool.queue.id as usize),
            launches: Launches::new(context, pool),
            shapes: Shapes::new(symbols),
            origins: Origins::default(),
            outgoing: Outgoing::default(),
            entrance,
            must_ask_for_ring: !context.is_rocm_5,
            has_recorded: false,
        }
    }

    /// The most packets that [`Self::dispatch`] makes of one. A launch waits for room for that many.
    pub fn packets_per_dispatch(&self) -> u64 {
        if self.entrance.is_some() { MOST_PACKETS } else { 1 }
    }

    pub fn into_ready_signals(self) -> impl Iterator<Item = OwnSignal> {
        self.launches.into_ready_signals()
    }

    /// Takes the packets from `first_index` on. Returns those to pass on, and whether any was recorded.
    #[inline(always)]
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
        self.has_recorded = false;
        let indices = first_index..first_index + packets.len() as u64;
        if self.needs_only_counting(queue, indices.clone()) {
            let kernels = packets.iter().filter(|packet| is_kernel(queue, packet)).count() as u64;
            self.counts.add(Counter::NotSelected, kernels);
        } else {
            // Each of these has a copy of `take` that does nothing it need not.
            match (self.is_usual && self.origins.are_in_the_ring(), queue.replays.may_have_packets(), packets)
            {
                (true, false, [packet]) => self.take::<true>(queue, slice::from_ref(packet), 0..1, None),
                (true, true, _) if queue.decisions.are_reserved_together(indices) => {
                    self.take_spans::<true>(queue, packets)
                }
                (_, true, _) => self.take_spans::<false>(queue, packets),
                (_, false, _) => self.take_unplaced(queue, packets, 0..packets.len()),
            }
        }
        (self.outgoing.finish(packets), self.has_recorded)
    }

    /// A replay that is not selected comes as hundreds of packets at once, and HIP spends little on each.
    #[inline(always)]
    fn needs_only_counting(&self, queue: &Queue, packets: Range<u64>) -> bool {
        self.origins.are_in_the_ring()
            && queue.decisions.are_unselected(packets)
            && self.entrance.is_none()
            && self.debug == 0
    }

    #[inline(never)]
    fn take_spans<const IS_USUAL: bool>(&mut self, queue: &Queue, packets: &[Packet]) {
        let (mut spans, mut offset) = (queue.replays.lock(self.origins.first_index()), 0);
        while offset < packets.len() {
            let (span, until) = spans.at(self.origins.index(offset));
            let end = self.origins.count_below(until, packets.len());
            if let Some(span) = span {
                span.cover(self.origins.index(end - 1));
                self.take::<IS_USUAL>(queue, packets, offset..end, Some(span));
            } else {
                self.take_unplaced(queue, packets, offset..end);
            }
            offset = end;
        }
    }

    #[inline(never)]
    fn take_unplaced(&mut self, queue: &Queue, packets: &[Packet], offsets: Range<usize>) {
        self.take::<false>(queue, packets, offsets, None);
    }

    /// Takes the packets at these offsets, which are all in `span`, or in none. Under `IS_USUAL`
    /// the queue is usual, and the callback's packets are the ring's own and were reserved together.
    #[inline(always)]
    fn take<const IS_USUAL: bool>(
        &mut self,
        queue: &Queue,
        packets: &[Packet],
        offsets: Range<usize>,
        mut span: Option<&mut Span>,
    ) {
        self.shapes.refresh();
        let shared_decision = if IS_USUAL && span.is_some() {
            Some(decision(queue, self.origins.first_index(), span.as_deref()))
        } else {
            None
        };
        for (offset, packet) in offsets.clone().zip(&packets[offsets]) {
            let origin = if IS_USUAL {
                self.origins.in_the_ring(offset, packet)
            } else {
                self.origins.of(offset, packet)
            };
            let outcome = if is_kernel(queue, packet) {
                Some(self.kernel::<IS_USUAL>(queue, packet, origin, shared_decision, span.as_deref_mut()))
            } else {
                None
            };
            if !IS_USUAL && self.debug > 1 {
                debug::print_packet(queue.id, packet, origin.index, outcome.map(Outcome::name));
            }
            let Some(outcome) = outcome else { continue };
            self.counts.add(outcome.counter(), 1);
            self.has_recorded |= outcome.is_recorded();
            let own_signal = if let Outcome::OwnSignal(signal) = outcome { Some(signal) } else { None };
            let completion_signal = own_signal.unwrap_or(packet.completion_signal);
            if !IS_USUAL
                && let Some(entrance) = &mut self.entrance
                && let Some(gated) = entrance.pass(Packet { completion_signal, ..*packet })
            {
                self.outgoing.replace(packets, offset, &gated);
            } else if let Some(signal) = own_signal {
                self.outgoing.set_signal(packets, offset, signal);
            }
        }
    }

    #[inline(always)]
    fn kernel<const IS_USUAL: bool>(
        &mut self,
        queue: &Queue,
        packet: &Packet,
        origin: Origin,
        shared_decision: Option<Option<Decision>>,
        span: Option<&mut Span>,
    ) -> Outcome {
        let decision = shared_decision.unwrap_or_else(
            #[inline(always)]
            || decision(queue, origin.index, span.as_deref()),
        );
        let (mut shape, decision, placed) = if let Some(span) = span {
            let mut shape = self.shapes.of(packet, NO_STACK);
            let placed = span.place(&mut shape);
            let Some(decision) = decision.filter(|_| placed.is_selected) else { return Outcome::NotSelected };
            let shape = if placed.stack == NO_STACK { shape } else { self.shapes.of(packet, placed.stack) };
            (shape, decision.placed(&placed), Some(placed))
        } else {
            let Some(decision) = decision else { return Outcome::NotSelected };
            (self.shapes.of(packet, decision.stack), decision, None)
        };
        let Some(symbol) = shape.selected_id() else { return Outcome::NotSelected };
        let is_batch = self.origins.is_batch();
        match self.mode {
            Mode::Lite if !IS_USUAL && (origin.has_signal || is_batch) => Outcome::Skipped,
            Mode::Standard if !IS_USUAL && is_batch => Outcome::Skipped,
            _ => {
                let entrance = self.entrance.as_mut().filter(|_| !IS_USUAL);
                self.launches.add(queue, Kernel { shape, symbol, decision, placed }, entrance)
            }
        }
    }
}

/// For the packet at `index`, which is in `span` or in none. None if it is not selected.
#[inline(always)]
fn decision(queue: &Queue, index: u64, span: Option<&Span>) -> Option<Decision> {
    queue.decisions.get(index, || match span {
        Some(span) => Some(span.decide(queue.ring, index)),
        // The program has moved the write index without calling the runtime.
        None => Decision::now(),
    })
}

#[inline(always)]
fn is_kernel(queue: &Queue, packet: &Packet) -> bool {
    let kind = packet.kind();
    if let PacketKind::UnknownFormat(format) = kind {
        let message = "are passed on unread; if they launch kernels, those are missing";
        queue.context.warn_once(format_args!("packets of the unknown format {format} {message}"));
    }
    kind == PacketKind::Kernel
}
