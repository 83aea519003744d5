//! Appends the openings and closings of ranges, as short records where it can.
//!
//! Fresh pages are most of what a marker costs. A pair of short records takes 16 bytes in place of 64 or more.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::FixedState;
use zerocopy::IntoBytes;

use super::chunk::Place;
use super::writer::EventWriter;
use crate::format::{MAX_TEXT_BYTES, ShortRecord};
use crate::record::{Body, Open};

const RECENT_NAMES: usize = 256;

/// The whole [`Open`] records that one thread wrote last, by a hash of their names.
pub struct RecentNames(Box<[Recent; RECENT_NAMES]>);

#[derive(Clone, Copy)]
struct Recent {
    place: Place,
    time_ns: u64,
    key: Key,
}

/// The length of a name, whether its range is selected, and some bits of its hash.
#[derive(Clone, Copy, PartialEq)]
struct Key(u64);

impl Key {
    const HASH_BITS: u32 = 16;

    #[inline(always)]
    fn new(name: &[u8], is_selected: bool) -> Self {
        let mut hasher = const { FixedState::with_seed(0) }.build_hasher();
        hasher.write(name);
        Self(
            ((name.len() as u64) << 1 | u64::from(is_selected)) << Self::HASH_BITS
                | u64::from(hasher.finish() as u16),
        )
    }
}

impl Default for RecentNames {
    fn default() -> Self {
        let none = Recent { place: Place::NOWHERE, time_ns: 0, key: Key(0) };
        Self(vec![none; RECENT_NAMES].try_into().unwrap_or_else(|_| unreachable!()))
    }
}

/// For texts of one length. Most are so short that a call of `memcmp` would cost more than comparing them.
#[inline(always)]
fn are_equal(one: &[u8], other: &[u8]) -> bool {
    match (one.len(), one.first_chunk::<8>()) {
        (..=16, Some(first)) => {
            Some(first) == other.first_chunk() && one.last_chunk::<8>() == other.last_chunk()
        }
        _ => one == other,
    }
}

impl EventWriter<'_> {
    /// Appends an [`Open`] of the thread that `names` belongs to. None if the disk refused it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[must_use]
    pub fn open_range(
        &mut self,
        names: &mut RecentNames,
        (tid, time_ns): (u32, u64),
        is_selected: bool,
        name: &[u8],
    ) -> Option<Place> {
        let open = Open { is_selected: is_selected.into(), was_held: 0 };
        let Some(chunk) = self.chunk_for_short_records() else {
            return self.append(tid, time_ns, &open, name).then_some(Place::NOWHERE);
        };
        let (key, place) = (Key::new(name, is_selected), chunk.next_place());
        let last = &mut names.0[key.0 as usize % RECENT_NAMES];
        if last.key == key
            && let Some(text) = chunk.text_at::<Open>(last.place, name.len())
            && are_equal(text, name)
            && chunk.append_short(ShortRecord::OPEN, last.place, time_ns.wrapping_sub(last.time_ns))
        {
            return Some(place);
        }
        if name.len() <= MAX_TEXT_BYTES && chunk.append(Open::KIND, tid, time_ns, open.as_bytes(), name) {
            *last = Recent { place, time_ns, key };
            return Some(place);
        }
        self.append_in_new_chunk(tid, time_ns, open, name).then_some(Place::NOWHERE)
    }

    #[cold]
    #[inline(never)]
    fn append_in_new_chunk(&mut self, tid: u32, time_ns: u64, open: Open, name: &[u8]) -> bool {
        self.append(tid, time_ns, &open, name)
    }

    /// Closes the range whose opening is at `place`, so long after it. If it cannot, which is no failure, it
    /// returns false and the caller appends a whole `Close`.
    #[inline(always)]
    #[must_use]
    pub fn close_range_briefly(&mut self, place: Place, duration_ns: u64) -> bool {
        self.chunk_for_short_records()
            .is_some_and(|it| it.append_short(ShortRecord::CLOSE, place, duration_ns))
    }
}
