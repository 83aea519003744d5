//! Which range an event belongs to: by launch, never by overlap in time.

use std::collections::{BTreeSet, VecDeque};

use foldhash::HashMap;
use rtl_select::Scope;
use rtl_store::Id;

/// The range that an event or another range belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Owner {
    pub range: Id,
    /// Another thread opened it.
    pub cross_thread: bool,
}

/// The kept ranges of one process that are open, replayed in time order.
pub struct Attribution {
    scope: Scope,
    by_thread: HashMap<Id, OpenRanges>,
    all: OpenRanges,
    selected: OpenRanges,
}

impl Attribution {
    pub fn new(scope: Scope) -> Self {
        let (by_thread, all, selected) = Default::default();
        Self { scope, by_thread, all, selected }
    }

    /// Ids must rise from one opening to the next.
    pub fn open(&mut self, range: Id, thread: Id, is_selected: bool) {
        self.by_thread.entry(thread).or_default().push(range);
        if self.scope == Scope::Process {
            self.all.push(range);
            if is_selected {
                self.selected.push(range);
            }
        }
    }

    /// Closes a range that `thread` opened, and returns its parent: what was opened before it and is
    /// open still encloses it wholly. Close the ranges that never ended last, newest first.
    pub fn close(&mut self, range: Id, thread: Id) -> Option<Owner> {
        let own = self.by_thread.get_mut(&thread).and_then(|ranges| ranges.remove(range));
        self.all.remove(range);
        either(own, self.selected.remove(range))
    }

    /// The owner of what `thread` launches now.
    pub fn owner(&self, thread: Id) -> Option<Owner> {
        either(self.by_thread.get(&thread).and_then(OpenRanges::newest), self.all.newest())
    }
}

fn either(own: Option<Id>, other: Option<Id>) -> Option<Owner> {
    own.or(other).map(|range| Owner { range, cross_thread: own.is_none() })
}

/// How many of the newest ranges are kept apart from the tree.
const RECENT: usize = 64;

/// Most ranges close soon, and are quickest in a short list. The tree is for many that close in any order.
#[derive(Default)]
struct OpenRanges {
    /// Oldest first, and all newer than those in `older`.
    recent: VecDeque<Id>,
    older: BTreeSet<Id>,
}

impl OpenRanges {
    fn push(&mut self, range: Id) {
        if self.recent.len() == RECENT {
            self.older.extend(self.recent.pop_front());
        }
        self.recent.push_back(range);
    }

    fn newest(&self) -> Option<Id> {
        self.recent.back().or_else(|| self.older.last()).copied()
    }

    /// Removes `range` if it is here, and returns the newest that is older.
    fn remove(&mut self, range: Id) -> Option<Id> {
        let is_newest = self.recent.back() == Some(&range);
        let at =
            if is_newest { self.recent.len() - 1 } else { self.recent.partition_point(|&open| open < range) };
        if self.recent.get(at) == Some(&range) {
            self.recent.remove(at);
        } else if at == 0 {
            self.older.remove(&range);
        }
        at.checked_sub(1)
            .map_or_else(|| self.older.range(..range).next_back(), |before| self.recent.get(before))
            .copied()
    }
}
