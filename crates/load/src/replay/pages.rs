//! Reads a table of integers straight from its pages, which is several times faster than through SQL.
//!
//! SQLite's file format (sqlite.org/fileformat2.html) is fixed. The part that is used here:
//!
//! ```text
//! interior page  05 .. .. cells:u16 .. .. .. last_child:u32  cell_offset:u16...   cell: child:u32 key
//! leaf page      0d .. .. cells:u16 .. .. ..                 cell_offset:u16...   cell: size id record
//! record         header_size type... value...
//! ```

use std::fs::File;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, ensure};
use rtl_store::{Id, Trace};

use super::records::{MAX_COLUMNS, Record};

const INTERIOR: u8 = 0x05;
const LEAF: u8 = 0x0d;
/// SQLite's own limit.
const MAX_DEPTH: u8 = 20;

/// The leaf pages of one table, in id order.
pub struct Leaves {
    file: File,
    page: Vec<u8>,
    /// Page numbers with their depth, the next one last.
    pending: Vec<(u32, u8)>,
    /// Pages that point in a circle would never end.
    pages_left: u64,
    last_id: Option<Id>,
}

impl Leaves {
    pub fn of<T: Record>(trace: &Trace) -> Result<Self> {
        let connection = trace.connection();
        let sql = "SELECT rootpage FROM sqlite_schema WHERE type = 'table' AND name = ?";
        let root = connection.query_row(sql, [T::NAME], |row| row.get(0));
        let root = root.ok().with_context(|| format!("it has no table {}", T::NAME))?;
        let mut columns = Vec::new();
        connection
            .pragma(None, "table_info", T::NAME, |row| row.get("name").map(|it: String| columns.push(it)))?;
        let expected = T::COLUMNS.iter().map(|column| column.0);
        ensure!(columns.iter().take(T::COLUMNS.len()).eq(expected), "the table {} was altered", T::NAME);

        let page_size: u32 = connection.pragma_query_value(None, "page_size", |row| row.get(0))?;
        let file = File::open(trace.path())?;
        let pages_left = file.metadata()?.len() / u64::from(page_size);
        Ok(Self {
            file,
            page: vec![0; page_size as usize],
            pending: vec![(root, 0)],
            pages_left,
            last_id: None,
        })
    }

    /// Appends the rows of the next leaf. False at the end of the table.
    pub fn read<T: Record>(&mut self, rows: &mut Vec<T>) -> Result<bool> {
        while let Some((number, depth)) = self.pending.pop() {
            ensure!(
                number > 0 && depth < MAX_DEPTH && self.pages_left > 0,
                "the pages of {} are in disorder",
                T::NAME
            );
            self.pages_left -= 1;
            let offset = u64::from(number - 1) * self.page.len() as u64;
            self.file.read_exact_at(&mut self.page, offset)?;
            let parsed = match self.page[0] {
                INTERIOR => self.descend(depth + 1),
                LEAF => self.parse_leaf(rows),
                _ => None,
            };
            parsed.with_context(|| format!("page {number} holds no rows of {}", T::NAME))?;
            if self.page[0] == LEAF {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn descend(&mut self, depth: u8) -> Option<()> {
        let child = |at: usize| self.page.get(at..)?.first_chunk().map(|&it| (u32::from_be_bytes(it), depth));
        for at in cell_offsets(&self.page, 12)?.chain([8]).rev() {
            self.pending.push(child(at)?);
        }
        Some(())
    }

    fn parse_leaf<T: Record>(&mut self, rows: &mut Vec<T>) -> Option<()> {
        for at in cell_offsets(&self.page, 8)? {
            let mut cell = self.page.get(at..)?;
            let (_size, id) = (varint(&mut cell)?, varint(&mut cell)?);
            if self.last_id.replace(id) >= Some(id) {
                return None;
            }
            // Each type is one byte, as is the size of so short a header.
            let (header, mut values) = cell.split_at_checked(usize::from(*cell.first()?))?;
            let mut columns = [None; MAX_COLUMNS];
            for (column, &kind) in columns.iter_mut().zip(header.get(1..=T::COLUMNS.len())?) {
                *column = integer(kind, &mut values)?;
            }
            rows.push(T::from_columns(id, columns)?);
        }
        Some(())
    }
}

fn cell_offsets(page: &[u8], header_bytes: usize) -> Option<impl DoubleEndedIterator<Item = usize>> {
    let word = |bytes: &[u8]| usize::from(u16::from_be_bytes([bytes[0], bytes[1]]));
    Some(page.get(header_bytes..header_bytes + 2 * word(&page[3..]))?.chunks_exact(2).map(word))
}

/// Seven bits a byte, high bits first; a ninth byte gives eight.
#[inline]
fn varint(bytes: &mut &[u8]) -> Option<i64> {
    let mut value = 0;
    for _ in 0..8 {
        let byte = *bytes.split_off_first()?;
        value = value << 7 | i64::from(byte & 0x7f);
        if byte < 0x80 {
            return Some(value);
        }
    }
    Some(value << 8 | i64::from(*bytes.split_off_first()?))
}

/// An integer or NULL. The outer None is for any other type.
#[inline]
fn integer(kind: u8, values: &mut &[u8]) -> Option<Option<i64>> {
    let size = match kind {
        0 => return Some(None),
        8 | 9 => return Some(Some(i64::from(kind) - 8)),
        1..=4 => usize::from(kind),
        5 => 6,
        6 => 8,
        _ => return None,
    };
    let word = values.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; 8];
        padded[..values.len()].copy_from_slice(values);
        padded
    });
    *values = values.get(size..)?;
    Some(Some(i64::from_be_bytes(word) >> (64 - 8 * size)))
}

#[cfg(test)]
mod tests {
    use std::fmt::Debug;

    use rtl_store::{Call, Kernel, Mark, MemoryCopy, Range, Writer};

    use super::*;

    /// Writes rows whose columns all differ and have every size, and reads them both ways.
    fn agrees_with_sql<T: Record + PartialEq + Debug>(rows: i64) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("trace.db");
        let mut writer = Writer::create(&path).unwrap();
        for id in (1..=rows).chain([i64::MIN, -1, i64::MAX]) {
            let value = |column: i64| {
                let bits = (id ^ column << 32).wrapping_mul(0x1e37_79b9_7f4a_7c15);
                bits >> (id.wrapping_add(column) & 63)
            };
            let columns = std::array::from_fn(|column| Some(value(column as i64)));
            let mut with_null = columns;
            with_null[id as usize % MAX_COLUMNS] = None;
            let row = T::from_columns(id, with_null).or(T::from_columns(id, columns));
            writer.insert(row.unwrap()).unwrap();
        }
        writer.finish().unwrap();

        let trace = Trace::open(&path).unwrap();
        let (mut leaves, mut read) = (Leaves::of::<T>(&trace).unwrap(), Vec::<T>::new());
        while leaves.read(&mut read).unwrap() {}
        assert_eq!(read.len() as i64, rows + 3);
        assert!(read == trace.all::<T>().unwrap(), "{}", T::NAME);
    }

    #[test]
    fn every_event_table_reads_as_it_does_through_sql() {
        agrees_with_sql::<Range>(1000);
        agrees_with_sql::<Mark>(0);
        agrees_with_sql::<Call>(1000);
        agrees_with_sql::<Kernel>(1000);
        // Enough for two levels of interior pages.
        agrees_with_sql::<MemoryCopy>(150_000);
    }
}
