//! The ranges that only a pause has kept out. They are written if their thread records an event
//! before they close.

use std::num::NonZeroU64;

/// Room for the deepest stack that the recorder follows, with names of 200 bytes.
const MAX_NAME_BYTES: usize = 16 << 20;
const MAX_RANGES: usize = 1 << 18;

pub struct Held {
    /// Oldest first.
    ranges: Vec<HeldRange>,
    names: Vec<u8>,
    /// Ranges that other threads stopped are looked for when this many are held.
    prune_at: usize,
}

#[derive(Clone, Copy)]
pub struct HeldRange {
    pub opened_ns: u64,
    /// None if it was pushed.
    pub started_id: Option<NonZeroU64>,
    pub is_selected: bool,
    name_end: u32,
}

impl Held {
    pub fn new() -> Self {
        Self { ranges: Vec::with_capacity(64), names: Vec::with_capacity(4096), prune_at: 64 }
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
        let has_room = self.ranges.len() < MAX_RANGES && self.names.len() + name.len() <= MAX_NAME_BYTES;
        if has_room {
            self.names.extend_from_slice(name);
            self.ranges.push(HeldRange {
                opened_ns,
                started_id,
                is_selected,
                name_end: self.names.len() as u32,
            });
        }
        has_room
    }

    /// Forgets a pushed range that closed.
    #[inline(always)]
    pub fn release(&mut self, opened_ns: u64) {
        if self.ranges.pop_if(|newest| newest.opened_ns == opened_ns).is_some() {
            self.names.truncate(self.ranges.last().map_or(0, |range| range.name_end as usize));
        } else {
            self.retain(|range| range.opened_ns != opened_ns);
        }
    }

    /// Now and then, forgets the started ranges that are no longer open.
    pub fn prune(&mut self, is_open: impl Fn(u64) -> bool) {
        if self.ranges.len() >= self.prune_at {
            self.retain(|range| range.started_id.is_none_or(|id| is_open(id.get())));
            self.prune_at = (2 * self.ranges.len()).clamp(64, MAX_RANGES);
        }
    }

    /// Gives up every range, oldest first.
    pub fn drain(&mut self, mut take: impl FnMut(&HeldRange, &[u8])) {
        let mut name_start = 0;
        for range in self.ranges.drain(..) {
            take(&range, &self.names[name_start..range.name_end as usize]);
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
