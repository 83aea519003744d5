//! What the GPUs were doing, which decides what counts as idle.

use anyhow::Result;
use foldhash::HashMap;
use rtl_store::replay::{Event, Marks, Replay};
use rtl_store::{Id, Kernel, MemoryCopy, Process, Queue, Trace};

use super::busy::Busy;
use super::gaps::{Gaps, HostSpan};
use super::gpus::GpuMeter;
use super::op::{Class, Op};
use super::{Catalog, Wanted, span};

pub struct Activity<'t> {
    pub gaps: Gaps,
    pub gpus: Option<GpuMeter>,
    gpu_of_queue: HashMap<Id, Id>,
    /// With its GPU.
    last_queue: (Option<Id>, Option<Id>),
    process: Id,
    busy: Busy,
    /// The oldest kernel that never ended, and the busy time by its launch. The GPU is not idle after that.
    unfinished: Option<(Kernel, i64)>,
    whole: Option<Box<Whole<'t>>>,
}

/// Work that a reader's selector left out kept the GPU busy all the same, so it is read from the whole trace.
struct Whole<'t> {
    trace: &'t Trace,
    events: Replay<'t>,
    kernels: Catalog,
    /// The event that is not due yet.
    waiting: Option<Event>,
}

impl<'t> Activity<'t> {
    pub fn new(trace: &'t Trace, wanted: &Wanted) -> Result<Self> {
        let whole = |trace| -> Result<_> {
            let events = Replay::new(trace, Marks::Skip)?;
            Ok(Box::new(Whole { trace, events, kernels: Catalog::default(), waiting: None }))
        };
        let queues = trace.unfiltered().unwrap_or(trace).rows::<Queue>();
        Ok(Self {
            gaps: Gaps::keeping(wanted.gaps),
            gpus: wanted.gpus.then(GpuMeter::default),
            gpu_of_queue: queues.map(|row| row.map(|it| (it.id, it.gpu_id))).collect::<Result<_>>()?,
            last_queue: (None, None),
            process: 0,
            busy: Busy::default(),
            unfinished: None,
            whole: trace.unfiltered().map(whole).transpose()?,
        })
    }

    pub fn begin_process(&mut self, process: &Process) -> Result<()> {
        (self.busy, self.unfinished, self.process) = (Busy::default(), None, process.id);
        let is_selection = self.whole.is_some() || process.not_selected > 0 || process.discarded > 0;
        self.gaps.begin_process(process.id, is_selection);
        let Some(whole) = &mut self.whole else { return Ok(()) };
        while let Some(earlier) = whole.events.next_process().filter(|&next| next < process.id) {
            whole.events.next_of(earlier)?;
        }
        whole.waiting = whole.events.next_of(process.id)?;
        Ok(())
    }

    pub fn end_process(&mut self) -> Result<()> {
        // What is launched later may still run beside the selected work.
        self.busy_until(i64::MAX)?;
        self.gpus.iter_mut().for_each(GpuMeter::end_process);
        Ok(())
    }

    /// Notes a kernel of the trace that is being measured, or else of the whole one.
    #[inline(always)]
    pub fn add_kernel(&mut self, kernel: &Kernel, about: Op) {
        if let Some((start, end)) = kernel.start_ns.zip(kernel.end_ns) {
            let (Op { node, class, is_selected, .. }, end) = (about, end.max(start));
            let op = Op {
                start,
                end,
                launch: kernel.launch_ns,
                shape_id: kernel.shape_id,
                node,
                class,
                is_selected,
            };
            if self.last_queue.0 != Some(kernel.queue_id) {
                self.last_queue = (Some(kernel.queue_id), self.gpu_of_queue.get(&kernel.queue_id).copied());
            }
            self.add(self.last_queue.1, op);
        } else if kernel.end_ns.is_none() && self.counts_as_busy(&about) && self.unfinished.is_none() {
            self.unfinished = Some((*kernel, self.busy.until(kernel.launch_ns, &mut self.gaps)));
        }
    }

    pub fn add_copy(&mut self, copy: &MemoryCopy, about: Op) {
        if let Some((start, end)) = copy.start_ns.zip(copy.end_ns) {
            let op = Op { start, end: end.max(start), launch: copy.launch_ns, class: Class::Copy, ..about };
            self.add(copy.gpu_id, op);
        }
    }

    #[inline(always)]
    fn add(&mut self, gpu: Option<Id>, op: Op) {
        // Behind a kernel that never ended, the time between two others is no gap.
        if self.counts_as_busy(&op) {
            let launch = self.unfinished.as_ref().map(|(kernel, _)| kernel.launch_ns);
            self.busy.add(Op { start: launch.map_or(op.start, |it| it.min(op.start)), ..op });
        }
        if let Some((meter, gpu)) = self.gpus.as_mut().zip(gpu) {
            meter.note(gpu, op);
        }
    }

    /// With the whole trace at hand, a selected op comes twice.
    fn counts_as_busy(&self, op: &Op) -> bool {
        self.whole.is_none() || !op.is_selected
    }

    #[inline]
    pub fn note_host(&mut self, host: HostSpan) {
        self.gaps.note_host(host, self.busy.covered_until());
    }

    pub fn oldest_unfinished(&self) -> Option<Kernel> {
        self.unfinished.map(|(kernel, _)| kernel)
    }

    /// See [`Busy::until`].
    #[inline(always)]
    pub fn busy_until(&mut self, now: i64) -> Result<i64> {
        if self.whole.is_some() {
            self.read_whole(now)?;
        }
        let busy_ns = self.busy.until(now, &mut self.gaps);
        let stuck = self.unfinished.as_ref().filter(|(kernel, _)| kernel.launch_ns < now);
        Ok(stuck.map_or(busy_ns, |(kernel, before_ns)| before_ns.saturating_add(span(kernel.launch_ns, now))))
    }

    fn read_whole(&mut self, now: i64) -> Result<()> {
        while let Some(whole) = &mut self.whole
            && let Some(event) = whole.waiting.take_if(|event| event.thread_and_time().1 < now)
        {
            whole.waiting = whole.events.next_of(self.process)?;
            self.busy.until(event.thread_and_time().1, &mut self.gaps);
            match event {
                Event::Kernel(kernel) => {
                    let class = whole.kernels.launch(whole.trace, kernel.shape_id)?.class;
                    self.add_kernel(&kernel, Op { class, ..Op::default() });
                }
                Event::Copy(copy) => self.add_copy(&copy, Op::default()),
                _ => {}
            }
        }
        Ok(())
    }

    /// When all the work launched so far is done.
    pub fn last_end(&self) -> Option<i64> {
        self.busy.last_end()
    }
}
