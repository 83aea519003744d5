//! The event tables as one stream: process by process, in the order in which the host acted.

use anyhow::{Context, Result};
use foldhash::HashMap;

use crate::pages::Leaves;
use crate::{Call, Id, Kernel, Mark, MemoryCopy, Range, Thread, Timed, Trace};

pub enum Event {
    Range(Range),
    Mark(Mark),
    Call(Call),
    Kernel(Kernel),
    Copy(MemoryCopy),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Marks {
    Include,
    Skip,
}

pub struct Replay<'t> {
    processes: HashMap<Id, Id>,
    ranges: Cursor<'t, Range>,
    marks: Cursor<'t, Mark>,
    calls: Cursor<'t, Call>,
    kernels: Cursor<'t, Kernel>,
    copies: Cursor<'t, MemoryCopy>,
}

impl<'t> Replay<'t> {
    pub fn new(trace: &'t Trace, marks: Marks) -> Result<Self> {
        let processes = processes_of_threads(trace)?;
        let mut replay = Self {
            ranges: Cursor::new(trace, &processes)?,
            marks: Cursor::new(trace, &processes)?,
            calls: Cursor::new(trace, &processes)?,
            kernels: Cursor::new(trace, &processes)?,
            copies: Cursor::new(trace, &processes)?,
            processes,
        };
        replay.marks.due.take_if(|_| marks == Marks::Skip);
        Ok(replay)
    }

    /// The id of the process whose events come next; 0 for a thread that has none.
    pub fn next_process(&self) -> Option<Id> {
        self.heads().into_iter().flatten().min().map(|(process, _)| process)
    }

    /// The next event, if it is of `process`. At equal times a range comes before its contents.
    #[inline]
    pub fn next_of(&mut self, process: Id) -> Result<Option<Event>> {
        let (mut table, mut earliest) = (None, i64::MAX);
        for (at, due) in self.heads().iter().enumerate().rev() {
            if let Some((_, time)) = due.filter(|due| due.0 == process && due.1 <= earliest) {
                (table, earliest) = (Some(at), time);
            }
        }
        let Some(table) = table else { return Ok(None) };
        let processes = &self.processes;
        Ok(Some(match table {
            0 => Event::Range(self.ranges.advance(processes)?),
            1 => Event::Mark(self.marks.advance(processes)?),
            2 => Event::Call(self.calls.advance(processes)?),
            3 => Event::Kernel(self.kernels.advance(processes)?),
            _ => Event::Copy(self.copies.advance(processes)?),
        }))
    }

    /// Some of the kernels of `process` that come next, before any other event; perhaps none. Most events are
    /// kernels in a row, and this is quicker for them than [`Self::next_of`].
    #[inline]
    pub fn next_kernels_of(&mut self, process: Id) -> &[Kernel] {
        let others = [self.ranges.due, self.marks.due, self.calls.due, self.copies.due].into_iter().flatten();
        let before = others.filter(|due| due.0 == process).fold(i64::MAX, |time, due| time.min(due.1));
        self.kernels.advance_while_before(process, before)
    }

    #[inline]
    fn heads(&self) -> [Option<(Id, i64)>; 5] {
        [self.ranges.due, self.marks.due, self.calls.due, self.kernels.due, self.copies.due]
    }
}

/// One event table by itself, process by process.
pub struct Scan<'t, T> {
    processes: HashMap<Id, Id>,
    cursor: Cursor<'t, T>,
}

impl<'t, T: Timed> Scan<'t, T> {
    pub fn new(trace: &'t Trace) -> Result<Self> {
        let processes = processes_of_threads(trace)?;
        Ok(Self { cursor: Cursor::new(trace, &processes)?, processes })
    }

    pub fn next_process(&self) -> Option<Id> {
        self.cursor.due.map(|(process, _)| process)
    }

    /// The next row, if it is of `process` and no later than `time`.
    #[inline]
    pub fn next_by(&mut self, process: Id, time: i64) -> Result<Option<T>> {
        let due = self.cursor.due.filter(|due| due.0 == process && due.1 <= time);
        due.map(|_| self.cursor.advance(&self.processes)).transpose()
    }
}

