//! Writes a foreign trace's rows as ours, attributing each op to the range that launched it.

use std::collections::BTreeSet;

use anyhow::Result;
use foldhash::HashMap;
use rtl_select::Scope;
use rtl_store::{
    Call, Gpu, Id, Kernel, Mark, MemoryCopy, Process, Queue, Range, Shape, Stream, Thread, VisibleGpu, Writer,
};

use super::kernel_name;
use super::source::{Column, Format, Row, Source, hexadecimal};
use crate::nesting::Nesting;

/// What our own RPD export calls the launch of an op that had no call.
const STAND_IN_CALLS: [&str; 2] = ["KernelLaunch", "CopyLaunch"];
/// Packets that do no work.
const IDLE_OPS: [&str; 2] = ["Barrier", "Marker"];

pub struct Builder<'s> {
    source: &'s Source<'s>,
    writer: Writer,
    gpus: BTreeSet<Id>,
    /// By the id of the op's name in the source.
    symbols: HashMap<Id, Id>,
    current: Option<Current>,
}

/// The process being read.
struct Current {
    pid: i64,
    process: Process,
    nesting: Nesting,
    threads: HashMap<i64, Id>,
    streams: HashMap<i64, Id>,
    queues: HashMap<(Id, i64), Id>,
    gpus: BTreeSet<Id>,
    /// The newest call's id in the source, and here.
    last_call: Option<(Option<i64>, Id)>,
}

/// What every event has.
#[derive(Clone, Copy)]
struct Moment {
    thread_id: Id,
    time: i64,
    start: i64,
    end: i64,
}

impl<'s> Builder<'s> {
    pub fn new(source: &'s Source<'s>, writer: Writer) -> Self {
        Self { source, writer, gpus: BTreeSet::new(), symbols: HashMap::default(), current: None }
    }

    pub fn take(&mut self, row: &Row) -> Result<()> {
        let [pid, time, start, end] =
            [Column::Pid, Column::Time, Column::Start, Column::End].map(|it| row.number(it).unwrap_or(0));
        if let Some(done) = self.current.take_if(|current| current.pid != pid) {
            self.end_process(done)?;
        }
        let mut current =
            self.current.take().unwrap_or_else(|| Current::new(pid, self.writer.next_id::<Process>()));
        current.process.start_ns = current.process.start_ns.min(time).min(start);
        current.process.end_ns = current.process.end_ns.max(time).max(end).max(start);
        let (tid, process_id) = (row.number(Column::Tid).unwrap_or(pid), current.process.id);
        let thread = |id| Thread { id, process_id, tid: tid as u32, name: None };
        let thread_id = id_for(&mut current.threads, tid, || self.writer.add(thread))?;
        let moment = Moment { thread_id, time, start, end: end.max(start) };
        let kind = row.text(Column::Kind);
        current
            .nesting
            .close_by(if kind == "UserMarker" { time } else { time.saturating_sub(1) }, &mut self.writer)?;
        match (row.number(Column::IsOp) == Some(1), &*kind) {
            (false, "UserMarker") => self.marker(&mut current, row, moment)?,
            (false, name) if !STAND_IN_CALLS.contains(&name) => self.call(&mut current, row, name, moment)?,
            (true, kind) if !IDLE_OPS.contains(&kind) => self.op(&mut current, row, kind, moment)?,
            _ => {}
        }
        self.current = Some(current);
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.current.take().map(|current| self.end_process(current)).transpose()?;
        self.gpus.iter().try_for_each(|&id| self.writer.insert(Gpu { id, ..Gpu::default() }))?;
        self.writer.metadata("imported_from", &self.source.origin())?;
        self.writer.finish()
    }

    fn end_process(&mut self, mut current: Current) -> Result<()> {
        current.nesting.close_by(i64::MAX, &mut self.writer)?;
        for &gpu_id in &current.gpus {
            self.writer.add(|id| VisibleGpu { id, process_id: current.process.id, gpu_id })?;
        }
        self.gpus.extend(current.gpus);
        self.writer.insert(current.process)
    }

    fn marker(
        &mut self,
        current: &mut Current,
        row: &Row,
        Moment { thread_id, start, end, .. }: Moment,
    ) -> Result<()> {
        let name_id = self.writer.text(&row.text(Column::Detail))?;
        if start == end {
            return self.writer.add(|id| Mark { id, thread_id, name_id, time_ns: start }).map(drop);
        }
        let id = self.writer.next_id::<Range>();
        let range = Range { id, thread_id, name_id, start_ns: start, end_ns: Some(end), ..Range::default() };
        current.nesting.open(range, false);
        Ok(())
    }

    fn call(&mut self, current: &mut Current, row: &Row, name: &str, moment: Moment) -> Result<()> {
        let (writer, process_id) = (&mut self.writer, current.process.id);
        let stream = |handle| {
            id_for(&mut current.streams, handle, || {
                writer.add(|id| Stream { id, process_id, handle, name: None })
            })
        };
        let call = Call {
            stream_id: row.number(Column::Stream).map(stream).transpose()?,
            id: writer.next_id::<Call>(),
            thread_id: moment.thread_id,
            domain_id: writer.text(if name.starts_with("hip") { "hip_runtime_api" } else { "other" })?,
            name_id: writer.text(name)?,
            args_id: writer.text(&row.text(Column::Detail))?,
            start_ns: moment.start,
            end_ns: Some(moment.end),
            range_id: current.nesting.owner(moment.thread_id).map(|owner| owner.range),
        };
        current.last_call = Some((row.number(Column::Link), call.id));
        writer.insert(call)
    }

