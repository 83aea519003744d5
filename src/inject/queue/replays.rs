//! Places the packets that a `hipGraphLaunch` writes to this queue in their graph.
//!
//! A replay's kernels must be placed in the order in which they were written. The callback sees them in
//! that order within a queue, but may see one queue's late, behind a slot that another thread is slow to
//! fill. So a launch that moves on to another queue first places what it left unseen, from the ring.

use std::collections::VecDeque;
use std::ops::Range;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, MutexGuard};

use super::Queue;
use super::shapes::{Shape, describe};
use crate::graphs::{Launch, Placed, Placer, Replay};
use crate::inject::hsa::{PacketKind, Ring};
use crate::inject::lock::{Guard, Lock, is_held};
use crate::inject::symbols::{SymbolCache, Symbols};

pub struct Replays {
    /// Orders nothing: it is set before a packet is released, and read after the packet is acquired.
    has_spans: AtomicBool,
    spans: Lock<Spans>,
}

pub struct Spans {
    all: Vec<Span>,
    /// For the kernels that are placed from the ring.
    symbols: SymbolCache,
}

/// Neighbouring slots that one replay has reserved.
struct Span {
    replay: Arc<Replay>,
    start: u64,
    /// The launch moves it on without the lock. It orders nothing, like [`Replays::has_spans`].
    end: Arc<AtomicU64>,
    /// The packets below this index have been placed.
    placed_until: u64,
    /// The kernels that were placed from the ring, and that the callback has yet to see.
    placed_early: VecDeque<Placed>,
}

impl Replays {
    pub fn new(symbols: &'static Symbols) -> Self {
        let spans = Spans { all: Vec::new(), symbols: SymbolCache::new(symbols) };
        Self { has_spans: AtomicBool::new(false), spans: Lock::new(spans) }
    }

    /// The calling thread, inside `launch`, is about to write these slots of `ring`.
    #[inline(always)]
    pub fn reserve(&self, launch: &Launch, ring: Ring, slots: Range<u64>) {
        // With a lock held, these are the slots of a signal handler that has interrupted the callback.
        let Some(replay) = launch.replay.as_ref().filter(|_| !is_held()) else { return };
        let span = match launch.last_span.take() {
            // The callback drops a span only once it has seen a packet past its end, so this one is still there.
            Some((queue, end)) if queue == ring.handle().addr() && end.load(Relaxed) == slots.start => {
                end.store(slots.end, Relaxed);
                (queue, end)
            }
            last => self.begin_span(replay, last.map(|(queue, _)| queue), ring, slots),
        };
        launch.last_span.set(Some(span));
    }

    #[inline(never)]
    fn begin_span(
        &self,
        replay: &Arc<Replay>,
        last_queue: Option<usize>,
        ring: Ring,
        slots: Range<u64>,
    ) -> (usize, Arc<AtomicU64>) {
        let (queue, end) = (ring.handle().addr(), Arc::new(AtomicU64::new(slots.end)));
        if let Some(last_queue) = last_queue.filter(|&last| last != queue) {
            // SAFETY: HIP keeps the queues of a graph's streams while it launches the graph.
            let last_queue = unsafe { Queue::find(ptr::without_provenance_mut(last_queue)) };
            last_queue.inspect(|queue| queue.replays.place_from_ring(replay, queue.ring));
        }
        let mut spans = self.spans.lock();
        spans.all.push(Span {
            replay: Arc::clone(replay),
            start: slots.start,
            end: Arc::clone(&end),
            placed_until: slots.start,
            placed_early: VecDeque::new(),
        });
        self.has_spans.store(true, Relaxed);
        (queue, end)
    }

    #[inline]
    pub fn may_have_packets(&self) -> bool {
        self.has_spans.load(Relaxed)
    }

    /// For a callback whose packets begin at `first_index`.
    #[inline(always)]
    pub fn lock(&self, first_index: u64) -> Guard<MutexGuard<'_, Spans>> {
        let mut spans = self.spans.lock();
        if spans.all.iter().any(|span| span.end.load(Relaxed) <= first_index) {
            spans.all.retain(|span| span.end.load(Relaxed) > first_index);
            self.has_spans.store(!spans.all.is_empty(), Relaxed);
        }
        spans
    }

    fn place_from_ring(&self, replay: &Arc<Replay>, ring: Ring) {
        let Spans { all, symbols } = &mut *self.spans.lock();
        let mut placer = replay.placer();
        symbols.refresh();
        for span in all.iter_mut().filter(|span| Arc::ptr_eq(&span.replay, replay)) {
            let end = span.end.load(Relaxed);
            for index in std::mem::replace(&mut span.placed_until, end)..end {
                // SAFETY: this thread wrote the packet. The runtime frees its slot only after the callback
                // has seen it, and the callback needs the lock that is held here.
                let packet = unsafe { ring.packet(index) };
                let is_kernel = packet.kind() == PacketKind::Kernel;
                span.placed_early
                    .extend(is_kernel.then(|| placer.place(None, || describe(&packet, symbols))));
            }
        }
    }
}

impl Spans {
    /// For the span that has the packet at `index`, if one does. Also returns the index up to which that holds.
    #[inline(always)]
    pub fn placer_at(&mut self, index: u64) -> (Option<SpanPlacer<'_>>, u64) {
        let ahead = self.all.iter_mut().filter(|span| span.end.load(Relaxed) > index);
        match ahead.min_by_key(|span| span.start) {
            None => (None, u64::MAX),
            Some(span) if span.start > index => (None, span.start),
            Some(Span { replay, end, placed_until, placed_early, .. }) => {
                (Some(SpanPlacer { placer: replay.placer(), placed_until, placed_early }), end.load(Relaxed))
            }
        }
    }
}

/// Places the kernels of one span as the callback sees them.
pub struct SpanPlacer<'s> {
    placer: Placer<'s>,
    placed_until: &'s mut u64,
    placed_early: &'s mut VecDeque<Placed>,
}

impl SpanPlacer<'_> {
    /// The callback takes the packets up to this one, so they must not be placed from the ring.
    #[inline(always)]
    pub fn cover(&mut self, index: u64) {
        *self.placed_until = (index + 1).max(*self.placed_until);
    }

    #[inline(always)]
    pub fn place(&mut self, shape: &mut Shape) -> Placed {
        match self.placed_early.pop_front() {
            Some(placed) => placed,
            None => self.placer.place(shape.fingerprint(), || shape.describe()),
        }
    }
}
