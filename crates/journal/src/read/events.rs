//! Merges chunks into time order. A chunk is in memory only while its times overlap the present.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::os::unix::fs::FileExt;

use anyhow::Result;

use super::entry::Entry;
use super::{Located, Reader, index};
use crate::record::{Event, Record};

pub struct Events<'r> {
    reader: &'r Reader,
    /// Not loaded yet, earliest last.
    waiting: Vec<Located>,
    until_ns: u64,
}

impl<'r> Events<'r> {
    pub(super) fn new(reader: &'r Reader, chunks: &[Located], until_ns: u64) -> Self {
        let mut waiting = chunks.to_vec();
        waiting.sort_unstable_by_key(|chunk| std::cmp::Reverse(chunk.earliest_ns));
        Self { reader, waiting, until_ns }
    }

    /// Calls `visit` with each record, its body and its text. A record that was copied comes once.
    pub fn try_for_each(mut self, mut visit: impl FnMut(&Record, Event, &[u8]) -> Result<()>) -> Result<()> {
        // The chunk whose record is next stays out of the heap, which moves only when another takes its place.
        let (mut first, mut others) = (None::<Box<Loaded>>, BinaryHeap::new());
        loop {
            first = first.or_else(|| others.pop());
            let now_ns = first.as_ref().map_or(u64::MAX, |chunk| chunk.next.time_ns);
            if let Some(chunk) = self.waiting.pop_if(|chunk| chunk.earliest_ns <= now_ns) {
                others.extend(first.take().into_iter().chain(self.load(chunk)?));
                continue;
            }
            let Some(chunk) = first.as_mut().filter(|_| now_ns <= self.until_ns) else { return Ok(()) };
            let record = chunk.next.record(&chunk.bytes);
            match record.decode() {
                Some((event, text)) => visit(&record, event, text)?,
                None => self.reader.note_damage(),
            }
            skip_copies(&mut others, chunk);
            if !chunk.advance() {
                first = None;
            } else if others.peek().is_some_and(|other| other > chunk) {
                others.peek_mut().into_iter().for_each(|mut other| std::mem::swap(&mut *other, chunk));
            }
        }
    }

    fn load(&self, chunk: Located) -> Result<Option<Box<Loaded>>> {
        let mut bytes = vec![0; chunk.bytes];
        self.reader.file.read_exact_at(&mut bytes, chunk.offset)?;
        let (mut entries, is_whole) = index::index(&mut bytes);
        if !is_whole {
            self.reader.note_damage();
        }
        // Chunks are nearly in order, which this sort is quick for.
        entries.sort_by(|a, b| a.order(&bytes, *b, &bytes));
        entries.dedup_by(|a, b| a.order(&bytes, *b, &bytes).is_eq());
        let mut loaded = Box::new(Loaded { next: Entry::default(), rest: entries.into_iter(), bytes });
        Ok(loaded.advance().then_some(loaded))
    }
}

#[inline]
fn skip_copies(others: &mut BinaryHeap<Box<Loaded>>, original: &Loaded) {
    while let Some(mut chunk) = others.peek_mut().filter(|chunk| ***chunk == *original) {
        if !chunk.advance() {
            PeekMut::pop(chunk);
        }
    }
}

/// A chunk in memory, at its next record. The earliest is the greatest, for the heap.
struct Loaded {
    next: Entry,
    rest: std::vec::IntoIter<Entry>,
    bytes: Vec<u8>,
}

impl Loaded {
    #[inline]
    fn advance(&mut self) -> bool {
        self.rest.next().map(|next| self.next = next).is_some()
    }
}

impl Ord for Loaded {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        other.next.order(&other.bytes, self.next, &self.bytes)
    }
}

impl PartialOrd for Loaded {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Loaded {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Loaded {}
