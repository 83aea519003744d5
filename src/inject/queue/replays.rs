//! Places the packets that a `hipGraphLaunch` writes to this queue in their graph.
//!
//! A replay's kernels must be placed in the order in which they were written. The callback sees them in
//! that order within a queue, but may see one queue's late, behind a slot that another thread is slow to
//! fill. So a launch that moves on to another queue first places what it left unseen, from the ring.

use std::collections::VecDeque;
use std::ops::Range;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::Queue;
use super::origins::Origins;
use crate::graphs::{Launch, Placed, Placer, Replay};
use crate::inject::hsa::{Packet, PacketKind, Ring};
use crate::inject::lock::Lock;
use crate::inject::symbols::{SymbolCache, Symbols};

pub struct Replays {
    /// Orders nothing: it is set before a packet is released, and read after the packet is acquired.
    has_spans: AtomicBool,
    state: Lock<State>,
}

struct State {
    spans: Vec<Span>,
    symbols: SymbolCache,
}

/// Neighbouring slots that one replay has reserved.
struct Span {
    replay: Arc<Replay>,
    slots: Range<u64>,
    /// The packets below this index have been placed.
    placed_until: u64,
    /// The kernels that were placed from the ring, and that the callback has yet to see.
    placed_early: VecDeque<Placed>,
}

impl Replays {
    pub fn new(symbols: &'static Symbols) -> Self {
        let state = State { spans: Vec::new(), symbols: SymbolCache::new(symbols) };
        Self { has_spans: AtomicBool::new(false), state: Lock::new(state) }
    }

    /// The calling thread, inside `launch`, is about to write these slots of `ring`.
    pub fn reserve(&self, launch: &Launch, ring: Ring, slots: Range<u64>) {
        let Some(replay) = &launch.replay else { return };
        let last_queue = launch.last_queue.replace(ring.handle().addr());
        if last_queue != 0 && last_queue != ring.handle().addr() {
            // SAFETY: HIP keeps the queues of a graph's streams while it launches the graph.
            let last_queue = unsafe { Queue::find(ptr::without_provenance_mut(last_queue)) };
            last_queue.inspect(|queue| queue.replays.place_from_ring(replay, queue.ring));
        }
        let spans = &mut self.state.lock().spans;
        match spans
            .last_mut()
            .filter(|last| last.slots.end == slots.start && Arc::ptr_eq(&last.replay, replay))
        {
            Some(last) => last.slots.end = slots.end,
            None => spans.push(Span {
                replay: Arc::clone(replay),
                placed_until: slots.start,
                slots,
                placed_early: VecDeque::new(),
            }),
        }
        self.has_spans.store(true, Relaxed);
    }

    /// Fills `placed` with an entry for each of the callback's packets, or leaves it empty if none is replayed.
    #[inline]
    pub fn place(&self, packets: &[Packet], origins: &Origins, placed: &mut Vec<Option<Placed>>) {
        placed.clear();
        if self.has_spans.load(Relaxed) {
            self.place_replayed(packets, origins, placed);
        }
    }

    fn place_replayed(&self, packets: &[Packet], origins: &Origins, placed: &mut Vec<Option<Placed>>) {
        let State { spans, symbols } = &mut *self.state.lock();
        spans.retain(|span| span.slots.end > origins.first_index());
        self.has_spans.store(!spans.is_empty(), Relaxed);
        placed.resize(packets.len(), None);
        let index_at = |offset: usize| Some(origins.of(offset, packets.get(offset)?).index);
        let mut offset = 0;
        while let Some(index) = index_at(offset) {
            let Some(span) = spans.iter_mut().find(|span| span.slots.contains(&index)) else {
                offset += 1;
                continue;
            };
            let mut placer = span.replay.placer();
            while let Some(index) = index_at(offset).filter(|index| span.slots.contains(index)) {
                span.placed_until = span.placed_until.max(index + 1);
                if packets[offset].kind() == PacketKind::Kernel {
                    placed[offset] = span.placed_early.pop_front();
                    placed[offset].get_or_insert_with(|| place(&mut placer, &packets[offset], symbols));
                }
                offset += 1;
            }
        }
    }

    fn place_from_ring(&self, replay: &Arc<Replay>, ring: Ring) {
        let State { spans, symbols } = &mut *self.state.lock();
        let mut placer = replay.placer();
        for span in spans.iter_mut().filter(|span| Arc::ptr_eq(&span.replay, replay)) {
            for index in std::mem::replace(&mut span.placed_until, span.slots.end)..span.slots.end {
                // SAFETY: this thread wrote the packet. The runtime frees its slot only after the callback
                // has seen it, and the callback needs the lock that is held here.
                let packet = unsafe { ring.packet(index) };
                let is_kernel = packet.kind() == PacketKind::Kernel;
                span.placed_early.extend(is_kernel.then(|| place(&mut placer, &packet, symbols)));
            }
        }
    }
}

#[inline(always)]
fn place(placer: &mut Placer, packet: &Packet, symbols: &mut SymbolCache) -> Placed {
    let dispatch = packet.dispatch();
    placer.place(symbols.in_graph(packet.kernel_object), dispatch.workgroup.map(u32::from), dispatch.grid)
}
