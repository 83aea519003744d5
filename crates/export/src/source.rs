//! The trace as the exporters read it: small tables in memory, events streamed.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::{Context, Result};
use rtl_store::{
    Call, Gpu, GraphNode, Id, Kernel, Launch, Process, Queue, Shape, Stream, Table, Thread, Timed, Trace,
    replay,
};

const EVENTS_PER_REPORT: u64 = 4096;

pub struct Source<'a> {
    pub trace: &'a Trace,
    pub processes: BTreeMap<Id, Process>,
    pub threads: BTreeMap<Id, Thread>,
    pub gpus: BTreeMap<Id, Gpu>,
    pub queues: BTreeMap<Id, Queue>,
    pub streams: BTreeMap<Id, Stream>,
    pub graph_nodes: BTreeMap<Id, GraphNode>,
    advance: &'a dyn Fn(u64),
    unreported: Cell<u64>,
}

impl<'a> Source<'a> {
    pub fn new(trace: &'a Trace, advance: &'a dyn Fn(u64)) -> Result<Self> {
        fn by_id<T: Table>(trace: &Trace) -> Result<BTreeMap<Id, T>> {
            trace.rows::<T>().map(|row| row.map(|row| (row.id(), row))).collect()
        }
        Ok(Self {
            trace,
            processes: by_id(trace)?,
            threads: by_id(trace)?,
            gpus: by_id(trace)?,
            queues: by_id(trace)?,
            streams: by_id(trace)?,
            graph_nodes: by_id(trace)?,
            advance,
            unreported: Cell::new(0),
        })
    }

    /// A table's rows, which count as progress.
    pub fn events<T: Timed>(&self) -> impl Iterator<Item = Result<T>> {
        replay::rows(self.trace).inspect(|_| self.did(1))
    }

    pub fn did(&self, events: u64) {
        self.unreported.update(|count| count + events);
        if self.unreported.get() >= EVENTS_PER_REPORT {
            (self.advance)(self.unreported.take());
        }
    }

    pub fn thread(&self, id: Id) -> Result<(&Thread, &Process)> {
        let thread = self.found(self.threads.get(&id), id)?;
        Ok((thread, self.process(thread.process_id)?))
    }

    pub fn process(&self, id: Id) -> Result<&Process> {
        self.found(self.processes.get(&id), id)
    }

    pub fn queue(&self, id: Id) -> Result<&Queue> {
        self.found(self.queues.get(&id), id)
    }

    pub fn text(&self, id: Id) -> Result<Rc<str>> {
        self.trace.text(id)
    }

    pub fn launch(&self, shape_id: Id) -> Result<Rc<Launch>> {
        self.trace.launch(shape_id)?.with_context(|| self.trace.missing::<Shape>(shape_id))
    }

    pub fn stream_of_kernel(&self, kernel: &Kernel) -> Result<Option<&Stream>> {
        match self.queue(kernel.queue_id)?.stream_id {
            Some(id) => Ok(self.streams.get(&id)),
            None => self.stream_of(kernel.call_id),
        }
    }

    /// The stream of the call that made a kernel or a copy.
    pub fn stream_of(&self, call_id: Option<Id>) -> Result<Option<&Stream>> {
        let call = call_id.map(|id| self.trace.row::<Call>(id)).transpose()?;
        Ok(call.and_then(|call| self.streams.get(&call.stream_id?)))
    }

    fn found<'r, T: Table>(&self, row: Option<&'r T>, id: Id) -> Result<&'r T> {
        row.with_context(|| self.trace.missing::<T>(id))
    }
}

/// Where a range or a call is drawn to. One that never ended lasts as long as its process.
pub fn end_or_exit(start_ns: i64, end_ns: Option<i64>, process: &Process) -> i64 {
    end_ns.unwrap_or(process.end_ns).max(start_ns)
}
