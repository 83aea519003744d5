//! Carries each decision from the thread that launches to the thread that sees the packet.
//!
//! The runtime shows a packet on whichever thread rings the doorbell next. Only the call that takes
//! the packet's index is sure to run on the launching thread. A replay may leave a packet undecided,
//! since its span tells whose it is.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use zerocopy::FromZeros;

use crate::graphs::{Placed, with_launch};
use crate::inject::lock::Lock;
use crate::recorder::{self, Decision, Stamp};

impl Decision {
    /// For what the calling thread launches now. None if it is not selected.
    #[inline(always)]
    pub fn now() -> Option<Self> {
        // A replay was decided as a whole. Which of its kernels this is, only the packet will tell.
        let replay_stack =
            with_launch(|launch| launch.map(|it| it.replay.as_ref().map(|replay| replay.stack)));
        recorder::with_thread(
            #[inline(always)]
            |thread| {
                let (stamp, stack) = match replay_stack {
                    None => (thread.stamp_event()?, thread.stack_id()),
                    Some(None) => return None,
                    Some(Some(stack)) => (Stamp { tid: thread.tid, time_ns: thread.now_ns() }, stack),
                };
                Some(Self { stamp, stack, region: thread.region_key() })
            },
        )?
    }

    /// For a kernel that has proved to be a graph's.
    #[inline(always)]
    pub fn placed(self, placed: &Placed) -> Self {
        Self { stack: placed.stack, region: self.region.wrapping_add(placed.range), ..self }
    }
}

/// The atomics order nothing: an entry is written before its packet is released, and read after the
/// packet is acquired.
#[derive(FromZeros)]
struct Entry {
    /// The packet's tag above the thread id, which is 0 if the launch is not selected.
    owner: AtomicU64,
    time_ns: AtomicU64,
    stack: AtomicU32,
    region: AtomicU32,
}

impl Entry {
    #[inline(always)]
    fn put(&self, index: u64, decision: &Option<Decision>) {
        let Some(Decision { stamp: Stamp { tid, time_ns }, stack, region }) = *decision else {
            return self.owner.store(tag(index), Relaxed);
        };
        self.time_ns.store(time_ns, Relaxed);
        self.stack.store(stack, Relaxed);
        self.region.store(region, Relaxed);
        self.owner.store(tag(index) | u64::from(tid), Relaxed);
    }

    /// 0 if the launch is not selected, and None if the entry is not that packet's.
    #[inline(always)]
    fn tid(&self, index: u64) -> Option<u32> {
        u32::try_from(self.owner.load(Relaxed) ^ tag(index)).ok()
    }
}

pub struct Decisions {
    /// By slot of the ring, for the packets that had room when they were reserved.
    entries: Box<[Entry]>,
    /// The others, which may be many rings ahead: each reservation's end, and then its start and decision.
    far_ahead: Lock<BTreeMap<u64, (u64, Option<Decision>)>>,
}

/// Tells an entry from those of earlier laps and from one never written.
fn tag(index: u64) -> u64 {
    index << 33 | 1 << 32
}

impl Decisions {
    pub fn new(ring_size: u64) -> Self {
        // Zeroed memory costs nothing until it is touched, and HIP makes queues that it never uses.
        let entries = <[Entry]>::new_box_zeroed_with_elems(ring_size.next_power_of_two() as usize);
        let entries = entries.expect("the runtime has just allocated a larger ring");
        Self { entries, far_ahead: Lock::default() }
    }

    #[inline]
    fn entry(&self, index: u64) -> &Entry {
        &self.entries[index as usize & (self.entries.len() - 1)]
    }

    #[inline(always)]
    pub fn put(&self, packets: Range<u64>, decision: &Option<Decision>) {
        // Most reservations are of one packet, which needs no loop.
        if packets.end == packets.start.wrapping_add(1) {
            self.entry(packets.start).put(packets.start, decision);
        } else {
            let decision = *decision;
            packets.take(self.entries.len()).for_each(|index| self.entry(index).put(index, &decision));
        }
    }

    /// The entry is cleared, or after many laps it could be taken for this packet's.
    #[inline(always)]
    pub fn put_undecided(&self, index: u64) {
        self.entry(index).owner.store(0, Relaxed);
    }

    /// Whether the packet is selected. None if it has no entry.
    #[inline(always)]
    pub fn is_selected(&self, index: u64) -> Option<bool> {
        self.entry(index).tid(index).map(|tid| tid != 0)
    }

    #[cold]
    pub fn put_far_ahead(&self, packets: Range<u64>, decision: Option<Decision>) {
        if !packets.is_empty() {
            self.far_ahead.lock().insert(packets.end, (packets.start, decision));
        }
    }

    /// Packets are asked for in order, so this forgets the reservations before `index`. The outer None means that it
    /// was left undecided, or that no hook saw its index being taken.
    fn get_far_ahead(&self, index: u64) -> Option<Option<Decision>> {
        let mut far_ahead = self.far_ahead.lock();
        while far_ahead.first_key_value()?.0 <= &index {
            far_ahead.pop_first();
        }
        far_ahead.values().next().filter(|(start, _)| *start <= index).map(|&(_, decision)| decision)
    }

    /// Whether all these packets are known not to be selected.
    #[inline(always)]
    pub fn are_unselected(&self, mut packets: Range<u64>) -> bool {
        packets.all(|index| self.entry(index).owner.load(Relaxed) == tag(index))
    }

    /// Whether one call is known to have reserved all these packets, and they are selected. A thread's clock never
    /// gives the same time twice.
    #[inline(always)]
    pub fn are_reserved_together(&self, packets: Range<u64>) -> bool {
        let stamp = |index| {
            let entry = self.entry(index);
            entry.tid(index).filter(|&tid| tid != 0).map(|tid| (tid, entry.time_ns.load(Relaxed)))
        };
        !packets.is_empty() && stamp(packets.start).is_some_and(|first| Some(first) == stamp(packets.end - 1))
    }

    /// Makes an entry for a packet that has none.
    #[cold]
    #[inline(never)]
    fn make_entry(&self, index: u64, decide: impl FnOnce() -> Option<Decision>) -> Entry {
        let entry = Entry::new_zeroed();
        entry.put(index, &self.get_far_ahead(index).unwrap_or_else(decide));
        entry
    }

    /// The decision for a packet. None if it is not selected. `decide` is for one that has none yet.
    #[inline(always)]
    pub fn get(&self, index: u64, decide: impl FnOnce() -> Option<Decision>) -> Option<Decision> {
        // Both ways lead to an entry. A decision from either would pass through memory, and stall the processor.
        let usual = self.entry(index);
        let made;
        let (entry, tid) = if let Some(tid) = usual.tid(index) {
            (usual, tid)
        } else {
            made = self.make_entry(index, decide);
            (&made, made.tid(index)?)
        };
        let stamp = Stamp { tid, time_ns: entry.time_ns.load(Relaxed) };
        let (stack, region) = (entry.stack.load(Relaxed), entry.region.load(Relaxed));
        (tid != 0).then_some(Decision { stamp, stack, region })
    }
}
