//! Builds each table's tree of pages from the leaves up, out of rows whose ids ascend.

use std::fs::File;
use std::io;

use super::file::PageFile;
use super::record::{Record, push_varint};
use super::{INTERIOR, LEAF, PAGE_BYTES, header_bytes};
use crate::{Id, Table};

/// The children of an interior page. There is room for 545, however large their ids.
const FANOUT: usize = 512;
/// SQLite's rules for how much of a record stays in its leaf.
const MAX_LOCAL_BYTES: usize = PAGE_BYTES - 35;
const MIN_LOCAL_BYTES: usize = (PAGE_BYTES - 12) * 32 / 255 - 23;
const OVERFLOW_BYTES: usize = PAGE_BYTES - 4;

/// The tables of a database that SQLite has created, and does not have open.
pub(crate) struct Trees {
    file: PageFile,
    /// In the order of [`crate::TABLES`].
    trees: Vec<Tree>,
    /// These two are kept only for their capacity.
    record: Record,
    cell: Vec<u8>,
}

struct Tree {
    root: u32,
    /// None while the table is empty.
    leaf: Option<Page>,
    last_id: Id,
    /// From the leaves up, the pages that have no parent yet, each with its last id.
    orphans: Vec<Vec<(u32, Id)>>,
}

impl Trees {
    /// `roots` are the pages of the tables, which are empty.
    pub fn new(file: File, roots: Vec<u32>) -> io::Result<Self> {
        let trees = roots.into_iter().map(|root| Tree { root, leaf: None, last_id: 0, orphans: Vec::new() });
        Ok(Self {
            file: PageFile::new(file)?,
            trees: trees.collect(),
            record: Record::default(),
            cell: Vec::new(),
        })
    }

    /// Whether a row with this id comes after all in its table.
    #[inline]
    pub fn can_append<T: Table>(&self, id: Id) -> bool {
        let tree = &self.trees[T::INDEX];
        id > tree.last_id || tree.leaf.is_none()
    }

    /// See [`Self::can_append`].
    #[inline]
    pub fn append<T: Table>(&mut self, row: &T) -> io::Result<()> {
        self.record.begin();
        row.encode(&mut self.record);
        self.append_record(T::INDEX, row.id())
    }

    fn append_record(&mut self, table: usize, id: Id) -> io::Result<()> {
        let Self { file, trees, record, cell } = self;
        let [header, values] = record.finish();
        let bytes = header.len() + values.len();
        cell.clear();
        push_varint(cell, bytes as i64);
        push_varint(cell, id);
        cell.extend_from_slice(header);
        if bytes <= MAX_LOCAL_BYTES {
            cell.extend_from_slice(values);
        } else {
            let (local, rest) = values.split_at(local_bytes(bytes) - header.len());
            cell.extend_from_slice(local);
            cell.extend(overflow(file, rest)?.to_be_bytes());
        }
        trees[table].push(file, id, cell)
    }

    /// Makes the file a whole database again.
    pub fn finish(mut self) -> io::Result<()> {
        self.trees.into_iter().try_for_each(|tree| tree.finish(&mut self.file))?;
        self.file.finish()
    }
}

fn local_bytes(record_bytes: usize) -> usize {
    let with_full_pages = MIN_LOCAL_BYTES + (record_bytes - MIN_LOCAL_BYTES) % OVERFLOW_BYTES;
    if with_full_pages <= MAX_LOCAL_BYTES { with_full_pages } else { MIN_LOCAL_BYTES }
}

/// Writes a chain of pages, and returns the first.
#[cold]
fn overflow(file: &mut PageFile, bytes: &[u8]) -> io::Result<u32> {
    let (first, mut parts) = (file.number_after(0), bytes.chunks(OVERFLOW_BYTES));
    while let Some(part) = parts.next() {
        let next = if parts.len() == 0 { 0 } else { file.number_after(1) };
        file.append(&[&next.to_be_bytes(), part])?;
    }
    Ok(first)
}

impl Tree {
    #[inline]
    fn push(&mut self, file: &mut PageFile, id: Id, cell: &[u8]) -> io::Result<()> {
        if let Some(full) = self.leaf.take_if(|leaf| !leaf.has_room(cell)) {
            self.add_page(file, 0, full, self.last_id)?;
        }
        self.leaf.get_or_insert_with(|| Page::new(LEAF)).push(cell);
        self.last_id = id;
        Ok(())
    }

    fn add_page(&mut self, file: &mut PageFile, level: usize, page: Page, last_id: Id) -> io::Result<()> {
        self.orphans.resize_with(self.orphans.len().max(level + 1), Vec::new);
        let orphans = &mut self.orphans[level];
        orphans.push((file.append(&[&page.finish()])?, last_id));
        // Two stay, since no page may have a single child.
        if orphans.len() < FANOUT + 2 {
            return Ok(());
        }
        let (parent, last_id) = (Page::above(&orphans[..FANOUT]), orphans[FANOUT - 1].1);
        orphans.drain(..FANOUT);
        self.add_page(file, level + 1, parent, last_id)
    }

    fn finish(mut self, file: &mut PageFile) -> io::Result<()> {
        let Some(mut page) = self.leaf.take() else { return Ok(()) };
        let mut level = 0;
        while level < self.orphans.len() {
            self.add_page(file, level, page, self.last_id)?;
            page = Page::above(&self.orphans[level]);
            level += 1;
        }
        file.replace(self.root, &page.finish())
    }
}

/// Its cells fill it from the end, and their offsets from the start.
struct Page {
    bytes: Vec<u8>,
    offsets_end: usize,
    cells_start: usize,
}

impl Page {
    fn new(kind: u8) -> Self {
        let mut bytes = vec![0; PAGE_BYTES];
        bytes[0] = kind;
        Self { bytes, offsets_end: header_bytes(kind), cells_start: PAGE_BYTES }
    }

    fn above(children: &[(u32, Id)]) -> Self {
        let (mut page, mut cell) = (Self::new(INTERIOR), Vec::new());
        let ((last, _), others) = children.split_last().expect("each level has pages");
        page.bytes[8..12].copy_from_slice(&last.to_be_bytes());
        for &(child, last_id) in others {
            cell.clear();
            cell.extend(child.to_be_bytes());
            push_varint(&mut cell, last_id);
            page.push(&cell);
        }
        page
    }

    #[inline]
    fn has_room(&self, cell: &[u8]) -> bool {
        self.offsets_end + 2 + cell.len() <= self.cells_start
    }

    #[inline]
    fn push(&mut self, cell: &[u8]) {
        self.cells_start -= cell.len();
        self.bytes[self.cells_start..][..cell.len()].copy_from_slice(cell);
        self.put(self.offsets_end, self.cells_start);
        self.offsets_end += 2;
    }

    fn finish(mut self) -> Vec<u8> {
        self.put(3, (self.offsets_end - header_bytes(self.bytes[0])) / 2);
        self.put(5, self.cells_start);
        self.bytes
    }

    #[inline]
    fn put(&mut self, at: usize, number: usize) {
        self.bytes[at..at + 2].copy_from_slice(&(number as u16).to_be_bytes());
    }
}
