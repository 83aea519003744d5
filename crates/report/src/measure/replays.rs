//! Makes instances of what has no range on the host: a graph's captured ranges at each replay and, in a
//! trace without any ranges, the replays themselves.

use std::collections::BTreeMap;

use anyhow::Result;
use foldhash::HashMap;
use rtl_store::{CapturedRange, Graph, GraphNode, Id, Kernel, Range, Trace};

use super::catalog::Launch;
use super::instance::{Instance, RowsRead};
use super::tree::Place;
use super::{NodeId, Totals, Tree, span};

pub struct Replays<'t> {
    trace: &'t Trace,
    nodes: HashMap<Id, GraphNode>,
    ranges: HashMap<Id, CapturedRange>,
    /// Counts each process's graphs from 1. Empty if the trace has ranges.
    graph_numbers: HashMap<Id, usize>,
    /// By thread. A thread launches all kernels of a replay before the next.
    running: BTreeMap<Id, Replay>,
    /// The captured instances of the replays that are over.
    pub parts: Vec<Part>,
    /// The replays that are over, if they stand in for ranges. Each lasts from its first kernel to its last.
    pub wholes: Vec<Instance>,
}

/// One captured range in one replay.
pub struct Part {
    pub node: NodeId,
    /// None if it counts as a part of the range around it.
    pub place: Option<Place>,
    pub totals: Totals,
    parent: Option<Id>,
}

struct Replay {
    /// The graph, the number of the replay, and the region that launched it.
    which: (Id, Option<u32>, NodeId),
    /// By captured range.
    parts: BTreeMap<Id, Part>,
    whole: Option<Instance>,
}

impl<'t> Replays<'t> {
    pub fn new(trace: &'t Trace) -> Result<Self> {
        let nodes = trace.all::<GraphNode>()?.into_iter().map(|node| (node.id, node)).collect();
        let ranges: HashMap<_, _> = trace.all::<CapturedRange>()?.into_iter().map(|it| (it.id, it)).collect();
        let (mut graph_numbers, mut counts) = (HashMap::default(), HashMap::<Id, usize>::default());
        if ranges.is_empty() && trace.last_id::<Range>()? == 0 {
            for Graph { id, process_id } in trace.all()? {
                let count = counts.entry(process_id).or_default();
                *count += 1;
                graph_numbers.insert(id, *count);
            }
        }
        let (running, parts, wholes) = Default::default();
        Ok(Self { trace, nodes, ranges, graph_numbers, running, parts, wholes })
    }

    /// Books a kernel that the region `around` launched. Returns the region inside that one which owns it.
    #[inline]
    pub fn charge(
        &mut self,
        tree: &mut Tree,
        (kernel, launch): (&Kernel, Launch),
        around: NodeId,
        work: &Totals,
    ) -> Result<Option<NodeId>> {
        let Some(&node) = kernel.node_id.and_then(|id| self.nodes.get(&id)) else { return Ok(None) };
        let which = (node.graph_id, kernel.replay, around);
        if self.running.get(&kernel.thread_id).is_some_and(|replay| replay.which != which) {
            self.running.remove(&kernel.thread_id).into_iter().for_each(|over| self.end(over));
        }
        let new = || Replay { which, parts: BTreeMap::new(), whole: None };
        let replay = self.running.entry(kernel.thread_id).or_insert_with(new);
        let work = &Totals { cross_thread_kernels: 0, ..*work };
        if let Some(number) = self.graph_numbers.get(&node.graph_id) {
            let begin = || begin_whole(kernel, tree.child(Tree::ROOT, &format!("graph {number}")));
            let whole = replay.whole.get_or_insert_with(begin);
            extend_whole(whole, kernel, launch, work);
            return Ok(Some(whole.node));
        }
        let Some(innermost) = node.captured_range_id else { return Ok(None) };
        let parent = |range: &CapturedRange| range.parent_id.filter(|&parent| parent < range.id);
        let lineage = std::iter::successors(self.ranges.get(&innermost), |&it| self.ranges.get(&parent(it)?));
        let unplaced: Vec<_> = lineage.take_while(|range| !replay.parts.contains_key(&range.id)).collect();
        for range in unplaced.into_iter().rev() {
            let outer = parent(range).and_then(|id| replay.parts.get(&id)).map_or(around, |part| part.node);
            let place = tree.place(self.trace, outer, range.name_id)?;
            let (node, totals) = (place.map_or(outer, |it| it.node), one_replayed());
            replay.parts.insert(range.id, Part { node, place, totals, parent: parent(range) });
        }
        Ok(replay.parts.get_mut(&innermost).map(|part| {
            part.totals.absorb_work(work);
            part.node
        }))
    }

    pub fn end_process(&mut self) {
        std::mem::take(&mut self.running).into_values().for_each(|replay| self.end(replay));
    }

    /// Goes from the highest id down, which adds every child to its parent before the parent's turn.
    fn end(&mut self, Replay { mut parts, whole, .. }: Replay) {
        while let Some((_, part)) = parts.pop_last() {
            if let Some(parent) = part.parent.and_then(|id| parts.get_mut(&id)) {
                parent.totals.absorb_work(&part.totals);
            }
            self.parts.push(part);
        }
        let Some(mut whole) = whole else { return };
        let (node, totals) = (whole.node, whole.totals);
        self.parts.push(Part { node, place: Some(Place { node, variant: None }), totals, parent: None });
        if whole.range.start_ns <= whole.end_ns {
            // Slow instances are judged by this figure.
            whole.totals.host_ns = span(whole.range.start_ns, whole.end_ns);
            whole.totals.gpu_idle_ns = span(totals.gpu_ns, whole.totals.host_ns);
            self.wholes.push(whole);
        }
    }
}

fn one_replayed() -> Totals {
    Totals { count: 1, replayed: 1, ..Totals::default() }
}

/// Its id is no range's, and differs from every other replay's.
fn begin_whole(first: &Kernel, node: NodeId) -> Instance {
    let range = Range {
        id: first.id.saturating_neg(),
        thread_id: first.thread_id,
        start_ns: i64::MAX,
        ..Range::default()
    };
    let before = RowsRead { kernel: first.id.saturating_sub(1), ..RowsRead::default() };
    Instance {
        range,
        node,
        replay: Some(first.replay.unwrap_or(0)),
        end_ns: i64::MIN,
        totals: one_replayed(),
        opened_after: before,
        closed_after: before,
        ..Instance::default()
    }
}

fn extend_whole(whole: &mut Instance, kernel: &Kernel, launch: Launch, work: &Totals) {
    if let Some((start_ns, end_ns)) = kernel.start_ns.zip(kernel.end_ns) {
        whole.range.start_ns = whole.range.start_ns.min(start_ns);
        whole.end_ns = whole.end_ns.max(end_ns);
    }
    whole.closed_after.kernel = kernel.id;
    whole.totals.absorb_work(work);
    whole.work.note_kernel(whole.node, launch);
}
