//! Appends the launches and completions of kernels, as short records where it can.
//!
//! A kernel then takes 24 bytes in place of 112, and a replayed one 32 in place of 160.

use super::Journal;
use super::chunk::Place;
use super::writer::EventWriter;
use crate::format::{BLOCK_BYTES, ShortCompletion, ShortRecord, ShortReplayed, with_kind};
use crate::record::{Completion, Launch, Replayed, Transferred};
use crate::stack::NO_STACK;

/// A reader expands such a chunk to ten times its size, and holds one for each queue.
const LARGEST_CHUNK_BYTES: usize = 2 * BLOCK_BYTES;

/// Of a writer's last [`Launch`] or [`Completion`].
#[derive(Clone, Copy, Default)]
struct Last {
    tid: u32,
    queue: u32,
    time_ns: u64,
    sequence: u64,
}

/// Writes the launches of one queue.
pub struct LaunchWriter<'j> {
    events: EventWriter<'j>,
    last: Last,
    /// The last whole [`Replayed`], with its graph and replay.
    replay: (Place, u32, u32),
}

impl<'j> LaunchWriter<'j> {
    pub fn new(journal: &'j Journal) -> Self {
        Self {
            events: journal.writer().with_largest_chunk(LARGEST_CHUNK_BYTES),
            last: Last::default(),
            replay: (Place::NOWHERE, 0, 0),
        }
    }

    /// Writes `launch` whole, with the number of its call stack. Returns where, or None if the disk refused it.
    #[inline(never)]
    #[must_use]
    pub fn launch(&mut self, tid: u32, time_ns: u64, launch: &Launch, stack: u32) -> Option<Place> {
        let number = stack.to_le_bytes();
        let text = if stack == NO_STACK { &[][..] } else { &number };
        let place = self.events.append_placed(tid, time_ns, launch, text)?;
        self.last = Last { tid, queue: launch.queue, time_ns, sequence: launch.sequence };
        Some(place)
    }

    /// Writes a launch that differs from the one at `earlier` only in its time and sequence. False if that takes
    /// a whole record.
    #[inline(always)]
    #[must_use]
    pub fn repeat(&mut self, earlier: Place, tid: u32, time_ns: u64, sequence: u64) -> bool {
        let after_ns = time_ns.wrapping_sub(self.last.time_ns);
        let is_written = sequence == self.last.sequence.wrapping_add(1)
            && self.events.chunk_for_short_records().is_some_and(
                #[inline(always)]
                |chunk| chunk.append_short(ShortRecord::LAUNCH, earlier, after_ns),
            );
        if is_written {
            self.last = Last { tid, time_ns, sequence, ..self.last };
        }
        is_written
    }

    /// For the launch that was just written, whose queue and sequence `replayed` has. False if the disk refused it.
    #[inline(always)]
    #[must_use]
    pub fn replayed(&mut self, replayed: &Replayed) -> bool {
        let Replayed { graph, replay, position, range, .. } = *replayed;
        if let Some(chunk) = self.events.chunk_for_short_records()
            && chunk.holds(self.replay.0)
            && (graph, replay) == (self.replay.1, self.replay.2)
            && let Some(kind_and_position) = with_kind(ShortReplayed::KIND, position.into())
            && chunk.append_bare(&ShortReplayed { kind_and_position, range })
        {
            return true;
        }
        self.replayed_whole(*replayed)
    }

    #[cold]
    fn replayed_whole(&mut self, replayed: Replayed) -> bool {
        let place = self.events.append_placed(self.last.tid, self.last.time_ns, &replayed, &[]);
        place.inspect(|&place| self.replay = (place, replayed.graph, replayed.replay)).is_some()
    }
}

/// Writes the records that end work.
pub struct CompletionWriter<'j> {
    events: EventWriter<'j>,
    /// Of the last whole completion.
    place: Place,
    last: Last,
}

impl<'j> CompletionWriter<'j> {
    pub fn new(journal: &'j Journal) -> Self {
        let events = journal.writer().with_largest_chunk(LARGEST_CHUNK_BYTES);
        Self { events, place: Place::NOWHERE, last: Last::default() }
    }

    /// `tid` and `time_ns` are those of the launch. False if the disk refused it.
    #[inline(always)]
    #[must_use]
    pub fn completion(&mut self, tid: u32, time_ns: u64, completion: &Completion) -> bool {
        let Completion { sequence, queue, start_ns, end_ns, .. } = *completion;
        let last = self.last;
        let short = || {
            let since = |earlier: u64, later: u64| u32::try_from(later.checked_sub(earlier)?).ok();
            Some(ShortCompletion {
                kind_and_step: with_kind(ShortCompletion::KIND, sequence.checked_sub(last.sequence)?)?,
                after_ns: since(last.time_ns, time_ns)?,
                delay_ns: since(time_ns, start_ns)?,
                duration_ns: since(start_ns, end_ns)?,
            })
        };
        let is_short = self.events.chunk_for_short_records().is_some_and(|chunk| {
            chunk.holds(self.place)
                && (tid, queue) == (last.tid, last.queue)
                && short().is_some_and(|short| chunk.append_bare(&short))
        });
        if !is_short {
            let Some(place) = self.events.append_placed(tid, time_ns, completion, &[]) else { return false };
            self.place = place;
        }
        self.last = Last { tid, queue, time_ns, sequence };
        true
    }

    /// Like [`Self::completion`], for a copy.
    #[must_use]
    pub fn transferred(&mut self, tid: u32, time_ns: u64, transferred: &Transferred) -> bool {
        self.events.append(tid, time_ns, transferred, &[])
    }
}
