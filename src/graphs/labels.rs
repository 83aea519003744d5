//! The labels of the graphs that the program holds, kept beside HIP's own nodes until instantiation.

use foldhash::HashMap;
use rtl_graphs::{CapturedRanges, Graph, Label, Work};

use super::Gap;
use super::hip::{Contents, GraphHandle, Hip, NodeHandle};

#[derive(Default)]
pub struct Labels(HashMap<GraphHandle, GraphLabels>);

#[derive(Default)]
pub struct GraphLabels {
    pub ranges: CapturedRanges,
    /// A call that adds no node repeats the one before, so a node's first entry counts.
    pub nodes: Vec<(NodeHandle, Label)>,
    /// Ranges opened during its capture, so a kernel without a label may lack some.
    pub was_marked: bool,
    /// The labelled graphs that its nodes own, and that end with it.
    children: Vec<(NodeHandle, GraphHandle)>,
}

impl GraphLabels {
    fn by_node(&self) -> HashMap<NodeHandle, Label> {
        self.nodes.iter().rev().copied().collect()
    }
}

impl Labels {
    #[inline]
    pub fn of(&mut self, graph: GraphHandle) -> &mut GraphLabels {
        self.0.entry(graph).or_default()
    }

    /// HIP reuses handles, so the labels must go with the graph.
    pub fn forget_graph(&mut self, graph: GraphHandle) {
        let children = self.0.remove(&graph).map(|labels| labels.children).unwrap_or_default();
        children.into_iter().for_each(|(_, child)| self.forget_graph(child));
    }

    pub fn forget_node(&mut self, gone: NodeHandle) {
        let mut orphans = Vec::new();
        for labels in self.0.values_mut() {
            labels.nodes.retain(|(node, _)| *node != gone);
            orphans.extend(labels.children.extract_if(.., |(node, _)| *node == gone));
        }
        orphans.into_iter().for_each(|(_, child)| self.forget_graph(child));
    }

    /// HIP has made `copy` of `original`, whose nodes it lists in the same order.
    pub fn copy(&mut self, hip: &Hip, original: GraphHandle, copy: GraphHandle) {
        self.forget_graph(copy);
        let Some(from) = self.0.get(&original) else { return };
        let copies: HashMap<_, _> = hip.nodes(original).into_iter().zip(hip.nodes(copy)).collect();
        let nodes =
            from.nodes.iter().filter_map(|(node, label)| Some((*copies.get(node)?, *label))).collect();
        let children = from.children.clone();
        let (ranges, was_marked) = (from.ranges.clone(), from.was_marked);
        self.0.insert(copy, GraphLabels { ranges, nodes, was_marked, children: Vec::new() });
        for (node, child) in children {
            copies.get(&node).into_iter().for_each(|&node| self.embed(hip, copy, node, child));
        }
    }

    /// HIP has given `parent` a `node` with a copy of `child`.
    pub fn embed(&mut self, hip: &Hip, parent: GraphHandle, node: NodeHandle, child: GraphHandle) {
        if self.0.contains_key(&child)
            && let Some(copy) = hip.child_graph(node)
        {
            self.copy(hip, child, copy);
            self.of(parent).children.push((node, copy));
        }
    }

    /// Reads a graph from HIP, with its labels. Their ranges are added to `ranges`.
    pub fn read(&self, hip: &Hip, handle: GraphHandle, ranges: &mut CapturedRanges) -> Graph {
        let Contents { mut graph, children } = hip.read(handle);
        if let Some(labels) = self.0.get(&handle) {
            apply(labels, ranges.append(&labels.ranges), &mut graph);
        }
        for (index, child) in children {
            graph.nodes[index].work = Work::Child(Box::new(self.read(hip, child, ranges)));
        }
        graph
    }
}

fn apply(labels: &GraphLabels, offset: u32, graph: &mut Graph) {
    let handles = graph.nodes.iter().map(|node| NodeHandle(node.handle));
    // Usually each node was labelled once, in the order in which HIP lists them.
    if handles.eq(labels.nodes.iter().map(|(node, _)| *node)) {
        let with_work =
            graph.nodes.iter_mut().zip(&labels.nodes).filter(|(it, _)| !matches!(it.work, Work::Other));
        return with_work.for_each(|(node, (_, label))| node.label = label.shifted(offset));
    }
    let by_node = labels.by_node();
    for index in 0..graph.nodes.len() {
        let node = &graph.nodes[index];
        if matches!(node.work, Work::Other) {
            continue;
        }
        // A launch with a stop event may add two nodes, and only the event's was seen.
        let of_event = || {
            let mut after = node.successors.iter().map(|&next| &graph.nodes[next as usize]);
            after
                .find(|next| matches!(next.work, Work::Other))
                .and_then(|it| by_node.get(&NodeHandle(it.handle)))
        };
        match by_node.get(&NodeHandle(node.handle)).or_else(of_event) {
            Some(label) => graph.nodes[index].label = label.shifted(offset),
            None if labels.was_marked && matches!(node.work, Work::Kernel(_)) => Gap::UnseenLaunch.report(),
            None => {}
        }
    }
}
