//! The tree of regions: ranges grouped by their names and those of the ranges around them.

use anyhow::Result;
use foldhash::HashMap;
use rtl_store::{Id, Trace};

use super::Totals;
use super::catalog::UNKNOWN;
use super::histogram::Histogram;
use super::names::{bare, fold_numbers};
use super::series::Series;
use super::variants::{MAX_ALL_VARIANTS, Variants};

const MAX_DEPTH: usize = 64;
const MAX_CHILDREN: usize = 1000;
const MAX_NODES: usize = 10_000;
const MAX_NAME_BYTES: usize = 16 << 20;
const MAX_CACHED_NAMES: usize = 1 << 14;
/// Takes the ranges that a limit above leaves no node for.
const OTHERS: &str = "(other names)";

pub type NodeId = usize;

#[derive(Default)]
pub struct Node {
    pub name: String,
    /// The same for all nodes of one name.
    pub name_number: usize,
    pub parent: NodeId,
    /// 1 for an outermost region.
    pub depth: usize,
    pub totals: Totals,
    pub host: Histogram,
    /// The part of its collectives' time in which no compute ran beside them.
    pub exposed_ns: i64,
    pub variants: Variants,
    pub series: Series,
    /// The sum of how long after the range around it, or after its process, each instance began.
    pub delays_ns: f64,
    /// Some instance is on another thread than the range around it.
    pub is_cross_thread: bool,
    children: HashMap<String, NodeId>,
}

impl Node {
    pub fn mean_delay_ns(&self) -> i64 {
        (self.delays_ns / self.totals.count as f64) as i64
    }
}

pub struct Tree {
    /// A parent comes before its children. The first is the root, which stands for no range.
    pub nodes: Vec<Node>,
    pub keep_numbers: bool,
    name_numbers: HashMap<String, usize>,
    name_bytes: usize,
    variants_left: usize,
    placed: HashMap<(NodeId, Id), Place>,
}

/// Where a range belongs.
#[derive(Clone, Copy)]
pub struct Place {
    pub node: NodeId,
    /// In the node's `variants`.
    pub variant: Option<u16>,
}

impl Default for Tree {
    fn default() -> Self {
        let (name_numbers, placed) = Default::default();
        Self {
            nodes: vec![Node::default()],
            keep_numbers: false,
            name_numbers,
            name_bytes: 0,
            variants_left: MAX_ALL_VARIANTS,
            placed,
        }
    }
}

impl Tree {
    pub const ROOT: NodeId = 0;

    /// The node for a range inside `parent`. None if it is to count as a part of `parent`.
    #[inline]
    pub fn place(&mut self, trace: &Trace, parent: NodeId, name_id: Id) -> Result<Option<Place>> {
        match self.placed.get(&(parent, name_id)) {
            Some(&place) => Ok(Some(place)),
            None => self.place_anew(trace, parent, name_id),
        }
    }

    fn place_anew(&mut self, trace: &Trace, parent: NodeId, name_id: Id) -> Result<Option<Place>> {
        if self.nodes[parent].depth == MAX_DEPTH || self.nodes[parent].name == OTHERS {
            return Ok(None);
        }
        let place = self.place_name(parent, bare(trace.find_text(name_id)?.as_deref().unwrap_or(UNKNOWN)));
        if self.placed.len() == MAX_CACHED_NAMES {
            self.placed.clear();
        }
        self.placed.insert((parent, name_id), place);
        Ok(Some(place))
    }

    pub fn place_name(&mut self, parent: NodeId, name: &str) -> Place {
        let folded = if self.keep_numbers { name.into() } else { fold_numbers(name) };
        let node = self.child(parent, &folded);
        let Node { name: region, variants, .. } = &mut self.nodes[node];
        let is_variant = folded != name && *region == folded;
        Place { node, variant: is_variant.then(|| variants.place(name, &mut self.variants_left)).flatten() }
    }

    pub fn children(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        self.nodes[node].children.values().copied()
    }

    /// The sum of the regions directly inside `node`.
    pub fn inner(&self, node: NodeId) -> Totals {
        let mut inner = Totals::default();
        self.children(node).for_each(|child| inner.absorb(&self.nodes[child].totals));
        inner
    }

    /// What a region took and launched itself, outside the regions in it.
    pub fn own(&self, node: NodeId) -> Totals {
        self.nodes[node].totals.without(&self.inner(node))
    }

    /// The `limit` regions with the largest share of GPU time or of host time, in the tree's order.
    pub fn heaviest(&self, limit: usize) -> Vec<NodeId> {
        let most = |figure: fn(&Totals) -> i64| {
            self.nodes.iter().map(|it| figure(&it.totals)).fold(1, i64::max) as f64
        };
        let (most_gpu, most_host) = (most(|it| it.gpu_ns), most(|it| it.host_ns));
        let share = |it: &Totals| (it.gpu_ns as f64 / most_gpu).max(it.host_ns as f64 / most_host);
        let mut weights: Vec<f64> = self.nodes.iter().map(|node| share(&node.totals)).collect();
        // No region is shown without the one around it, though on several threads it can outweigh it.
        for (id, node) in self.nodes.iter().enumerate().rev() {
            weights[node.parent] = weights[node.parent].max(weights[id]);
        }
        let mut by_weight: Vec<NodeId> = (1..self.nodes.len()).collect();
        by_weight.sort_by(|&a, &b| weights[b].total_cmp(&weights[a]));
        by_weight.truncate(limit);
        by_weight.sort_unstable();
        self.in_order().into_iter().filter(|id| by_weight.binary_search(id).is_ok()).collect()
    }

    /// The region of exactly this name inside `parent`.
    pub fn child(&mut self, parent: NodeId, name: &str) -> NodeId {
        let Node { children, depth, .. } = &self.nodes[parent];
        if let Some(&node) = children.get(name) {
            return node;
        }
        let is_full = children.len() >= MAX_CHILDREN
            || self.nodes.len() > MAX_NODES
            || self.name_bytes > MAX_NAME_BYTES;
        if is_full && name != OTHERS {
            return self.child(parent, OTHERS);
        }
        let (node, depth, next_number) = (self.nodes.len(), depth + 1, self.name_numbers.len());
        let name_number = *self.name_numbers.entry(name.into()).or_insert(next_number);
        self.name_bytes += name.len();
        self.nodes[parent].children.insert(name.into(), node);
        self.nodes.push(Node { name: name.into(), name_number, parent, depth, ..Node::default() });
        node
    }

    /// `node`, its parent, and so on, without the root.
    pub fn lineage(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(node), |&node| Some(self.nodes[node].parent))
            .take_while(|&node| node != Self::ROOT)
    }

    /// The names from the outermost region down to `node`.
    pub fn path(&self, node: NodeId) -> Vec<String> {
        let mut path: Vec<_> = self.lineage(node).map(|node| self.nodes[node].name.clone()).collect();
        path.reverse();
        path
    }

    /// All regions, each before those inside it, and siblings by GPU time and then host time.
    pub fn in_order(&self) -> Vec<NodeId> {
        let (mut order, mut pending) = (Vec::new(), vec![Self::ROOT]);
        while let Some(node) = pending.pop() {
            order.extend((node != Self::ROOT).then_some(node));
            let mut children: Vec<NodeId> = self.children(node).collect();
            children.sort_by_key(|&child| {
                let totals = &self.nodes[child].totals;
                (totals.gpu_ns, totals.host_ns, std::cmp::Reverse(child))
            });
            pending.extend(children);
        }
        order
    }
}
