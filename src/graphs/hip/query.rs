//! The questions that we ask HIP.
//!
//! Before ROCm 7 every call of HIP's replaces the thread's last error. So these are asked only next to a
//! call of the program's that replaces it too, and only about handles that are known to be valid.

use std::ffi::{CStr, c_char, c_int};
use std::mem::transmute_copy;
use std::ptr::{self, NonNull};
use std::sync::OnceLock;

use rtl_graphs::{KernelName, Order, Signature, Work};

use super::loaded::Object;
use super::{GraphHandle, NodeHandle, SUCCESS, Status, Stream};

/// With any of these, HIP may replay in another order than was tested.
const SCHEDULING_VARIABLES: [&str; 3] =
    ["DEBUG_HIP_GRAPH_SEGMENT_SCHEDULING", "DEBUG_HIP_FORCE_GRAPH_QUEUES", "DEBUG_CLR_GRAPH_PACKET_CAPTURE"];

/// `hipStreamCaptureStatusActive`.
const CAPTURING: c_int = 1;

/// `hipGraphNodeType`, from ROCm 5.3 on.
pub const KERNEL_NODE: c_int = 0;
pub const MEMCPY_NODE: c_int = 1;
pub const MEMSET_NODE: c_int = 2;
pub const CHILD_NODE: c_int = 4;
pub const FROM_SYMBOL_NODE: c_int = 12;
pub const TO_SYMBOL_NODE: c_int = 13;

/// `hipKernelNodeParams`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct KernelParameters {
    pub workgroup: [u32; 3],
    extra: usize,
    pub function: usize,
    pub grid: [u32; 3],
    arguments: usize,
    shared_bytes: u32,
}

type List<Owner> = unsafe extern "C" fn(Owner, *mut NodeHandle, &mut usize) -> Status;
type CaptureInfo = unsafe extern "C" fn(
    Stream,
    &mut c_int,
    &mut u64,
    &mut GraphHandle,
    &mut *const NodeHandle,
    &mut usize,
) -> Status;

pub struct Hip {
    version: unsafe extern "C" fn(&mut c_int) -> Status,
    /// Learnt when a capture begins, since that question too would replace the last error.
    release: OnceLock<c_int>,
    last_error: unsafe extern "C" fn() -> Status,
    capture_info: CaptureInfo,
    nodes: List<GraphHandle>,
    roots: List<GraphHandle>,
    successors: List<NodeHandle>,
    edges: unsafe extern "C" fn(GraphHandle, *mut NodeHandle, *mut NodeHandle, &mut usize) -> Status,
    node_type: unsafe extern "C" fn(NodeHandle, &mut c_int) -> Status,
    kernel_parameters: unsafe extern "C" fn(NodeHandle, &mut KernelParameters) -> Status,
    child_graph: unsafe extern "C" fn(NodeHandle, &mut GraphHandle) -> Status,
    name_of_stub: unsafe extern "C" fn(usize, Stream) -> *const c_char,
    name_of_function: unsafe extern "C" fn(usize) -> *const c_char,
}

impl Hip {
    pub(super) fn find(library: &Object) -> Result<Self, String> {
        /// # Safety
        /// `F` is the type of a pointer to that function.
        unsafe fn function<F>(library: &Object, name: &CStr) -> Result<F, String> {
            let address =
                library.address_of(name).ok_or_else(|| format!("it has no {}", name.to_string_lossy()))?;
            // SAFETY: the caller's promise.
            Ok(unsafe { transmute_copy(&address) })
        }
        // SAFETY: the fields have the types in `hip_runtime_api.h`.
        unsafe {
            Ok(Self {
                version: function(library, c"hipRuntimeGetVersion")?,
                release: OnceLock::new(),
                last_error: function(library, c"hipPeekAtLastError")?,
                capture_info: function(library, c"hipStreamGetCaptureInfo_v2")?,
                nodes: function(library, c"hipGraphGetNodes")?,
                roots: function(library, c"hipGraphGetRootNodes")?,
                successors: function(library, c"hipGraphNodeGetDependentNodes")?,
                edges: function(library, c"hipGraphGetEdges")?,
                node_type: function(library, c"hipGraphNodeGetType")?,
                kernel_parameters: function(library, c"hipGraphKernelNodeGetParams")?,
                child_graph: function(library, c"hipGraphChildGraphNodeGetGraph")?,
                name_of_stub: function(library, c"hipKernelNameRefByPtr")?,
                name_of_function: function(library, c"hipKernelNameRef")?,
            })
        }
    }

