//! Hands out chunks: reused ones first, then from extents that double in size.

use std::io;

use rtl_sys::{Descriptor, Lock};

use super::chunk::{Chunk, Uncarved};
use super::disk::{Disk, Extent};
use crate::format::BLOCK_BYTES;

/// A writer that grows the file itself waits for this much memory to be cleared.
const MAX_EXTENT_BYTES: usize = 256 << 10;
const MAX_SPARE_BYTES: usize = 2 << 20;
/// A spare extent is at most this part of the file, since the program may stop before it needs it.
const SPARE_DIVISOR: usize = 8;
/// A journal that has grown this much is worth a thread that works ahead.
const BUSY_BYTES: usize = 2 << 20;
/// How many extents [`Space::prepare`] keeps ready.
const SPARE_EXTENTS: usize = 4;
/// Should nobody call [`Space::prepare`], writers unmap their own chunks past this many.
const MAX_RETIRED: usize = 64;

/// Its lock is never held over a system call.
#[derive(Default)]
pub(super) struct Space(Lock<Stock>);

#[derive(Default)]
struct Stock {
    free: Vec<Chunk>,
    current: Option<Uncarved>,
    spare: Vec<Extent>,
    /// Full chunks, and the rest of their extents, that wait to be unmapped.
    retired: Vec<Chunk>,
    /// By the writers themselves.
    grown_bytes: usize,
    expects_growth: bool,
}

impl Stock {
    fn is_busy(&self) -> bool {
        self.expects_growth || self.grown_bytes >= BUSY_BYTES
    }
}

impl Space {
    /// A chunk of at least `needed` bytes, and `wanted` if possible, without growing the file.
    pub fn take(&self, needed: usize, wanted: usize) -> Option<Chunk> {
        let mut stock = self.0.lock();
        // A large chunk is kept for a large record, or each of those would grow the file.
        let fitting = stock.free.iter().rposition(|chunk| (needed..=wanted).contains(&chunk.size()));
        if let Some(index) = fitting.or_else(|| stock.free.iter().rposition(|chunk| chunk.size() >= needed)) {
            return Some(stock.free.swap_remove(index));
        }
        if let Some(chunk) = stock.current.as_mut().and_then(|rest| rest.carve(needed, wanted)) {
            return Some(chunk);
        }
        let spare = stock.spare.pop()?;
        drop(stock);
        self.begin_extent(spare, needed, wanted)
    }

    /// Grows the file by `needed` bytes, or by more up to `at_most`, and takes a chunk from that.
    pub fn grow(&self, disk: &Disk, needed: usize, wanted: usize, at_most: u64) -> io::Result<Chunk> {
        let doubled = self.0.lock().grown_bytes.clamp(BLOCK_BYTES, MAX_EXTENT_BYTES);
        let bytes = (at_most.min(doubled as u64) as usize / BLOCK_BYTES * BLOCK_BYTES).max(needed);
        let extent = disk.grow(bytes).or_else(|_| disk.grow(needed))?;
        self.0.lock().grown_bytes += extent.memory.len();
        self.begin_extent(extent, needed, wanted).ok_or_else(|| io::ErrorKind::InvalidInput.into())
    }

    fn begin_extent(&self, extent: Extent, needed: usize, wanted: usize) -> Option<Chunk> {
        let mut rest = Uncarved::new(extent);
        let chunk = rest.carve(needed, wanted);
        let mut stock = self.0.lock();
        // Another thread may have begun one too. What it has left is not wasted.
        let mut previous = stock.current.replace(rest);
        stock.free.extend(std::iter::from_fn(|| previous.as_mut()?.carve(BLOCK_BYTES, wanted)));
        drop(stock);
        chunk
    }

    /// From now on it counts as growing fast.
    pub fn expect_growth(&self) {
        self.0.lock().expects_growth = true;
    }

    pub fn unused_bytes(&self) -> u64 {
        let stock = self.0.lock();
        (stock.free.iter().map(Chunk::size).sum::<usize>()
            + stock.current.as_ref().map_or(0, Uncarved::bytes)) as u64
    }

    /// Takes back a chunk that was cleared.
    pub fn reuse(&self, chunk: Chunk) {
        self.0.lock().free.push(chunk);
    }

    /// Lets go of a full chunk. True if the journal grows fast, and [`Space::prepare`] has work.
    pub fn retire(&self, chunk: Chunk) -> bool {
        let mut stock = self.0.lock();
        if !stock.is_busy() {
            return false;
        }
        if stock.retired.len() < MAX_RETIRED {
            stock.retired.push(chunk);
        }
        stock.spare.len() < SPARE_EXTENTS || stock.retired.len() == MAX_RETIRED
    }

    /// Does the slow work ahead of the writers: maps and faults in what they will need, and unmaps
    /// what they have filled.
    pub fn prepare(&self, disk: &Disk, file: &Descriptor) {
        loop {
            let mut stock = self.0.lock();
            let is_short = stock.is_busy() && stock.spare.len() < SPARE_EXTENTS;
            let retired = std::mem::take(&mut stock.retired);
            drop(stock);
            drop(retired);
            let bytes =
                (disk.length() as usize / SPARE_DIVISOR).next_multiple_of(BLOCK_BYTES).min(MAX_SPARE_BYTES);
            let Some(Ok(extent)) = is_short.then(|| disk.grow_open(file, bytes)) else { return };
            self.0.lock().spare.push(extent);
        }
    }
}
