//! Tells what a file is from its first bytes.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use crate::APPLICATION_ID;

/// How every SQLite file begins.
pub const SQLITE_MAGIC: &[u8; 16] = b"SQLite format 3\0";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Empty,
    /// One of our traces, of this format version.
    Trace(i32),
    OtherSqlite,
    Gzip,
    /// Any other file, a folder or a device.
    Other,
}

pub fn identify(path: &Path) -> io::Result<Content> {
    const HEADER_BYTES: usize = 100;
    const USER_VERSION_AT: usize = 60;
    const APPLICATION_ID_AT: usize = 68;

    // Opening a pipe would block.
    if !fs::metadata(path)?.is_file() {
        return Ok(Content::Other);
    }
    let mut header = Vec::new();
    File::open(path)?.take(HEADER_BYTES as u64).read_to_end(&mut header)?;
    let word = |at: usize| header.get(at..)?.first_chunk().copied().map(i32::from_be_bytes);
    Ok(match header.as_slice() {
        [] => Content::Empty,
        [0x1f, 0x8b, ..] => Content::Gzip,
        other if !other.starts_with(SQLITE_MAGIC) => Content::Other,
        _ => match (word(APPLICATION_ID_AT), word(USER_VERSION_AT)) {
            (Some(APPLICATION_ID), Some(version)) => Content::Trace(version),
            _ => Content::OtherSqlite,
        },
    })
}
