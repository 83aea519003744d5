//! Places the packets that a `hipGraphLaunch` writes to this queue in their graph.
//!
//! A replay's kernels must be placed in the order in which they were written. The callback sees them in
//! that order within a queue, but may see one queue's late, behind a slot that another thread is slow to
//! fill. So a launch that moves on to another queue first places what it left unseen, from the ring.
//!
//! The lock keeps that apart from a callback on another thread. A callback on the launching thread needs none.

use std::collections::VecDeque;
use std::ops::Range;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, MutexGuard};

use rtl_graphs::Fingerprint;

use super::Queue;
use super::shapes::{Shape, describe};
use crate::graphs::{Launch, Placed, Replay, Slots, with_launch};
use crate::inject::hsa::{PacketKind, Ring};
use crate::inject::lock::{Guard, Lock, is_held};
use crate::inject::symbols::{SymbolCache, Symbols};
use crate::recorder::{Decision, Stamp, Thread, with_thread};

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

/// A replay's slots, as the callback finds them.
pub struct Span {
    replay: Arc<Replay>,
    slots: Arc<Slots>,
    /// The kernels that were placed from the ring, and that the callback has yet to see.
    placed_early: VecDeque<Placed>,
}

impl Replays {
    pub fn new(symbols: &'static Symbols) -> Self {
        let spans = Spans { all: Vec::new(), symbols: SymbolCache::new(symbols) };
        Self { has_spans: AtomicBool::new(false), spans: Lock::new(spans) }
    }

    /// The calling thread, inside `launch`, is about to write these `packets` of `ring`. Without a `decision` they are left
    /// undecided, which the launch's first cannot be.
    #[inline(always)]
    pub fn reserve(&self, launch: &Launch, ring: Ring, packets: Range<u64>, decision: Option<&Decision>) {
        let Some(replay) = &launch.replay else { return };
        let slots = match launch.last_slots.take() {
            // The callback drops a span only once it has seen a packet past its end, so this one is still there.
            Some(last) if last.queue == ring.handle().addr() && last.end.load(Relaxed) == packets.start => {
                last.end.store(packets.end, Relaxed);
                Some(last)
            }
            // A signal handler that has interrupted the callback must not take the lock.
            last if is_held() => last,
            last => self.begin_span(replay, last, ring, packets, decision),
        };
        launch.last_slots.set(slots);
    }

    #[inline(never)]
    fn begin_span(
        &self,
        replay: &Arc<Replay>,
        last: Option<Arc<Slots>>,
        ring: Ring,
        Range { start, end }: Range<u64>,
        decision: Option<&Decision>,
    ) -> Option<Arc<Slots>> {
        let (queue, decision) = (ring.handle().addr(), *decision.or(last.as_ref().map(|it| &it.decision))?);
        if let Some(last) = last.filter(|last| last.queue != queue) {
            // SAFETY: HIP keeps the queues of a graph's streams while it launches the graph.
            let last_queue = unsafe { Queue::find(ptr::without_provenance_mut(last.queue)) };
            last_queue.inspect(|queue| queue.replays.place_from_ring(replay, queue.ring));
        }
        let slots = Arc::new(Slots { queue, start, end: end.into(), placed_until: start.into(), decision });
        let span =
            Span { replay: Arc::clone(replay), slots: Arc::clone(&slots), placed_early: VecDeque::new() };
        let mut spans = self.spans.lock();
        spans.all.push(span);
        self.has_spans.store(true, Relaxed);
        Some(slots)
    }

    #[inline]
    pub fn may_have_packets(&self) -> bool {
        self.has_spans.load(Relaxed)
    }

