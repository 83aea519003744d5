//! Writes the sorted events as rows, process by process, and gives each to the range that launched it.

use std::collections::BTreeSet;

use anyhow::Result;
use foldhash::HashMap;
use rtl_fold::Owner;
use rtl_select::Scope;
use rtl_store::{
    Call, Frame, Id, Kernel, Mark, MemoryCopy, Process, Queue, Range, Shape, Stream, VisibleGpu, Writer,
};

use super::counters::Counters;
use super::order::{Hosted, Launched};
use super::sorter::Sorted;
use super::threads::Threads;
use super::{Roster, is_possible};
use crate::import::events::{Details, Dispatch, HostEvent, Operation, Span};
use crate::nesting::Nesting;

const EVENTS_PER_REPORT: u64 = 1 << 14;

#[derive(Default)]
pub struct Outcome {
    pub gpus: BTreeSet<Id>,
    pub impossible_kernels: u64,
    pub impossible_copies: u64,
    pub unlaunched_kernels: u64,
}

/// `progress` is told how many of the `hosted` are written.
pub fn write(
    mut hosted: Sorted<Hosted>,
    mut launched: Sorted<Launched>,
    roster: &mut Roster,
    writer: &mut Writer,
    progress: &dyn Fn(u64),
) -> Result<Outcome> {
    let (mut outcome, mut written) = (Outcome::default(), 0_u64);
    for process in &mut roster.processes {
        let id = process.id;
        let threads = Threads::new(roster.thread_ids.get(&(id, process.pid)).copied());
        let (nesting, (streams, queues, gpus, causes)) = (Nesting::new(Scope::Process), Default::default());
        let counters = &mut roster.counters;
        let mut rows = Rows {
            writer,
            outcome: &mut outcome,
            process,
            counters,
            nesting,
            threads,
            streams,
            queues,
            gpus,
            causes,
        };
        let mut now_ns = None;
        loop {
            let next = hosted.next_if(|it| it.process_id == id)?;
            let next_ns = next.as_ref().map(|it| it.span.start_ns);
            if next_ns != now_ns || next.is_none() {
                let is_due =
                    |it: &Launched| it.process_id == id && next_ns.is_none_or(|ns| it.launch_ns < ns);
                while let Some(work) = launched.next_if(is_due)? {
                    rows.work(work)?;
                }
                rows.causes.clear();
                now_ns = next_ns;
            }
            let Some(next) = next else { break };
            rows.host(next)?;
            written += 1;
            if written.is_multiple_of(EVENTS_PER_REPORT) {
                progress(written);
            }
        }
        rows.finish()?;
    }
    Ok(outcome)
}

/// The rows of one process.
struct Rows<'a> {
    writer: &'a mut Writer,
    outcome: &'a mut Outcome,
    process: &'a mut Process,
    counters: &'a mut Counters,
    nesting: Nesting,
    threads: Threads,
    streams: HashMap<i64, Id>,
    /// By GPU, queue and stream.
    queues: HashMap<(Id, i64, Option<i64>), Id>,
    gpus: BTreeSet<Id>,
    /// For the events of the newest time, by their number, what their work inherits.
    causes: HashMap<u64, Cause>,
}

#[derive(Clone, Copy, Default)]
struct Cause {
    thread_id: Id,
    owner: Option<Owner>,
    call_id: Option<Id>,
}

