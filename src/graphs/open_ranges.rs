//! The ranges that opened during a capture and have not closed, as the range log tells.

use std::cell::RefCell;
use std::mem;

use foldhash::HashMap;
use rtl_graphs::{CapturedRange, CapturedRanges};

use super::Gap;
use super::hip::GraphHandle;
use super::range_log::{Entry, Key, Name, Reader};
use super::recent_map::RecentMap;

pub struct OpenRange {
    /// Counts the openings of all threads.
    serial: u64,
    name: Name,
    key: Key,
    /// One for each graph that has captured it, and each parent there.
    captured: RefCell<Vec<IndexInGraph>>,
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
        let index = ranges.add(CapturedRange { name: self.name.bytes(), parent });
        captured.push(IndexInGraph { graph, parent, index });
        index
    }
}

/// One thread's.
#[derive(Default)]
struct Stack {
    /// The first `depth` are open, oldest first. The others are kept for their memory.
    ranges: Vec<OpenRange>,
    depth: usize,
}

impl Stack {
    /// Exchanges `name` for one that is no longer needed.
    #[inline(always)]
    fn open(&mut self, serial: u64, key: Key, name: &mut Name) {
        if self.depth == self.ranges.len() {
            self.ranges.push(OpenRange { serial, key, name: Name::default(), captured: RefCell::default() });
        }
        let range = &mut self.ranges[self.depth];
        (range.serial, range.key) = (serial, key);
        mem::swap(&mut range.name, name);
        range.captured.get_mut().clear();
        self.depth += 1;
    }

    #[inline(always)]
    fn close(&mut self, key: Key) {
        let open = &mut self.ranges[..self.depth];
        let Some(index) = open.iter().rposition(|range| range.key == key) else { return };
        self.depth -= 1;
        if index < self.depth {
            open[index..].rotate_left(1);
        }
    }
}

#[derive(Default)]
pub struct OpenRanges {
    by_thread: RecentMap<u64, Stack>,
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
        let ranges = self.by_thread.get(thread).map_or(&[][..], |stack| &stack.ranges[..stack.depth]);
        &ranges[ranges.iter().take_while(|range| range.serial < first_serial).count()..]
    }

    fn forget(&mut self) {
        self.by_thread.all().clear();
        self.starters.clear();
    }

    fn take(&mut self, Entry { thread, key, name }: Entry) {
        if let Some(name) = name {
            self.by_thread.of(thread).open(self.next_serial, key, name);
            self.next_serial += 1;
            if let Key::Started { id } = key {
                self.starters.insert(id, thread);
            }
            return;
        }
        let opener = if let Key::Started { id } = key { self.starters.remove(&id) } else { Some(thread) };
        if let Some(thread) = opener {
            self.by_thread.of(thread).close(key);
        }
    }
}
