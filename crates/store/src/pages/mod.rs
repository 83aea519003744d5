//! Reads and writes tables as SQLite's pages, which is several times faster than going through SQL.
//!
//! SQLite's file format (sqlite.org/fileformat2.html) is fixed. The part that is used here:
//!
//! ```text
//! interior page  05 .. .. cells:u16 content:u16 .. last_child:u32  cell_offset:u16...   cell: child:u32 last_id
//! leaf page      0d .. .. cells:u16 content:u16 ..                 cell_offset:u16...   cell: size id record
//! record         header_size type... value...                      then, if it is long, overflow:u32
//! overflow page  next:u32 more_of_the_record
//! ```

mod file;
mod read;
mod record;
#[cfg(test)]
mod tests;
mod tree;

pub(crate) use read::Leaves;
pub use record::{Integers, Record};
pub(crate) use tree::Trees;

/// Of the files that are written.
pub(crate) const PAGE_BYTES: usize = 8192;

const INTERIOR: u8 = 0x05;
const LEAF: u8 = 0x0d;

fn header_bytes(kind: u8) -> usize {
    if kind == INTERIOR { 12 } else { 8 }
}
