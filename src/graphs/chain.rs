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
    /// A call that adds no node repeats the one before, so a node's first entry counts.
    nodes: Arc<Vec<CapturedNode>>,
    /// Numbered from 1. Emptied when the program may have given a node other parameters.
    kernels: HashMap<KernelCall, NonZeroU32>,
    last_kernel: u32,
}

#[derive(Clone, Copy)]
pub struct CapturedNode {
    pub handle: NodeHandle,
    pub label: Label,
    kernel: Option<NonZeroU32>,
}

impl CapturedNodes {
    pub fn all(&self) -> &[CapturedNode] {
        &self.nodes
    }

    #[inline(always)]
    pub fn add(&mut self, handle: NodeHandle, label: Label, launched: Option<&KernelCall>) {
        let kernel = launched.map(|launched| match self.kernels.get(launched) {
            Some(&number) => number,
            None => self.add_kernel(launched),
        });
        let nodes = Arc::make_mut(&mut self.nodes);
        if nodes.len() == nodes.capacity() {
            // Pages cost nothing until they are used, but moving them interrupts the program's other threads.
            nodes.reserve(15 * nodes.len());
        }
        nodes.push(CapturedNode { handle, label, kernel });
    }

    fn add_kernel(&mut self, launched: &KernelCall) -> NonZeroU32 {
        let number = NonZeroU32::MIN.saturating_add(self.last_kernel);
        self.last_kernel = number.get();
        self.kernels.insert(*launched, number);
        number
    }

    /// Gives each node the handle that `rename` has for it, or drops it.
    pub fn rename(&mut self, rename: impl Fn(NodeHandle) -> Option<NodeHandle>) {
        Arc::make_mut(&mut self.nodes)
            .retain_mut(|node| rename(node.handle).map(|new| node.handle = new).is_some());
    }

    pub fn forget_launches(&mut self) {
        self.kernels = HashMap::default();
    }

    /// None unless `graph` is a chain of just these nodes.
    pub fn as_chain(&self, hip: &Hip, graph: GraphHandle) -> Option<Chain> {
        hip.is_chain(graph, self.nodes.iter().map(|node| node.handle)).then_some(())?;
        let mut reader = Reader::new(hip);
        let mut signatures = vec![None; self.last_kernel as usize + 1];
        for (&launched, number) in &self.kernels {
            signatures[number.get() as usize] = Some(reader.signature(launched));
        }
        let unknown = self.nodes.iter().filter(|node| node.signature(&signatures).is_none());
        let others = unknown.map(|node| reader.work(node.handle)).collect();
        reader.children.is_empty().then(|| Chain { nodes: Arc::clone(&self.nodes), signatures, others })
    }
}

impl CapturedNode {
    fn signature(&self, signatures: &[Option<Signature>]) -> Option<Signature> {
        signatures[self.kernel?.get() as usize]
    }
}

/// All that its [`Graph`] would hold, in a quarter of the memory.
pub struct Chain {
    nodes: Arc<Vec<CapturedNode>>,
    /// By the numbers of the kernels.
    signatures: Vec<Option<Signature>>,
    /// What the nodes without a signature do, in their order.
    others: Vec<Work>,
}

impl Chain {
    /// Its ranges have been appended to others at `offset`.
    pub fn into_graph(self, offset: u32) -> Graph {
        let (mut others, count) = (self.others.into_iter(), self.nodes.len());
        let nodes = self.nodes.iter().zip(1..).map(|(node, next)| {
            let work = node.signature(&self.signatures).map(Work::Kernel).or_else(|| others.next());
            let work = work.unwrap_or(Work::Other);
            let label =
                if matches!(work, Work::Other) { Label::default() } else { node.label.shifted(offset) };
            let successors = (next < count).then_some(next as u32).into_iter().collect();
            Node { handle: node.handle.0, work, label, is_enabled: true, successors }
        });
        Graph { nodes: nodes.collect(), roots: vec![0] }
    }
}
