//! Follows a process through time, holding only the ranges that are open and the work that is in flight.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use anyhow::Result;
use foldhash::HashMap;
use rtl_store::replay::Event;
use rtl_store::{Call, Id, Kernel, MemoryCopy, Process, Range, Trace};

use super::activity::Activity;
use super::catalog::Launch;
use super::gaps::HostSpan;
use super::instance::{Instance, RowsRead};
use super::op::{Class, Op};
use super::outliers::Outliers;
use super::replays::{Part, Replays};
use super::steps::StepLog;
use super::{NodeId, Profile, Totals, Tree, Wanted, add, span};

/// Bounds each of the profile's maps, whatever the trace holds.
const MAX_ENTRIES: usize = 1 << 20;

pub struct Walk<'t> {
    trace: &'t Trace,
    wanted: Wanted<'t>,
    activity: Activity<'t>,
    profile: Profile,
    outliers: Outliers,
    replays: Replays<'t>,
    steps: Option<StepLog<'t>>,
    process: Process,
    read: RowsRead,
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
        let (mut profile, process, read, state): (Profile, _, _, _) = Default::default();
        let outliers = if wanted.outliers { Outliers::new(trace)? } else { Outliers::default() };
        profile.tree.keep_numbers = wanted.keep_numbers;
        let (activity, steps) = (Activity::new(trace, &wanted)?, wanted.steps.map(StepLog::new));
        let replays = Replays::new(trace)?;
        Ok(Self { trace, wanted, activity, profile, outliers, replays, steps, process, read, state })
    }

    pub fn begin_process(&mut self, id: Id) -> Result<()> {
        self.process = Process { id, ..self.trace.get(id)?.unwrap_or_default() };
        self.steps.iter_mut().for_each(|steps| steps.begin_process(&self.process));
        self.activity.begin_process(&self.process)
    }

    #[inline]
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
        let (mut profile, Activity { gaps, gpus, .. }) = (self.profile, self.activity);
        let (gpus, exposed) = gpus.map(|meter| meter.finish(self.trace)).transpose()?.unwrap_or_default();
        for (node, ns) in exposed {
            // The root stands for the work in no range.
            let around: Vec<_> =
                if node == Tree::ROOT { vec![node] } else { profile.tree.lineage(node).collect() };
            around.into_iter().for_each(|node| add(&mut profile.tree.nodes[node].exposed_ns, ns));
        }
        let steps = self.steps.map(|log| log.processes).unwrap_or_default();
        Ok(Profile { gpus, gaps: gaps.finish(), outliers: self.outliers.finish(), steps, ..profile })
    }

    fn open(&mut self, mut range: Range) -> Result<()> {
        self.close_before(range.start_ns)?;
        self.leave_outside(range.start_ns)?;
        self.read.range = range.id;
        let State { open, endings, .. } = &mut self.state;
        let parent = range.parent_id.filter(|&id| id < range.id).and_then(|id| open.get(&id));
        range.parent_id = parent.map(|parent| parent.range.id);
        let (around, latest_end) = parent.map_or((Tree::ROOT, i64::MAX), |it| (it.node, it.end_ns));
        let end_ns = range.end_ns.unwrap_or(self.process.end_ns).max(range.start_ns).min(latest_end);
        let place = self.profile.tree.place(self.trace, around, range.name_id)?;
        let node = place.map_or(around, |place| place.node);
        if place.is_some() && self.wanted.by_process {
            let since = parent.map_or(self.process.start_ns, |it| it.range.start_ns);
            self.profile.tree.nodes[node].delays_ns += span(since, range.start_ns) as f64;
        }
        let mut instance = Box::new(Instance {
            range,
            node,
            is_own_node: place.is_some(),
            variant: place.and_then(|place| place.variant),
            end_ns,
            busy_before_ns: self.activity.busy_until(range.start_ns)?,
            opened_after: self.read,
            ..Instance::default()
        });
        let Range { id, name_id, start_ns, .. } = range;
        instance.work.backlog_ns = self.activity.last_end().map_or(0, |end| span(start_ns, end)) as f64;
        self.activity.note_host(HostSpan { id, name_id, start_ns, end_ns, node: Some(node) });
        if let Some(steps) = self.steps.as_mut().filter(|_| place.is_some()) {
            steps.open(self.trace, &instance)?;
        }
        endings.push((Reverse(end_ns), id));
        open.insert(id, instance);
        Ok(())
    }

    fn kernel(&mut self, kernel: Kernel) -> Result<()> {
        self.move_to_launch(kernel.launch_ns)?;
        self.read.kernel = kernel.id;
        let duration = kernel.start_ns.zip(kernel.end_ns).map(|(start, end)| span(start, end));
        let launch = self.profile.kernels.launch(self.trace, kernel.shape_id)?;
        self.profile.kernels.functions[launch.function].durations.note(duration);
        let (finds_outliers, cross_thread_kernels) = (self.wanted.outliers, kernel.cross_thread.into());
        let work =
            Totals { kernels: 1, cross_thread_kernels, ..Totals::of_op(launch.class, duration.unwrap_or(0)) };
        let inside = self.replayed(&kernel, launch, &work)?;
        let launcher = self.charge(kernel.range_id, &work, inside.is_some()).map(|instance| {
            if finds_outliers {
                instance.work.note_kernel(inside.unwrap_or(instance.node), launch);
            }
            instance.node
        });
        let node = inside.or(launcher).unwrap_or(Tree::ROOT);
        let op = Op { node: node as u32, class: launch.class, is_selected: true, ..Op::default() };
        self.activity.add_kernel(&kernel, op);
        self.wanted.each_kernel.map_or(Ok(()), |take| take(&kernel, node))?;
        if self.wanted.by_kernel && self.profile.by_kernel.len() < MAX_ENTRIES {
            self.profile.by_kernel.entry((node, launch.function)).or_default().note(duration);
        }
        if launch.class == Class::Communication {
            self.collective(&kernel, launch.function, duration)?;
        }
        Ok(())
    }

    /// Books a replayed kernel to the region inside its graph that owns it, if any, and returns that.
    #[inline]
    fn replayed(&mut self, kernel: &Kernel, launch: Launch, work: &Totals) -> Result<Option<NodeId>> {
        if kernel.node_id.is_none() {
            return Ok(None);
        }
        let around = kernel.range_id.and_then(|id| self.state.open.get(&id)).map_or(Tree::ROOT, |it| it.node);
        let inside = self.replays.charge(&mut self.profile.tree, (kernel, launch), around, work)?;
        self.add_ended_replays();
        Ok(inside)
    }

    fn add_ended_replays(&mut self) {
        while let Some(Part { place, totals, .. }) = self.replays.parts.pop() {
            place.into_iter().for_each(|place| self.add_totals(place.node, place.variant, &totals));
        }
        let wholes = self.replays.wholes.drain(..).filter(|_| self.wanted.outliers);
        wholes.for_each(|whole| self.outliers.note(&whole, self.process.id, ""));
    }

    fn collective(&mut self, kernel: &Kernel, function: usize, duration: Option<i64>) -> Result<()> {
        if let Some((steps, duration)) = self.steps.as_mut().zip(duration) {
            steps.collective(function, kernel.launch_ns, duration);
        }
        if self.wanted.collectives {
            let Profile { collectives, kernels, .. } = &mut self.profile;
            collectives.note(self.trace, kernel, kernels.label(function), duration)?;
        }
        Ok(())
    }

    fn copy(&mut self, copy: MemoryCopy) -> Result<()> {
        self.move_to_launch(copy.launch_ns)?;
        self.read.copy = copy.id;
        let duration = copy.start_ns.zip(copy.end_ns).map(|(start, end)| span(start, end));
        self.charge(
            copy.range_id,
            &Totals { copies: 1, ..Totals::of_op(Class::Copy, duration.unwrap_or(0)) },
            false,
        );
        self.activity.add_copy(&copy, Op { is_selected: true, ..Op::default() });
        if self.profile.copies.len() < MAX_ENTRIES {
            let (durations, bytes) = self.profile.copies.entry(copy.kind_id).or_default();
            durations.note(duration);
            add(bytes, copy.bytes);
        }
        Ok(())
    }

    fn call(&mut self, call: Call) {
        let Call { id, name_id, start_ns, .. } = call;
        let end_ns = call.end_ns.unwrap_or(self.process.end_ns);
        self.read.call = id;
        self.activity.note_host(HostSpan { id, name_id, start_ns, end_ns, node: None });
        if self.profile.calls.len() < MAX_ENTRIES {
            self.profile.calls.entry(name_id).or_default().note(Some(span(start_ns, end_ns)));
        }
    }

    #[inline]
    fn move_to_launch(&mut self, launch: i64) -> Result<()> {
        self.close_before(launch)?;
        let busy_ns = self.activity.busy_until(launch)?;
        if self.state.open.is_empty() {
            self.state.outside_since.get_or_insert((launch, busy_ns));
        }
        Ok(())
    }

    /// Books `work` to the range that launched it, and returns that range. With none, it is outside all
    /// regions unless it `is_captured`.
    #[inline]
    fn charge(&mut self, range_id: Option<Id>, work: &Totals, is_captured: bool) -> Option<&mut Instance> {
        self.profile.all.absorb_work(work);
        let mut instance = range_id.and_then(|id| self.state.open.get_mut(&id)).map(Box::as_mut);
        match &mut instance {
            Some(instance) => instance.totals.absorb_work(work),
            None if is_captured => {}
            None => self.profile.outside.absorb_work(work),
        }
        instance
    }

    #[inline]
    fn close_before(&mut self, now: i64) -> Result<()> {
        while self.state.endings.peek().is_some_and(|&(Reverse(end), _)| end < now) {
            self.close_next()?;
        }
        Ok(())
    }

    fn close_next(&mut self) -> Result<()> {
        let State { open, endings, outside_since, .. } = &mut self.state;
        let Some(mut instance) = endings.pop().and_then(|(_, id)| open.remove(&id)) else { return Ok(()) };
        let busy_ns = self.activity.busy_until(instance.end_ns)?;
        let has_launched = self.activity.last_end().is_some();
        instance.close((self.process.recorded > 0 || has_launched).then_some(busy_ns), self.read);
        if let Some(parent) = instance.range.parent_id.and_then(|id| open.get_mut(&id)) {
            parent.absorb(&instance);
        }
        if open.is_empty() && has_launched {
            *outside_since = Some((instance.end_ns, busy_ns));
        }
        if instance.is_own_node {
            self.add_to_region(&instance);
        }
        Ok(())
    }

    #[inline]
    fn add_to_region(&mut self, instance: &Instance) {
        let Instance { range, totals, .. } = instance;
        self.add_totals(instance.node, instance.variant, totals);
        let node = &mut self.profile.tree.nodes[instance.node];
        node.host.note(totals.host_ns);
        if self.wanted.series {
            node.series.note(range.id, range.start_ns, instance.end_ns);
        }
        if self.wanted.outliers {
            self.outliers.note(instance, self.process.id, &node.name);
        }
        self.steps.iter_mut().for_each(|steps| steps.close(instance, &self.profile.tree));
    }

    #[inline]
    fn add_totals(&mut self, id: NodeId, variant: Option<u16>, totals: &Totals) {
        let node = &mut self.profile.tree.nodes[id];
        node.totals.absorb(totals);
        variant.into_iter().for_each(|variant| node.variants.note(variant, totals));
        if self.wanted.by_process && self.profile.by_process.len() < MAX_ENTRIES {
            self.profile.by_process.entry((id, self.process.id)).or_default().absorb(totals);
        }
    }

    fn leave_outside(&mut self, now: i64) -> Result<()> {
        if let Some((since, busy_before)) = self.state.outside_since.take() {
            let busy_ns = span(busy_before, self.activity.busy_until(now)?);
            add(&mut self.profile.outside.gpu_idle_ns, span(busy_ns, span(since, now)));
        }
        Ok(())
    }

    pub fn end_process(&mut self) -> Result<()> {
        self.replays.end_process();
        self.add_ended_replays();
        while !self.state.endings.is_empty() {
            self.close_next()?;
        }
        if let Some(last_end) = self.activity.last_end() {
            self.leave_outside(last_end)?;
        }
        self.profile.unfinished.extend(self.activity.oldest_unfinished().map(|it| (self.process.id, it)));
        self.state = State::default();
        self.outliers.end_process(&self.profile.tree);
        self.steps.iter_mut().for_each(|steps| steps.end_process(self.process.id));
        self.activity.end_process()
    }
}
