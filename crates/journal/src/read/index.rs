//! Finds the records of a chunk.

use std::cmp::Ordering;

use super::short::{Expander, Whole};
use crate::record::Record;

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
/// records for the short ones are added to `bytes`.
pub(super) fn index(bytes: &mut Vec<u8>) -> (Vec<Entry>, bool) {
    let (mut entries, mut next, end) = (Vec::new(), 0, bytes.len());
    let mut expander = Expander::new(bytes);
    while let Some((Whole { time_ns, kind, at }, size)) =
        (next < end).then(|| expander.expand(next)).flatten()
    {
        entries.push(Entry { time_ns, kind: kind.into(), at: at as u32 });
        next += size;
    }
    (entries, next == end)
}
