//! The order in which each release of HIP writes the packets of a graph's nodes.
//!
//! Nothing here recurses along edges: a chain may be as long as the graph.

use crate::graph::{Graph, Work};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// By the length of the longest path to a node.
    Levels,
    /// Depth first, where a node waits for all its predecessors.
    DepthFirst,
    /// Unbranched runs of nodes, breadth first.
    Segments,
}

impl Order {
    /// By `hipRuntimeGetVersion`. Only for the releases that the tests run on, since it changes often.
    pub fn of_release(version: i32) -> Option<Self> {
        match version {
            50_221_153 => Some(Self::Levels),
            60_342_134 => Some(Self::DepthFirst),
            70_253_211 => Some(Self::Segments),
            _ => None,
        }
    }

    /// How to walk `graph`, and how to walk all graphs that are nested in it.
    pub(crate) fn walks(self, graph: &Graph) -> (Walk, Walk) {
        match self {
            Self::Levels => (by_levels, by_levels),
            Self::DepthFirst if is_one_path(graph) => (breadth_first, breadth_first),
            Self::Segments if !is_fragmented(graph) => (by_segments, by_segments),
            Self::DepthFirst | Self::Segments => (depth_first, depth_first),
        }
    }
}

/// Lists a graph's nodes, each after its predecessors.
pub(crate) type Walk = fn(&Graph) -> Vec<u32>;

impl Graph {
    fn successors(&self, node: u32) -> &[u32] {
        &self.nodes[node as usize].successors
    }

    fn predecessor_counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.nodes.len()];
        self.nodes.iter().flat_map(|node| &node.successors).for_each(|&next| counts[next as usize] += 1);
        counts
    }
}

pub(crate) fn breadth_first(graph: &Graph) -> Vec<u32> {
    when_ready(graph.roots.clone(), graph.predecessor_counts(), |node| graph.successors(node))
}

/// Kahn's algorithm: a node joins the queue when its last predecessor leaves it.
fn when_ready<'g>(mut queue: Vec<u32>, mut awaited: Vec<u32>, edges: impl Fn(u32) -> &'g [u32]) -> Vec<u32> {
    let mut front = 0;
    while let Some(&node) = queue.get(front) {
        front += 1;
        for &next in edges(node) {
            awaited[next as usize] -= 1;
            queue.extend((awaited[next as usize] == 0).then_some(next));
        }
    }
    queue
}

/// A node joins the queue when the first predecessor on the level above leaves it.
pub(crate) fn by_levels(graph: &Graph) -> Vec<u32> {
    let mut levels = vec![0; graph.nodes.len()];
    for node in breadth_first(graph) {
        for &next in graph.successors(node) {
            levels[next as usize] = levels[next as usize].max(levels[node as usize] + 1);
        }
    }
    let (mut queue, mut front) = (graph.roots.clone(), 0);
    let mut is_queued = vec![false; graph.nodes.len()];
    while let Some(&node) = queue.get(front) {
        front += 1;
        for &next in graph.successors(node) {
            if levels[next as usize] == levels[node as usize] + 1 && !is_queued[next as usize] {
                is_queued[next as usize] = true;
                queue.push(next);
            }
        }
    }
    queue
}

fn depth_first(graph: &Graph) -> Vec<u32> {
    let mut awaited = graph.predecessor_counts();
    descend(graph, |node| {
        let is_ready = awaited[node as usize] == 0;
        if is_ready {
            graph.successors(node).iter().for_each(|&next| awaited[next as usize] -= 1);
        }
        is_ready
    })
}

/// Follows edges depth first. A node that `enter` refuses is offered again by its next edge.
fn descend(graph: &Graph, mut enter: impl FnMut(u32) -> bool) -> Vec<u32> {
    let mut is_entered = vec![false; graph.nodes.len()];
    let (mut entered, mut offers) = (Vec::new(), Vec::from_iter(graph.roots.iter().rev()));
    while let Some(&node) = offers.pop() {
        if !is_entered[node as usize] && enter(node) {
            is_entered[node as usize] = true;
            entered.push(node);
            offers.extend(graph.successors(node).iter().rev());
        }
    }
    entered
}

/// Whether the first successors lead through all nodes.
fn is_one_path(graph: &Graph) -> bool {
    let path = std::iter::successors(graph.roots.first(), |&&node| graph.successors(node).first());
    path.take(graph.nodes.len()).count() == graph.nodes.len()
}

/// Cuts after forks, before joins and around child graphs, and numbers the pieces depth first.
fn segments(graph: &Graph) -> Vec<Vec<u32>> {
    let predecessors = graph.predecessor_counts();
    let is_child = |node: u32| matches!(graph.nodes[node as usize].work, Work::Child(_));
    let continues = |last: u32, node: u32| {
        graph.successors(last) == [node]
            && predecessors[node as usize] == 1
            && !is_child(last)
            && !is_child(node)
    };
    descend(graph, |_| true).chunk_by(|&last, &node| continues(last, node)).map(Vec::from).collect()
}

/// For such a graph HIP gives up segments.
fn is_fragmented(graph: &Graph) -> bool {
    let count = segments(graph).len();
    count >= 16 && graph.nodes.len() < 8 * count
}

fn by_segments(graph: &Graph) -> Vec<u32> {
    let segments = segments(graph);
    let mut segment_of = vec![0; graph.nodes.len()];
    for (number, segment) in (0..).zip(&segments) {
        segment.iter().for_each(|&node| segment_of[node as usize] = number);
    }
    let mut awaited = vec![0; segments.len()];
    let mut edges = Vec::new();
    for last in segments.iter().filter_map(|segment| segment.last()) {
        let mut next: Vec<u32> = graph.successors(*last).iter().map(|&it| segment_of[it as usize]).collect();
        next.sort_unstable();
        next.dedup();
        next.iter().for_each(|&segment| awaited[segment as usize] += 1);
        edges.push(next);
    }
    let roots = graph.roots.iter().map(|&root| segment_of[root as usize]).collect();
    let order = when_ready(roots, awaited, |segment| &edges[segment as usize]);
    order.into_iter().flat_map(|segment| &segments[segment as usize]).copied().collect()
}
