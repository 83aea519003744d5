//! Finds the records of a chunk, and the whole record that each short one stands for.

use std::cmp::Ordering;

use zerocopy::{FromBytes, IntoBytes};

use crate::format::{RecordHeader, ShortRecord};
use crate::record::{Body, Close, Open, Record};

#[derive(Clone, Copy, Default)]
pub(super) struct Entry {
    pub time_ns: u64,
    kind: u32,
    /// The offset of a whole record that equals it, but perhaps for the time.
    at: u32,
}

impl Entry {
    #[inline(always)]
    pub fn record(self, bytes: &[u8]) -> Record<'_> {
        let (whole, _) = Record::split(&bytes[self.at as usize..]).expect("a record was found there before");
        Record { time_ns: self.time_ns, ..whole }
    }

    /// As [`Record::order`], which is seldom needed.
    #[inline(always)]
    pub fn order(self, bytes: &[u8], other: Self, other_bytes: &[u8]) -> Ordering {
        match (self.time_ns, self.kind).cmp(&(other.time_ns, other.kind)) {
            Ordering::Equal => self.record(bytes).order(&other.record(other_bytes)),
            order => order,
        }
    }
}

/// Lists the records in `bytes`, up to the first that is malformed, and says whether those are all. Whole
/// closings for the short ones are added to `bytes`.
pub(super) fn index(bytes: &mut Vec<u8>) -> (Vec<Entry>, bool) {
    let (mut entries, mut at, end) = (Vec::new(), 0, bytes.len());
    while let Some((entry, size)) = (at < end).then(|| entry_at(bytes, at, end)).flatten() {
        entries.push(entry);
        at += size;
    }
    (entries, at == end)
}

/// Also returns the record's size.
#[inline]
fn entry_at(bytes: &mut Vec<u8>, at: usize, end: usize) -> Option<(Entry, usize)> {
    let chunk = &bytes[..end];
    let entry = |time_ns, kind: u8, at: usize| Entry { time_ns, kind: kind.into(), at: at as u32 };
    let entry = match chunk[at] {
        ShortRecord::OPEN => {
            opening(chunk, at).map(|(open, whole)| entry(open.time_ns, Open::KIND, whole))?
        }
        ShortRecord::CLOSE => {
            let (earlier, after_ns) = follow(chunk, at)?;
            let Record { tid, time_ns: opened_ns, .. } = opening(chunk, earlier)?.0;
            let close = entry(opened_ns.checked_add(after_ns)?, Close::KIND, bytes.len());
            bytes.extend(RecordHeader::new(Close::KIND, size_of::<Close>(), tid, close.time_ns).as_bytes());
            bytes.extend(Close { opened_ns }.as_bytes());
            close
        }
        kind => {
            return Record::split(&chunk[at..]).map(|(whole, size)| (entry(whole.time_ns, kind, at), size));
        }
    };
    Some((entry, size_of::<ShortRecord>()))
}

/// The opening at `at`, short or whole, and the offset of the whole one.
#[inline]
fn opening(chunk: &[u8], at: usize) -> Option<(Record<'_>, usize)> {
    let (whole, after_ns) = if chunk[at] == ShortRecord::OPEN { follow(chunk, at)? } else { (at, 0) };
    let (record, _) = Record::split(&chunk[whole..]).filter(|(record, _)| record.kind == Open::KIND)?;
    Some((Record { time_ns: record.time_ns.checked_add(after_ns)?, ..record }, whole))
}

/// The offset of the record that the short one at `at` refers to, and how much later it is.
#[inline]
fn follow(chunk: &[u8], at: usize) -> Option<(usize, u64)> {
    let (short, _) = ShortRecord::read_from_prefix(&chunk[at..]).ok()?;
    Some((at.checked_sub((short.kind_and_distance >> 8) as usize)?, short.after_ns.into()))
}
