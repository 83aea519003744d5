//! The ranges that `roctxRangeStart` opened, which any thread may stop. The table takes no lock: an id
//! picks a slot in a small table and one in a large, and is not given out if both are once.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use rtl_select::Claim;

use super::slot;
use super::thread::{Fate, OpenRange};

pub const MAX_OPEN: usize = 200_000;
/// Few programs have more ranges open than the first table holds, so few ever touch the second.
const TABLE_SLOTS: [usize; 2] = [1 << 9, 1 << 18];

/// Orders nothing.
static NEXT_ID: AtomicU64 = AtomicU64::new(1);

pub fn next_range_id() -> u64 {
    NEXT_ID.fetch_add(1, Relaxed)
}

type Slot = slot::Slot<(OpenRange, Option<Claim>)>;
type Vacancy<'t> = slot::Vacancy<'t, (OpenRange, Option<Claim>)>;

pub struct StartedRanges {
    tables: [OnceLock<Box<[Slot]>>; 2],
    /// Orders nothing.
    open: AtomicUsize,
    /// An id below this may be open without being here: it is the parent's, or found no room.
    complete_from: AtomicU64,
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
        let tables = self.tables.iter().zip(TABLE_SLOTS).map(|(table, slots)| {
            table.get().unwrap_or_else(|| rtl_sys::uninterrupted(|| table.get_or_init(|| free_slots(slots))))
        });
        let vacancy = tables.map(|table| slot_in(table, id)).find_map(|slot| slot.reserve(id))?;
        self.open.fetch_add(1, Relaxed);
        Some(vacancy)
    }

    /// Removes a range. Its fate is `Held` only if its thread never wrote it, and now never will.
    pub fn take(&self, id: u64) -> Option<(OpenRange, Option<Claim>)> {
        let ((mut range, claim), was_kept) = self.find(id)?.take(id)?;
        self.open.fetch_sub(1, Relaxed);
        if was_kept {
            range.fate = Fate::Kept;
        }
        Some((range, claim))
    }

    /// Turns a held range into a kept one. False if it has been stopped.
    pub fn keep(&self, id: u64) -> bool {
        self.find(id).is_some_and(|slot| slot.keep(id))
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
        used.filter_map(Slot::id)
    }

    fn find(&self, id: u64) -> Option<&Slot> {
        let mut slots = self.tables.iter().filter_map(OnceLock::get).map(|table| slot_in(table, id));
        slots.find(|slot| slot.id() == Some(id))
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
