//! The whole record that each short one stands for. [`crate::format`] draws them.

use zerocopy::{FromBytes, IntoBytes};

use super::entry::Entry;
use crate::format::{RecordHeader, ShortCompletion, ShortRecord, ShortReplayed};
use crate::record::{Body, Close, Completion, Launch, Open, Record, Replayed};

/// Goes through a chunk from its start. The records that it makes are added behind the chunk's own.
pub(super) struct Expander<'b> {
    bytes: &'b mut Vec<u8>,
    end: usize,
    /// Where the last record of each of these kinds is.
    launch: Option<usize>,
    replayed: Option<usize>,
    completion: Option<usize>,
}

impl<'b> Expander<'b> {
    pub fn new(bytes: &'b mut Vec<u8>) -> Self {
        Self { end: bytes.len(), bytes, launch: None, replayed: None, completion: None }
    }

    /// For the record at `at`, and that one's size. None if it is malformed.
    #[inline]
    pub fn expand(&mut self, at: usize) -> Option<(Entry, usize)> {
        let chunk = &self.bytes[..self.end];
        let (entry, size) = match chunk[at] {
            ShortRecord::OPEN => {
                let (Record { time_ns, kind, .. }, at) = opening(chunk, at)?;
                (Entry { time_ns, kind, at: at as u32 }, size_of::<ShortRecord>())
            }
            ShortRecord::CLOSE => (self.close(at)?, size_of::<ShortRecord>()),
            ShortRecord::LAUNCH => (self.launch(at)?, size_of::<ShortRecord>()),
            ShortReplayed::KIND => (self.replayed(at)?, size_of::<ShortReplayed>()),
            ShortCompletion::KIND => (self.completion(at)?, size_of::<ShortCompletion>()),
            kind => Record::split(&chunk[at..])
                .map(|(Record { time_ns, .. }, size)| (Entry { time_ns, kind, at: at as u32 }, size))?,
        };
        match entry.kind {
            Launch::KIND => self.launch = Some(entry.at as usize),
            Replayed::KIND => self.replayed = Some(entry.at as usize),
            Completion::KIND => self.completion = Some(entry.at as usize),
            _ => {}
        }
        Some((entry, size))
    }

    #[inline]
    fn close(&mut self, at: usize) -> Option<Entry> {
        let chunk = &self.bytes[..self.end];
        let (earlier, after_ns) = follow(chunk, at)?;
        let Record { tid, time_ns: opened_ns, .. } = opening(chunk, earlier)?.0;
        Some(self.add(tid, opened_ns.checked_add(after_ns)?, &Close { opened_ns }, None))
    }

    #[inline]
    fn launch(&mut self, at: usize) -> Option<Entry> {
        let (earlier, after_ns) = follow(&self.bytes[..self.end], at)?;
        let ((record, launch), (last, last_launch)) =
            (self.read::<Launch>(earlier)?, self.read::<Launch>(self.launch?)?);
        let launch = Launch { sequence: last_launch.sequence.wrapping_add(1), ..launch };
        let stack = record.payload[size_of::<Launch>()..].first_chunk().copied();
        Some(self.add(record.tid, last.time_ns.checked_add(after_ns)?, &launch, stack))
    }

    #[inline]
    fn replayed(&mut self, at: usize) -> Option<Entry> {
        let ShortReplayed { kind_and_position, range } = self.short(at)?;
        let (record, Launch { sequence, queue, .. }) = self.read(self.launch?)?;
        let (_, last) = self.read::<Replayed>(self.replayed?)?;
        let replayed = Replayed { sequence, queue, position: kind_and_position >> 8, range, ..last };
        Some(self.add(record.tid, record.time_ns, &replayed, None))
    }

    #[inline]
    fn completion(&mut self, at: usize) -> Option<Entry> {
        let ShortCompletion { kind_and_step, after_ns, delay_ns, duration_ns } = self.short(at)?;
        let (record, last) = self.read::<Completion>(self.completion?)?;
        let time_ns = record.time_ns.checked_add(after_ns.into())?;
        let start_ns = time_ns.checked_add(delay_ns.into())?;
        let end_ns = start_ns.checked_add(duration_ns.into())?;
        let sequence = last.sequence.checked_add((kind_and_step >> 8).into())?;
        Some(self.add(record.tid, time_ns, &Completion { sequence, start_ns, end_ns, ..last }, None))
    }

    #[inline(always)]
    fn short<T: FromBytes>(&self, at: usize) -> Option<T> {
        Some(T::read_from_prefix(&self.bytes[at..self.end]).ok()?.0)
    }

    #[inline(always)]
    fn read<B: Body>(&self, at: usize) -> Option<(Record<'_>, B)> {
        let (record, _) = Record::split(&self.bytes[at..]).filter(|(record, _)| record.kind == B::KIND)?;
        Some((record, B::read_from_prefix(record.payload).ok()?.0))
    }

    #[inline(always)]
    fn add<B: Body>(&mut self, tid: u32, time_ns: u64, body: &B, stack: Option<[u8; 4]>) -> Entry {
        let (at, payload_bytes) = (self.bytes.len(), size_of::<B>() + stack.map_or(0, |it| it.len()));
        self.bytes.extend(RecordHeader::new(B::KIND, payload_bytes, tid, time_ns).as_bytes());
        self.bytes.extend(body.as_bytes());
        stack.into_iter().for_each(|stack| self.bytes.extend(stack));
        Entry { time_ns, kind: B::KIND, at: at as u32 }
    }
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
