//! The labels of the graphs that the program holds, kept beside HIP's own nodes until instantiation.

use std::sync::Arc;

use foldhash::HashMap;
use rtl_graphs::{CapturedRanges, Graph, Work};

use super::Gap;
use super::chain::{CapturedNodes, Chain};
use super::hip::{GraphHandle, Hip, NodeHandle, Reader};
use super::recent_map::RecentMap;
use super::shareable::Shareable;

#[derive(Default)]
pub struct Labels(RecentMap<GraphHandle, GraphLabels>);

#[derive(Default)]
pub struct GraphLabels {
    pub ranges: Shareable<CapturedRanges>,
    pub nodes: CapturedNodes,
    /// Ranges opened during its capture, so a kernel without a label may lack some.
    pub was_marked: bool,
    /// The labelled graphs that its nodes own, and that end with it.
    children: Vec<(NodeHandle, GraphHandle)>,
}

impl Labels {
    #[inline(always)]
    pub fn of(&mut self, graph: GraphHandle) -> &mut GraphLabels {
        self.0.of(graph)
    }

    /// HIP reuses handles, so the labels must go with the graph.
    pub fn forget_graph(&mut self, graph: GraphHandle) {
        let children = self.0.all().remove(&graph).map(|labels| labels.children).unwrap_or_default();
        children.into_iter().for_each(|(_, child)| self.forget_graph(child));
    }

    pub fn forget_node(&mut self, gone: NodeHandle) {
        let mut orphans = Vec::new();
        for labels in self.0.all().values_mut() {
            labels.nodes.rename(|node| (node != gone).then_some(node));
            orphans.extend(labels.children.extract_if(.., |(node, _)| *node == gone));
        }
        orphans.into_iter().for_each(|(_, child)| self.forget_graph(child));
    }

    /// The program changes a node. Finding its graph would take too long for one that changes them all.
    pub fn forget_launches(&mut self) {
        self.0.all().values_mut().for_each(|labels| labels.nodes.forget_launches());
    }

    /// HIP has made `copy` of `original`, whose nodes it lists in the same order.
    pub fn copy(&mut self, hip: &Hip, original: GraphHandle, copy: GraphHandle) {
        self.forget_graph(copy);
        let Some(from) = self.0.all().get(&original) else { return };
        let copies: HashMap<_, _> = hip.nodes(original).into_iter().zip(hip.nodes(copy)).collect();
        let (mut nodes, ranges) = (from.nodes.clone(), from.ranges.clone());
        nodes.rename(|node| copies.get(&node).copied());
        let (children, was_marked) = (from.children.clone(), from.was_marked);
        self.0.all().insert(copy, GraphLabels { ranges, nodes, was_marked, children: Vec::new() });
        for (node, child) in children {
            copies.get(&node).into_iter().for_each(|&node| self.embed(hip, copy, node, child));
        }
    }

    /// HIP has given `parent` a `node` with a copy of `child`.
    pub fn embed(&mut self, hip: &Hip, parent: GraphHandle, node: NodeHandle, child: GraphHandle) {
        if self.0.all().contains_key(&child)
            && let Some(copy) = hip.child_graph(node)
        {
            self.copy(hip, child, copy);
            self.of(parent).children.push((node, copy));
        }
    }

    /// The graph and its ranges, if it is a captured chain.
    pub fn chain(&mut self, hip: &Hip, handle: GraphHandle) -> Option<(Chain, Arc<CapturedRanges>)> {
        let labels = self.0.all().get_mut(&handle)?;
        Some((labels.nodes.as_chain(hip, handle)?, labels.ranges.share()))
    }

    /// Reads a graph from HIP, with its labels. Their ranges are added to `ranges`.
    pub fn read(&mut self, hip: &Hip, handle: GraphHandle, ranges: &mut CapturedRanges) -> Graph {
        match self.chain(hip, handle) {
            Some((chain, own)) => chain.into_graph(ranges.append(&own)),
            None => self.read_each_node(hip, handle, ranges),
        }
    }

    /// Like [`Self::read`], for a graph that is known to be no captured chain.
    pub fn read_each_node(&mut self, hip: &Hip, handle: GraphHandle, ranges: &mut CapturedRanges) -> Graph {
        let mut reader = Reader::new(hip);
        let mut graph = reader.graph(handle);
        if let Some(labels) = self.0.all().get(&handle) {
            apply(labels, ranges.append(&labels.ranges), &mut graph);
        }
        for node in &mut graph.nodes {
            if let Some(&child) = reader.children.get(&NodeHandle(node.handle)) {
                node.work = Work::Child(Box::new(self.read(hip, child, ranges)));
            }
        }
        graph
    }
}

fn apply(labels: &GraphLabels, offset: u32, graph: &mut Graph) {
    let by_node = labels.nodes.labels();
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
