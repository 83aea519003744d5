//! A graph with its children expanded, as one list in the order of replay.

use crate::graph::{Blit, Graph, Signature, Work};
use crate::label::Label;
use crate::order::{self, Order, Walk};

#[derive(Default)]
pub(crate) struct Step {
    /// At most one of these two is set.
    pub kernel: Option<Signature>,
    pub blit: Option<Blit>,
    pub label: Label,
    /// The earlier steps that it depends on.
    pub after: Vec<usize>,
}

/// Without an `order`, the list only respects the dependencies.
pub(crate) fn list(graph: &Graph, order: Option<Order>) -> Vec<Step> {
    let any_order: Walk = order::breadth_first;
    let (walk, nested_walk) = order.map_or((any_order, any_order), |order| order.walks(graph));
    let mut steps = Vec::new();
    expand(graph, walk, nested_walk, &[], &mut steps);
    steps
}

/// Whether the dependencies allow no other order.
pub(crate) fn are_a_chain(steps: &[Step]) -> bool {
    steps.iter().enumerate().skip(1).all(|(index, step)| step.after.contains(&(index - 1)))
}

/// Appends the steps of a graph that starts after the steps `entry`. Returns those that it ends with.
fn expand(
    graph: &Graph,
    walk: Walk,
    nested_walk: Walk,
    entry: &[usize],
    steps: &mut Vec<Step>,
) -> Vec<usize> {
    let mut predecessors = vec![Vec::new(); graph.nodes.len()];
    graph.roots.iter().for_each(|&root| predecessors[root as usize].extend(entry));
    let mut exits = if graph.nodes.is_empty() { entry.to_vec() } else { Vec::new() };
    for index in walk(graph) {
        let node = &graph.nodes[index as usize];
        let after = std::mem::take(&mut predecessors[index as usize]);
        let mut step = Step { label: node.label, after, ..Step::default() };
        match &node.work {
            Work::Kernel(signature) if node.is_enabled => step.kernel = Some(*signature),
            Work::Blit(blit) if node.is_enabled => step.blit = Some(*blit),
            Work::Child(child) => step.after = expand(child, nested_walk, nested_walk, &step.after, steps),
            _ => {}
        }
        node.successors.iter().for_each(|&next| predecessors[next as usize].push(steps.len()));
        exits.extend(node.successors.is_empty().then_some(steps.len()));
        steps.push(step);
    }
    exits
}