    pub fn order(&self) -> Option<Order> {
        let is_tuned = SCHEDULING_VARIABLES.iter().any(|name| std::env::var_os(name).is_some());
        Order::of_release(self.release()).filter(|_| !is_tuned)
    }

    /// The first call asks HIP, so make it when a capture has just begun.
    pub fn release(&self) -> c_int {
        *self.release.get_or_init(|| {
            let mut version = 0;
            // SAFETY: it only writes the number.
            unsafe { (self.version)(&mut version) };
            version
        })
    }

    /// Whether a question would wipe an error that the program has yet to read. Some captured launches
    /// succeed and leave an earlier error in place.
    #[inline]
    pub fn would_wipe_error(&self) -> bool {
        let keeps_errors = self.release.get().is_some_and(|&release| release >= 70_000_000);
        // SAFETY: it only reads the thread's last error.
        !keeps_errors && unsafe { (self.last_error)() } != SUCCESS
    }

    /// None unless `stream` is capturing.
    pub fn captured_graph(&self, stream: Stream) -> Option<GraphHandle> {
        self.capture(stream).map(|(graph, ..)| graph)
    }

    /// If `stream` is capturing, and its next node would follow just one: the graph, and that node.
    #[inline(always)]
    pub fn last_captured(&self, stream: Stream) -> Option<(GraphHandle, NodeHandle)> {
        let (graph, last, 1) = self.capture(stream)? else { return None };
        // SAFETY: HIP points to that many handles, which last until the stream is used again.
        Some((graph, unsafe { last.read() }))
    }

    /// The graph, the nodes that the stream's next one would follow, and their count.
    #[inline(always)]
    fn capture(&self, stream: Stream) -> Option<(GraphHandle, *const NodeHandle, usize)> {
        // These cannot capture, and the question could fail.
        if stream == Stream::NULL || stream == Stream::LEGACY {
            return None;
        }
        let (mut state, mut graph, mut last, mut count) = (0, GraphHandle::default(), ptr::null(), 0);
        // SAFETY: the program has just used the stream.
        let status =
            unsafe { (self.capture_info)(stream, &mut state, &mut 0, &mut graph, &mut last, &mut count) };
        (status == SUCCESS && state == CAPTURING).then_some((graph, last, count))
    }

    pub fn nodes(&self, graph: GraphHandle) -> Vec<NodeHandle> {
        let mut nodes = Vec::new();
        list(self.nodes, graph, &mut nodes);
        nodes
    }

    pub fn child_graph(&self, node: NodeHandle) -> Option<GraphHandle> {
        let mut child = GraphHandle::default();
        // SAFETY: callers pass a node of that type.
        (unsafe { (self.child_graph)(node, &mut child) } == SUCCESS).then_some(child)
    }

    pub(super) fn roots(&self, graph: GraphHandle, roots: &mut Vec<NodeHandle>) {
        list(self.roots, graph, roots);
    }

    pub(super) fn successors(&self, node: NodeHandle, successors: &mut Vec<NodeHandle>) {
        list(self.successors, node, successors);
    }

