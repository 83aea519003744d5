//! One chunk, and the hot path that appends to it.

use std::io;
use std::mem::offset_of;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use zerocopy::{FromZeros, IntoBytes};

use super::disk::{Disk, Extent};
use crate::format::{
    BLOCK_BYTES, CHUNK_HEADER_BYTES, CHUNK_MAGIC, ChunkHeader, MAX_CHUNK_BYTES, RecordHeader, Role,
    ShortRecord,
};
use crate::record::Body;

/// Where a record was appended. No two in a process have the same, even if their chunk was reused.
#[derive(Clone, Copy, FromZeros)]
pub struct Place(u64);

impl Place {
    /// In no chunk.
    pub const NOWHERE: Self = Self(0);
}

/// The sole owner of a part of an extent.
pub(super) struct Chunk {
    /// Keeps `start` mapped.
    _extent: Arc<Extent>,
    start: *mut u8,
    file_offset: u64,
    /// The [`Place`] of `start`.
    first_place: u64,
    size: usize,
    used: usize,
    earliest_ns: u64,
}

// SAFETY: no other chunk overlaps its memory, and the mapping is not tied to a thread.
unsafe impl Send for Chunk {}

/// The space that a record takes.
#[inline]
pub(super) fn record_size(payload_bytes: usize) -> usize {
    (size_of::<RecordHeader>() + payload_bytes).next_multiple_of(8)
}

/// The part of an extent that no chunk owns yet.
pub(super) struct Uncarved {
    extent: Arc<Extent>,
    from: usize,
}

impl Uncarved {
    pub fn new(extent: Extent) -> Self {
        Self { extent: Arc::new(extent), from: 0 }
    }

    pub fn bytes(&self) -> usize {
        self.extent.memory.len() - self.from
    }

    /// A chunk of `wanted` bytes, or of what is left if that is at least `needed`. Both are whole blocks.
    pub fn carve(&mut self, needed: usize, wanted: usize) -> Option<Chunk> {
        let size = wanted.min(self.bytes());
        if size < needed.max(BLOCK_BYTES) {
            return None;
        }
        let (start, file_offset) =
            (self.extent.memory.pointer(self.from), self.extent.offset + self.from as u64);
        self.from += size;
        let _extent = Arc::clone(&self.extent);
        let (used, earliest_ns) = (CHUNK_HEADER_BYTES, u64::MAX);
        Some(Chunk { _extent, start, file_offset, first_place: 0, size, used, earliest_ns })
    }
}

impl Chunk {
    pub fn size(&self) -> usize {
        self.size
    }

    /// Where it ends in the file.
    pub fn end(&self) -> u64 {
        self.file_offset + self.size as u64
    }

    #[inline]
    pub fn room(&self) -> usize {
        self.size - self.used
    }

    /// Labels a chunk that is new or was cleared.
    pub fn begin(&mut self, role: Role) {
        /// Orders nothing.
        static CHUNKS_BEGUN: AtomicU64 = AtomicU64::new(0);
        self.first_place = (CHUNKS_BEGUN.fetch_add(1, Relaxed) + 1) * MAX_CHUNK_BYTES as u64;
        let (role, generation) = role.encode();
        let blocks = (self.size / BLOCK_BYTES) as u16;
        let header =
            ChunkHeader { magic: CHUNK_MAGIC, blocks, role, used: 0, earliest_ns: u64::MAX, generation };
        // SAFETY: the chunk owns at least a block at `start`, which is aligned to a page.
        unsafe { self.start.cast::<ChunkHeader>().write(header) };
    }

    /// Takes all records out of the journal, in one store.
    pub fn clear(&mut self, disk: &Disk) -> io::Result<()> {
        (self.used, self.earliest_ns) = (CHUNK_HEADER_BYTES, u64::MAX);
        // Release: what replaces these records is in the journal before they go.
        self.header_word(offset_of!(ChunkHeader, used)).store(0, Release);
        if disk.plain { self.write_through(disk, 0) } else { Ok(()) }
    }

