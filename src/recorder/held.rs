//! The ranges that only a pause has kept out. They are written if their thread records an event
//! before they close.

use std::num::NonZeroU64;

/// Room for the deepest stack that the recorder follows, with names of 200 bytes.
const MAX_NAME_BYTES: usize = 16 << 20;
const MAX_RANGES: usize = 1 << 19;
const MIN_PRUNE_BYTES: usize = 4096;

pub struct Held {
    /// Oldest first.
    ranges: Vec<HeldRange>,
    names: Vec<u8>,
    /// How many more bytes may be offered before the closed ranges are cleared out. It follows the size of
    /// what stayed the last time, so each byte pays a fixed share.
    bytes_until_prune: isize,
}

#[derive(Clone, Copy)]
pub struct HeldRange {
    pub opened_ns: u64,
    /// None if it was pushed.
    pub started_id: Option<NonZeroU64>,
    pub is_selected: bool,
    /// It was pushed and has closed, but a started range lies on top of it.
    is_popped: bool,
    name_end: u32,
}

impl Held {
    pub fn new() -> Self {
        Self {
            ranges: Vec::with_capacity(64),
            names: Vec::with_capacity(4096),
            bytes_until_prune: MIN_PRUNE_BYTES as isize,
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    /// False if there is no room.
    #[inline(always)]
    pub fn hold(
        &mut self,
        opened_ns: u64,
        started_id: Option<NonZeroU64>,
        is_selected: bool,
        name: &[u8],
    ) -> bool {
        let has_room = (self.ranges.len() < self.ranges.capacity()
            && name.len() <= self.names.capacity() - self.names.len())
            || self.make_room(name.len());
        if has_room {
            self.names.extend_from_slice(name);
            self.ranges.push(HeldRange {
                opened_ns,
                started_id,
                is_selected,
                is_popped: false,
                name_end: self.names.len() as u32,
            });
        }
        has_room
    }

    /// Doubles what is too small, up to the limits.
    #[cold]
    fn make_room(&mut self, name_bytes: usize) -> bool {
        fn grow<T>(items: &mut Vec<T>, more: usize, limit: usize) -> bool {
            let needed = items.len() + more;
            needed <= limit && items.try_reserve_exact(needed.next_power_of_two() - items.len()).is_ok()
        }
        grow(&mut self.names, name_bytes, MAX_NAME_BYTES) && grow(&mut self.ranges, 1, MAX_RANGES)
    }

    /// Forgets a pushed range that closed.
    #[inline(always)]
    pub fn release(&mut self, opened_ns: u64) {
        if self.ranges.pop_if(|newest| newest.opened_ns == opened_ns).is_some() {
            self.names.truncate(self.ranges.last().map_or(0, |range| range.name_end as usize));
        } else if let Ok(index) = self.ranges.binary_search_by_key(&opened_ns, |range| range.opened_ns) {
            self.ranges[index].is_popped = true;
            let name_start = index.checked_sub(1).map_or(0, |before| self.ranges[before].name_end);
            self.bytes_until_prune -= (self.ranges[index].name_end - name_start) as isize;
        }
    }

    /// Before a range with this `name` is started: now and then, forgets the ranges that are no longer open.
    #[inline]
    pub fn prune(&mut self, name: &[u8], is_open: impl Fn(u64) -> bool) {
        self.bytes_until_prune -= (size_of::<HeldRange>() + name.len()) as isize;
        if self.bytes_until_prune < 0 {
            self.retain(|range| !range.is_popped && range.started_id.is_none_or(|id| is_open(id.get())));
            let bytes = size_of_val(&self.ranges[..]) + self.names.len();
            self.bytes_until_prune = (bytes / 2).max(MIN_PRUNE_BYTES) as isize;
        }
    }

    /// Gives up every range, oldest first.
    pub fn drain(&mut self, mut take: impl FnMut(&HeldRange, &[u8])) {
        let mut name_start = 0;
        for range in self.ranges.drain(..) {
            if !range.is_popped {
                take(&range, &self.names[name_start..range.name_end as usize]);
            }
            name_start = range.name_end as usize;
        }
        self.names.clear();
    }

    #[cold]
    fn retain(&mut self, keep: impl Fn(&HeldRange) -> bool) {
        let (mut read, mut written) = (0, 0);
        self.ranges.retain_mut(|range| {
            let name = std::mem::replace(&mut read, range.name_end as usize)..range.name_end as usize;
            let is_kept = keep(range);
            if is_kept {
                self.names.copy_within(name.clone(), written);
                written += name.len();
                range.name_end = written as u32;
            }
            is_kept
        });
        self.names.truncate(written);
    }
}
