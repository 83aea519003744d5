//! Reads a table of integers straight from its pages.

use std::fs::File;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, ensure};

use super::record::{Integers, take_varint};
use super::{INTERIOR, LEAF, header_bytes};
use crate::{Id, Table, Trace};

/// After a page in memory, so that any value can be read as eight bytes.
const PADDING: usize = 8;
/// SQLite's own limit.
const MAX_DEPTH: u8 = 20;

/// The leaf pages of one table, in id order.
pub(crate) struct Leaves {
    file: File,
    page: Vec<u8>,
    /// Page numbers with their depth, the next one last.
    pending: Vec<(u32, u8)>,
    /// Pages that point in a circle would never end.
    pages_left: u64,
    last_id: Option<Id>,
    /// A bit for each declared column after the id, set if the file has it.
    columns: u32,
}

impl Leaves {
    pub fn of<T: Table>(trace: &Trace) -> Result<Self> {
        let stored = trace.stored.get(T::NAME);
        // The file may lack some columns, and end in ones that a user added.
        let mut names = stored.iter().flat_map(|table| &table.columns).skip(1).peekable();
        let has = T::COLUMNS[1..].iter().map(|column| names.next_if(|name| *name == column.name).is_some());
        let columns = has.enumerate().fold(0, |bits, (at, has)| bits | u32::from(has) << at);
        let is_declared = |name: &String| T::COLUMNS.iter().any(|column| column.name == name);
        ensure!(!names.any(is_declared), "the table {} was altered", T::NAME);

        let page_size: u32 = trace.connection().pragma_query_value(None, "page_size", |row| row.get(0))?;
        let file = File::open(trace.path())?;
        let pages_left = file.metadata()?.len() / u64::from(page_size);
        Ok(Self {
            file,
            page: vec![0; page_size as usize + PADDING],
            pending: stored.iter().map(|table| (table.root_page, 0)).collect(),
            pages_left,
            last_id: None,
            columns,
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
            let page_bytes = self.page.len() - PADDING;
            self.file
                .read_exact_at(&mut self.page[..page_bytes], u64::from(number - 1) * page_bytes as u64)?;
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
        for at in cell_offsets(&self.page)?.chain([8]).rev() {
            self.pending.push(child(at)?);
        }
        Some(())
    }

    fn parse_leaf<T: Table>(&mut self, rows: &mut Vec<T>) -> Option<()> {
        for at in cell_offsets(&self.page)? {
            let mut cell = self.page.get(at..)?;
            let (_size, id) = (take_varint(&mut cell)?, take_varint(&mut cell)?);
            if self.last_id.replace(id) >= Some(id) {
                return None;
            }
            rows.push(T::decode(id, Integers::of(cell, self.columns)?)?);
        }
        Some(())
    }
}

fn cell_offsets(page: &[u8]) -> Option<impl DoubleEndedIterator<Item = usize>> {
    let word = |bytes: &[u8]| usize::from(u16::from_be_bytes([bytes[0], bytes[1]]));
    Some(page[header_bytes(page[0])..].get(..2 * word(&page[3..]))?.chunks_exact(2).map(word))
}
