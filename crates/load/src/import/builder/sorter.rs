//! Sorts any number of items in bounded memory: sorted runs wait in a temporary file, and are merged.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

const RUN_BYTES: usize = 16 << 20;
/// A merge holds one block of each run.
const BLOCK_ITEMS: usize = 256;
const NO_SCRATCH: &str = "cannot use the temporary folder; set TMPDIR to one with room";

pub trait Item: Serialize + DeserializeOwned {
    type Key: Ord + Copy;

    fn key(&self) -> Self::Key;
}

/// Items with equal keys keep their order.
pub struct Sorter<T> {
    items: Vec<T>,
    run_items: usize,
    file: Option<File>,
    written: u64,
    /// For each run, where its blocks are, the last first.
    runs: Vec<Vec<Range<u64>>>,
}

impl<T> Default for Sorter<T> {
    fn default() -> Self {
        let run_items = RUN_BYTES / size_of::<T>();
        Self { items: Vec::new(), run_items, file: None, written: 0, runs: Vec::new() }
    }
}

impl<T: Item> Sorter<T> {
    pub fn push(&mut self, item: T) -> Result<()> {
        self.items.push(item);
        if self.items.len() < self.run_items { Ok(()) } else { self.spill().context(NO_SCRATCH) }
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty() && self.runs.is_empty()
    }

    fn spill(&mut self) -> Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        self.items.sort_by_key(T::key);
        let (mut blocks, mut bytes) = (Vec::new(), Vec::new());
        for block in self.items.chunks(BLOCK_ITEMS) {
            let start = self.written + bytes.len() as u64;
            bytes = postcard::to_extend(block, bytes)?;
            blocks.push(start..self.written + bytes.len() as u64);
        }
        file.write_all(&bytes)?;
        self.written += bytes.len() as u64;
        blocks.reverse();
        self.runs.push(blocks);
        self.items.clear();
        Ok(())
    }

    pub fn sorted(mut self) -> Result<Sorted<T>> {
        self.items.sort_by_key(T::key);
        let on_disk = self.runs.into_iter().map(|blocks| Run { items: Vec::new().into_iter(), blocks });
        let mut runs: Vec<_> =
            on_disk.chain([Run { items: self.items.into_iter(), blocks: Vec::new() }]).collect();
        let mut heads = BinaryHeap::new();
        for (index, run) in runs.iter_mut().enumerate() {
            heads.extend(run.next_key(self.file.as_ref())?.map(|key| Reverse((key, index))));
        }
        Ok(Sorted { file: self.file, runs, heads })
    }
}

pub struct Sorted<T: Item> {
    file: Option<File>,
    runs: Vec<Run<T>>,
    /// The next key of each run that has one, and the run's index.
    heads: BinaryHeap<Reverse<(T::Key, usize)>>,
}

impl<T: Item> Sorted<T> {
    pub fn peek(&self) -> Option<&T> {
        let Reverse((_, index)) = self.heads.peek()?;
        self.runs[*index].items.as_slice().first()
    }

    pub fn next(&mut self) -> Result<Option<T>> {
        let Some(mut head) = self.heads.peek_mut() else { return Ok(None) };
        let run = &mut self.runs[head.0.1];
        let item = run.items.next();
        match run.next_key(self.file.as_ref())? {
            Some(key) => head.0.0 = key,
            None => _ = PeekMut::pop(head),
        }
        Ok(item)
    }

    pub fn next_if(&mut self, is_due: impl FnOnce(&T) -> bool) -> Result<Option<T>> {
        if self.peek().is_some_and(is_due) { self.next() } else { Ok(None) }
    }
}

struct Run<T> {
    items: std::vec::IntoIter<T>,
    blocks: Vec<Range<u64>>,
}

impl<T: Item> Run<T> {
    fn next_key(&mut self, file: Option<&File>) -> Result<Option<T::Key>> {
        if self.items.len() == 0
            && let Some((block, file)) = self.blocks.pop().zip(file)
        {
            let mut bytes = vec![0; (block.end - block.start) as usize];
            file.read_exact_at(&mut bytes, block.start).context(NO_SCRATCH)?;
            self.items = postcard::from_bytes::<Vec<T>>(&bytes)?.into_iter();
        }
        Ok(self.items.as_slice().first().map(T::key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Item for (u32, u32) {
        type Key = u32;

        fn key(&self) -> u32 {
            self.0
        }
    }

    #[test]
    fn runs_on_disk_sort_as_a_stable_sort_does() {
        for count in [0, 1, 600, 6000, 6001] {
            let mut items: Vec<_> =
                (0..count).map(|at: u32| (at.wrapping_mul(2_654_435_761) % 97, at)).collect();
            let mut sorter = Sorter { run_items: 600, ..Sorter::default() };
            items.iter().for_each(|&item| sorter.push(item).unwrap());
            let mut sorted = sorter.sorted().unwrap();
            items.sort_by_key(|item| item.0);
            assert_eq!(Vec::from_iter(std::iter::from_fn(|| sorted.next().unwrap())), items);
        }
    }
}
