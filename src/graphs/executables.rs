//! The instantiated graphs. Each owns its labels, since the program may destroy the graph that it came from.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, Mutex};

use foldhash::HashMap;
use rtl_graphs::{CapturedRanges, Graph, Node, Order, Plan, Work};
use rtl_journal::record::{CapturedRange, NONE};
use rtl_select::CapturedMatches;

use super::capture::captures;
use super::chain::Chain;
use super::hip::{ExecutableHandle, GraphHandle, Hip, NodeHandle};
use super::lock;
use crate::recorder::Session;

type Shared = Arc<Mutex<Executable>>;

static EXECUTABLES: LazyLock<Mutex<HashMap<ExecutableHandle, Shared>>> = LazyLock::new(Mutex::default);
/// These two order nothing.
static NEXT_GRAPH_ID: AtomicU32 = AtomicU32::new(0);
static NEXT_RANGE_ID: AtomicU32 = AtomicU32::new(0);

#[derive(Default)]
pub struct Executable {
    pub id: u32,
    pub replays: u32,
    pub ranges: Arc<CapturedRanges>,
    /// What the selector made of `ranges` at the last replay.
    pub matches: CapturedMatches,
    /// Only [`Self::graph`] may use these two.
    graph: Graph,
    chain: Option<Chain>,
    order: Option<Order>,
    /// Made when a replay is first selected, and again after a change.
    plan: Option<Arc<Plan>>,
    /// The journal's id of the first of `ranges`, once they are declared.
    first_range_id: Option<u32>,
    /// Where each node is in `graph`. Filled when the program first names one.
    indices: HashMap<NodeHandle, usize>,
}

pub fn find(handle: ExecutableHandle) -> Option<Shared> {
    lock(&EXECUTABLES).get(&handle).cloned()
}

/// Runs `change` on an executable that is known.
pub fn change(handle: ExecutableHandle, change: impl FnOnce(&mut Executable)) {
    find(handle).inspect(|executable| change(&mut lock(executable)));
}

/// What a graph that the program is about to instantiate would give, if it is a captured chain. It is read now
/// because HIP's own work will drive its nodes out of the cache.
pub fn of_chain(hip: &Hip, graph: GraphHandle) -> Option<Executable> {
    let mut captures = captures();
    let (chain, ranges) = captures.labels.chain(hip, graph)?;
    Some(Executable { chain: Some(chain), ranges, ..Executable::default() })
}

pub fn instantiate(hip: &Hip, handle: ExecutableHandle, graph: GraphHandle, of_chain: Option<Executable>) {
    let executable = of_chain.unwrap_or_else(|| {
        let mut ranges = CapturedRanges::default();
        let graph = captures().labels.read_each_node(hip, graph, &mut ranges);
        Executable { graph, ranges: Arc::new(ranges), ..Executable::default() }
    });
    add(handle, Executable { order: hip.order(), ..executable });
}

pub fn add(handle: ExecutableHandle, executable: Executable) -> Shared {
    let shared = Arc::new(Mutex::new(Executable { id: NEXT_GRAPH_ID.fetch_add(1, Relaxed), ..executable }));
    lock(&EXECUTABLES).insert(handle, Arc::clone(&shared));
    shared
}

pub fn remove(handle: ExecutableHandle) {
    let _dropped_without_the_lock = lock(&EXECUTABLES).remove(&handle);
}

impl Executable {
    pub fn update(&mut self, hip: &Hip, graph: GraphHandle) {
        let (mut ranges, order) = (CapturedRanges::default(), self.order);
        let graph = captures().labels.read(hip, graph, &mut ranges);
        let is_paired = self.graph().update(graph, order);
        self.indices.clear();
        self.rearrange(ranges, is_paired);
    }

    pub fn set_child(&mut self, hip: &Hip, node: NodeHandle, child: GraphHandle) {
        let mut ranges = CapturedRanges::clone(&self.ranges);
        let child = Work::Child(Box::new(captures().labels.read(hip, child, &mut ranges)));
        let is_paired = self.node(node).is_some_and(|node| node.take_work(child));
        self.graph().drop_unused(&mut ranges);
        self.rearrange(ranges, is_paired);
    }

    /// The node keeps its place and its ranges.
    pub fn set_kernel(&mut self, node: NodeHandle, kernel: Work) {
        let Some(node) = self.node(node) else { return };
        if !matches!((&node.work, &kernel), (Work::Kernel(old), Work::Kernel(new)) if old == new) {
            node.work = kernel;
            self.plan = None;
        }
    }

    pub fn set_enabled(&mut self, node: NodeHandle, is_enabled: bool) {
        if let Some(node) = self.node(node).filter(|node| node.is_enabled != is_enabled) {
            node.is_enabled = is_enabled;
            self.plan = None;
        }
    }

    /// For a replay that is recorded: the plan, and the journal's id of its first range.
    pub fn prepare(&mut self, session: &Session) -> (Arc<Plan>, u32) {
        let first_range_id =
            *self.first_range_id.get_or_insert_with(|| declare(self.id, &self.ranges, session));
        let (ranges, order) = (Arc::clone(&self.ranges), self.order);
        let plan = self.plan.take().unwrap_or_else(|| Arc::new(Plan::new(self.graph(), ranges, order)));
        (Arc::clone(self.plan.insert(plan)), first_range_id)
    }

    /// A chain is spelt out only if it is selected or changed.
    fn graph(&mut self) -> &mut Graph {
        if let Some(chain) = self.chain.take() {
            self.graph = chain.into_graph(0);
        }
        &mut self.graph
    }

    fn node(&mut self, handle: NodeHandle) -> Option<&mut Node> {
        if self.indices.is_empty() {
            self.indices = self.graph().nodes.iter().map(|node| NodeHandle(node.handle)).zip(0..).collect();
        }
        let index = *self.indices.get(&handle)?;
        self.graph().nodes.get_mut(index)
    }

    fn rearrange(&mut self, ranges: CapturedRanges, is_paired: bool) {
        // Some programs capture the same step again before each replay.
        if *self.ranges != ranges {
            (self.ranges, self.matches, self.first_range_id) = (Arc::new(ranges), Default::default(), None);
        }
        self.order = self.order.filter(|_| is_paired);
        self.plan = None;
    }
}

fn declare(graph: u32, ranges: &CapturedRanges, session: &Session) -> u32 {
    let first = NEXT_RANGE_ID.fetch_add(ranges.count(), Relaxed);
    for (id, range) in (first..).zip(ranges.all()) {
        let parent = range.parent.map_or(NONE, |parent| first + parent);
        session.journal.declare(0, &CapturedRange { id, parent, graph, edition: first }, range.name);
    }
    first
}