/// An event table in id order. It is faster than [`Trace::rows`].
pub fn rows<T: Timed>(trace: &Trace) -> impl Iterator<Item = Result<T>> {
    let mut scan = Some(Scan::<T>::new(trace));
    std::iter::from_fn(move || match scan.as_mut()? {
        Ok(Scan { processes, cursor }) => {
            let row = cursor.due.map(|_| cursor.advance(processes));
            cursor.due.take_if(|_| matches!(row, Some(Err(_))));
            row
        }
        Err(_) => scan.take()?.err().map(Err),
    })
}

/// Gives `take` each row of an event table, with its process. It is faster than [`Trace::rows`].
pub fn for_each<T: Timed>(trace: &Trace, mut take: impl FnMut(Id, T) -> Result<()>) -> Result<()> {
    let Scan { processes, mut cursor } = Scan::new(trace)?;
    while let Some((process, _)) = cursor.due {
        take(process, cursor.advance(&processes)?)?;
    }
    Ok(())
}

/// Gives `take` each range, with its process.
pub fn for_each_range(trace: &Trace, mut take: impl FnMut(Id, Range)) -> Result<()> {
    for_each(trace, |process, range| {
        take(process, range);
        Ok(())
    })
}

fn processes_of_threads(trace: &Trace) -> Result<HashMap<Id, Id>> {
    trace.rows::<Thread>().map(|row| row.map(|it| (it.id, it.process_id))).collect()
}

struct Cursor<'t, T> {
    trace: &'t Trace,
    leaves: Leaves,
    /// The current page's, and how many of them have been taken.
    rows: Vec<T>,
    taken: usize,
    /// The process and time of the next row; None at the end of the table.
    due: Option<(Id, i64)>,
    /// The next row's thread. The row after it is usually of the same.
    thread: Id,
}

impl<'t, T: Timed> Cursor<'t, T> {
    fn new(trace: &'t Trace, processes: &HashMap<Id, Id>) -> Result<Self> {
        let leaves = Leaves::of::<T>(trace).with_context(|| trace.damaged())?;
        let mut cursor = Self { trace, leaves, rows: Vec::new(), taken: 0, due: None, thread: 0 };
        cursor.look_ahead(processes)?;
        Ok(cursor)
    }

    #[inline]
    fn advance(&mut self, processes: &HashMap<Id, Id>) -> Result<T> {
        let row = *self.rows.get(self.taken).context("no row is due")?;
        self.taken += 1;
        self.look_ahead(processes)?;
        Ok(row)
    }

    /// Stops short of another thread and of the page's end, which need [`Self::look_ahead`].
    #[inline]
    fn advance_while_before(&mut self, process: Id, time: i64) -> &[T] {
        let first = self.taken;
        while self.due.is_some_and(|due| due.0 == process && due.1 < time)
            && let Some((thread, time)) = self.rows.get(self.taken + 1).map(T::thread_and_time)
            && thread == self.thread
        {
            (self.taken, self.due) = (self.taken + 1, Some((process, time)));
        }
        &self.rows[first..self.taken]
    }

    #[inline]
    fn look_ahead(&mut self, processes: &HashMap<Id, Id>) -> Result<()> {
        if self.taken == self.rows.len() {
            self.turn_page()?;
        }
        let Some((thread, time)) = self.rows.get(self.taken).map(T::thread_and_time) else {
            self.due = None;
            return Ok(());
        };
        let known = self.due.filter(|_| thread == self.thread).map(|(process, _)| process);
        self.due = Some((known.or_else(|| processes.get(&thread).copied()).unwrap_or(0), time));
        self.thread = thread;
        Ok(())
    }

    #[cold]
    fn turn_page(&mut self) -> Result<()> {
        self.rows.clear();
        self.taken = 0;
        while self.rows.is_empty()
            && self.leaves.read(&mut self.rows).with_context(|| self.trace.damaged())?
        {}
        Ok(())
    }
}

impl Event {
    pub fn thread_and_time(&self) -> (Id, i64) {
        match self {
            Self::Range(range) => range.thread_and_time(),
            Self::Mark(mark) => mark.thread_and_time(),
            Self::Call(call) => call.thread_and_time(),
            Self::Kernel(kernel) => kernel.thread_and_time(),
            Self::Copy(copy) => copy.thread_and_time(),
        }
    }
}
