//! The layout of a journal. All numbers are little-endian.
//!
//! ```text
//! file     | head | chunk | chunk | zeros | chunk | ...     each a whole number of 64 KiB blocks
//!
//! head        0  magic "RTLJRNL\0"
//!             8  u32 version       12  u32 bytes in the description
//!            64  u64 words that change while the process runs: see `Word`
//!          1024  32 lanes of 64 bytes, each with a u64 for every `Counter`, and at 56 a refused end
//!          4096  the description: key NUL value NUL ...
//!
//! chunk       0  u32 magic "CHNK"   4  u16 blocks    6  u16 role
//!             8  u64 bytes in use, this header included; a record exists once this covers it
//!            16  u64 the earliest time of any record
//!            24  u64 generation, in a chunk of leftovers
//!            32  records, each padded to 8 bytes
//!
//! record      0  u8 kind    1  u24 bytes without padding    4  u32 thread id
//!             8  u64 time, CLOCK_BOOTTIME ns
//!            16  the body of its kind, then its text
//!
//! short       0  u8 kind    1  u24    4  u32, or three in a completion
//! ```
//!
//! A short record stands for a whole one, and takes the rest from earlier records of its chunk. "The last" is the
//! last of that kind in the chunk, whole or short.
//!
//! | Kind | Stands for | The u24 | Each u32 |
//! |---|---|---|---|
//! | 255 | A `Close` | Bytes back to its opening, whole or short | ns after that |
//! | 254 | An `Open` | Bytes back to a whole one like it | ns after that |
//! | 253 | A `Launch`, next in sequence after the last | Bytes back to a whole one like it | ns after the last |
//! | 252 | A `Replayed` of the last `Launch`, in the replay of the last | Position | Range |
//! | 251 | A `Completion`, with the thread and queue of the last | Rise in sequence | ns after the last, from then to the start, and to the end |
//!
//! A chunk has one writer at a time and needs no other chunk of events to be understood, so chunks
//! can be dropped, and a reader restores the order by merging them on time.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

pub const MAGIC: [u8; 8] = *b"RTLJRNL\0";
/// The format that is written. Each has only added record kinds, roles and words to the one before, and a
/// word that a journal lacks reads as 0. So one reader takes them all, and no file is ever converted.
pub const VERSION: u32 = 2;

/// A multiple of every page size that Linux has.
pub const BLOCK_BYTES: usize = 64 << 10;
pub const MAX_CHUNK_BYTES: usize = 16 * BLOCK_BYTES;
/// A longer text is cut here.
pub const MAX_TEXT_BYTES: usize = 256 << 10;

pub(crate) const DESCRIPTION_AT: usize = 4096;
pub(crate) const LANES: usize = 32;

const _: () = assert!(cfg!(target_endian = "little"), "journals are written in the machine's byte order");
const _: () = assert!(size_of::<Preamble>() == 16 && size_of::<ChunkHeader>() == 32);
const _: () = assert!(size_of::<RecordHeader>() == 16 && MAX_TEXT_BYTES * 2 < MAX_CHUNK_BYTES);

#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub(crate) struct Preamble {
    pub magic: [u8; 8],
    pub version: u32,
    pub description_bytes: u32,
}

impl Preamble {
    pub fn head_bytes(&self) -> usize {
        (DESCRIPTION_AT + self.description_bytes as usize).next_multiple_of(BLOCK_BYTES)
    }
}

/// The words of the head. Each is 0 at first.
#[derive(Clone, Copy, Debug)]
pub enum Word {
    /// When the process reached `exit`.
    EndedNs,
    /// It outlived its run and folds this journal itself.
    FoldsItself,
    /// The GPU runtime has loaded the tracer.
    RuntimeLoaded,
    /// The file cannot be mapped, and is written with system calls.
    PlainWrites,
    /// The first error that kept an event out of the file.
    Errno,
    /// The flight recorder has dropped events up to this time.
    HorizonNs,
    /// Chunks of leftovers from generations before this one are void.
    OldestGeneration,
    /// Set by a reader, to keep chunks from being reused while it copies them.
    Hold,
    /// Chunks are being dropped right now.
    Reclaiming,
    /// For a process that polls the control file: the last word that it read there, plus one.
    Polled,
    /// Where the last chunk that was handed out ends. A shorter file has been cut.
    Length,
    /// The latest time of a copy whose end the disk refused.
    RefusedCopyEndNs,
    /// Set by another process of the run, when it first found this one dead.
    FoundDeadNs,
}

