//! A record of a chunk that is in memory.

use std::cmp::Ordering;

use crate::record::Record;

#[derive(Clone, Copy, Default)]
pub(super) struct Entry {
    pub time_ns: u64,
    pub kind: u8,
    /// The offset of a whole record that equals it, but perhaps for the time.
    pub at: u32,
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
