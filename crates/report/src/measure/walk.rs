//! Follows a process through time, holding only the ranges that are open and the work that is in flight.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use anyhow::Result;
use foldhash::HashMap;
use rtl_load::replay::Event;
use rtl_store::{Call, Id, Kernel, MemoryCopy, Process, Queue, Range, Trace};

use super::activity::Activity;
use super::gpus::GpuMeter;
use super::instance::Instance;
use super::outliers::Outliers;
use super::{Profile, Totals, Tree, Wanted, add, span};

/// Bounds each of the profile's maps, whatever the trace holds.
const MAX_ENTRIES: usize = 1 << 20;

pub struct Walk<'t> {
    trace: &'t Trace,
    wanted: Wanted<'t>,
    activity: Activity<'t>,
    gpu_of_queue: HashMap<Id, Id>,
    profile: Profile,
    gpus: GpuMeter,
    outliers: Outliers,
    process: Process,
    state: State,
}

/// What starts afresh with each process.
#[derive(Default)]
struct State {
    /// Boxed, since an instance is too large to move in and out.
    open: HashMap<Id, Box<Instance>>,
    /// At equal times a child, which has the higher id, closes before its parent.
    endings: BinaryHeap<(Reverse<i64>, Id)>,
    /// Since when no range is open, and the busy time by then. None before the first launch.
    outside_since: Option<(i64, i64)>,
}

impl<'t> Walk<'t> {
    pub fn new(trace: &'t Trace, wanted: Wanted<'t>) -> Result<Self> {
        let gpu_of_queue =
            trace.rows::<Queue>().map(|row| row.map(|it| (it.id, it.gpu_id))).collect::<Result<_>>()?;
        let (mut profile, gpus, outliers, state): (Profile, _, _, _) = Default::default();
        profile.tree.keep_numbers = wanted.keep_numbers;
        let activity = Activity::new(wanted.whole)?;
        Ok(Self {
            trace,
            wanted,
            activity,
            gpu_of_queue,
            profile,
            gpus,
            outliers,
            process: Process::default(),
            state,
        })
    }

    pub fn begin_process(&mut self, id: Id) -> Result<()> {
        self.process = Process { id, ..self.trace.get(id)?.unwrap_or_default() };
        self.activity.begin_process(id)
    }

