//! Adds pages to the end of a database file. They count from 1.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use super::PAGE_BYTES;

const BUFFER_BYTES: usize = 256 << 10;
/// SQLite keeps the page at 1 GiB for its locks.
const LOCK_PAGE: u32 = ((1 << 30) / PAGE_BYTES + 1) as u32;
/// The place of the number of pages in the file's header.
const PAGE_COUNT_AT: u64 = 28;

pub(super) struct PageFile {
    file: File,
    /// The pages before `next` that are not written yet.
    buffer: Vec<u8>,
    next: u32,
}

impl PageFile {
    pub fn new(file: File) -> io::Result<Self> {
        let next = (file.metadata()?.len() / PAGE_BYTES as u64) as u32 + 1;
        Ok(Self { file, buffer: Vec::new(), next })
    }

    /// Adds a page of these `parts` and then zeros, and returns its number.
    pub fn append(&mut self, parts: &[&[u8]]) -> io::Result<u32> {
        if self.next == LOCK_PAGE {
            self.push(&[])?;
        }
        self.push(parts)
    }

    /// The number that a page will get if `others` are added first.
    pub fn number_after(&self, others: u32) -> u32 {
        let number = self.next + others;
        number + u32::from((self.next..=number).contains(&LOCK_PAGE))
    }

    /// Replaces a page that the file had from the start.
    pub fn replace(&self, number: u32, page: &[u8]) -> io::Result<()> {
        self.file.write_all_at(page, offset_of(number))
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.flush()?;
        self.file.write_all_at(&(self.next - 1).to_be_bytes(), PAGE_COUNT_AT)
    }

    fn push(&mut self, parts: &[&[u8]]) -> io::Result<u32> {
        if self.buffer.len() >= BUFFER_BYTES {
            self.flush()?;
        }
        let end = self.buffer.len() + PAGE_BYTES;
        parts.iter().for_each(|part| self.buffer.extend_from_slice(part));
        self.buffer.resize(end, 0);
        self.next += 1;
        Ok(self.next - 1)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.write_all_at(&self.buffer, offset_of(self.next) - self.buffer.len() as u64)?;
        self.buffer.clear();
        Ok(())
    }
}

fn offset_of(number: u32) -> u64 {
    u64::from(number - 1) * PAGE_BYTES as u64
}
