//! The ring in which the kernel leaves one CPU's records.

use std::fs::File;
use std::io;
use std::mem::offset_of;
use std::slice;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use memmap2::{MmapOptions, MmapRaw};
use perf_event_open_sys::bindings::perf_event_mmap_page as Header;

const HEADER_BYTES: usize = 4096;

pub(crate) struct Ring {
    memory: MmapRaw,
    /// How many bytes have been read, ever.
    tail: u64,
    /// A record that wraps around, in one piece.
    joined: Vec<u8>,
}

impl Ring {
    /// `bytes` is a power of two.
    pub fn map(event: &File, bytes: usize) -> io::Result<Self> {
        Ok(Self {
            memory: MmapOptions::new().len(HEADER_BYTES + bytes).map_raw(event)?,
            tail: 0,
            joined: Vec::new(),
        })
    }

    /// The oldest record, with its header.
    pub fn peek(&mut self) -> Option<&[u8]> {
        let (size, capacity) = (self.next_size()?, self.capacity());
        let start = self.tail as usize % capacity;
        // SAFETY: both parts lie between tail and head, where the kernel writes nothing until `pop`.
        let (first, second) = unsafe {
            let (data, first) = (self.memory.as_ptr().add(HEADER_BYTES), size.min(capacity - start));
            (slice::from_raw_parts(data.add(start), first), slice::from_raw_parts(data, size - first))
        };
        if second.is_empty() {
            return Some(first);
        }
        self.joined = [first, second].concat();
        Some(&self.joined)
    }

    /// Gives the oldest record's space back.
    pub fn pop(&mut self) {
        self.tail += self.next_size().unwrap_or(0) as u64;
        // Release: the record has been read before the kernel may overwrite it.
        self.word(offset_of!(Header, data_tail)).store(self.tail, Release);
    }

    fn next_size(&self) -> Option<usize> {
        // Acquire: the records up to the head are whole.
        let is_empty = self.word(offset_of!(Header, data_head)).load(Acquire) == self.tail;
        // The size is the top of a record's first word.
        (!is_empty).then(|| {
            (self.word(HEADER_BYTES + self.tail as usize % self.capacity()).load(Acquire) >> 48) as usize
        })
    }

    fn capacity(&self) -> usize {
        self.memory.len() - HEADER_BYTES
    }

    fn word(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: callers pass a multiple of 8 within the mapping.
        unsafe { AtomicU64::from_ptr(self.memory.as_mut_ptr().add(offset).cast()) }
    }
}
