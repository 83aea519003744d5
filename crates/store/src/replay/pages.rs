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

use crate::schema::MAX_COLUMNS;
use crate::{Id, Table, Trace};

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
    /// For each column that the file has, its place among those declared.
    places: Vec<usize>,
    /// The values of the columns that the file lacks.
    defaults: [Option<i64>; MAX_COLUMNS],
}

impl Leaves {
    pub fn of<T: Table>(trace: &Trace) -> Result<Self> {
        let stored = trace.stored.get(T::NAME);
        // A column that a user added lands on the id's place, which is not read.
        let place = |name: &String| T::COLUMNS.iter().position(|column| column.name == name).unwrap_or(0);
        let mut places: Vec<_> = stored.iter().flat_map(|table| &table.columns).map(place).collect();
        while places.pop_if(|place| *place == 0).is_some() {}

        let page_size: u32 = trace.connection().pragma_query_value(None, "page_size", |row| row.get(0))?;
        let file = File::open(trace.path())?;
        let pages_left = file.metadata()?.len() / u64::from(page_size);
        Ok(Self {
            file,
            page: vec![0; page_size as usize],
            pending: stored.iter().map(|table| (table.root_page, 0)).collect(),
            pages_left,
            last_id: None,
            places,
            defaults: std::array::from_fn(|at| T::COLUMNS.get(at)?.default.parse().ok()),
        })
    }

    /// Appends the rows of the next leaf. False at the end of the table.
    pub fn read<T: Table>(&mut self, rows: &mut Vec<T>) -> Result<bool> {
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

    fn parse_leaf<T: Table>(&mut self, rows: &mut Vec<T>) -> Option<()> {
        for at in cell_offsets(&self.page, 8)? {
            let mut cell = self.page.get(at..)?;
            let (_size, id) = (varint(&mut cell)?, varint(&mut cell)?);
            if self.last_id.replace(id) >= Some(id) {
                return None;
            }
            // Each type is one byte, as is the size of so short a header.
            let (header, mut values) = cell.split_at_checked(usize::from(*cell.first()?))?;
            let mut columns = self.defaults;
            for (&place, &kind) in self.places.iter().zip(header.get(1..=self.places.len())?) {
                columns[place] = integer(kind, &mut values)?;
            }
            rows.push(T::from_integers(id, &columns)?);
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

    use super::*;
    use crate::{Call, Kernel, Mark, MemoryCopy, Range, Sample, Writer};

    /// Writes rows whose columns all differ and have every size, and reads them both ways.
    fn agrees_with_sql<T: Table + PartialEq + Debug>(rows: i64) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("trace.db");
        let mut writer = Writer::create(&path).unwrap();
        for id in (1..=rows).chain([i64::MIN, -1, i64::MAX]) {
            let value = |column: i64| {
                let bits = (id ^ column << 32).wrapping_mul(0x1e37_79b9_7f4a_7c15);
                bits >> (id.wrapping_add(column) & 63)
            };
            let mut columns = [Some(1); MAX_COLUMNS];
            for column in 0..MAX_COLUMNS {
                // Each column takes the first of these that its type can hold.
                let wanted = Some(value(column as i64)).filter(|_| id as usize % MAX_COLUMNS != column);
                for choice in [wanted, Some(1)] {
                    columns[column] = choice;
                    if T::from_integers(id, &columns).is_some() {
                        break;
                    }
                }
            }
            writer.insert(T::from_integers(id, &columns).unwrap()).unwrap();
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
        agrees_with_sql::<Sample>(1000);
        agrees_with_sql::<Call>(1000);
        agrees_with_sql::<Kernel>(1000);
        // Enough for two levels of interior pages.
        agrees_with_sql::<MemoryCopy>(120_000);
    }
}