impl Rows<'_> {
    fn host(&mut self, Hosted { span, number, event, .. }: Hosted) -> Result<()> {
        let Span { thread_id, start_ns, end_ns } = span;
        self.lived(start_ns, end_ns);
        // A range holds an instant at its very end, but nothing that lasts beyond it.
        let is_instant = start_ns == end_ns && !matches!(event, HostEvent::Range { .. });
        self.nesting.close_by(start_ns - i64::from(is_instant), self.writer)?;
        let range_id = self.nesting.owner(thread_id).map(|owner| owner.range);
        let call = Call { thread_id, start_ns, end_ns: Some(end_ns), range_id, ..Call::default() };
        let mut call_id = None;
        match event {
            HostEvent::Range { name_id, pass } => {
                pass.inspect(|&pass| self.threads.note_pass(thread_id, pass));
                let waiting = self.threads.served_by(thread_id);
                let parent_id = waiting.and_then(|thread_id| self.nesting.enclosing(thread_id, end_ns));
                let (id, cross_thread) = (self.writer.next_id::<Range>(), parent_id.is_some());
                let end_ns = Some(end_ns);
                let range = Range {
                    id,
                    thread_id,
                    name_id,
                    parent_id,
                    cross_thread,
                    start_ns,
                    end_ns,
                    unclosed: false,
                };
                self.nesting.open(range, false);
            }
            HostEvent::Mark { name_id } => {
                _ = self.writer.add(|id| Mark { id, thread_id, name_id, time_ns: start_ns })?
            }
            HostEvent::Call { domain_id, name_id, args_id, stream } => {
                let stream_id = stream.map(|handle| self.stream(handle)).transpose()?;
                call_id = Some(self.writer.add(|id| Call {
                    id,
                    domain_id,
                    name_id,
                    args_id,
                    stream_id,
                    ..call
                })?);
            }
            HostEvent::Collective { name_id, args_id } => {
                let domain_id = self.writer.text("rccl_api")?;
                let id = self.writer.add(|id| Call { id, domain_id, name_id, args_id, ..call })?;
                self.threads.begin_collective(span, id);
            }
            HostEvent::Function { function_id, file_id, line } => {
                self.threads
                    .enter(span, Frame { function_id: Some(function_id), file_id, line, ..Frame::default() });
            }
            HostEvent::Stack { frame_id } => {
                self.threads.enter(span, Frame { id: frame_id, ..Frame::default() })
            }
            HostEvent::Launch => {}
        }
        self.causes.insert(number, Cause { thread_id, owner: self.nesting.owner(thread_id), call_id });
        Ok(())
    }

    fn work(&mut self, Launched { thread_id, launch_ns, launcher, work, .. }: Launched) -> Result<()> {
        let is_kernel = matches!(work.operation, Operation::Kernel(_));
        if !is_possible(work.start_ns, work.end_ns) {
            let (Outcome { impossible_kernels, impossible_copies, .. }, process) =
                (&mut *self.outcome, &mut *self.process);
            *(if is_kernel { impossible_kernels } else { impossible_copies }) += 1;
            *(if is_kernel { &mut process.lost } else { &mut process.lost_events }) += 1;
            return Ok(());
        }
        self.lived(work.start_ns, work.end_ns);
        let cause = launcher.and_then(|number| self.causes.get(&number).copied());
        let stack_id =
            cause.map(|it| self.threads.stack(it.thread_id, launch_ns, self.writer)).transpose()?.flatten();
        let Cause { owner, mut call_id, thread_id: launching } = cause.unwrap_or_default();
        let (start_ns, end_ns, range_id) = (Some(work.start_ns), Some(work.end_ns), owner.map(|it| it.range));
        match work.operation {
            Operation::Kernel(dispatch) => {
                self.process.recorded += 1;
                self.outcome.unlaunched_kernels += u64::from(cause.is_none());
                if dispatch.is_collective {
                    call_id = self.threads.collective(launching, launch_ns).or(call_id);
                }
                let queue_id = self.queue(work.gpu.unwrap_or(0), &dispatch)?;
                let shape_id = self.writer.shape(shape(&dispatch, work.details))?;
                let cross_thread = owner.is_some_and(|owner| owner.cross_thread || launching != thread_id);
                let kernel =
                    Kernel { thread_id, queue_id, shape_id, launch_ns, cross_thread, ..Kernel::default() };
                let kernel_id = self.writer.add(|id| Kernel {
                    id,
                    start_ns,
                    end_ns,
                    range_id,
                    call_id,
                    stack_id,
                    ..kernel
                })?;
                self.counters.write(dispatch.number, kernel_id, self.writer)?;
            }
            Operation::Copy { kind_id } => {
                self.gpus.extend(work.gpu);
                let Details { bytes, source, destination, .. } = work.details;
                let (bytes, gpu_id) = (bytes.unwrap_or(0), work.gpu);
                let copy = MemoryCopy {
                    thread_id,
                    kind_id,
                    bytes,
                    source,
                    destination,
                    gpu_id,
                    ..MemoryCopy::default()
                };
                self.writer.add(|id| MemoryCopy {
                    id,
                    launch_ns,
                    start_ns,
                    end_ns,
                    range_id,
                    call_id,
                    stack_id,
                    ..copy
                })?;
            }
            Operation::Nothing => {}
        }
        Ok(())
    }

    fn lived(&mut self, start_ns: i64, end_ns: i64) {
        self.process.start_ns = self.process.start_ns.min(start_ns);
        self.process.end_ns = self.process.end_ns.max(end_ns);
    }

    fn stream(&mut self, handle: i64) -> Result<Id> {
        if let Some(&id) = self.streams.get(&handle) {
            return Ok(id);
        }
        let id = self.writer.add(|id| Stream { id, process_id: self.process.id, handle, name: None })?;
        self.streams.insert(handle, id);
        Ok(id)
    }

    fn queue(&mut self, gpu_id: Id, dispatch: &Dispatch) -> Result<Id> {
        let key = (gpu_id, dispatch.queue, dispatch.stream);
        if let Some(&id) = self.queues.get(&key) {
            return Ok(id);
        }
        let stream_id = dispatch.stream.map(|handle| self.stream(handle)).transpose()?;
        let (process_id, number, address) =
            (self.process.id, self.queues.len() as u32, dispatch.queue_address);
        let id = self.writer.add(|id| Queue { id, process_id, gpu_id, number, address, stream_id })?;
        self.queues.insert(key, id);
        self.gpus.insert(gpu_id);
        Ok(id)
    }

    fn finish(mut self) -> Result<()> {
        self.nesting.close_by(i64::MAX, self.writer)?;
        for &gpu_id in &self.gpus {
            self.writer.add(|id| VisibleGpu { id, process_id: self.process.id, gpu_id })?;
        }
        self.outcome.gpus.extend(self.gpus);
        Ok(())
    }
}

fn shape(dispatch: &Dispatch, details: Details) -> Shape {
    let (mut grid, workgroup) = (details.grid.unwrap_or_default(), details.workgroup.unwrap_or_default());
    if dispatch.grid_counts_groups {
        grid = std::array::from_fn(|axis| grid[axis].saturating_mul(workgroup[axis]));
    }
    let (group_bytes, private_bytes) = (details.group_bytes.unwrap_or(0), details.private_bytes.unwrap_or(0));
    let Dispatch { symbol_id, vgprs, agprs, sgprs, .. } = *dispatch;
    Shape { vgprs, agprs, sgprs, ..Shape::new(symbol_id, grid, workgroup, group_bytes, private_bytes) }
}
