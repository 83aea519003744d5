//! A graph as HIP describes it, and the changes that a program can make after instantiation.

use std::hash::BuildHasher;
use std::num::NonZeroU64;

use foldhash::fast::FixedState;
use smallvec::SmallVec;

use crate::label::{CapturedRanges, Label};
use crate::order::{self, Order};

#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// As `hipGraphGetNodes` lists them.
    pub nodes: Vec<Node>,
    /// Indices of nodes, as `hipGraphGetRootNodes` lists them.
    pub roots: Vec<u32>,
}

#[derive(Clone, Debug)]
pub struct Node {
    /// The `hipGraphNode_t` by which the program names it.
    pub handle: usize,
    pub work: Work,
    pub label: Label,
    pub is_enabled: bool,
    /// Indices of nodes, as `hipGraphNodeGetDependentNodes` lists them.
    pub successors: SmallVec<[u32; 4]>,
}

#[derive(Clone, Debug)]
pub enum Work {
    Kernel(Signature),
    /// A memset or a copy, which HIP may carry out with any number of its own kernels.
    Blit(Blit),
    Child(Box<Graph>),
    /// It launches no kernel: a host function, an event, an allocation.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blit {
    Fill,
    Copy,
}

/// What both a node and its packet tell of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Signature {
    pub name: KernelName,
    pub workgroup: [u32; 3],
    /// In whole workgroups.
    pub grid: [u32; 3],
}

/// A hash of a [`Signature`].
pub type Fingerprint = NonZeroU64;

impl Signature {
    /// A packet's `grid` is in work-items.
    pub fn of_packet(name: KernelName, workgroup: [u32; 3], grid: [u32; 3]) -> Self {
        Self { name, workgroup, grid: [0, 1, 2].map(|axis| grid[axis] / workgroup[axis].max(1)) }
    }

    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::MIN | foldhash::quality::FixedState::default().hash_one(self)
    }
}

/// A hash of a kernel's mangled name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KernelName(u64);

impl KernelName {
    pub fn new(symbol: &[u8]) -> Self {
        Self(FixedState::default().hash_one(symbol.strip_suffix(b".kd").unwrap_or(symbol)))
    }
}

/// Whose kernel a packet launches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kernel {
    Program(KernelName),
    Blit(Blit),
    /// One that HIP runs for itself, as to prepare the device's heap.
    Runtime,
}

impl Kernel {
    pub fn from_symbol(symbol: &[u8]) -> Self {
        match symbol.strip_prefix(b"__amd_rocclr_") {
            None => Self::Program(KernelName::new(symbol)),
            Some(job) if job.starts_with(b"fill") => Self::Blit(Blit::Fill),
            Some(job) if job.starts_with(b"copy") => Self::Blit(Blit::Copy),
            Some(_) => Self::Runtime,
        }
    }
}

impl Graph {
    /// Takes the work and the labels of `new`, as `hipGraphExecUpdate` does. The edges and the handles
    /// stay. False if it is not known which node took whose place; any order is then possible.
    pub fn update(&mut self, new: Self, order: Option<Order>) -> bool {
        let by_position = || (0..new.nodes.len() as u32).map(|index| (index, index)).collect();
        let pairs: Vec<(u32, u32)> = match order {
            _ if self.nodes.len() != new.nodes.len() => return self.replace_unordered(new),
            Some(Order::Levels) => order::by_levels(self).into_iter().zip(order::by_levels(&new)).collect(),
            Some(Order::DepthFirst | Order::Segments) => by_position(),
            None if self.has_edges_of(&new) => by_position(),
            None => return self.replace_unordered(new),
        };
        let mut new_nodes = new.nodes;
        let mut is_known = true;
        for (old, new) in pairs {
            let (old, new) = (&mut self.nodes[old as usize], &mut new_nodes[new as usize]);
            old.label = new.label;
            is_known &= old.take_work(std::mem::replace(&mut new.work, Work::Other));
        }
        is_known
    }

    /// Drops from `ranges` those that no node is in.
    pub fn drop_unused(&mut self, ranges: &mut CapturedRanges) {
        let (mut labels, mut graphs) = (Vec::new(), vec![self]);
        while let Some(graph) = graphs.pop() {
            for Node { label, work, .. } in &mut graph.nodes {
                labels.push(label);
                if let Work::Child(child) = work {
                    graphs.push(child);
                }
            }
        }
        ranges.keep_used(labels);
    }

    fn has_edges_of(&self, other: &Self) -> bool {
        let mut pairs = self.nodes.iter().zip(&other.nodes);
        self.roots == other.roots && pairs.all(|(own, its)| own.successors == its.successors)
    }

    fn replace_unordered(&mut self, new: Self) -> bool {
        self.roots = (0..new.nodes.len() as u32).collect();
        self.nodes = new.nodes.into_iter().map(|node| Node { successors: SmallVec::new(), ..node }).collect();
        false
    }
}

impl Node {
    /// False as from [`Graph::update`].
    pub fn take_work(&mut self, new: Work) -> bool {
        match (&mut self.work, new) {
            // HIP pairs the nodes of children by their age, which no call tells.
            (Work::Child(old), Work::Child(new)) => old.update(*new, None),
            (old, new) => {
                *old = new;
                true
            }
        }
    }
}
