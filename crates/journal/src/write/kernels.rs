//! Appends the launches and completions of kernels, as short records where it can.
//!
//! A kernel then takes 24 bytes in place of 112, and a replayed one 32 in place of 160.

use zerocopy::IntoBytes;

use super::Journal;
use super::chunk::{Chunk, Place};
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
    time_ns: u64,
    sequence: u64,
}

/// Writes the launches of one queue.
pub struct LaunchWriter<'j> {
    events: EventWriter<'j>,
    last: Last,
    replay: LastReplay,
}

impl<'j> LaunchWriter<'j> {
    pub fn new(journal: &'j Journal) -> Self {
        Self {
            events: journal.writer().with_largest_chunk(LARGEST_CHUNK_BYTES),
            last: Last::default(),
            replay: LastReplay { place: Place::NOWHERE, graph: 0, replay: 0 },
        }
    }

    /// Writes `launch` whole, with the number of its call stack. Returns where, or None if the disk refused it.
    #[inline(never)]
    #[must_use]
    pub fn launch(&mut self, tid: u32, time_ns: u64, launch: &Launch, stack: u32) -> Option<Place> {
        let number = stack.to_le_bytes();
        let text = if stack == NO_STACK { &[][..] } else { &number };
        let place = self.events.append_placed(tid, time_ns, launch, text)?;
        self.last = Last { tid, time_ns, sequence: launch.sequence };
        Some(place)
    }

    /// For the launch that was just written, whose queue and sequence `replayed` has. False if the disk refused it.
    #[must_use]
    pub fn replayed(&mut self, replayed: &Replayed) -> bool {
        if let Some(chunk) = self.events.chunk_for_short_records()
            && self.replay.shorten(replayed, chunk).is_some_and(|short| chunk.append_bare(&short))
        {
            return true;
        }
        let (Replayed { graph, replay, .. }, Last { tid, time_ns, .. }) = (*replayed, self.last);
        let place = self.events.append_placed(tid, time_ns, replayed, &[]);
        place.inspect(|&place| self.replay = LastReplay { place, graph, replay }).is_some()
    }

    /// Writes a launch that differs from the one at `earlier` only in its time and sequence, and its place in a
    /// graph if it has one. False, and nothing is written, if either takes a whole record.
    #[inline(always)]
    #[must_use]
    pub fn repeat(
        &mut self,
        earlier: Place,
        tid: u32,
        time_ns: u64,
        sequence: u64,
        replayed: Option<Replayed>,
    ) -> bool {
        let Some(chunk) = self.events.chunk_for_short_records() else { return false };
        let after_ns = time_ns.wrapping_sub(self.last.time_ns);
        let launch = chunk.short_record(ShortRecord::LAUNCH, earlier, after_ns);
        let Some(launch) = launch.filter(|_| sequence == self.last.sequence.wrapping_add(1)) else {
            return false;
        };
        let is_written = match replayed.map(|replayed| self.replay.shorten(&replayed, chunk)) {
            None => chunk.append_bare(&launch),
            Some(Some(replayed)) => chunk.append_bare(&ShortPair(launch, replayed)),
            Some(None) => false,
        };
        if is_written {
            self.last = Last { tid, time_ns, sequence };
        }
        is_written
    }
}

#[derive(Clone, Copy, IntoBytes)]
#[repr(C)]
struct ShortPair(ShortRecord, ShortReplayed);

/// Of the last whole [`Replayed`].
struct LastReplay {
    place: Place,
    graph: u32,
    replay: u32,
}

impl LastReplay {
    #[inline(always)]
    fn shorten(&self, replayed: &Replayed, chunk: &Chunk) -> Option<ShortReplayed> {
        let Replayed { graph, replay, position, range, .. } = *replayed;
        let kind_and_position = with_kind(ShortReplayed::KIND, position.into())?;
        (chunk.holds(self.place) && (graph, replay) == (self.graph, self.replay))
            .then_some(ShortReplayed { kind_and_position, range })
    }
}

/// Writes the records that end work.
pub struct CompletionWriter<'j> {
    events: EventWriter<'j>,
    /// Of the last whole completion.
    place: Place,
    queue: u32,
    last: Last,
}

impl<'j> CompletionWriter<'j> {
    pub fn new(journal: &'j Journal) -> Self {
        let events = journal.writer().with_largest_chunk(LARGEST_CHUNK_BYTES);
        Self { events, place: Place::NOWHERE, queue: 0, last: Last::default() }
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
                && (tid, queue) == (last.tid, self.queue)
                && short().is_some_and(|short| chunk.append_bare(&short))
        });
        if !is_short {
            let Some(place) = self.events.append_placed(tid, time_ns, completion, &[]) else { return false };
            (self.place, self.queue) = (place, queue);
        }
        self.last = Last { tid, time_ns, sequence };
        true
    }

    /// Like [`Self::completion`], for a copy.
    #[must_use]
    pub fn transferred(&mut self, tid: u32, time_ns: u64, transferred: &Transferred) -> bool {
        self.events.append(tid, time_ns, transferred, &[])
    }
}
