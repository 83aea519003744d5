//! Frees full chunks for reuse, under `RTL_SLOWER_THAN` and `RTL_KEEP_LAST`.
//!
//! What must stay is copied before its chunk is cleared, and readers skip copies, so the process may
//! die at any step. A range's opening and closing go only together: one whose other half is
//! elsewhere becomes a *leftover*. That is how the oldest events keep their enclosing ranges. Under
//! `RTL_SLOWER_THAN` so do a kernel's launch and completion, and a kernel that hangs is therefore never dropped.

use std::collections::VecDeque;

use super::Journal;
use super::chunk::Chunk;
use super::writer::Appender;
use crate::clock::now_ns;
use crate::format::{BLOCK_BYTES, Role, Word};
use crate::record::{Event, Record};

/// More than the one chunk that each refill adds, and few enough to keep a refill short.
const CHUNKS_PER_REFILL: usize = 3;

pub(super) struct Reclaimer {
    /// Chunks that may hold fast instances, with the time when each was full.
    undecided: VecDeque<(u64, Chunk)>,
    /// Chunks that only age can drop, oldest first.
    kept: VecDeque<Chunk>,
    survivors: Appender,
    leftovers: Leftovers,
    /// For the leftovers of the first chunk that is dropped once the disk is full.
    reserve: Option<Chunk>,
}

impl Reclaimer {
    pub fn new() -> Self {
        Self {
            undecided: VecDeque::new(),
            kept: VecDeque::new(),
            survivors: Appender::new(Role::Events),
            leftovers: Leftovers::of_generation(0),
            reserve: None,
        }
    }

    pub fn accept(&mut self, journal: &Journal, chunk: Chunk) {
        if journal.description.slower_than_ns.is_some() {
            self.undecided.push_back((now_ns(), chunk));
        } else {
            self.kept.push_back(chunk);
        }
    }

    /// Drops what no slow instance covers, from the chunks for which that is known.
    pub fn drop_fast(&mut self, journal: &Journal) {
        let decided_until = journal.instances.decided_until(now_ns());
        for _ in 0..CHUNKS_PER_REFILL {
            let Some((full_ns, chunk)) = self.undecided.pop_front() else { break };
            if full_ns >= decided_until || !self.keep_slow(journal, &chunk, full_ns) {
                self.undecided.push_front((full_ns, chunk));
                break;
            }
            journal.recycle(chunk);
        }
        if journal.description.keep_last_bytes.is_none() {
            self.kept.clear(); // They stay in the file, and need no mapping.
        }
        self.leftovers.compact_if_grown(journal);
    }

    fn keep_slow(&mut self, journal: &Journal, chunk: &Chunk, full_ns: u64) -> bool {
        let earliest = records(chunk).map(|record| origin_ns(&record)).min().unwrap_or(full_ns);
        let coverage = journal.instances.coverage(&(earliest..=full_ns));
        let is_slow = |record: &Record| {
            Half::of(record).is_some_and(|half| half.range.2 == Span::ThreadName)
                || coverage.covers(record.tid, origin_ns(record))
        };
        records(chunk).filter(is_slow).all(|record| self.survivors.append(journal, &record, &mut self.kept))
            && self.leftovers.keep_unpaired(journal, records(chunk).filter(|record| !is_slow(record)))
    }

    /// Drops old chunks until one of `bytes` can be had within the flight recorder's `limit`.
    pub fn stay_within(&mut self, journal: &Journal, limit: u64, bytes: usize) {
        // The block to spare is for the leftovers.
        let room = (bytes + BLOCK_BYTES) as u64;
        while journal.disk.length() + room > limit + journal.space.unused_bytes()
            && self.drop_oldest(journal, limit)
        {}
        if self.reserve.is_none() && !(self.kept.is_empty() && self.undecided.is_empty()) {
            self.reserve = journal.new_chunk(Role::Events, 0, BLOCK_BYTES);
        }
    }

    /// The disk gives no more, so the flight recorder makes do with what it has: drops old chunks to free `bytes`.
    pub fn make_room(&mut self, journal: &Journal, bytes: usize) {
        self.reserve.take().into_iter().for_each(|chunk| journal.space.reuse(chunk));
        while journal.space.unused_bytes() < (bytes + BLOCK_BYTES) as u64 && self.drop_oldest(journal, 0) {}
        self.reserve = journal.space.take(BLOCK_BYTES, BLOCK_BYTES);
    }

