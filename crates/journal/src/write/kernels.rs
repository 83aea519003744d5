//! Appends the launches and completions of kernels, as short records where it can.
//!
//! A kernel then takes 24 bytes in place of 112, and a replayed one 32 in place of 160.

use zerocopy::FromBytes;

use super::Journal;
use super::chunk::{Chunk, Place};
use super::writer::EventWriter;
use crate::format::{BLOCK_BYTES, RecordHeader, ShortCompletion, ShortRecord, ShortReplayed, with_kind};
use crate::record::{Completion, Launch, Replayed, Transferred};
use crate::stack::NO_STACK;

const RECENT_LAUNCHES: usize = 1024;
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

/// Its methods return false if the disk refused the record.
pub struct LaunchWriter<'j> {
    events: EventWriter<'j>,
    /// The whole launches that were written last, by [`slot`].
    recent: Box<[Place; RECENT_LAUNCHES]>,
    last: Last,
    /// The last whole [`Replayed`], with its graph and replay.
    replay: (Place, u32, u32),
}

impl<'j> LaunchWriter<'j> {
    pub fn new(journal: &'j Journal) -> Self {
        Self {
            events: journal.writer().with_largest_chunk(LARGEST_CHUNK_BYTES),
            recent: vec![Place::NOWHERE; RECENT_LAUNCHES].try_into().unwrap_or_else(|_| unreachable!()),
            last: Last::default(),
            replay: (Place::NOWHERE, 0, 0),
        }
    }

    #[inline(always)]
    #[must_use]
    pub fn launch(&mut self, tid: u32, time_ns: u64, launch: &Launch, stack: u32) -> bool {
        let Launch { queue, sequence, .. } = *launch;
        let whole = &mut self.recent[slot(launch, stack)];
        let is_short = self.events.chunk_for_short_records().is_some_and(
            #[inline(always)]
            |chunk| {
                sequence == self.last.sequence.wrapping_add(1)
                    && repeats(chunk, *whole, tid, launch, stack) == Some(true)
                    && chunk.append_short(
                        ShortRecord::LAUNCH,
                        *whole,
                        time_ns.wrapping_sub(self.last.time_ns),
                    )
            },
        );
        if !is_short {
            let number = stack.to_le_bytes();
            let text = if stack == NO_STACK { &[][..] } else { &number };
            let Some(place) = self.events.append_placed(tid, time_ns, launch, text) else { return false };
            *whole = place;
        }
        self.last = Last { tid, queue, time_ns, sequence };
        true
    }

    /// For the launch that was just written, whose queue and sequence `replayed` has.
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
        let place = self.events.append_placed(self.last.tid, self.last.time_ns, replayed, &[]);
        place.inspect(|&place| self.replay = (place, graph, replay)).is_some()
    }
}

#[inline(always)]
fn slot(launch: &Launch, stack: u32) -> usize {
    let [x, y, z] = launch.grid.map(u64::from);
    let key = u64::from(launch.symbol) ^ x << 12 ^ y << 28 ^ z << 40 ^ u64::from(stack) << 48;
    (key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (u64::BITS - RECENT_LAUNCHES.ilog2())) as usize
}

/// Whether the whole launch at `place` differs only in its time and sequence. None if it is not in this chunk.
#[inline(always)]
fn repeats(chunk: &Chunk, place: Place, tid: u32, launch: &Launch, stack: u32) -> Option<bool> {
    let (header, rest) = RecordHeader::ref_from_prefix(chunk.records_from(place)?).ok()?;
    let (earlier, rest) = Launch::ref_from_prefix(rest).ok()?;
    let has_stack = header.bytes() > size_of::<RecordHeader>() + size_of::<Launch>();
    let its_stack = if has_stack { u32::read_from_prefix(rest).ok()?.0 } else { NO_STACK };
    // Number by number, so that the new launch can stay in registers.
    let numbers = |it: &Launch| {
        let Launch {
            queue, symbol, grid: [x, y, z], workgroup: [a, b, c], group_bytes, private_bytes, ..
        } = *it;
        (queue, symbol, x, y, z, a, b, c, group_bytes, private_bytes)
    };
    Some((header.tid, its_stack) == (tid, stack) && numbers(earlier) == numbers(launch))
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
