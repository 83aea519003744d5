//! Finds the events that never ended.

use std::collections::{BTreeMap, VecDeque};

use anyhow::Result;
use rtl_store::{Call, Id, Kernel, Process, Queue, Range, Setting, Table, Thread, Trace};

use super::{Open, ProcessStatus, QueueStatus, State, Status, ThreadStatus};
use crate::accounting::Accounting;
use crate::call_tree::Stacks;
use crate::measure::{span, text};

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
                keeps_last: false,
                threads: Vec::new(),
                queues: Vec::new(),
            };
            processes.insert(process.id, status);
        }
        for Setting { process_id, .. } in
            trace.all::<Setting>()?.iter().filter(|it| it.name == "RTL_KEEP_LAST")
        {
            processes.entry(*process_id).and_modify(|process| process.keeps_last = true);
        }
        add_threads(trace, &mut processes)?;
        add_queues(trace, &mut processes)?;
        Ok(Self { processes: processes.into_values().collect() })
    }
}

fn add_threads(trace: &Trace, processes: &mut BTreeMap<Id, ProcessStatus>) -> Result<()> {
    let mut ranges = unended(trace, |it: Range| (it.thread_id, it.name_id, it.start_ns))?;
    let mut calls = unended(trace, |it: Call| (it.thread_id, it.name_id, it.start_ns))?;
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

/// `describe` gives a row's thread, name and start.
fn unended<T: Table>(trace: &Trace, describe: fn(T) -> (Id, Id, i64)) -> Result<BTreeMap<Id, Unended>> {
    let mut by_thread: BTreeMap<Id, Unended> = BTreeMap::new();
    for row in trace.unended() {
        let (thread, name, start) = describe(row?);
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
    let mut oldest = BTreeMap::new();
    for kernel in trace.unended::<Kernel>() {
        let kernel = kernel?;
        oldest.entry(kernel.queue_id).or_insert((kernel, 0)).1 += 1;
    }
    let mut oldest: Vec<(Kernel, i64)> = oldest.into_values().collect();
    oldest.sort_by_key(|(kernel, _)| kernel.id);
    for (kernel, unfinished) in oldest {
        let queue = trace.get::<Queue>(kernel.queue_id)?.unwrap_or_default();
        let Some(process) = processes.get_mut(&queue.process_id) else { continue };
        let launch = trace.launch(kernel.shape_id)?;
        process.queues.push(QueueStatus {
            gpu: queue.gpu_id,
            queue: queue.number,
            unfinished,
            kernel: launch.map_or("(unknown)".into(), |launch| launch.name.to_string()),
            tid: trace.get::<Thread>(kernel.thread_id)?.map_or(0, |thread| thread.tid),
            range_path: range_path(trace, kernel.range_id)?,
            launched_by: Stacks::new(trace).own_site(kernel.stack_id)?,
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
