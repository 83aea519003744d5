//! The trace as the exporters read it: small tables in memory, names in bounded caches, events streamed.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::{Context, Result};
use foldhash::HashMap;
use rtl_store::{Gpu, Id, Process, Queue, Shape, Stream, Symbol, Table, Thread, Trace};
use rusqlite::Row;

const EVENTS_PER_REPORT: u64 = 4096;

pub struct Source<'a> {
    pub trace: &'a Trace,
    pub processes: BTreeMap<Id, Process>,
    pub threads: BTreeMap<Id, Thread>,
    pub gpus: BTreeMap<Id, Gpu>,
    pub queues: BTreeMap<Id, Queue>,
    pub streams: BTreeMap<Id, Stream>,
    /// For each symbol that its name does not tell from another, the text id of its signature.
    pub overloads: BTreeMap<Id, Id>,
    texts: Cache<str>,
    launches: Cache<Launch>,
    advance: &'a dyn Fn(u64),
    unreported: Cell<u64>,
}

/// What the kernels of one shape have in common.
pub struct Launch {
    /// With its arguments, if it is overloaded.
    pub name: Rc<str>,
    pub shape: Shape,
    /// As `x,y,z`.
    pub grid: String,
    pub workgroup: String,
}

impl<'a> Source<'a> {
    pub fn new(trace: &'a Trace, advance: &'a dyn Fn(u64)) -> Result<Self> {
        fn by_id<T: Table>(trace: &Trace) -> Result<BTreeMap<Id, T>> {
            trace.rows::<T>().map(|row| row.map(|row| (row.id(), row))).collect()
        }
        let mut source = Self {
            trace,
            processes: by_id(trace)?,
            threads: by_id(trace)?,
            gpus: by_id(trace)?,
            queues: by_id(trace)?,
            streams: by_id(trace)?,
            overloads: BTreeMap::new(),
            texts: Cache::new(),
            launches: Cache::new(),
            advance,
            unreported: Cell::new(0),
        };
        source.overloads.extend(source.query::<(Id, Id)>(include_str!("overloads.sql"))?);
        Ok(source)
    }

    /// A table's rows, which count as progress.
    pub fn events<T: Table>(&self) -> impl Iterator<Item = Result<T>> {
        self.trace.rows().inspect(|_| self.did(1))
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

    fn row<T: Table>(&self, id: Id) -> Result<T> {
        self.trace.get(id)?.with_context(|| self.missing::<T>(id))
    }

    pub fn text(&self, id: Id) -> Result<Rc<str>> {
        self.texts.get(id, || self.trace.text(id).map(|text| (text.len(), text.into())))
    }

    pub fn launch(&self, shape_id: Id) -> Result<Rc<Launch>> {
        self.launches.get(shape_id, || {
            let shape: Shape = self.row(shape_id)?;
            let symbol: Symbol = self.row(shape.symbol_id)?;
            let name = self.text(*self.overloads.get(&symbol.id).unwrap_or(&symbol.name_id))?;
            let grid = format!("{},{},{}", shape.grid_x, shape.grid_y, shape.grid_z);
            let workgroup = format!("{},{},{}", shape.workgroup_x, shape.workgroup_y, shape.workgroup_z);
            Ok((size_of::<Launch>() + name.len(), Rc::new(Launch { name, shape, grid, workgroup })))
        })
    }

    /// The stream of the call that made a kernel or a copy.
    pub fn stream_of(&self, call_id: Option<Id>) -> Result<Option<&Stream>> {
        let Some(call_id) = call_id else { return Ok(None) };
        let query = self.trace.connection().prepare_cached("SELECT stream_id FROM rtl_call WHERE id = ?");
        let found = query.and_then(|mut query| query.query_row([call_id], |row| row.get(0)));
        let stream_id: Option<Id> = found.with_context(|| self.trace.damaged())?;
        Ok(stream_id.and_then(|id| self.streams.get(&id)))
    }

    /// The number of kernels and copies that lack a time.
    pub fn unfinished_work(&self) -> Result<i64> {
        let count =
            |table| format!("(SELECT count(*) FROM {table} WHERE start_ns IS NULL OR end_ns IS NULL)");
        self.value(&format!("SELECT {} + {}", count("rtl_kernel"), count("rtl_copy")))
    }

    pub fn value(&self, sql: &str) -> Result<i64> {
        self.trace.connection().query_row(sql, [], |row| row.get(0)).with_context(|| self.trace.damaged())
    }

    /// The rows of a query whose result is small.
    pub fn query<T>(&self, sql: &str) -> Result<Vec<T>>
    where
        T: for<'r> TryFrom<&'r Row<'r>, Error = rusqlite::Error>,
    {
        let statement = self.trace.connection().prepare(sql);
        let rows = statement.and_then(|mut query| query.query_map([], |row| T::try_from(row))?.collect());
        rows.with_context(|| self.trace.damaged())
    }

    fn found<'r, T: Table>(&self, row: Option<&'r T>, id: Id) -> Result<&'r T> {
        row.with_context(|| self.missing::<T>(id))
    }

    fn missing<T: Table>(&self, id: Id) -> String {
        format!("{}: {} has no row {id}", self.trace.damaged(), T::NAME)
    }
}

/// Where a range or a call is drawn to. One that never ended lasts as long as its process.
pub fn end_or_exit(start_ns: i64, end_ns: Option<i64>, process: &Process) -> i64 {
    end_ns.unwrap_or(process.end_ns).max(start_ns)
}

/// Forgets everything when it is full.
struct Cache<T: ?Sized> {
    entries: RefCell<HashMap<Id, Rc<T>>>,
    bytes: Cell<usize>,
}

impl<T: ?Sized> Cache<T> {
    const CAPACITY_BYTES: usize = 16 << 20;
    const ENTRY_OVERHEAD: usize = 96;

    fn new() -> Self {
        Self { entries: RefCell::default(), bytes: Cell::new(0) }
    }

    /// `read` gives a missing entry and its size.
    fn get(&self, id: Id, read: impl FnOnce() -> Result<(usize, Rc<T>)>) -> Result<Rc<T>> {
        if let Some(entry) = self.entries.borrow().get(&id) {
            return Ok(Rc::clone(entry));
        }
        let (bytes, entry) = read()?;
        let mut entries = self.entries.borrow_mut();
        if self.bytes.get() > Self::CAPACITY_BYTES {
            entries.clear();
            self.bytes.set(0);
        }
        self.bytes.update(|held| held + bytes + Self::ENTRY_OVERHEAD);
        entries.insert(id, Rc::clone(&entry));
        Ok(entry)
    }
}
