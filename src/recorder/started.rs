//! The ranges that `roctxRangeStart` opened, which any thread may stop. The table takes no lock: an id
//! picks a slot in a small table and one in a large, and is not given out if both are once.

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use rtl_select::Claim;

use super::thread::{Fate, OpenRange};

pub const MAX_OPEN: usize = 200_000;
/// Few programs have more ranges open than the first table holds, so few ever touch the second.
const TABLE_SLOTS: [usize; 2] = [1 << 9, 1 << 18];

/// Orders nothing.
static NEXT_ID: AtomicU64 = AtomicU64::new(1);

pub fn next_range_id() -> u64 {
    NEXT_ID.fetch_add(1, Relaxed)
}

/// A slot's state is 0 when it is free, and otherwise its id, shifted, with one of these.
const BUSY: u64 = 0;
const HELD: u64 = 1;
const SETTLED: u64 = 2;
const KEPT_LATE: u64 = 3;
const PHASE_BITS: u32 = 2;

struct Slot {
    /// Release when `range` has been written or taken, and acquire before doing either.
    state: AtomicU64,
    range: UnsafeCell<MaybeUninit<(OpenRange, Option<Claim>)>>,
}

// SAFETY: only the thread that moved `state` to BUSY touches `range`, and what it holds is `Send`.
unsafe impl Sync for Slot {}

pub struct StartedRanges {
    tables: [OnceLock<Box<[Slot]>>; 2],
    /// Orders nothing.
    open: AtomicUsize,
    /// An id below this may be open without being here: it is the parent's, or found no room.
    complete_from: AtomicU64,
}

/// A slot that awaits its range.
pub struct Vacancy<'t> {
    pub id: u64,
    slot: &'t Slot,
}

impl Vacancy<'_> {
    pub fn fill(self, range: OpenRange, claim: Option<Claim>) {
        let phase = if range.fate == Fate::Held { HELD } else { SETTLED };
        // SAFETY: the slot is BUSY for this vacancy alone.
        unsafe { (*self.slot.range.get()).write((range, claim)) };
        self.slot.state.store(self.id << PHASE_BITS | phase, Release);
    }
}

impl StartedRanges {
    pub fn new() -> Self {
        Self {
            tables: Default::default(),
            open: AtomicUsize::new(0),
            complete_from: AtomicU64::new(NEXT_ID.load(Relaxed)),
        }
    }

    /// A new id with its slot, or without one if too many ranges are open.
    pub fn reserve(&self) -> Result<Vacancy<'_>, u64> {
        if self.open.load(Relaxed) >= MAX_OPEN {
            let id = next_range_id();
            self.complete_from.fetch_max(id + 1, Relaxed);
            return Err(id);
        }
        loop {
            if let Some(vacancy) = self.reserve_id(next_range_id()) {
                return Ok(vacancy);
            }
        }
    }

    pub fn reserve_id(&self, id: u64) -> Option<Vacancy<'_>> {
        let tables =
            self.tables.iter().zip(TABLE_SLOTS).map(|(table, slots)| table.get_or_init(|| free_slots(slots)));
        let seize =
            |slot: &&Slot| slot.state.compare_exchange(0, id << PHASE_BITS | BUSY, Acquire, Relaxed).is_ok();
        let slot = tables.map(|table| slot_in(table, id)).find(seize)?;
        self.open.fetch_add(1, Relaxed);
        Some(Vacancy { id, slot })
    }

    /// Removes a range. Its fate is `Held` only if its thread never wrote it, and now never will.
    pub fn take(&self, id: u64) -> Option<(OpenRange, Option<Claim>)> {
        let slot = self.find(id)?;
        let seize = |state: u64| (phase_of(state, id)? != BUSY).then_some(id << PHASE_BITS | BUSY);
        let state = slot.state.fetch_update(Acquire, Relaxed, seize).ok()?;
        // SAFETY: a phase other than BUSY said that it was written, and now it is BUSY for this thread.
        let (mut range, claim) = unsafe { (*slot.range.get()).assume_init_read() };
        slot.state.store(0, Release);
        self.open.fetch_sub(1, Relaxed);
        if phase_of(state, id) == Some(KEPT_LATE) {
            range.fate = Fate::Kept;
        }
        Some((range, claim))
    }

    /// Turns a held range into a kept one. False if it has been stopped.
    pub fn keep(&self, id: u64) -> bool {
        let (held, kept) = (id << PHASE_BITS | HELD, id << PHASE_BITS | KEPT_LATE);
        self.find(id).is_some_and(|slot| slot.state.compare_exchange(held, kept, Relaxed, Relaxed).is_ok())
    }

    pub fn is_open(&self, id: u64) -> bool {
        self.find(id).is_some()
    }

    /// Whether it is certain that an id which is not here is not open.
    pub fn would_know(&self, id: u64) -> bool {
        id == 0 || id >= self.complete_from.load(Relaxed)
    }

    /// The ids of all open ranges.
    pub fn ids(&self) -> impl Iterator<Item = u64> {
        let used = self.tables.iter().filter_map(OnceLock::get).flatten();
        used.map(|slot| slot.state.load(Relaxed) >> PHASE_BITS).filter(|&id| id != 0)
    }

    fn find(&self, id: u64) -> Option<&Slot> {
        let mut slots = self.tables.iter().filter_map(OnceLock::get).map(|table| slot_in(table, id));
        slots.find(|slot| phase_of(slot.state.load(Relaxed), id).is_some())
    }
}

fn slot_in(table: &[Slot], id: u64) -> &Slot {
    &table[id as usize & (table.len() - 1)]
}

/// Zeroed memory of this size costs nothing until it is touched.
#[cold]
fn free_slots(count: usize) -> Box<[Slot]> {
    let layout = std::alloc::Layout::array::<Slot>(count).expect("the tables are small");
    // SAFETY: the layout is that of the slice and not empty, and zeros are a free slot.
    unsafe {
        let start = std::alloc::alloc_zeroed(layout).cast::<Slot>();
        assert!(!start.is_null(), "no memory for the table of started ranges");
        Box::from_raw(std::ptr::slice_from_raw_parts_mut(start, count))
    }
}

fn phase_of(state: u64, id: u64) -> Option<u64> {
    (state != 0 && state >> PHASE_BITS == id).then_some(state & ((1 << PHASE_BITS) - 1))
}