    pub fn take(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Range(range) => self.open(range)?,
            Event::Kernel(kernel) => self.kernel(kernel)?,
            Event::Copy(copy) => self.copy(copy)?,
            Event::Call(call) => self.call(call),
            Event::Mark(_) => {}
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Profile> {
        Ok(Profile { gpus: self.gpus.finish(self.trace)?, outliers: self.outliers.finish(), ..self.profile })
    }

    fn open(&mut self, mut range: Range) -> Result<()> {
        self.close_before(range.start_ns)?;
        self.leave_outside(range.start_ns)?;
        let State { open, endings, .. } = &mut self.state;
        let parent = range.parent_id.filter(|&id| id < range.id).and_then(|id| open.get(&id));
        range.parent_id = parent.map(|parent| parent.range.id);
        let end_ns = range.end_ns.unwrap_or(self.process.end_ns);
        let (around, latest_end) = parent.map_or((Tree::ROOT, i64::MAX), |it| (it.node, it.end_ns));
        let node = self.profile.tree.place(self.trace, around, range.name_id)?;
        if let Some(node) = node.filter(|_| self.wanted.by_process) {
            let since = parent.map_or(self.process.start_ns, |it| it.range.start_ns);
            self.profile.tree.nodes[node].delays_ns += span(since, range.start_ns) as f64;
        }
        let mut instance = Box::new(Instance {
            range,
            node: node.unwrap_or(around),
            is_own_node: node.is_some(),
            end_ns: end_ns.max(range.start_ns).min(latest_end),
            busy_before_ns: self.activity.busy_until(range.start_ns)?,
            ..Instance::default()
        });
        instance.work.backlog_ns = self.activity.last_end().map_or(0, |end| span(range.start_ns, end)) as f64;
        endings.push((Reverse(instance.end_ns), range.id));
        open.insert(range.id, instance);
        Ok(())
    }

    fn kernel(&mut self, kernel: Kernel) -> Result<()> {
        let gpu = self.gpu_of_queue.get(&kernel.queue_id).copied();
        let duration = self.run_on_gpu(gpu, kernel.launch_ns, kernel.start_ns.zip(kernel.end_ns))?;
        if kernel.end_ns.is_none() {
            self.activity.add_unfinished(kernel);
        }
        let launch = self.profile.kernels.launch(self.trace, kernel.shape_id)?;
        self.profile.kernels.functions[launch.function].durations.note(duration);
        let work = Totals { kernels: 1, gpu_ns: duration.unwrap_or(0), ..Totals::default() };
        let node = self.charge(kernel.range_id, &work).map_or(Tree::ROOT, |instance| {
            instance.note_kernel(launch, work.gpu_ns);
            instance.node
        });
        if self.wanted.by_kernel && self.profile.by_kernel.len() < MAX_ENTRIES {
            self.profile.by_kernel.entry((node, launch.function)).or_default().note(duration);
        }
        Ok(())
    }

    fn copy(&mut self, copy: MemoryCopy) -> Result<()> {
        let duration = self.run_on_gpu(copy.gpu_id, copy.launch_ns, copy.start_ns.zip(copy.end_ns))?;
        let work = Totals { copies: 1, gpu_ns: duration.unwrap_or(0), ..Totals::default() };
        if let Some(instance) = self.charge(copy.range_id, &work) {
            instance.suspects.copy.offer(work.gpu_ns, (copy.kind_id, copy.bytes));
        }
        if self.profile.copies.len() < MAX_ENTRIES {
            let (durations, bytes) = self.profile.copies.entry(copy.kind_id).or_default();
            durations.note(duration);
            add(bytes, copy.bytes);
        }
        Ok(())
    }

    fn call(&mut self, call: Call) {
        let duration = span(call.start_ns, call.end_ns.unwrap_or(self.process.end_ns));
        if let Some(instance) = call.range_id.and_then(|id| self.state.open.get_mut(&id)) {
            instance.own_call.offer(duration, call.name_id);
        }
        if self.profile.calls.len() < MAX_ENTRIES {
            self.profile.calls.entry(call.name_id).or_default().note(Some(duration));
        }
    }

    /// Moves on to `launch`, and returns how long the work ran if it ended.
    fn run_on_gpu(&mut self, gpu: Option<Id>, launch: i64, times: Option<(i64, i64)>) -> Result<Option<i64>> {
        self.close_before(launch)?;
        let busy_ns = self.activity.busy_until(launch)?;
        if self.state.open.is_empty() {
            self.state.outside_since.get_or_insert((launch, busy_ns));
        }
        let Some((start, end)) = times.map(|(start, end)| (start, end.max(start))) else { return Ok(None) };
        self.activity.add(start, end);
        if let Some(gpu) = gpu.filter(|_| self.wanted.gpus) {
            self.gpus.note(gpu, launch, start, end);
        }
        Ok(Some(span(start, end)))
    }

    /// Books `work` to the range that launched it, and returns that range.
    fn charge(&mut self, range_id: Option<Id>, work: &Totals) -> Option<&mut Instance> {
        self.profile.all.absorb_work(work);
        let mut instance = range_id.and_then(|id| self.state.open.get_mut(&id)).map(Box::as_mut);
        instance.as_mut().map_or(&mut self.profile.outside, |it| &mut it.totals).absorb_work(work);
        instance
    }

    fn close_before(&mut self, now: i64) -> Result<()> {
        while self.state.endings.peek().is_some_and(|&(Reverse(end), _)| end < now) {
            self.close_next()?;
        }
        Ok(())
    }

    fn close_next(&mut self) -> Result<()> {
        let State { open, endings, outside_since, .. } = &mut self.state;
        let Some(mut instance) = endings.pop().and_then(|(_, id)| open.remove(&id)) else { return Ok(()) };
        let process = &self.process;
        let busy_ns = self.activity.busy_until(instance.end_ns)?;
        let has_launched = self.activity.last_end().is_some();
        instance.close((process.recorded > 0 || has_launched).then_some(busy_ns));
        if let Some(parent) = instance.range.parent_id.and_then(|id| open.get_mut(&id)) {
            parent.absorb(&instance);
        }
        if open.is_empty() && has_launched {
            *outside_since = Some((instance.end_ns, busy_ns));
        }
        if !instance.is_own_node {
            return Ok(());
        }
        let node = &mut self.profile.tree.nodes[instance.node];
        node.totals.absorb(&instance.totals);
        node.host.note(instance.totals.host_ns);
        if self.wanted.outliers {
            self.outliers.note(&instance);
        }
        if self.wanted.by_process && self.profile.by_process.len() < MAX_ENTRIES {
            self.profile.by_process.entry((instance.node, process.id)).or_default().absorb(&instance.totals);
        }
        Ok(())
    }

    fn leave_outside(&mut self, now: i64) -> Result<()> {
        if let Some((since, busy_before)) = self.state.outside_since.take() {
            let busy_ns = span(busy_before, self.activity.busy_until(now)?);
            add(&mut self.profile.outside.gpu_idle_ns, span(busy_ns, span(since, now)));
        }
        Ok(())
    }

    pub fn end_process(&mut self) -> Result<()> {
        while !self.state.endings.is_empty() {
            self.close_next()?;
        }
        if let Some(last_end) = self.activity.last_end() {
            self.leave_outside(last_end)?;
        }
        self.profile.unfinished.extend(self.activity.oldest_unfinished().map(|it| (self.process.id, it)));
        self.state = State::default();
        self.gpus.end_process();
        self.outliers.end_process(&self.profile.tree);
        Ok(())
    }
}