    /// For a callback whose packets begin at `first_index`.
    #[inline(always)]
    pub fn lock(&self, first_index: u64) -> Guard<MutexGuard<'_, Spans>> {
        let mut spans = self.spans.lock();
        if spans.all.iter().any(|span| span.end() <= first_index) {
            spans.all.retain(|span| span.end() > first_index);
            self.has_spans.store(!spans.all.is_empty(), Relaxed);
        }
        spans
    }

    fn place_from_ring(&self, replay: &Arc<Replay>, ring: Ring) {
        let Spans { all, symbols } = &mut *self.spans.lock();
        symbols.refresh();
        for span in all.iter_mut().filter(|span| Arc::ptr_eq(&span.replay, replay)) {
            let end = span.end();
            // After a panic, the callback has passed packets on without placing them.
            for index in span.slots.placed_until.swap(end, Relaxed).max(ring.read_index())..end {
                // SAFETY: this thread wrote the packet. The runtime frees its slot only after the callback
                // has seen it, and on another thread the callback needs the lock that is held here.
                let packet = unsafe { ring.packet(index) };
                let is_kernel = packet.kind() == PacketKind::Kernel;
                span.placed_early
                    .extend(is_kernel.then(|| replay.place(None, || describe(&packet, symbols))));
            }
        }
    }
}

/// For the callback. Places the kernel at `index` of `ring` without the lock, if the calling thread replays it and
/// expects it. Also returns the span's decision.
#[inline(always)]
pub fn place_own(ring: Ring, index: u64, fingerprint: Fingerprint) -> Option<(Placed, Decision)> {
    with_launch(
        #[inline(always)]
        |launch| {
            launch?.with_last_slots(
                #[inline(always)]
                |replay, slots| {
                    // A span's first packet takes the lock, which is when the spans before it are dropped.
                    let is_next = slots.queue == ring.handle().addr()
                        && (slots.start + 1..slots.end.load(Relaxed)).contains(&index)
                        && slots.placed_until.load(Relaxed) == index;
                    if !is_next {
                        return None;
                    }
                    let placed = replay.place_expected(fingerprint)?;
                    slots.placed_until.store(index + 1, Relaxed);
                    Some((placed, slots.decision))
                },
            )
        },
    )?
}

/// For the callback, on the launching thread. The decision for the undecided packet at `index`, from an `earlier` one
/// of its launch.
#[inline(always)]
pub fn renew(earlier: Decision, ring: Ring, index: u64) -> Decision {
    let now_ns = with_thread(Thread::now_ns);
    // Later packets are recorded with at least this time. So none may have been reserved: its launch could be over.
    let time_ns = now_ns.filter(|_| ring.write_index() == index + 1).unwrap_or(earlier.stamp.time_ns);
    Decision { stamp: Stamp { time_ns, ..earlier.stamp }, ..earlier }
}

impl Spans {
    /// The span that has the packet at `index`, if one does. Also returns the index up to which that holds.
    #[inline(always)]
    pub fn at(&mut self, index: u64) -> (Option<&mut Span>, u64) {
        match self.all.iter_mut().filter(|span| span.end() > index).min_by_key(|span| span.slots.start) {
            None => (None, u64::MAX),
            Some(span) if span.slots.start > index => (None, span.slots.start),
            Some(span) => {
                let end = span.end();
                (Some(span), end)
            }
        }
    }
}

impl Span {
    #[inline(always)]
    fn end(&self) -> u64 {
        self.slots.end.load(Relaxed)
    }

    /// The callback takes the packets up to this one, so they must not be placed from the ring.
    #[inline(always)]
    pub fn cover(&mut self, index: u64) {
        let placed_until = &self.slots.placed_until;
        placed_until.store(placed_until.load(Relaxed).max(index + 1), Relaxed);
    }

    /// For its packet at `index` of `ring`, if that was left undecided.
    pub fn decide(&self, ring: Ring, index: u64) -> Decision {
        let is_own = with_launch(|launch| Some(Arc::ptr_eq(launch?.replay.as_ref()?, &self.replay)));
        if is_own == Some(true) { renew(self.slots.decision, ring, index) } else { self.slots.decision }
    }

    /// For the next kernel that the callback sees.
    #[inline(always)]
    pub fn place(&mut self, shape: &mut Shape) -> Placed {
        match self.placed_early.pop_front() {
            Some(placed) => placed,
            None => self.replay.place(shape.fingerprint(), || shape.describe()),
        }
    }
}
