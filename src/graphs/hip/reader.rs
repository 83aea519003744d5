//! Reads a graph's nodes and edges from HIP.

use std::cell::LazyCell;
use std::hash::{Hash, Hasher};

use foldhash::HashMap;
use rtl_graphs::{Blit, Graph, KernelName, Label, Node, Signature, Work};

use super::query::{
    CHILD_NODE, FROM_SYMBOL_NODE, KERNEL_NODE, KernelParameters, MEMCPY_NODE, MEMSET_NODE, TO_SYMBOL_NODE,
};
use super::{GraphHandle, Hip, NodeHandle};

/// What a launch says of its kernel. Its node would say the same.
#[derive(Clone, Copy, Eq)]
pub struct KernelCall {
    pub function: usize,
    pub workgroup: [u32; 3],
    pub grid: [u32; 3],
}

// These two read the fields one by one. A wider read of what was just stored would stall each captured launch.
impl PartialEq for KernelCall {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.function == other.function
            && (0..3).all(|axis| {
                (self.workgroup[axis], self.grid[axis]) == (other.workgroup[axis], other.grid[axis])
            })
    }
}

impl Hash for KernelCall {
    #[inline(always)]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let [x, y, z] = self.grid.map(u64::from);
        hasher.write_u64(self.function as u64 ^ x << 32 ^ y << 16 ^ z << 48);
    }
}

pub struct Reader<'h> {
    hip: &'h Hip,
    /// By function.
    names: HashMap<usize, KernelName>,
    /// The nodes that were found to own a graph, with that graph. Their work is [`Work::Other`] so far.
    pub children: HashMap<NodeHandle, GraphHandle>,
}

impl<'h> Reader<'h> {
    pub fn new(hip: &'h Hip) -> Self {
        Self { hip, names: HashMap::default(), children: HashMap::default() }
    }

    /// Without labels. It takes four calls a node.
    pub fn graph(&mut self, graph: GraphHandle) -> Graph {
        let (hip, mut listed) = (self.hip, Vec::new());
        let handles = hip.nodes(graph);
        let index_of = LazyCell::new(|| HashMap::from_iter(handles.iter().copied().zip(0..)));
        // Mostly a node's successor is the next, and needs no map.
        let index_near = |next: usize, node: &NodeHandle| {
            if handles.get(next) == Some(node) { Some(next as u32) } else { index_of.get(node).copied() }
        };
        let nodes = Vec::from_iter(handles.iter().enumerate().map(|(index, &handle)| {
            hip.successors(handle, &mut listed);
            let successors = listed.iter().filter_map(|it| index_near(index + 1, it)).collect();
            Node {
                handle: handle.0,
                work: self.work(handle),
                label: Label::default(),
                is_enabled: true,
                successors,
            }
        }));
        if !nodes.is_empty() {
            hip.roots(graph, &mut listed);
        }
        Graph { nodes, roots: listed.iter().filter_map(|it| index_near(0, it)).collect() }
    }

    pub fn work(&mut self, node: NodeHandle) -> Work {
        match self.hip.node_type(node) {
            KERNEL_NODE => {
                let KernelParameters { function, workgroup, grid, .. } = self.hip.kernel_parameters(node);
                Work::Kernel(self.signature(KernelCall { function, workgroup, grid }))
            }
            MEMCPY_NODE | FROM_SYMBOL_NODE | TO_SYMBOL_NODE => Work::Blit(Blit::Copy),
            MEMSET_NODE => Work::Blit(Blit::Fill),
            CHILD_NODE => {
                self.children.extend(self.hip.child_graph(node).map(|child| (node, child)));
                Work::Other
            }
            _ => Work::Other,
        }
    }

    pub fn signature(&mut self, KernelCall { function, workgroup, grid }: KernelCall) -> Signature {
        let name = *self.names.entry(function).or_insert_with(|| self.hip.name(function));
        Signature { name, workgroup, grid }
    }
}
