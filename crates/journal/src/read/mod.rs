//! Reads a journal, whose process may be dead, dying or still at work. Nothing in it is trusted.

mod entry;
mod events;
mod head;
mod hold;
mod index;
mod scan;
mod short;

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::fs::FileExt;

use anyhow::Result;
use zerocopy::{FromZeros, IntoBytes};

pub use self::events::Events;
pub use self::head::Head;
use self::hold::while_held;
use self::scan::{Scan, scan};
use crate::clock::now_ns;
use crate::format::{CHUNK_HEADER_BYTES, ChunkHeader, MAX_CHUNK_BYTES, Role, Word};

pub struct Reader {
    head: Head,
    file: File,
    declarations: Vec<Located>,
    events: Vec<Located>,
    /// Later events are left out, so that all threads end at one moment.
    cut_ns: Option<u64>,
    is_damaged: Cell<bool>,
}

/// Where a chunk's records are.
#[derive(Clone, Copy)]
struct Located {
    earliest_ns: u64,
    offset: u64,
    bytes: usize,
}

impl Reader {
    /// Reads a journal that no longer changes.
    pub fn new(file: File) -> Result<Self> {
        Self::index(Head::read(&file)?, file, None)
    }

    /// Reads what a live process on this host has appended so far. If it reuses its space, the journal
    /// is first copied to `scratch`; `file` must then be writable, to ask it not to meanwhile.
    pub fn of_live(file: File, scratch: impl FnOnce() -> io::Result<File>) -> Result<Self> {
        let head = Head::read(&file)?;
        if !head.description.discards() {
            return Self::index(head, file, Some(now_ns()));
        }
        let copy = scratch()?;
        let reader = while_held(&file, |renew| {
            let (mut from, mut to) = (&file, &copy);
            let reader = Self::index(Head::read(&file)?, file.try_clone()?, Some(now_ns()))?;
            from.rewind().and_then(|()| to.rewind())?;
            let mut left = file.metadata()?.len();
            while left > 0 && renew()? {
                io::copy(&mut from.take(left.min(MAX_CHUNK_BYTES as u64)), &mut to)?;
                left = left.saturating_sub(MAX_CHUNK_BYTES as u64);
            }
            Ok(reader)
        })?;
        Ok(Self { file: copy, ..reader })
    }

    fn index(head: Head, file: File, cut_ns: Option<u64>) -> Result<Self> {
        let length = file.metadata()?.len();
        let Scan { chunks, is_damaged } = scan(head.bytes..length, |offset| {
            let mut header = ChunkHeader::new_zeroed();
            file.read_exact_at(header.as_mut_bytes(), offset).map(|()| header)
        })?;
        let is_damaged = Cell::new(is_damaged || length < head.word(Word::Length));
        let mut reader =
            Self { head, file, declarations: Vec::new(), events: Vec::new(), cut_ns, is_damaged };
        for (offset, header, role) in chunks {
            reader.add_chunk(&header, role, offset, length - offset);
        }
        Ok(reader)
    }

    fn add_chunk(&mut self, header: &ChunkHeader, role: Role, offset: u64, bytes_left: u64) {
        if header.used > bytes_left {
            self.note_damage();
        }
        let bytes = (header.used.min(bytes_left) as usize).saturating_sub(CHUNK_HEADER_BYTES);
        let chunk =
            Located { earliest_ns: header.earliest_ns, offset: offset + CHUNK_HEADER_BYTES as u64, bytes };
        match role {
            _ if bytes == 0 => {}
            Role::Declarations => self.declarations.push(chunk),
            Role::Leftovers { generation } if generation < self.head.word(Word::OldestGeneration) => {}
            Role::Events | Role::Leftovers { .. } => self.events.push(chunk),
        }
    }

    pub fn head(&self) -> &Head {
        &self.head
    }

    /// For a live process, the moment that was read.
    pub fn cut_ns(&self) -> Option<u64> {
        self.cut_ns
    }

    /// The records that events refer to, in time order.
    pub fn declarations(&self) -> Events<'_> {
        Events::new(self, &self.declarations, u64::MAX)
    }

    /// The events of all threads and queues, in time order.
    pub fn events(&self) -> Events<'_> {
        Events::new(self, &self.events, self.cut_ns.unwrap_or(u64::MAX))
    }

    /// Whether part of what has been read so far was unreadable.
    pub fn is_damaged(&self) -> bool {
        self.is_damaged.get()
    }

    fn note_damage(&self) {
        self.is_damaged.set(true);
    }
}