    /// Appends a record, if there is room.
    #[inline(always)]
    pub fn append(&mut self, kind: u8, tid: u32, time_ns: u64, body: &[u8], text: &[u8]) -> bool {
        let size = record_size(body.len() + text.len());
        if size > self.room() {
            return false;
        }
        let header = RecordHeader::new(kind, body.len() + text.len(), tid, time_ns);
        // SAFETY: `size` bytes at `used` are this chunk's alone, and aligned to 8 as every size is.
        unsafe {
            let record = self.start.add(self.used);
            record.cast::<RecordHeader>().write(header);
            let payload = record.add(size_of::<RecordHeader>());
            payload.copy_from_nonoverlapping(body.as_ptr(), body.len());
            payload.add(body.len()).copy_from_nonoverlapping(text.as_ptr(), text.len());
        }
        if time_ns < self.earliest_ns {
            self.earliest_ns = time_ns;
            self.header_word(offset_of!(ChunkHeader, earliest_ns)).store(time_ns, Relaxed);
        }
        self.publish(size);
        true
    }

    /// Appends a short record about the one at `place`, if that is in this chunk, not long ago, and there is room.
    #[inline(always)]
    pub fn append_short(&mut self, kind: u8, place: Place, after_ns: u64) -> bool {
        self.short_record(kind, place, after_ns).is_some_and(|record| self.append_bare(&record))
    }

    /// What [`Self::append_short`] would append.
    #[inline(always)]
    pub fn short_record(&self, kind: u8, place: Place, after_ns: u64) -> Option<ShortRecord> {
        let kind_and_distance = u32::from(kind) | ((self.used - self.offset_of(place)?) as u32) << 8;
        Some(ShortRecord { kind_and_distance, after_ns: after_ns.try_into().ok()? })
    }

    /// Appends any short record, if there is room. Its time is not before that of all earlier ones.
    #[inline(always)]
    pub fn append_bare<T: Copy + IntoBytes>(&mut self, record: &T) -> bool {
        const { assert!(size_of::<T>().is_multiple_of(8) && align_of::<T>() <= 8) };
        if self.room() < size_of::<T>() {
            return false;
        }
        // SAFETY: the bytes at `used` are this chunk's alone, and aligned to 8 as every size is.
        unsafe { self.start.add(self.used).cast::<T>().write(*record) };
        self.publish(size_of::<T>());
        true
    }

    #[inline(always)]
    fn publish(&mut self, bytes: usize) {
        self.used += bytes;
        // Release: whoever sees the new length, after a crash too, sees the whole record.
        self.header_word(offset_of!(ChunkHeader, used)).store(self.used as u64, Release);
    }

    #[inline(always)]
    pub fn next_place(&self) -> Place {
        Place(self.first_place + self.used as u64)
    }

    /// Of the record that was just appended, which has this size.
    #[inline(always)]
    pub fn place_of_last(&self, size: usize) -> Place {
        Place(self.next_place().0 - size as u64)
    }

    /// The first `bytes` of the text of the whole record at `place`, if that is in this chunk.
    #[inline(always)]
    pub fn text_at<B: Body>(&self, place: Place, bytes: usize) -> Option<&[u8]> {
        self.records_from(place)?.get(size_of::<RecordHeader>() + size_of::<B>()..)?.get(..bytes)
    }

    #[inline(always)]
    fn records_from(&self, place: Place) -> Option<&[u8]> {
        self.content().get(self.offset_of(place)?..)
    }

    #[inline(always)]
    pub fn holds(&self, place: Place) -> bool {
        self.offset_of(place).is_some()
    }

    #[inline(always)]
    fn offset_of(&self, place: Place) -> Option<usize> {
        Some(place.0.wrapping_sub(self.first_place) as usize).filter(|&offset| offset < self.used)
    }

    /// Copies the last `bytes` that were appended to a file that is not mapped, and then the header. If that
    /// fails they are taken back, or the next record would follow a hole.
    pub fn write_through(&mut self, disk: &Disk, bytes: usize) -> io::Result<()> {
        let (content, from) = (self.content(), self.used - bytes);
        let new_records = (self.file_offset + from as u64, &content[from..]);
        disk.write(&[new_records, (self.file_offset, &content[..CHUNK_HEADER_BYTES])])
            .inspect_err(|_| self.used = from)
    }

    pub fn records(&self) -> &[u8] {
        &self.content()[CHUNK_HEADER_BYTES..]
    }

    #[inline(always)]
    fn content(&self) -> &[u8] {
        // SAFETY: the bytes are mapped, and only `&mut self` changes them.
        unsafe { std::slice::from_raw_parts(self.start, self.used) }
    }

    #[inline(always)]
    fn header_word(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: callers pass the offset of a u64 in the header, which is mapped and aligned.
        unsafe { AtomicU64::from_ptr(self.start.add(offset).cast()) }
    }
}
