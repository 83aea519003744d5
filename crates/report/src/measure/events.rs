//! The event tables as one stream: process by process, in the order in which the host acted.

use anyhow::Result;
use foldhash::HashMap;
use rtl_store::{Call, Id, Kernel, MemoryCopy, Range, Table, Thread, Trace};

use super::Progress;

const ROWS_PER_REPORT: u64 = 1 << 14;

pub enum Event {
    Range(Range),
    Call(Call),
    Kernel(Kernel),
    Copy(MemoryCopy),
}

/// Gives `take` each event with the id of its process. At equal times a range comes before its contents.
pub fn replay(
    trace: &Trace,
    progress: Progress,
    mut take: impl FnMut(Id, Event) -> Result<()>,
) -> Result<()> {
    let processes = trace.rows::<Thread>().map(|row| row.map(|it| (it.id, it.process_id)));
    let processes = &processes.collect::<Result<_>>()?;
    let mut ranges = Cursor::new(trace.rows(), processes, |it: &Range| (it.thread_id, it.start_ns))?;
    let mut calls = Cursor::new(trace.rows(), processes, |it: &Call| (it.thread_id, it.start_ns))?;
    let mut kernels = Cursor::new(trace.rows(), processes, |it: &Kernel| (it.thread_id, it.launch_ns))?;
    let mut copies = Cursor::new(trace.rows(), processes, |it: &MemoryCopy| (it.thread_id, it.launch_ns))?;
    for read in 1_u64.. {
        let heads = [ranges.due, calls.due, kernels.due, copies.due];
        let Some(first) = heads.into_iter().flatten().min() else { break };
        let event = match heads.iter().position(|&due| due == Some(first)) {
            Some(0) => Event::Range(ranges.advance()?),
            Some(1) => Event::Call(calls.advance()?),
            Some(2) => Event::Kernel(kernels.advance()?),
            _ => Event::Copy(copies.advance()?),
        };
        take(first.0, event)?;
        if read.is_multiple_of(ROWS_PER_REPORT) {
            progress(ROWS_PER_REPORT);
        }
    }
    Ok(())
}

struct Cursor<'p, T, I> {
    rows: I,
    processes: &'p HashMap<Id, Id>,
    thread_and_time: fn(&T) -> (Id, i64),
    head: T,
    /// The process and time of `head`; None at the end of the table.
    due: Option<(Id, i64)>,
}

impl<'p, T: Table + Default, I: Iterator<Item = Result<T>>> Cursor<'p, T, I> {
    fn new(rows: I, processes: &'p HashMap<Id, Id>, thread_and_time: fn(&T) -> (Id, i64)) -> Result<Self> {
        let mut cursor = Self { rows, processes, thread_and_time, head: T::default(), due: None };
        cursor.advance()?;
        Ok(cursor)
    }

    fn advance(&mut self) -> Result<T> {
        let next = self.rows.next().transpose()?;
        let place = next.as_ref().map(self.thread_and_time);
        self.due = place.map(|(thread, time)| (self.processes.get(&thread).copied().unwrap_or(0), time));
        Ok(std::mem::replace(&mut self.head, next.unwrap_or_default()))
    }
}