impl Word {
    /// Its place in the file.
    pub fn offset(self) -> usize {
        64 + 8 * self as usize
    }
}

/// A value of [`Word::Hold`]: the time when it lapses, with the reader's pid in the lowest bits. So one
/// write sets both, and the hold of a reader that was killed is void at once.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Hold(pub u64);

impl Hold {
    /// Linux has no greater pid.
    const PID_MASK: u64 = (1 << 22) - 1;

    pub fn new(until_ns: u64, pid: u32) -> Self {
        Self(until_ns & !Self::PID_MASK | u64::from(pid))
    }

    pub fn until_ns(self) -> u64 {
        self.0
    }

    pub fn pid(self) -> u32 {
        (self.0 & Self::PID_MASK) as u32
    }
}

/// Every dispatch that the interceptor sees adds to exactly one of the first four.
#[derive(Clone, Copy, Debug)]
pub enum Counter {
    /// Its `Launch` was appended. Count it after appending.
    Launched,
    NotSelected,
    Skipped,
    Lost,
    /// Other events that were selected, and are missing or cut short.
    LostEvents,
    /// Kernels and copies whose timestamps could not be true, and were corrected.
    Repaired,
}

impl Counter {
    pub(crate) fn offset(self, lane: usize) -> usize {
        1024 + 64 * (lane % LANES) + 8 * self as usize
    }
}

/// The last word of a queue's lane: the latest time of a launch whose completion the disk refused.
pub(crate) fn refused_end_offset(queue: u32) -> usize {
    1024 + 64 * (queue as usize % LANES) + 56
}

pub(crate) const CHUNK_MAGIC: [u8; 4] = *b"CHNK";
pub(crate) const CHUNK_HEADER_BYTES: usize = size_of::<ChunkHeader>();

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub(crate) struct ChunkHeader {
    pub magic: [u8; 4],
    pub blocks: u16,
    pub role: u16,
    pub used: u64,
    pub earliest_ns: u64,
    pub generation: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Events,
    /// What events refer to. Never dropped.
    Declarations,
    /// From dropped chunks, the openings and closings whose other half was elsewhere.
    Leftovers {
        generation: u64,
    },
}

impl Role {
    pub fn encode(self) -> (u16, u64) {
        match self {
            Self::Events => (0, 0),
            Self::Declarations => (1, 0),
            Self::Leftovers { generation } => (2, generation),
        }
    }

    pub fn of(header: &ChunkHeader) -> Option<Self> {
        let roles = [Self::Events, Self::Declarations, Self::Leftovers { generation: header.generation }];
        roles.get(usize::from(header.role)).copied()
    }
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub(crate) struct RecordHeader {
    pub kind_and_bytes: u32,
    pub tid: u32,
    pub time_ns: u64,
}

impl RecordHeader {
    #[inline(always)]
    pub fn new(kind: u8, payload_bytes: usize, tid: u32, time_ns: u64) -> Self {
        Self {
            kind_and_bytes: u32::from(kind) | ((size_of::<Self>() + payload_bytes) as u32) << 8,
            tid,
            time_ns,
        }
    }

    /// The record's size without padding.
    #[inline(always)]
    pub fn bytes(&self) -> usize {
        (self.kind_and_bytes >> 8) as usize
    }
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub(crate) struct ShortRecord {
    pub kind_and_distance: u32,
    pub after_ns: u32,
}

impl ShortRecord {
    pub const LAUNCH: u8 = 253;
    pub const OPEN: u8 = 254;
    pub const CLOSE: u8 = 255;
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub(crate) struct ShortReplayed {
    pub kind_and_position: u32,
    pub range: u32,
}

impl ShortReplayed {
    pub const KIND: u8 = 252;
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub(crate) struct ShortCompletion {
    pub kind_and_step: u32,
    pub after_ns: u32,
    pub delay_ns: u32,
    pub duration_ns: u32,
}

impl ShortCompletion {
    pub const KIND: u8 = 251;
}

/// The first word of a short record, if `number` fits it.
#[inline(always)]
pub(crate) fn with_kind(kind: u8, number: u64) -> Option<u32> {
    (number < 1 << 24).then_some(u32::from(kind) | (number as u32) << 8)
}
