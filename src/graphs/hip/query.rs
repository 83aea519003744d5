//! The questions that we ask HIP.
//!
//! Before ROCm 7 every call of HIP's replaces the thread's last error. So these are asked only after a
//! call of the program's that succeeded, and only about handles that it has just proved valid.

use std::cell::LazyCell;
use std::ffi::{CStr, c_char, c_int};
use std::mem::transmute_copy;
use std::ptr;
use std::sync::OnceLock;

use foldhash::HashMap;
use rtl_graphs::{Blit, Graph, KernelName, Label, Node, Order, Signature, Work};

use super::loaded::Object;
use super::{GraphHandle, NodeHandle, SUCCESS, Status, Stream};

/// With any of these, HIP may replay in another order than was tested.
const SCHEDULING_VARIABLES: [&str; 3] =
    ["DEBUG_HIP_GRAPH_SEGMENT_SCHEDULING", "DEBUG_HIP_FORCE_GRAPH_QUEUES", "DEBUG_CLR_GRAPH_PACKET_CAPTURE"];

/// `hipStreamCaptureStatusActive`.
const CAPTURING: c_int = 1;

/// `hipGraphNodeType`, from ROCm 5.3 on.
pub const KERNEL_NODE: c_int = 0;
const MEMCPY_NODE: c_int = 1;
const MEMSET_NODE: c_int = 2;
pub const CHILD_NODE: c_int = 4;
const FROM_SYMBOL_NODE: c_int = 12;
const TO_SYMBOL_NODE: c_int = 13;

/// `hipKernelNodeParams`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct KernelParameters {
    workgroup: [u32; 3],
    extra: usize,
    function: usize,
    grid: [u32; 3],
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
    node_type: unsafe extern "C" fn(NodeHandle, &mut c_int) -> Status,
    kernel_parameters: unsafe extern "C" fn(NodeHandle, &mut KernelParameters) -> Status,
    child_graph: unsafe extern "C" fn(NodeHandle, &mut GraphHandle) -> Status,
    name_of_stub: unsafe extern "C" fn(usize, Stream) -> *const c_char,
    name_of_function: unsafe extern "C" fn(usize) -> *const c_char,
}

/// A graph without labels. Its children are yet to be read; each is listed with the index of its node.
pub struct Contents {
    pub graph: Graph,
    pub children: Vec<(usize, GraphHandle)>,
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
        Order::of_release(self.version()).filter(|_| !is_tuned)
    }

    /// Call it when a capture has just begun.
    pub fn learn_release(&self) {
        self.release.get_or_init(|| self.version());
    }

    /// Whether a question would wipe an error that the program has yet to read. Some captured launches
    /// succeed and leave an earlier error in place.
    #[inline]
    pub fn would_wipe_error(&self) -> bool {
        let keeps_errors = self.release.get().is_some_and(|&release| release >= 70_000_000);
        // SAFETY: it only reads the thread's last error.
        !keeps_errors && unsafe { (self.last_error)() } != SUCCESS
    }

    /// If `stream` is capturing: the graph, and the node that its next one would follow, if that is just one.
    #[inline]
    pub fn capture(&self, stream: Stream) -> Option<(GraphHandle, Option<NodeHandle>)> {
        // These cannot capture, and the question could fail.
        if stream == Stream::NULL || stream == Stream::LEGACY {
            return None;
        }
        let (mut state, mut graph, mut last, mut count) = (0, GraphHandle::default(), ptr::null(), 0);
        // SAFETY: the program has just used the stream.
        let status =
            unsafe { (self.capture_info)(stream, &mut state, &mut 0, &mut graph, &mut last, &mut count) };
        // SAFETY: HIP points to `count` handles, which last until the stream is used again.
        (status == SUCCESS && state == CAPTURING)
            .then(|| (graph, (count == 1).then(|| unsafe { last.read() })))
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

    pub fn read(&self, graph: GraphHandle) -> Contents {
        let handles = self.nodes(graph);
        let index_of = LazyCell::new(|| HashMap::from_iter(handles.iter().copied().zip(0..)));
        // A capture on one stream makes a chain, in which each node's successor is the next, and needs no map.
        let index_near = |next: usize, node: &NodeHandle| {
            if handles.get(next) == Some(node) { Some(next as u32) } else { index_of.get(node).copied() }
        };
        let mut listed = Vec::new();
        let has_old_types = self.version() < 50_300_000;
        let (mut nodes, mut children) = (Vec::with_capacity(handles.len()), Vec::new());
        let mut names = HashMap::default();
        for &handle in &handles {
            let (mut node_type, mut parameters) = (-1, KernelParameters::default());
            // SAFETY: HIP has just listed the node.
            unsafe { (self.node_type)(handle, &mut node_type) };
            let work = match if has_old_types { from_old_type(node_type) } else { node_type } {
                KERNEL_NODE => {
                    // SAFETY: as above, and it is a kernel's.
                    unsafe { (self.kernel_parameters)(handle, &mut parameters) };
                    let name =
                        names.entry(parameters.function).or_insert_with(|| self.name(parameters.function));
                    parameters.work(*name)
                }
                MEMCPY_NODE | FROM_SYMBOL_NODE | TO_SYMBOL_NODE => Work::Blit(Blit::Copy),
                MEMSET_NODE => Work::Blit(Blit::Fill),
                CHILD_NODE => {
                    children.extend(self.child_graph(handle).map(|child| (nodes.len(), child)));
                    Work::Other
                }
                _ => Work::Other,
            };
            list(self.successors, handle, &mut listed);
            let successors = listed.iter().filter_map(|it| index_near(nodes.len() + 1, it)).collect();
            nodes.push(Node {
                handle: handle.0,
                work,
                label: Label::default(),
                is_enabled: true,
                successors,
            });
        }
        if !nodes.is_empty() {
            list(self.roots, graph, &mut listed);
        }
        let roots = listed.iter().filter_map(|it| index_near(0, it)).collect();
        Contents { graph: Graph { nodes, roots }, children }
    }

    /// For parameters that HIP has just accepted.
    pub fn kernel(&self, parameters: KernelParameters) -> Work {
        parameters.work(self.name(parameters.function))
    }

    /// A node's function is the host's stub of a kernel, or else a `hipFunction_t`.
    fn name(&self, function: usize) -> KernelName {
        // SAFETY: HIP accepted it as one of the two, and the first call only looks the address up.
        let name = unsafe {
            let of_stub = (self.name_of_stub)(function, Stream::NULL);
            let name = if of_stub.is_null() { (self.name_of_function)(function) } else { of_stub };
            if name.is_null() { c"" } else { CStr::from_ptr(name) }
        };
        KernelName::new(name.to_bytes())
    }

    fn version(&self) -> c_int {
        let mut version = 0;
        // SAFETY: it only writes the number.
        unsafe { (self.version)(&mut version) };
        version
    }
}

impl KernelParameters {
    fn work(self, name: KernelName) -> Work {
        Work::Kernel(Signature { name, workgroup: self.workgroup, grid: self.grid })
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
