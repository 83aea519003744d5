//! Pairs the openings and closings of ranges, and writes them nearly in the order of their ids.

use std::collections::VecDeque;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use rtl_journal::record::{Open, Record};
use rtl_select::Scope;
use rtl_store::{Id, Range, Writer};

use crate::attribution::{Attribution, Owner};
use crate::signed;

/// Ranges close inside out, and SQLite is fastest with rising keys. One that is still open after this
/// many newer ones have begun is inserted later, in a sorted batch of such ranges.
const REORDER_WINDOW: usize = 4096;

pub(crate) struct Ranges {
    attribution: Attribution,
    /// By the thread and time of the opening.
    open: HashMap<(u32, u64), Range>,
    /// Ranges that a pause held back, whose thread has not yet proven to record: what seemed a launch
    /// may have been a barrier or an unwanted kernel.
    on_probation: HashSet<Id>,
    /// For each thread, the newest range of any thread when it last recorded. That clears its own up to there.
    proven_until: HashMap<Id, Id>,
    /// The open ranges called `backward`, oldest first. None if a range has no parent on another thread.
    backward_passes: Option<Vec<Id>>,
    /// From the id `window_start` on.
    window: VecDeque<Slot>,
    window_start: Id,
    /// Closed after they left the window. In random order, each would cost SQLite a page from the disk.
    late: Vec<Range>,
    pub written: u64,
}

enum Slot {
    Open,
    Closed(Range),
    Dropped,
}

pub(crate) enum Ending {
    Closed(u64),
    WithThread(u64),
    Never,
    /// Before the flight recorder's horizon.
    Forgotten,
}

impl Ranges {
    pub fn new(scope: Scope, writer: &mut Writer) -> Self {
        let (open, on_probation, proven_until, window) = Default::default();
        let window_start = writer.last_id::<Range>() + 1;
        let backward_passes = (scope == Scope::Process).then(Vec::new);
        Self {
            attribution: Attribution::new(scope),
            open,
            on_probation,
            proven_until,
            backward_passes,
            window,
            window_start,
            late: Vec::new(),
            written: 0,
        }
    }

    pub fn open(
        &mut self,
        record: &Record,
        open: Open,
        thread_id: Id,
        name_id: Id,
        writer: &mut Writer,
    ) -> Result<()> {
        let std::collections::hash_map::Entry::Vacant(entry) = self.open.entry((record.tid, record.time_ns))
        else {
            return Ok(());
        };
        let id = writer.next_id::<Range>();
        // On a GPU, PyTorch runs the modules' parts of a backward pass on a thread of its own.
        let name = record.decode().map_or(&[][..], |(_, name)| name);
        let parent_id = self.backward_passes.as_mut().and_then(|passes| {
            passes.extend((name == b"backward").then_some(id));
            passes.last().copied().filter(|_| name.ends_with(b".backward"))
        });
        let start_ns = signed(record.time_ns);
        entry.insert(Range { id, thread_id, name_id, parent_id, start_ns, ..Range::default() });
        self.attribution.open(id, thread_id, open.is_selected != 0);
        if open.was_held != 0 {
            self.on_probation.insert(id);
        } else {
            self.thread_recorded(thread_id);
        }
        self.window.push_back(Slot::Open);
        self.drain(writer)
    }

    pub fn thread_recorded(&mut self, thread_id: Id) {
        if !self.on_probation.is_empty() {
            self.proven_until.insert(thread_id, self.window_start + self.window.len() as Id - 1);
        }
    }

    /// The owner of an event that the thread records now.
    pub fn attribute(&mut self, thread_id: Id) -> Option<Owner> {
        self.thread_recorded(thread_id);
        self.attribution.owner(thread_id).inspect(|owner| self.keep(owner.range))
    }

    /// Whether what the thread did now would have an owner. A thread without an id has no range of its own.
    pub fn has_owner(&self, thread_id: Option<Id>) -> bool {
        self.attribution.owner(thread_id.unwrap_or(0)).is_some()
    }

    /// Does nothing if the opening is not in the trace.
    pub fn close(&mut self, tid: u32, opened_ns: u64, ending: Ending, writer: &mut Writer) -> Result<()> {
        let Some(range) = self.open.remove(&(tid, opened_ns)) else { return Ok(()) };
        let pass = self.close_in_backward(&range);
        let parent = match self.attribution.close(range.id, range.thread_id) {
            Some(own) if !own.cross_thread => Some(own),
            other => other.map(|it| it.range).max(pass).map(|range| Owner { range, cross_thread: true }),
        };
        let is_unproven = !self.on_probation.is_empty()
            && self.on_probation.remove(&range.id)
            && self.proven_until.get(&range.thread_id).is_none_or(|&until| range.id > until);
        let (end_ns, unclosed) = match ending {
            Ending::Forgotten => return self.settle(range.id, Slot::Dropped, writer),
            _ if is_unproven => return self.settle(range.id, Slot::Dropped, writer),
            Ending::Closed(time_ns) => (Some(signed(time_ns)), false),
            Ending::WithThread(time_ns) => (Some(signed(time_ns)), true),
            Ending::Never => (None, true),
        };
        let parent_id = parent.map(|it| it.range).inspect(|&id| self.keep(id));
        let cross_thread = parent.is_some_and(|it| it.cross_thread);
        self.written += 1;
        self.settle(
            range.id,
            Slot::Closed(Range { parent_id, cross_thread, end_ns, unclosed, ..range }),
            writer,
        )
    }

    pub fn finish(&mut self, writer: &mut Writer) -> Result<()> {
        let mut unclosed: Vec<_> = self.open.iter().map(|(&key, range)| (range.id, key)).collect();
        unclosed.sort_unstable();
        unclosed
            .into_iter()
            .rev()
            .try_for_each(|(_, (tid, opened_ns))| self.close(tid, opened_ns, Ending::Never, writer))
    }

    /// Returns the backward pass in which a module's range began, if that is still open.
    fn close_in_backward(&mut self, range: &Range) -> Option<Id> {
        let passes = self.backward_passes.as_mut()?;
        if let Ok(place) = passes.binary_search(&range.id) {
            passes.remove(place);
        }
        range.parent_id.filter(|pass| passes.binary_search(pass).is_ok())
    }

    /// Something refers to the range, so it must be in the trace.
    fn keep(&mut self, range: Id) {
        if !self.on_probation.is_empty() {
            self.on_probation.remove(&range);
        }
    }

    fn settle(&mut self, id: Id, slot: Slot, writer: &mut Writer) -> Result<()> {
        match (usize::try_from(id - self.window_start), slot) {
            (Ok(index), slot) => self.window[index] = slot,
            (Err(_), Slot::Closed(range)) => self.late.push(range),
            (Err(_), _) => {}
        }
        // A batch takes no more memory than the open ranges do.
        if self.late.len() > self.open.len() {
            self.late.sort_unstable_by_key(|range| range.id);
            self.late.drain(..).try_for_each(|range| writer.insert(range))?;
        }
        self.drain(writer)
    }

    fn drain(&mut self, writer: &mut Writer) -> Result<()> {
        while self.window.len() > REORDER_WINDOW
            || matches!(self.window.front(), Some(Slot::Closed(_) | Slot::Dropped))
        {
            self.window_start += 1;
            if let Some(Slot::Closed(range)) = self.window.pop_front() {
                writer.insert(range)?;
            }
        }
        Ok(())
    }
}
