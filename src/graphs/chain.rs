//! The nodes that a capture was seen to add.
//!
//! A capture on one stream makes a chain of them. Two calls of HIP's confirm that, and its launches have said
//! what most nodes do, so instantiating such a graph takes next to no questions and copies nothing.

use std::num::NonZeroU32;
use std::sync::Arc;

use foldhash::HashMap;
use rtl_graphs::{Graph, Label, Node, Signature, Work};

use super::hip::{GraphHandle, Hip, KernelCall, NodeHandle, Reader};

#[derive(Clone, Default)]
pub struct CapturedNodes {
    /// The nodes are these and then the `newer`. A call that adds no node repeats the one before, so a node's
    /// first entry counts.
    shared: Arc<Vec<CapturedNode>>,
    newer: Vec<CapturedNode>,
    /// By number. Calls are dropped when the program may have given a node other parameters.
    sources: Vec<Source>,
    numbers: HashMap<Source, u32>,
    /// That of the last node, with its number.
    recent: Option<(Source, u32)>,
}

/// What many nodes have in common: the launch, if that says what it does, and the number of its call stack.
type Source = (Option<KernelCall>, u32);

/// Kept small, since fresh pages are much of what following a capture costs.
#[derive(Clone, Copy)]
struct CapturedNode {
    handle: NodeHandle,
    /// Its range's index plus one.
    range: Option<NonZeroU32>,
    source: u32,
}

impl CapturedNode {
    fn label(self, stack: u32) -> Label {
        Label { range: self.range.map(|range| range.get() - 1), stack }
    }
}

impl CapturedNodes {
    pub fn labels(&self) -> impl DoubleEndedIterator<Item = (NodeHandle, Label)> {
        let nodes = self.shared.iter().chain(&self.newer);
        nodes.map(|node| (node.handle, node.label(self.sources[node.source as usize].1)))
    }

    #[inline(always)]
    pub fn add(&mut self, handle: NodeHandle, label: Label, launched: Option<&KernelCall>) {
        let source = match &self.recent {
            Some(((call, stack), number)) if call.as_ref() == launched && *stack == label.stack => *number,
            _ => self.find_source(launched, label.stack),
        };
        if self.newer.len() == self.newer.capacity() {
            // Pages cost nothing until they are used, but moving them interrupts the program's other threads.
            self.newer.reserve(15 * self.newer.len());
        }
        let range = label.range.map(|range| NonZeroU32::MIN.saturating_add(range));
        self.newer.push(CapturedNode { handle, range, source });
    }

    #[inline(never)]
    fn find_source(&mut self, launched: Option<&KernelCall>, stack: u32) -> u32 {
        let source = (launched.copied(), stack);
        let number = *self.numbers.entry(source).or_insert_with(|| {
            self.sources.push(source);
            self.sources.len() as u32 - 1
        });
        self.recent.insert((source, number)).1
    }

    /// All the nodes, in one list that a [`Chain`] can share.
    fn gather(&mut self) -> &mut Arc<Vec<CapturedNode>> {
        if self.shared.is_empty() {
            self.shared = Arc::new(std::mem::take(&mut self.newer));
        } else if !self.newer.is_empty() {
            Arc::make_mut(&mut self.shared).append(&mut self.newer);
        }
        &mut self.shared
    }

    /// Gives each node the handle that `rename` has for it, or drops it.
    pub fn rename(&mut self, rename: impl Fn(NodeHandle) -> Option<NodeHandle>) {
        Arc::make_mut(self.gather())
            .retain_mut(|node| rename(node.handle).map(|new| node.handle = new).is_some());
    }

    pub fn forget_launches(&mut self) {
        self.recent = None;
        std::mem::take(&mut self.numbers)
            .into_values()
            .for_each(|number| self.sources[number as usize].0 = None);
    }

    /// None unless `graph` is a chain of just these nodes.
    pub fn as_chain(&mut self, hip: &Hip, graph: GraphHandle) -> Option<Chain> {
        let nodes = Arc::clone(self.gather());
        hip.is_chain(graph, nodes.iter().map(|node| node.handle)).then_some(())?;
        let mut reader = Reader::new(hip);
        let read = |&(launched, stack): &Source| (launched.map(|it| reader.signature(it)), stack);
        let sources = Vec::from_iter(self.sources.iter().map(read));
        let unknown = nodes.iter().filter(|node| sources[node.source as usize].0.is_none());
        let others = unknown.map(|node| reader.work(node.handle)).collect();
        reader.children.is_empty().then_some(Chain { nodes, sources, others })
    }
}

/// All that its [`Graph`] would hold, in a fraction of the memory.
pub struct Chain {
    nodes: Arc<Vec<CapturedNode>>,
    /// The signature and the stack of each [`Source`].
    sources: Vec<(Option<Signature>, u32)>,
    /// What the nodes without a signature do, in their order.
    others: Vec<Work>,
}

impl Chain {
    /// Its ranges have been appended to others at `offset`.
    pub fn into_graph(self, offset: u32) -> Graph {
        let (mut others, count) = (self.others.into_iter(), self.nodes.len());
        let nodes = self.nodes.iter().zip(1..).map(|(node, next)| {
            let (signature, stack) = self.sources[node.source as usize];
            let work = signature.map(Work::Kernel).or_else(|| others.next()).unwrap_or(Work::Other);
            let label = if matches!(work, Work::Other) {
                Label::default()
            } else {
                node.label(stack).shifted(offset)
            };
            let successors = (next < count).then_some(next as u32).into_iter().collect();
            Node { handle: node.handle.0, work, label, is_enabled: true, successors }
        });
        Graph { nodes: nodes.collect(), roots: vec![0] }
    }
}
