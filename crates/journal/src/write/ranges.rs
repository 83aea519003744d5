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
    open: Open,
    name_bytes: usize,
}

impl Default for RecentNames {
    fn default() -> Self {
        let none = Recent { place: Place::NOWHERE, time_ns: 0, open: Open::default(), name_bytes: 0 };
        Self(vec![none; RECENT_NAMES].try_into().unwrap_or_else(|_| unreachable!()))
    }
}

impl RecentNames {
    #[inline(always)]
    fn of(&mut self, name: &[u8]) -> &mut Recent {
        let mut hasher = const { FixedState::with_seed(0) }.build_hasher();
        hasher.write(name);
        &mut self.0[hasher.finish() as usize % RECENT_NAMES]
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
        open: Open,
        name: &[u8],
    ) -> Option<Place> {
        let Some(chunk) = self.chunk_for_short_records() else {
            return self.append(tid, time_ns, &open, name).then_some(Place::NOWHERE);
        };
        let (last, place) = (names.of(name), chunk.next_place());
        if (last.name_bytes, last.open) == (name.len(), open)
            && let Some(text) = chunk.text_at::<Open>(last.place, name.len())
            && are_equal(text, name)
            && chunk.append_short(ShortRecord::OPEN, last.place, time_ns.wrapping_sub(last.time_ns))
        {
            return Some(place);
        }
        self.open_range_wholly(last, (tid, time_ns), open, name)
    }

    #[inline(never)]
    fn open_range_wholly(
        &mut self,
        recent: &mut Recent,
        (tid, time_ns): (u32, u64),
        open: Open,
        name: &[u8],
    ) -> Option<Place> {
        if let Some(chunk) = self.chunk_for_short_records().filter(|_| name.len() <= MAX_TEXT_BYTES)
            && let place = chunk.next_place()
            && chunk.append(Open::KIND, tid, time_ns, open.as_bytes(), name)
        {
            *recent = Recent { place, time_ns, open, name_bytes: name.len() };
            return Some(place);
        }
        self.append(tid, time_ns, &open, name).then_some(Place::NOWHERE)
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