    /// Drops the oldest chunk, unless those that are full hold less than a quarter of `limit`: with very
    /// many threads, the chunks that they are filling would otherwise leave room for nothing.
    fn drop_oldest(&mut self, journal: &Journal, limit: u64) -> bool {
        let full_chunks = self.kept.len() + self.undecided.len();
        if (full_chunks * BLOCK_BYTES) as u64 <= limit / 4 {
            return false;
        }
        let Some(chunk) = self.kept.front().or(self.undecided.front().map(|(_, chunk)| chunk)) else {
            return false;
        };
        let mut latest = 0;
        let dropped = records(chunk).inspect(|record| latest = latest.max(record.time_ns));
        if !self.leftovers.keep_unpaired(journal, dropped) {
            return false;
        }
        journal.set(Word::HorizonNs, latest.max(journal.get(Word::HorizonNs)));
        if let Some(chunk) = self.kept.pop_front().or_else(|| Some(self.undecided.pop_front()?.1)) {
            journal.recycle(chunk);
        }
        self.leftovers.compact_if_grown(journal);
        true
    }
}

struct Leftovers {
    generation: u64,
    appender: Appender,
    full: Vec<Chunk>,
    /// How many were full after the last compaction.
    settled: usize,
}

impl Leftovers {
    fn of_generation(generation: u64) -> Self {
        Self {
            generation,
            appender: Appender::new(Role::Leftovers { generation }),
            full: Vec::new(),
            settled: 0,
        }
    }

    fn keep_unpaired<'a>(&mut self, journal: &Journal, dropped: impl Iterator<Item = Record<'a>>) -> bool {
        let pairs_kernels = journal.description.slower_than_ns.is_some();
        unpaired(dropped, pairs_kernels).all(|record| self.appender.append(journal, &record, &mut self.full))
    }

    fn chunks(&self) -> impl Iterator<Item = &Chunk> {
        self.full.iter().chain(&self.appender.chunk)
    }

    /// Rewrites the leftovers without the halves that have met since.
    fn compact_if_grown(&mut self, journal: &Journal) {
        if self.full.len() <= 2 * self.settled {
            return;
        }
        let mut next = Self::of_generation(self.generation + 1);
        let obsolete = if next.keep_unpaired(journal, self.chunks().flat_map(records)) {
            // One store voids them all. Cleared one by one, an opening could outlive its closing.
            journal.set(Word::OldestGeneration, next.generation);
            next.settled = next.full.len();
            std::mem::replace(self, next)
        } else {
            next
        };
        obsolete.full.into_iter().chain(obsolete.appender.chunk).for_each(|chunk| journal.recycle(chunk));
    }
}

fn records(chunk: &Chunk) -> impl Iterator<Item = Record<'_>> {
    Record::all(chunk.records())
}

/// What has a record at each end.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Span {
    Range,
    Instance,
    ThreadName,
    Kernel,
}

/// The opening or the closing of a [`Span`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Half {
    /// Opening time, thread and kind. For a kernel also its queue, and its sequence there.
    range: (u64, u32, Span, u32, u64),
    closes: bool,
}

impl Half {
    #[inline(always)]
    fn of(record: &Record) -> Option<Self> {
        let of_kernel = |queue, sequence, closes| Self {
            range: (record.time_ns, record.tid, Span::Kernel, queue, sequence),
            closes,
        };
        let (opened_ns, span, closes) = match record.decode()?.0 {
            Event::Open(_) => (record.time_ns, Span::Range, false),
            Event::Close(close) => (close.opened_ns, Span::Range, true),
            Event::Abandon(close) => (close.opened_ns, Span::Range, true),
            Event::InstanceOpen(_) => (record.time_ns, Span::Instance, false),
            Event::InstanceClose(close) => (close.opened_ns, Span::Instance, true),
            Event::ThreadName(_) => (record.time_ns, Span::ThreadName, false),
            Event::ThreadNameEnd(end) => (end.named_ns, Span::ThreadName, true),
            Event::Launch(it) => return Some(of_kernel(it.queue, it.sequence, false)),
            Event::Completion(it) => return Some(of_kernel(it.queue, it.sequence, true)),
            _ => return None,
        };
        Some(Self { range: (opened_ns, record.tid, span, 0, 0), closes })
    }
}

/// The moment that decides a record's fate. For a closing, that is the opening.
fn origin_ns(record: &Record) -> u64 {
    Half::of(record).map_or(record.time_ns, |half| half.range.0)
}

fn unpaired<'a>(
    records: impl Iterator<Item = Record<'a>>,
    pairs_kernels: bool,
) -> impl Iterator<Item = Record<'a>> {
    let mut halves: Vec<(Half, Record)> = Vec::new();
    for record in records {
        let Some(half) = Half::of(&record).filter(|it| pairs_kernels || it.range.2 != Span::Kernel) else {
            continue;
        };
        // Most ranges nest, and need no sorting.
        if halves.pop_if(|(last, _)| *last == Half { closes: !half.closes, ..half }).is_none() {
            halves.push((half, record));
        }
    }
    halves.sort_unstable_by_key(|(half, _)| *half);
    let ranges = halves.chunk_by(|a, b| a.0.range == b.0.range);
    let lone = ranges.filter(|range| range[0].0 == range[range.len() - 1].0).map(|range| range[0].1);
    lone.collect::<Vec<_>>().into_iter()
}
