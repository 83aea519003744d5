//! Which range an event belongs to: by launch, never by overlap in time.

use std::collections::VecDeque;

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
        self.by_thread.entry(thread).or_default().0.push_back(range);
        if self.scope == Scope::Process {
            self.all.0.push_back(range);
            self.selected.0.extend(is_selected.then_some(range));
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
        either(
            self.by_thread.get(&thread).and_then(|ranges| ranges.0.back().copied()),
            self.all.0.back().copied(),
        )
    }
}

fn either(own: Option<Id>, other: Option<Id>) -> Option<Owner> {
    own.or(other).map(|range| Owner { range, cross_thread: own.is_none() })
}

/// Oldest first.
#[derive(Default)]
struct OpenRanges(VecDeque<Id>);

impl OpenRanges {
    /// Removes `range` if it is here, and returns the newest that is older.
    fn remove(&mut self, range: Id) -> Option<Id> {
        let is_newest = self.0.back() == Some(&range);
        let at = if is_newest { self.0.len() - 1 } else { self.0.partition_point(|&open| open < range) };
        if self.0.get(at) == Some(&range) {
            self.0.remove(at);
        }
        self.0.get(at.checked_sub(1)?).copied()
    }
}
