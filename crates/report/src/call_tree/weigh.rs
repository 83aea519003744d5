//! Sums the GPU time, or the samples, of each stack in each region.

use anyhow::Result;
use foldhash::HashMap;
use rtl_store::replay::for_each;
use rtl_store::{CapturedRange, GraphNode, Id, Kernel, MemoryCopy, Range, Sample, Trace};

use super::{CallTreeOptions, Weight};
use crate::measure::{NodeId, Tree, span};

/// What a stack ends in.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Leaf {
    Kernel { shape_id: Id },
    Copy { kind_id: Id },
    Sample,
}

#[derive(Default)]
pub(super) struct Weights {
    pub regions: Tree,
    pub by_stack: HashMap<(NodeId, Option<Id>, Leaf), Weight>,
    /// The region of each range, by rising id.
    ranges: Vec<(Id, NodeId)>,
    /// The region of a graph's node, by the region of the graph's launch.
    captured: HashMap<(NodeId, Id), NodeId>,
}

impl Weights {
    pub fn of(trace: &Trace, options: CallTreeOptions) -> Result<Self> {
        let mut this = Self::default();
        this.regions.keep_numbers = options.keep_numbers;
        for_each(trace, |_, range: Range| {
            let parent = this.region(range.parent_id);
            let region = this.regions.place(trace, parent, range.name_id)?.map_or(parent, |place| place.node);
            this.ranges.push((range.id, region));
            Ok(())
        })?;
        if options.host {
            for_each(trace, |_, sample: Sample| {
                let time_ns = sample.interval_ns.max(0);
                let weight =
                    Weight { time_ns, count: 1, waiting_ns: if sample.is_waiting { time_ns } else { 0 } };
                this.add(this.region(sample.range_id), sample.stack_id, Leaf::Sample, weight);
                Ok(())
            })?;
            return Ok(this);
        }
        let on_gpu = |start: Option<i64>, end: Option<i64>| Weight {
            time_ns: start.zip(end).map_or(0, |(start, end)| span(start, end)),
            count: 1,
            waiting_ns: 0,
        };
        for_each(trace, |_, kernel: Kernel| {
            let (region, leaf) =
                (this.region_of_kernel(trace, &kernel)?, Leaf::Kernel { shape_id: kernel.shape_id });
            this.add(region, kernel.stack_id, leaf, on_gpu(kernel.start_ns, kernel.end_ns));
            Ok(())
        })?;
        for_each(trace, |_, copy: MemoryCopy| {
            let leaf = Leaf::Copy { kind_id: copy.kind_id };
            this.add(this.region(copy.range_id), copy.stack_id, leaf, on_gpu(copy.start_ns, copy.end_ns));
            Ok(())
        })?;
        Ok(this)
    }

    pub fn has_stacks(&self) -> bool {
        self.by_stack.keys().any(|(_, stack_id, _)| stack_id.is_some())
    }

    fn add(&mut self, region: NodeId, stack_id: Option<Id>, leaf: Leaf, weight: Weight) {
        self.by_stack.entry((region, stack_id, leaf)).or_default().add(weight);
    }

    fn region(&self, range_id: Option<Id>) -> NodeId {
        let at = range_id.and_then(|id| self.ranges.binary_search_by_key(&id, |range| range.0).ok());
        at.map_or(Tree::ROOT, |at| self.ranges[at].1)
    }

    /// A replayed kernel is inside its captured ranges too.
    fn region_of_kernel(&mut self, trace: &Trace, kernel: &Kernel) -> Result<NodeId> {
        let launched_in = self.region(kernel.range_id);
        let Some(node_id) = kernel.node_id else { return Ok(launched_in) };
        if let Some(&region) = self.captured.get(&(launched_in, node_id)) {
            return Ok(region);
        }
        let (mut names, mut next) =
            (Vec::new(), trace.get::<GraphNode>(node_id)?.and_then(|it| it.captured_range_id));
        while let Some(range) = next.map(|id| trace.get::<CapturedRange>(id)).transpose()?.flatten() {
            names.push(range.name_id);
            next = range.parent_id.filter(|&parent| parent < range.id);
        }
        let mut region = launched_in;
        for &name_id in names.iter().rev() {
            region = self.regions.place(trace, region, name_id)?.map_or(region, |place| place.node);
        }
        self.captured.insert((launched_in, node_id), region);
        Ok(region)
    }
}
