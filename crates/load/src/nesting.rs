//! Works out parents and owners afresh, for ranges whose ends are known when they open.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use anyhow::Result;
use foldhash::HashMap;
use rtl_fold::{Attribution, Owner};
use rtl_select::Scope;
use rtl_store::{Id, Range, Writer};

/// The open ranges of one process. Each is written when it closes.
pub struct Nesting {
    attribution: Attribution,
    open: HashMap<Id, Range>,
    endings: Endings,
}

/// Ranges by their end. At equal times the newest, which is the innermost, comes first.
#[derive(Default)]
pub struct Endings(BinaryHeap<(Reverse<i64>, Id)>);

impl Endings {
    pub fn add(&mut self, range: &Range) {
        self.0.push((Reverse(range.end_ns.unwrap_or(i64::MAX)), range.id));
    }

    /// Takes a range that has ended by `time`.
    pub fn next_by(&mut self, time: i64) -> Option<Id> {
        self.0.peek().filter(|(Reverse(end), _)| *end <= time)?;
        self.0.pop().map(|(_, id)| id)
    }
}

impl Nesting {
    pub fn new(scope: Scope) -> Self {
        Self { attribution: Attribution::new(scope), open: HashMap::default(), endings: Endings::default() }
    }

    pub fn open(&mut self, range: Range, is_selected: bool) {
        self.attribution.open(range.id, range.thread_id, is_selected);
        self.endings.add(&range);
        self.open.insert(range.id, range);
    }

    /// Writes the ranges that have ended by `time`.
    pub fn close_by(&mut self, time: i64, writer: &mut Writer) -> Result<()> {
        while let Some(range) = self.endings.next_by(time).and_then(|id| self.open.remove(&id)) {
            let found = self.attribution.close(range.id, range.thread_id);
            let (parent_id, cross_thread) = match found {
                Some(Owner { range, cross_thread: false }) => (Some(range), false),
                // A parent on another thread that the range came with stays, unless a nearer one is found.
                _ => {
                    let parent_id =
                        found.map(|it| it.range).max(range.parent_id.filter(|_| range.cross_thread));
                    (parent_id, parent_id.is_some())
                }
            };
            writer.insert(Range { parent_id, cross_thread, ..range })?;
        }
        Ok(())
    }

    /// The thread's innermost range, if it lasts until `end_ns`.
    pub fn enclosing(&self, thread: Id, end_ns: i64) -> Option<Id> {
        let owner = self.owner(thread).filter(|owner| !owner.cross_thread)?;
        self.open.get(&owner.range)?.end_ns.is_none_or(|end| end >= end_ns).then_some(owner.range)
    }

    pub fn owner(&self, thread: Id) -> Option<Owner> {
        self.attribution.owner(thread)
    }
}
