//! Gathers the span of each captured range in each replay of a graph.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use anyhow::Result;
use rtl_store::{CapturedRange, GraphNode, Id, Kernel};

use super::gpu_ranges::{Record, Span, Spans, widen};
use crate::source::Source;

/// Added to a captured range's id, so that of two equal spans it is drawn inside the host's.
const AFTER_ALL_RANGES: Id = 1 << 62;

pub struct Replays<'a> {
    nodes: &'a BTreeMap<Id, GraphNode>,
    ranges: BTreeMap<Id, CapturedRange>,
    /// By thread. A thread launches all kernels of a replay before the next.
    running: BTreeMap<Id, Replay>,
    /// Of the replays that are over.
    pub records: Vec<Record>,
}

struct Replay {
    /// The graph, and the number of the replay.
    which: (Id, Option<u32>),
    process_id: Id,
    spans: Spans,
}

impl<'a> Replays<'a> {
    pub fn new(source: &'a Source) -> Result<Self> {
        let ranges =
            source.trace.all::<CapturedRange>()?.into_iter().map(|range| (range.id, range)).collect();
        Ok(Self { nodes: &source.graph_nodes, ranges, running: BTreeMap::new(), records: Vec::new() })
    }

    /// Kernels come process by process, in order of launch.
    pub fn add(&mut self, kernel: &Kernel, process_id: Id, gpu_id: Id, span: Span) {
        let node = kernel.node_id.and_then(|id| self.nodes.get(&id));
        let Some(&GraphNode { graph_id, captured_range_id: Some(range_id), .. }) = node else { return };
        let which = (graph_id, kernel.replay);
        if let Entry::Occupied(latest) = self.running.entry(kernel.thread_id)
            && latest.get().which != which
        {
            let over = latest.remove();
            self.end(over);
        }
        let replay =
            self.running.entry(kernel.thread_id).or_insert(Replay { which, process_id, spans: Spans::new() });
        widen(&mut replay.spans, (range_id, gpu_id), span);
    }

    pub fn end_all(&mut self) {
        std::mem::take(&mut self.running).into_values().for_each(|replay| self.end(replay));
    }

    /// Goes from the highest id down, which adds every child to its parent before the parent's turn.
    fn end(&mut self, Replay { process_id, mut spans, .. }: Replay) {
        while let Some(((id, gpu_id), span)) = spans.pop_last() {
            let Some(&CapturedRange { name_id, parent_id, .. }) = self.ranges.get(&id) else { continue };
            if let Some(parent_id) = parent_id.filter(|&parent_id| parent_id < id) {
                widen(&mut spans, (parent_id, gpu_id), span);
            }
            let range_id = id.saturating_add(AFTER_ALL_RANGES);
            self.records.push(Record { range_id, gpu_id, process_id, name_id, span });
        }
    }
}
