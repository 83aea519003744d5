//! The nodes that a capture was seen to add.
//!
//! A capture on one stream makes a chain of them. Two calls of HIP's confirm that, and its launches have said
//! what most nodes do, so instantiating such a graph takes next to no questions and copies nothing.

use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};
use rtl_graphs::{CapturedNode, Graph, Label, Node, NodeList, Signature, Work};

use super::hip::{GraphHandle, Hip, KernelCall, NodeHandle, Reader};
use super::shareable::Shareable;

#[derive(Clone, Default)]
pub struct CapturedNodes {
    /// A call that adds no node repeats the one before, so a node's first entry counts.
    nodes: Shareable<NodeList>,
    /// By number. Calls are dropped when the program may have given a node other parameters.
    sources: Vec<Source>,
    numbers: HashMap<Source, u32>,
    /// That of the last node, with its number.
    recent: Option<(Source, u32)>,
}

/// What many nodes have in common: the launch, if that says what it does, and the number of its call stack.
type Source = (Option<KernelCall>, u32);

impl CapturedNodes {
    pub fn labels(&self) -> HashMap<NodeHandle, Label> {
        let mut labels = HashMap::with_capacity(self.nodes.count());
        for CapturedNode { handle, range, source } in self.nodes.all() {
            labels
                .entry(NodeHandle(handle))
                .or_insert(Label { range, stack: self.sources[source as usize].1 });
        }
        labels
    }

    #[inline(always)]
    pub fn add(&mut self, handle: NodeHandle, label: Label, launched: Option<&KernelCall>) {
        let source = match &self.recent {
            Some(((call, stack), number)) if call.as_ref() == launched && *stack == label.stack => *number,
            _ => self.find_source(launched, label.stack),
        };
        self.nodes.change().push(CapturedNode { handle: handle.0, range: label.range, source });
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

    /// Gives each node the handle that `rename` has for it, or drops it.
    pub fn rename(&mut self, rename: impl Fn(NodeHandle) -> Option<NodeHandle>) {
        let renamed =
            |node: CapturedNode| Some(CapturedNode { handle: rename(NodeHandle(node.handle))?.0, ..node });
        *self.nodes.change() = self.nodes.all().filter_map(renamed).collect();
    }

    pub fn forget_launches(&mut self) {
        self.recent = None;
        std::mem::take(&mut self.numbers)
            .into_values()
            .for_each(|number| self.sources[number as usize].0 = None);
    }

    /// None unless `graph` is a chain of just these nodes.
    pub fn as_chain(&mut self, hip: &Hip, graph: GraphHandle) -> Option<Chain> {
        let nodes = self.nodes.share();
        hip.is_chain(graph, nodes.count(), nodes.all().map(|node| NodeHandle(node.handle))).then_some(())?;
        let mut reader = Reader::new(hip);
        let read = |&(launched, stack): &Source| (launched.map(|it| reader.signature(it)), stack);
        let sources = Vec::from_iter(self.sources.iter().map(read));
        let mut others = Vec::new();
        if sources.iter().any(|(signature, _)| signature.is_none()) {
            let unknown = nodes.all().filter(|node| sources[node.source as usize].0.is_none());
            others.extend(unknown.map(|node| reader.work(NodeHandle(node.handle))));
        }
        reader.children.is_empty().then_some(Chain { nodes, sources, others })
    }
}

/// All that its [`Graph`] would hold, in a fraction of the memory.
pub struct Chain {
    nodes: Arc<NodeList>,
    /// The signature and the stack of each [`Source`].
    sources: Vec<(Option<Signature>, u32)>,
    /// What the nodes without a signature do, in their order.
    others: Vec<Work>,
}

impl Chain {
    /// Its ranges have been appended to others at `offset`.
    pub fn into_graph(self, offset: u32) -> Graph {
        let (mut others, count) = (self.others.into_iter(), self.nodes.count());
        let nodes = self.nodes.all().zip(1..).map(|(node, next)| {
            let (signature, stack) = self.sources[node.source as usize];
            let work = signature.map(Work::Kernel).or_else(|| others.next()).unwrap_or(Work::Other);
            let label = if matches!(work, Work::Other) {
                Label::default()
            } else {
                Label { range: node.range, stack }.shifted(offset)
            };
            let successors = (next < count).then_some(next as u32).into_iter().collect();
            Node { handle: node.handle, work, label, is_enabled: true, successors }
        });
        let mut graph = Graph { nodes: Vec::with_capacity(count), roots: vec![0] };
        graph.nodes.extend(nodes);
        graph
    }
}
