//! Follows a process through time, holding only the ranges that are open and the work that is in flight.

mod events;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use anyhow::Result;
use foldhash::HashMap;
use rtl_store::replay::Event;
use rtl_store::{Id, Process, Range, Trace};

use super::activity::Activity;
use super::gaps::HostSpan;
use super::instance::{Instance, RowsRead};
use super::outliers::Outliers;
use super::replays::Replays;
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
    /// Closed instances, kept for their memory.
    #[expect(clippy::vec_box)]
    spare: Vec<Box<Instance>>,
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
        Ok(Self {
            trace,
            wanted,
            activity,
            profile,
            outliers,
            replays,
            steps,
            process,
            read,
            spare: Vec::new(),
            state,
        })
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
            Event::Kernel(kernel) => self.kernel(&kernel)?,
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
        if place.is_some() && parent.is_some_and(|it| it.range.thread_id != range.thread_id) {
            self.profile.tree.nodes[node].is_cross_thread = true;
        }
        if place.is_some() && self.wanted.by_process {
            let since = parent.map_or(self.process.start_ns, |it| it.range.start_ns);
            self.profile.tree.nodes[node].delays_ns += span(since, range.start_ns) as f64;
        }
        let mut instance = self.spare.pop().unwrap_or_default();
        *instance = Instance {
            range,
            node,
            is_own_node: place.is_some(),
            variant: place.and_then(|place| place.variant),
            end_ns,
            busy_before_ns: self.activity.busy_until(range.start_ns)?,
            opened_after: self.read,
            ..Instance::default()
        };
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
        self.spare.push(instance);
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
