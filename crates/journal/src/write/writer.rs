//! A sequence of chunks with one writer.

use rtl_sys::{uninterrupted, unless_reentered};

use super::Journal;
use super::chunk::{Chunk, Place, record_size};
use crate::format::{BLOCK_BYTES, Counter, MAX_CHUNK_BYTES, MAX_TEXT_BYTES, Role};
use crate::record::{Body, InstanceClose, InstanceOpen, Record};

/// Appends events to the journal. With room in its chunk it takes no lock, allocates nothing and
/// makes no system call. Once dropped, the next writer goes on in its chunk.
pub struct EventWriter<'j> {
    journal: &'j Journal,
    chunk: Option<Chunk>,
    plain: bool,
    /// Not where chunks are reclaimed: that moves records one by one, and has no fresh pages to save.
    writes_short_records: bool,
    chunks_filled: usize,
    largest_chunk_bytes: usize,
}

impl<'j> EventWriter<'j> {
    pub(super) fn new(journal: &'j Journal, chunk: Option<Chunk>) -> Self {
        let plain = journal.disk.plain;
        let writes_short_records = !plain && !journal.description.discards();
        Self {
            journal,
            chunk,
            plain,
            writes_short_records,
            chunks_filled: 0,
            largest_chunk_bytes: MAX_CHUNK_BYTES,
        }
    }

    pub(super) fn with_largest_chunk(mut self, bytes: usize) -> Self {
        self.largest_chunk_bytes = bytes;
        self
    }

    #[inline(always)]
    pub(super) fn chunk_for_short_records(&mut self) -> Option<&mut Chunk> {
        self.chunk.as_mut().filter(|_| self.writes_short_records)
    }

    /// False if the disk refused it; the caller counts the loss.
    #[inline(always)]
    #[must_use]
    pub fn append<B: Body>(&mut self, tid: u32, time_ns: u64, body: &B, text: &[u8]) -> bool {
        let is_usual = !self.plain && text.len() <= MAX_TEXT_BYTES;
        let chunk = self.chunk.as_mut().filter(|_| is_usual);
        if let Some(chunk) = chunk
            && chunk.append(B::KIND, tid, time_ns, body.as_bytes(), text)
        {
            return true;
        }
        // With a copy for the cold path, the hot one can store the body's fields straight from registers.
        let body = *body;
        self.append_slowly(B::KIND, tid, time_ns, body.as_bytes(), text)
    }

    /// Like [`Self::append`], for a record that short ones may refer to.
    #[inline(always)]
    pub(super) fn append_placed<B: Body>(
        &mut self,
        tid: u32,
        time_ns: u64,
        body: &B,
        text: &[u8],
    ) -> Option<Place> {
        self.append(tid, time_ns, body, text).then_some(())?;
        Some(self.chunk.as_ref()?.place_of_last(record_size(size_of::<B>() + text.len())))
    }

    /// Under `RTL_SLOWER_THAN`, says that a selected range opens. Returns when, and whether the disk took it.
    #[must_use]
    #[inline(never)]
    pub fn open_instance(&mut self, tid: u32, region: u64, now_ns: impl FnOnce() -> u64) -> (u64, bool) {
        let time_ns = uninterrupted(|| self.journal.instances.open(tid, region, now_ns));
        (time_ns, self.append(tid, time_ns, &InstanceOpen {}, &[]))
    }

    /// Says that the range which thread `tid` opened at `opened_ns` closed.
    #[must_use]
    pub fn close_instance(&mut self, tid: u32, opened_ns: u64, time_ns: u64) -> bool {
        let figures = uninterrupted(|| self.journal.instances.close(tid, opened_ns, time_ns));
        self.append(tid, time_ns, &InstanceClose { opened_ns }, &[])
            && figures.is_none_or(|figures| self.append(tid, time_ns, &figures, &[]))
    }

    #[cold]
    #[inline(never)]
    fn append_slowly(&mut self, kind: u8, tid: u32, time_ns: u64, body: &[u8], text: &[u8]) -> bool {
        unless_reentered(|| self.refill_and_append(kind, tid, time_ns, body, text)).unwrap_or(false)
    }

    fn refill_and_append(&mut self, kind: u8, tid: u32, time_ns: u64, body: &[u8], text: &[u8]) -> bool {
        let journal = self.journal;
        if text.len() > MAX_TEXT_BYTES {
            journal.count(Counter::LostEvents, tid as usize, 1);
        }
        let text = &text[..text.len().min(MAX_TEXT_BYTES)];
        let size = record_size(body.len() + text.len());
        if let Some(full) = self.chunk.take_if(|chunk| chunk.room() < size) {
            journal.seal(full);
            self.chunks_filled += 1;
        }
        if self.chunk.is_none() {
            // A quiet thread costs one block; a busy one comes here rarely.
            let wanted = (BLOCK_BYTES << self.chunks_filled.min(8)).min(self.largest_chunk_bytes);
            self.chunk = journal.chunk_for_events(size, wanted);
        }
        self.chunk.as_mut().is_some_and(|chunk| journal.append_to(chunk, kind, tid, time_ns, body, text))
    }
}

impl Drop for EventWriter<'_> {
    fn drop(&mut self) {
        if let Some(chunk) = self.chunk.take() {
            uninterrupted(|| self.journal.parked.lock().push(chunk));
        }
    }
}

/// Like an [`EventWriter`], for the journal's own cold writers. It gives its full chunks to its owner.
pub(super) struct Appender {
    pub role: Role,
    pub chunk: Option<Chunk>,
}

impl Appender {
    pub fn new(role: Role) -> Self {
        Self { role, chunk: None }
    }

    pub fn append(&mut self, journal: &Journal, record: &Record, full: &mut impl Extend<Chunk>) -> bool {
        let size = record_size(record.payload.len());
        full.extend(self.chunk.take_if(|chunk| chunk.room() < size));
        if self.chunk.is_none() {
            self.chunk = journal.new_chunk(self.role, size, BLOCK_BYTES);
        }
        let chunk = self.chunk.as_mut();
        chunk.is_some_and(|it| {
            journal.append_to(it, record.kind, record.tid, record.time_ns, record.payload, &[])
        })
    }
}
