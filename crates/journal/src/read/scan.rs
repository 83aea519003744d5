//! Finds a journal's chunks by their headers.

use std::io;
use std::ops::Range;

use crate::format::{BLOCK_BYTES, CHUNK_HEADER_BYTES, CHUNK_MAGIC, ChunkHeader, MAX_CHUNK_BYTES, Role};

#[derive(Default)]
pub(super) struct Scan {
    /// Each with its offset.
    pub chunks: Vec<(u64, ChunkHeader, Role)>,
    /// Some block is in use, and in no chunk.
    pub is_damaged: bool,
}

/// Looks through this part of the file, whose process may be writing to it.
pub(super) fn scan(
    part: Range<u64>,
    mut read: impl FnMut(u64) -> io::Result<ChunkHeader>,
) -> io::Result<Scan> {
    let (mut found, mut offset) = (Scan::default(), part.start);
    let (mut first_empty, mut reread_until) = (None, 0);
    while offset + CHUNK_HEADER_BYTES as u64 <= part.end {
        let header = read(offset)?;
        let size = usize::from(header.blocks) * BLOCK_BYTES;
        let is_sound = header.magic == CHUNK_MAGIC && (1..=MAX_CHUNK_BYTES).contains(&size);
        if let Some(role) = Role::of(&header).filter(|_| is_sound && header.used <= size as u64) {
            found.chunks.push((offset, header, role));
            (first_empty, offset) = (None, offset + size as u64);
        } else if header.used == 0 {
            first_empty.get_or_insert(offset);
            offset += BLOCK_BYTES as u64;
        } else if let Some(empty) = first_empty.take().filter(|_| offset > reread_until) {
            // This may be the middle of a chunk that was begun after its first block had been read.
            (reread_until, offset) = (offset, empty);
        } else {
            found.is_damaged = true;
            offset += BLOCK_BYTES as u64;
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use zerocopy::FromBytes;

    use super::*;

    /// A letter for each block: `H` begins a chunk of three, `x` is its content, and `.` is zeros. The file
    /// is as `before` for so many reads.
    fn first_blocks(before: &str, reads: usize, after: &str) -> (Vec<u64>, bool) {
        let mut states = std::iter::repeat_n(before, reads).chain(std::iter::repeat(after));
        let filled = |byte| ChunkHeader::read_from_bytes(&[byte; CHUNK_HEADER_BYTES]).unwrap();
        let read = |offset| {
            Ok(match states.next().unwrap().as_bytes()[offset as usize / BLOCK_BYTES] {
                b'H' => ChunkHeader { magic: CHUNK_MAGIC, blocks: 3, used: 100, ..filled(0) },
                b'.' => filled(0),
                byte => filled(byte),
            })
        };
        let Scan { chunks, is_damaged } = scan(0..(after.len() * BLOCK_BYTES) as u64, read).unwrap();
        (chunks.iter().map(|(offset, ..)| offset / BLOCK_BYTES as u64).collect(), is_damaged)
    }

    #[test]
    fn a_chunk_that_is_begun_behind_the_scan_is_no_damage() {
        for reads in 0..5 {
            assert_eq!(first_blocks("Hxx.......", reads, "Hxx.HxxHxx"), (vec![0, 4, 7], false), "{reads}");
        }
    }

    #[test]
    fn content_without_a_header_is_damage() {
        assert_eq!(first_blocks("", 0, "Hxx..xx.x.Hxx"), (vec![0, 10], true));
    }
}
