//! The ranges that opened during a capture and have not closed, as the range log tells.

use std::cell::RefCell;

use foldhash::HashMap;
use rtl_graphs::{CapturedRange, CapturedRanges};
use smallvec::SmallVec;

use super::Gap;
use super::hip::GraphHandle;
use super::range_log::{Entry, Key, Reader};
use super::recent_map::RecentMap;

pub struct OpenRange {
    /// Counts the openings of all threads.
    serial: u64,
    name: SmallVec<[u8; 64]>,
    key: Key,
    /// One for each graph that has captured it, and each parent there.
    captured: RefCell<SmallVec<[IndexInGraph; 1]>>,
}

struct IndexInGraph {
    graph: GraphHandle,
    parent: Option<u32>,
    index: u32,
}

impl OpenRange {
    /// Returns its index in `ranges`, which are those of `graph`.
    #[inline]
    pub fn capture(&self, graph: GraphHandle, parent: Option<u32>, ranges: &mut CapturedRanges) -> u32 {
        let mut captured = self.captured.borrow_mut();
        if let Some(known) = captured.iter().find(|it| it.graph == graph && it.parent == parent) {
            return known.index;
        }
        let index = ranges.add(CapturedRange { name: &self.name, parent });
        captured.push(IndexInGraph { graph, parent, index });
        index
    }
}

#[derive(Default)]
pub struct OpenRanges {
    /// Oldest first.
    by_thread: RecentMap<u64, Vec<OpenRange>>,
    /// The thread of each started range, since another may stop it.
    starters: HashMap<u64, u64>,
    pub next_serial: u64,
}

impl OpenRanges {
    pub fn catch_up(&mut self, log: &mut Reader) {
        if !log.drain(|entry| self.take(entry)) {
            self.forget();
            Gap::TooManyRanges.report();
        }
    }

    /// Drops all that is open, and all that the log holds.
    pub fn restart(&mut self, log: &mut Reader) {
        log.drain(|_| {});
        self.forget();
    }

    /// The ranges of `thread` from `first_serial` on, oldest first.
    #[inline]
    pub fn of(&self, thread: u64, first_serial: u64) -> &[OpenRange] {
        let ranges = self.by_thread.get(thread).map_or(&[][..], Vec::as_slice);
        &ranges[ranges.partition_point(|range| range.serial < first_serial)..]
    }

    fn forget(&mut self) {
        self.by_thread.all().clear();
        self.starters.clear();
    }

    fn take(&mut self, Entry { thread, key, name }: Entry) {
        if let Some(name) = name {
            let (serial, ranges) = (self.next_serial, self.by_thread.of(thread));
            ranges.push(OpenRange { serial, name: SmallVec::new(), key, captured: RefCell::default() });
            // The name is filled in where it stays, since moving what was just copied stalls the processor.
            ranges.last_mut().into_iter().for_each(|range| range.name.extend_from_slice(name));
            self.next_serial += 1;
            if let Key::Started { id } = key {
                self.starters.insert(id, thread);
            }
            return;
        }
        let opener = if let Key::Started { id } = key { self.starters.remove(&id) } else { Some(thread) };
        if let Some(ranges) = opener.map(|thread| self.by_thread.of(thread))
            && let Some(index) = ranges.iter().rposition(|range| range.key == key)
        {
            ranges.remove(index);
        }
    }
}
