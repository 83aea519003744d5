//! Merges chunks into time order. A chunk is in memory only while its times overlap the present.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::os::unix::fs::FileExt;

use anyhow::Result;

use super::{Located, Reader};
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
        let mut loaded = BinaryHeap::<Loaded>::new();
        loop {
            let now_ns = loaded.peek().map_or(u64::MAX, |chunk| chunk.time_ns);
            if let Some(chunk) = self.waiting.pop_if(|chunk| chunk.earliest_ns <= now_ns) {
                loaded.extend(self.load(chunk)?);
                continue;
            }
            let Some(mut first) = loaded.pop().filter(|_| now_ns <= self.until_ns) else { return Ok(()) };
            // While this chunk is strictly ahead of all others, the heap is not needed.
            let others = loaded
                .peek()
                .map(|it| it.time_ns)
                .into_iter()
                .chain(self.waiting.last().map(|it| it.earliest_ns));
            let alone_until_ns = others.fold(self.until_ns, u64::min);
            let mut is_unread = true;
            while is_unread {
                let record = first.record();
                if record.time_ns >= alone_until_ns {
                    skip_copies(&mut loaded, &record);
                }
                match record.decode() {
                    Some((event, text)) => visit(&record, event, text)?,
                    None => self.reader.note_damage(),
                }
                is_unread = first.advance();
                if is_unread && first.time_ns >= alone_until_ns {
                    loaded.push(first);
                    break;
                }
            }
        }
    }

    fn load(&self, chunk: Located) -> Result<Option<Loaded>> {
        let mut bytes = vec![0; chunk.bytes];
        self.reader.file.read_exact_at(&mut bytes, chunk.offset)?;
        let mut places: Vec<_> =
            Record::all(&bytes).map(|(at, record)| (record.time_ns, at as u32)).collect();
        let end =
            places.last().and_then(|&(_, at)| Some(at as usize + Record::split(&bytes[at as usize..])?.1));
        if end != Some(bytes.len()) {
            self.reader.note_damage();
        }
        // Chunks are nearly in order, which this sort is quick for.
        let order = |a: &(u64, u32), b: &(u64, u32)| {
            a.0.cmp(&b.0).then_with(|| record_at(&bytes, a.1).order(&record_at(&bytes, b.1)))
        };
        places.sort_by(order);
        places.dedup_by(|a, b| order(a, b).is_eq());
        let mut loaded = Loaded { time_ns: 0, at: 0, rest: places.into_iter(), bytes };
        Ok(loaded.advance().then_some(loaded))
    }
}

fn skip_copies(loaded: &mut BinaryHeap<Loaded>, record: &Record) {
    let is_copy =
        |chunk: &PeekMut<Loaded>| chunk.time_ns == record.time_ns && chunk.record().order(record).is_eq();
    while let Some(mut chunk) = loaded.peek_mut().filter(is_copy) {
        if !chunk.advance() {
            PeekMut::pop(chunk);
        }
    }
}

fn record_at(bytes: &[u8], at: u32) -> Record<'_> {
    Record::split(&bytes[at as usize..]).expect("a record was found there before").0
}

/// A chunk in memory, at its next record. The earliest is the greatest, for the heap.
struct Loaded {
    time_ns: u64,
    at: u32,
    rest: std::vec::IntoIter<(u64, u32)>,
    bytes: Vec<u8>,
}

impl Loaded {
    fn record(&self) -> Record<'_> {
        record_at(&self.bytes, self.at)
    }

    fn advance(&mut self) -> bool {
        self.rest.next().map(|next| (self.time_ns, self.at) = next).is_some()
    }
}

impl Ord for Loaded {
    fn cmp(&self, other: &Self) -> Ordering {
        other.time_ns.cmp(&self.time_ns).then_with(|| other.record().order(&self.record()))
    }
}

impl PartialOrd for Loaded {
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
