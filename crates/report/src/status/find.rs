//! Finds the events that never ended.

use std::collections::{BTreeMap, VecDeque};

use anyhow::{Context, Result};
use rtl_store::{Id, Kernel, Process, Queue, Range, Thread, Trace};

use super::{Open, ProcessStatus, QueueStatus, State, Status, ThreadStatus};
use crate::accounting::Accounting;
use crate::measure::{Catalog, span, text};

/// A program that leaks ranges may have millions open on a thread.
pub const OLDEST_RANGES: usize = 8;
const NEWEST_RANGES: usize = 24;
const MAX_PATH: usize = 32;

/// One thread's events without an end, as the id of their name and their start.
#[derive(Default)]
struct Unended {
    listed: VecDeque<(Id, i64)>,
    omitted: usize,
}

impl Status {
    /// `now` gives the time on the trace's axis for a process that is alive, and None for one that is not.
    pub fn of(trace: &Trace, now: &dyn Fn(&Process) -> Option<i64>) -> Result<Self> {
        let mut processes = BTreeMap::new();
        for process in trace.all::<Process>()? {
            let now_ns = now(&process);
            let status = ProcessStatus {
                identity: (&process).into(),
                state: match now_ns {
                    Some(_) => State::Running,
                    None if process.complete => State::Exited,
                    None if process.was_running => State::Snapshot,
                    None => State::Died,
                },
                now_ns: now_ns.unwrap_or(process.end_ns),
                accounting: Accounting::of([&process]),
                command: process.command,
                threads: Vec::new(),
                queues: Vec::new(),
            };
            processes.insert(process.id, status);
        }
        add_threads(trace, &mut processes)?;
        add_queues(trace, &mut processes)?;
        Ok(Self { processes: processes.into_values().collect() })
    }
}

fn add_threads(trace: &Trace, processes: &mut BTreeMap<Id, ProcessStatus>) -> Result<()> {
    let mut ranges = unended(trace, "rtl_range").with_context(|| trace.damaged())?;
    let mut calls = unended(trace, "rtl_call").with_context(|| trace.damaged())?;
    for thread in trace.rows::<Thread>() {
        let Thread { id, process_id, tid, name } = thread?;
        let Some(process) = processes.get_mut(&process_id) else { continue };
        let (ranges, calls) = (ranges.remove(&id).unwrap_or_default(), calls.remove(&id).unwrap_or_default());
        let describe = |unended: &Unended| -> Result<Vec<Open>> {
            let open =
                |&(name, start)| Ok(Open { name: text(trace, name)?, age_ns: span(start, process.now_ns) });
            unended.listed.iter().map(open).collect()
        };
        let (open_ranges, open_calls) = (describe(&ranges)?, describe(&calls)?);
        if !open_ranges.is_empty() || !open_calls.is_empty() {
            let open_ranges_omitted = ranges.omitted;
            process.threads.push(ThreadStatus { tid, name, open_ranges, open_ranges_omitted, open_calls });
        }
    }
    Ok(())
}

fn unended(trace: &Trace, table: &str) -> rusqlite::Result<BTreeMap<Id, Unended>> {
    let sql = format!("SELECT thread_id, name_id, start_ns FROM {table} WHERE end_ns IS NULL ORDER BY id");
    let mut by_thread: BTreeMap<Id, Unended> = BTreeMap::new();
    for row in trace.connection().prepare(&sql)?.query_map([], |row| row.try_into())? {
        let (thread, name, start) = row?;
        let unended = by_thread.entry(thread).or_default();
        unended.listed.push_back((name, start));
        if unended.listed.len() > OLDEST_RANGES + NEWEST_RANGES {
            unended.listed.remove(OLDEST_RANGES);
            unended.omitted += 1;
        }
    }
    Ok(by_thread)
}

fn add_queues(trace: &Trace, processes: &mut BTreeMap<Id, ProcessStatus>) -> Result<()> {
    let sql = "SELECT min(id), count(*) FROM rtl_kernel WHERE end_ns IS NULL GROUP BY queue_id ORDER BY 1";
    let oldest = || trace.connection().prepare(sql)?.query_map([], |row| row.try_into())?.collect();
    let oldest: rusqlite::Result<Vec<(Id, i64)>> = oldest();
    let mut catalog = Catalog::default();
    for (id, unfinished) in oldest.with_context(|| trace.damaged())? {
        let kernel = trace.get::<Kernel>(id)?.unwrap_or_default();
        let queue = trace.get::<Queue>(kernel.queue_id)?.unwrap_or_default();
        let Some(process) = processes.get_mut(&queue.process_id) else { continue };
        let function = catalog.launch(trace, kernel.shape_id)?.function;
        process.queues.push(QueueStatus {
            gpu: queue.gpu_id,
            queue: queue.number,
            unfinished,
            kernel: catalog.functions[function].name.clone(),
            tid: trace.get::<Thread>(kernel.thread_id)?.map_or(0, |thread| thread.tid),
            range_path: range_path(trace, kernel.range_id)?,
            age_ns: span(kernel.launch_ns, process.now_ns),
        });
    }
    Ok(())
}

/// The names of a range and of the nearest ones around it, outermost first.
fn range_path(trace: &Trace, mut id: Option<Id>) -> Result<Vec<String>> {
    let mut path = Vec::new();
    while let Some(range) = id.map(|id| trace.get::<Range>(id)).transpose()?.flatten() {
        path.insert(0, text(trace, range.name_id)?);
        id = range.parent_id.filter(|&parent| parent < range.id && path.len() < MAX_PATH);
    }
    Ok(path)
}