    /// Whether the graph is these `count` nodes, each after the one before, and nothing else.
    pub fn is_chain(
        &self,
        graph: GraphHandle,
        count: usize,
        nodes: impl Iterator<Item = NodeHandle>,
    ) -> bool {
        // Room for one edge more than a chain has.
        let (mut edges, mut roots) = (count, 0);
        let Some(mut ends) = Scratch::new(2 * edges) else { return false };
        let (from, to) = ends.handles().split_at_mut(edges);
        // SAFETY: both arrays have room for `edges`, and without an array HIP only counts.
        let has_shape = edges > 0
            && unsafe { (self.edges)(graph, from.as_mut_ptr(), to.as_mut_ptr(), &mut edges) } == SUCCESS
            && edges + 1 == count
            && unsafe { (self.roots)(graph, ptr::null_mut(), &mut roots) } == SUCCESS
            && roots == 1;
        has_shape
            && nodes
                .enumerate()
                .all(|(at, node)| (at == edges || from[at] == node) && (at == 0 || to[at - 1] == node))
    }

    /// One of the constants above, or another of HIP's.
    pub(super) fn node_type(&self, node: NodeHandle) -> c_int {
        let mut node_type = -1;
        // SAFETY: callers pass a node that HIP has just listed.
        unsafe { (self.node_type)(node, &mut node_type) };
        if self.release() < 50_300_000 { from_old_type(node_type) } else { node_type }
    }

    pub(super) fn kernel_parameters(&self, node: NodeHandle) -> KernelParameters {
        let mut parameters = KernelParameters::default();
        // SAFETY: callers pass a node of that type.
        unsafe { (self.kernel_parameters)(node, &mut parameters) };
        parameters
    }

    /// For parameters that HIP has just accepted.
    pub fn kernel(&self, parameters: KernelParameters) -> Work {
        let KernelParameters { function, workgroup, grid, .. } = parameters;
        Work::Kernel(Signature { name: self.name(function), workgroup, grid })
    }

    /// A node's function is the host's stub of a kernel, or else a `hipFunction_t`.
    pub(super) fn name(&self, function: usize) -> KernelName {
        // SAFETY: HIP accepted it as one of the two, and the first call only looks the address up.
        let name = unsafe {
            let of_stub = (self.name_of_stub)(function, Stream::NULL);
            let name = if of_stub.is_null() { (self.name_of_function)(function) } else { of_stub };
            if name.is_null() { c"" } else { CStr::from_ptr(name) }
        };
        KernelName::new(name.to_bytes())
    }
}

/// Memory from the program's allocator. HIP goes on to use its pages, so they are not touched for us alone.
struct Scratch(NonNull<[NodeHandle]>);

impl Scratch {
    fn new(handles: usize) -> Option<Self> {
        // SAFETY: the program is in a call of HIP's, which allocates too.
        let start = NonNull::new(unsafe { libc::calloc(handles, size_of::<NodeHandle>()) })?;
        Some(Self(NonNull::slice_from_raw_parts(start.cast(), handles)))
    }

    fn handles(&mut self) -> &mut [NodeHandle] {
        // SAFETY: the block is ours, and zeros are a valid handle.
        unsafe { self.0.as_mut() }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // SAFETY: it came from `calloc`.
        unsafe { libc::free(self.0.as_ptr().cast()) };
    }
}

/// ROCm 5.2 numbers the types from 1, and has three more for copies.
fn from_old_type(node_type: c_int) -> c_int {
    if (9..=11).contains(&node_type) { MEMCPY_NODE } else { node_type - 1 }
}

fn list<Owner: Copy>(ask: List<Owner>, owner: Owner, nodes: &mut Vec<NodeHandle>) {
    let mut count = 0;
    // SAFETY: without an array, it only counts.
    unsafe { ask(owner, ptr::null_mut(), &mut count) };
    nodes.resize(count, NodeHandle::default());
    // SAFETY: the array has room for `count`.
    if count > 0 && unsafe { ask(owner, nodes.as_mut_ptr(), &mut count) } != SUCCESS {
        count = 0;
    }
    nodes.truncate(count);
}
