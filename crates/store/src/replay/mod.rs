//! The event tables as one stream: process by process, in the order in which the host acted.

mod pages;

use std::collections::VecDeque;

use anyhow::{Context, Result};
use foldhash::HashMap;

use crate::{Call, Id, Kernel, Mark, MemoryCopy, Range, Thread, Timed, Trace};
use pages::Leaves;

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
    /// The rest of the current page.
    rows: VecDeque<T>,
    /// The process and time of the next row; None at the end of the table.
    due: Option<(Id, i64)>,
    /// The next row's thread. The row after it is usually of the same.
    thread: Id,
}

impl<'t, T: Timed> Cursor<'t, T> {
    fn new(trace: &'t Trace, processes: &HashMap<Id, Id>) -> Result<Self> {
        let leaves = Leaves::of::<T>(trace).with_context(|| trace.damaged())?;
        let mut cursor = Self { trace, leaves, rows: VecDeque::new(), due: None, thread: 0 };
        cursor.look_ahead(processes)?;
        Ok(cursor)
    }

    #[inline]
    fn advance(&mut self, processes: &HashMap<Id, Id>) -> Result<T> {
        let row = self.rows.pop_front().context("no row is due")?;
        self.look_ahead(processes)?;
        Ok(row)
    }

    #[inline]
    fn look_ahead(&mut self, processes: &HashMap<Id, Id>) -> Result<()> {
        if self.rows.is_empty() {
            self.turn_page()?;
        }
        let Some((thread, time)) = self.rows.front().map(T::thread_and_time) else {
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
        let mut rows = Vec::from(std::mem::take(&mut self.rows));
        while rows.is_empty() && self.leaves.read(&mut rows).with_context(|| self.trace.damaged())? {}
        self.rows = rows.into();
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