    fn op(&mut self, current: &mut Current, row: &Row, kind: &str, moment: Moment) -> Result<()> {
        let (link, gpu_id) = (row.number(Column::Link), row.number(Column::Gpu).unwrap_or(0));
        current.gpus.insert(gpu_id);
        // Without a link, the launch is not known, and overlap in time would say nothing.
        let owner = link.and(current.nesting.owner(moment.thread_id));
        let links_calls = matches!(self.source.format, Format::Rpd { .. });
        let call_id = current.last_call.filter(|call| links_calls && call.0 == link).map(|call| call.1);
        let Moment { thread_id, time: launch_ns, start, end } = moment;
        let (start_ns, end_ns, range_id) = (Some(start), Some(end), owner.map(|owner| owner.range));
        if ["Copy", "COPY", "Memcpy"].iter().any(|word| kind.contains(word)) {
            let copy = MemoryCopy {
                id: self.writer.next_id::<MemoryCopy>(),
                kind_id: self.writer.text(kind.strip_prefix("Copy").unwrap_or(kind))?,
                bytes: row.number(Column::Bytes).unwrap_or(0),
                source: row.number(Column::From),
                destination: row.number(Column::To),
                gpu_id: Some(gpu_id),
                ..MemoryCopy::default()
            };
            return self.writer.insert(MemoryCopy {
                thread_id,
                launch_ns,
                start_ns,
                end_ns,
                range_id,
                call_id,
                ..copy
            });
        }
        let dispatch = row.text(Column::Dispatch);
        let word = |key| dispatch.split(' ').find_map(|word| word.strip_prefix(key)).unwrap_or("");
        let (process_id, number) = (current.process.id, current.queues.len() as u32);
        let address = hexadecimal(word("hwq=")).unwrap_or(0);
        let queue = |id| Queue { id, process_id, gpu_id, number, address, stream_id: None };
        let key = (gpu_id, row.number(Column::Queue).unwrap_or(0));
        let queue_id = id_for(&mut current.queues, key, || self.writer.add(queue))?;
        let symbol_id = self.symbol(row.number(Column::Detail), kind)?;
        let shape_id = self.writer.shape(shape(symbol_id, [word("grid="), word("wg="), word("memory=")]))?;
        let cross_thread = owner.is_some_and(|owner| owner.cross_thread);
        current.process.recorded += 1;
        let kernel = |id| Kernel {
            id,
            thread_id,
            queue_id,
            shape_id,
            launch_ns,
            start_ns,
            end_ns,
            range_id,
            cross_thread,
            call_id,
            ..Kernel::default()
        };
        self.writer.add(kernel).map(drop)
    }

    /// An op without a name, such as a fill, goes by its type.
    fn symbol(&mut self, name_id: Option<Id>, kind: &str) -> Result<Id> {
        if let Some(&symbol) = name_id.and_then(|id| self.symbols.get(&id)) {
            return Ok(symbol);
        }
        let name = name_id.map(|id| self.source.string(id)).transpose()?.filter(|name| !name.is_empty());
        let symbol = self.writer.symbol(&kernel_name::parse(name.as_deref().unwrap_or(kind)))?;
        self.symbols.extend(name.and(name_id).map(|id| (id, symbol)));
        Ok(symbol)
    }
}

impl Current {
    fn new(pid: i64, id: Id) -> Self {
        let life = Process { start_ns: i64::MAX, end_ns: i64::MIN, ..Process::default() };
        let process = Process { id, pid: pid as u32, complete: true, runtime_loaded: true, ..life };
        let (threads, streams, queues, gpus) = Default::default();
        Self {
            pid,
            process,
            nesting: Nesting::new(Scope::Process),
            threads,
            streams,
            queues,
            gpus,
            last_call: None,
        }
    }
}

fn id_for<K: Eq + std::hash::Hash>(
    ids: &mut HashMap<K, Id>,
    key: K,
    add: impl FnOnce() -> Result<Id>,
) -> Result<Id> {
    use std::collections::hash_map::Entry;
    Ok(match ids.entry(key) {
        Entry::Occupied(known) => *known.get(),
        Entry::Vacant(unknown) => *unknown.insert(add()?),
    })
}

fn shape(symbol_id: Id, lists: [&str; 3]) -> Shape {
    let numbers = |list: &str| {
        let mut numbers = list.split(',').map(|number| number.parse().unwrap_or(0));
        [(); 3].map(|()| numbers.next().unwrap_or(0))
    };
    let [grid, workgroup, [group_bytes, private_bytes, _]] = lists.map(numbers);
    Shape::new(symbol_id, grid, workgroup, group_bytes, private_bytes)
}
