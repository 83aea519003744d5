//! Logs what each process did in each step, so that the steps can be lined up across ranks.
//!
//! A step lasts from one opening of the step's region to the next, so that it holds what lies between them.

use std::collections::BTreeMap;

use anyhow::Result;
use foldhash::HashMap;
use rtl_store::{Id, Process, Range, Trace};

use super::instance::Instance;
use super::{NodeId, Tree, add, bare, span, text};

/// Bounds the log: all processes' steps times the regions, and all their collectives.
const MAX_ENTRIES: usize = 1 << 19;

/// What to log. The nodes are those of an earlier pass over the same trace, which numbers them alike.
pub struct StepPlan {
    /// None if the program has no ranges to go by.
    pub step: Option<NodeId>,
    /// The step's region among them, and none around it. A parent comes before its children.
    pub regions: Vec<NodeId>,
    pub processes: Vec<Id>,
}

#[derive(Default)]
pub struct ProcessSteps {
    pub steps: Vec<Step>,
    pub collectives: Vec<CollectiveRun>,
    /// It had more steps or collectives than are logged.
    pub is_cut: bool,
}

pub struct Step {
    range_id: Id,
    pub name_id: Id,
    /// The last number in its name.
    pub number: Option<i64>,
    pub start_ns: i64,
    pub end_ns: i64,
    /// For each of the plan's regions; and last, for the time in none of them.
    pub parts: Box<[Part]>,
}

/// A step's time in one region, without the logged regions inside it.
#[derive(Clone, Copy, Default)]
pub struct Part {
    /// Host time in which the process kept no GPU busy: all of it, if it has no GPU work.
    pub host_ns: i64,
    /// Of the kernels and copies launched, collectives excepted.
    pub gpu_ns: i64,
    /// When the region last closed; None if the step lacks it.
    pub end_ns: Option<i64>,
}

#[derive(Clone, Copy)]
pub struct CollectiveRun {
    /// The place of the step that launched it; None before the first.
    pub step: Option<u32>,
    pub function: u32,
    pub launch_ns: i64,
    pub duration_ns: i64,
}

pub struct StepLog<'p> {
    plan: &'p StepPlan,
    /// For each logged region, its place in a step's parts.
    places: HashMap<NodeId, usize>,
    /// The process being read, if it is one of the plan's, and whether it has GPU work.
    current: Option<(ProcessSteps, bool)>,
    /// How long the GPU had been busy when the newest step began.
    busy_before_ns: i64,
    pub processes: BTreeMap<Id, ProcessSteps>,
}

impl<'p> StepLog<'p> {
    pub fn new(plan: &'p StepPlan) -> Self {
        let places = plan.regions.iter().enumerate().map(|(at, &node)| (node, at));
        Self { plan, places: places.collect(), current: None, busy_before_ns: 0, processes: BTreeMap::new() }
    }

    pub fn begin_process(&mut self, process: &Process) {
        let is_wanted = self.plan.processes.contains(&process.id);
        self.current = is_wanted.then(|| (ProcessSteps::default(), process.recorded > 0));
    }

    pub fn open(&mut self, trace: &Trace, instance: &Instance) -> Result<()> {
        let Some((log, _)) = self.current.as_mut().filter(|_| self.plan.step == Some(instance.node)) else {
            return Ok(());
        };
        let Range { id: range_id, name_id, start_ns, .. } = instance.range;
        let parts = self.plan.regions.len() + 1;
        let busy_ns = span(
            std::mem::replace(&mut self.busy_before_ns, instance.busy_before_ns),
            instance.busy_before_ns,
        );
        if let Some(last) = log.steps.last_mut().filter(|_| !log.is_cut) {
            last.end_ns = start_ns;
            add(&mut last.parts[parts - 1].host_ns, span(busy_ns, span(last.start_ns, start_ns)));
            last.parts[parts - 1].end_ns = Some(start_ns);
        }
        log.is_cut |= (log.steps.len() + 1) * parts * self.plan.processes.len() > MAX_ENTRIES;
        if !log.is_cut {
            let number = last_number(bare(&text(trace, name_id)?));
            let parts = vec![Part::default(); parts].into();
            log.steps.push(Step { range_id, name_id, number, start_ns, end_ns: instance.end_ns, parts });
        }
        Ok(())
    }

    pub fn close(&mut self, instance: &Instance, tree: &Tree) {
        let Some(((log, has_gpu), &place)) = self.current.as_mut().zip(self.places.get(&instance.node))
        else {
            return;
        };
        let begun = log.steps.partition_point(|step| step.range_id <= instance.range.id);
        let Some(step) = begun.checked_sub(1).map(|at| &mut log.steps[at]) else { return };
        if log.is_cut && instance.range.start_ns >= step.end_ns {
            return;
        }
        let totals = &instance.totals;
        let host_ns = if *has_gpu { totals.gpu_idle_ns } else { totals.host_ns };
        let gpu_ns = span(totals.communication_ns, totals.gpu_ns);
        let around = self.places.get(&tree.nodes[instance.node].parent).map_or(self.places.len(), |&at| at);
        for (at, sign) in [(place, 1), (around, -1)] {
            add(&mut step.parts[at].host_ns, sign * host_ns);
            add(&mut step.parts[at].gpu_ns, sign * gpu_ns);
        }
        step.parts[place].end_ns = Some(instance.end_ns);
        step.end_ns = step.end_ns.max(instance.end_ns);
    }

    pub fn collective(&mut self, function: usize, launch_ns: i64, duration_ns: i64) {
        let Some((log, _)) = self.current.as_mut().filter(|(log, _)| !log.is_cut) else { return };
        if (log.collectives.len() + 1) * self.plan.processes.len() > MAX_ENTRIES {
            log.is_cut = true;
            return drop(log.steps.pop());
        }
        let step = log.steps.len().checked_sub(1).map(|at| at as u32);
        log.collectives.push(CollectiveRun { step, function: function as u32, launch_ns, duration_ns });
    }

    pub fn end_process(&mut self, id: Id) {
        let Some((mut log, _)) = self.current.take() else { return };
        // On several threads, the regions inside one can take longer than it does.
        for part in log.steps.iter_mut().flat_map(|step| &mut step.parts) {
            (part.host_ns, part.gpu_ns) = (part.host_ns.max(0), part.gpu_ns.max(0));
        }
        self.processes.insert(id, log);
    }
}

fn last_number(name: &str) -> Option<i64> {
    name.rsplit(|it: char| !it.is_ascii_digit()).find(|digits| !digits.is_empty())?.parse().ok()
}
