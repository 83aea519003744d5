//! The instantiated graphs. Each owns its labels, since the program may destroy the graph that it came from.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, Mutex};

use foldhash::HashMap;
use rtl_graphs::{CapturedRanges, Graph, Node, Order, Plan, Work};
use rtl_journal::record::{CapturedRange, NONE};
use rtl_select::CapturedMatches;

use super::capture::captures;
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
    graph: Graph,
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

pub fn instantiate(hip: &Hip, handle: ExecutableHandle, graph: GraphHandle) {
    let (graph, ranges) = read(hip, graph);
    add(handle, Executable { graph, ranges: Arc::new(ranges), order: hip.order(), ..Executable::default() });
}

pub fn add(handle: ExecutableHandle, executable: Executable) -> Shared {
    let shared = Arc::new(Mutex::new(Executable { id: NEXT_GRAPH_ID.fetch_add(1, Relaxed), ..executable }));
    lock(&EXECUTABLES).insert(handle, Arc::clone(&shared));
    shared
}

pub fn remove(handle: ExecutableHandle) {
    let _dropped_without_the_lock = lock(&EXECUTABLES).remove(&handle);
}

fn read(hip: &Hip, graph: GraphHandle) -> (Graph, CapturedRanges) {
    let mut ranges = CapturedRanges::default();
    (captures().labels.read(hip, graph, &mut ranges), ranges)
}

impl Executable {
    pub fn update(&mut self, hip: &Hip, graph: GraphHandle) {
        let (graph, ranges) = read(hip, graph);
        let is_paired = self.graph.update(graph, self.order);
        self.indices.clear();
        self.rearrange(ranges, is_paired);
    }

    pub fn set_child(&mut self, hip: &Hip, node: NodeHandle, child: GraphHandle) {
        let mut ranges = CapturedRanges::clone(&self.ranges);
        let child = Work::Child(Box::new(captures().labels.read(hip, child, &mut ranges)));
        let is_paired = self.node(node).is_some_and(|node| node.take_work(child));
        self.graph.drop_unused(&mut ranges);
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
        let plan = || Arc::new(Plan::new(&self.graph, Arc::clone(&self.ranges), self.order));
        (Arc::clone(self.plan.get_or_insert_with(plan)), first_range_id)
    }

    fn node(&mut self, handle: NodeHandle) -> Option<&mut Node> {
        if self.indices.is_empty() {
            self.indices.extend(self.graph.nodes.iter().map(|node| NodeHandle(node.handle)).zip(0..));
        }
        self.graph.nodes.get_mut(*self.indices.get(&handle)?)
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
    let first = NEXT_RANGE_ID.fetch_add(ranges.all().len() as u32, Relaxed);
    for (id, range) in (first..).zip(ranges.all()) {
        let parent = range.parent.map_or(NONE, |parent| first + parent);
        session.journal.declare(0, &CapturedRange { id, parent, graph, edition: first }, &range.name);
    }
    first
}
