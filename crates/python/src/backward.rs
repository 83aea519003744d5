//! Runs each autograd node in the ranges of the modules whose forward call created it.
//!
//! PyTorch numbers the nodes of each thread as it makes them, and tells an observer both numbers when it
//! runs one. So the forward pass only notes the number at which each module is entered and left. No hook
//! is put on a tensor or a node, and the autograd graph stays as it is.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Mutex, OnceLock, PoisonError};

use crate::creators::{Call, Creators};
use crate::torch::{self, Event, OpenRange, Returned};
use crate::{function, markers};

/// Of `at::RecordScope`.
const AUTOGRAD_NODE: u8 = 1;
/// The sequence number of a node that adds to a parameter's gradient. It runs right after the node that
/// computed the gradient, and stays in that one's ranges.
const ACCUMULATES: u64 = u64::MAX;

/// An `at::RecordFunction`, as far as it is read.
#[repr(C)]
struct NodeEvent {
    before_scope: [u64; 12],
    scope: u8,
    before_sequence: [u64; 12],
    sequence: u64,
    before_thread: [u64; 12],
    forward_thread: u64,
}

/// PyTorch's numbers for the calling thread.
struct Numbers {
    thread: extern "C" fn() -> u64,
    next_node: extern "C" fn() -> u64,
}

static NUMBERS: OnceLock<Numbers> = OnceLock::new();
/// Releasing it publishes the state. A forked child gets a new one, since the parent's may be locked.
static STATE: AtomicPtr<Mutex<State>> = AtomicPtr::new(null_mut());

/// The ranges that a thread has started, outermost first: the id of each one's call, and its own.
type Open = Vec<(u64, u64)>;

#[derive(Default)]
struct State {
    creators: Creators,
    /// How many backward passes are running.
    passes: usize,
    /// By thread, the open ranges for each pass that it works on. A checkpoint runs one inside another.
    open: BTreeMap<u64, Vec<Open>>,
}

/// Returns whether `torch` has all that is needed. The events of `other_scopes` become plain ranges: PyTorch
/// goes through all observers before and after each node, so one is cheaper than two.
///
/// # Safety
/// `torch` is a `dlopen` handle of a `libtorch_cpu.so` whose types are those of this crate.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtl_python_observe_backward(torch: *mut c_void, other_scopes: c_int) -> bool {
    extern "C" fn start_afresh() {
        STATE.store(Box::into_raw(Box::default()), Release);
    }
    // SAFETY: the caller's promise; both functions return a 64-bit number.
    unsafe {
        let thread = function(torch, c"_ZN2at14RecordFunction15currentThreadIdEv");
        let Some((thread, next_node)) = thread.zip(function(torch, c"_ZN2at15sequence_number4peekEv")) else {
            return false;
        };
        start_afresh();
        NUMBERS.get_or_init(|| Numbers { thread, next_node });
        libc::pthread_atfork(None, None, Some(start_afresh));
        torch::observe(torch, 1 << AUTOGRAD_NODE | other_scopes, node_begins)
    }
}

pub fn enter_module(name: &CStr) {
    with_state(|state, numbers| state.creators.enter((numbers.thread)(), (numbers.next_node)(), name));
}

pub fn leave_module() {
    with_state(|state, numbers| state.creators.leave((numbers.thread)(), (numbers.next_node)()));
}

pub fn enter_backward() {
    with_state(|state, numbers| {
        state.passes += 1;
        state.open.entry((numbers.thread)()).or_default().push(Vec::new());
    });
}

/// The last pass to end also closes what the engine's own threads have open.
pub fn leave_backward() {
    with_state(|state, numbers| {
        state.passes = state.passes.saturating_sub(1);
        let own = state.open.get_mut(&(numbers.thread)()).and_then(Vec::pop);
        let others = if state.passes == 0 { std::mem::take(&mut state.open) } else { BTreeMap::new() };
        own.into_iter()
            .chain(others.into_values().flatten())
            .for_each(|mut open| switch(&mut open, [].iter()));
    });
}

/// The ranges stay open after the node, for the sums of its gradients and for the next node.
unsafe extern "C" fn node_begins(returned: Returned, event: Event) -> Returned {
    // SAFETY: PyTorch passes a live event, and room for the result.
    let (thread, sequence) = unsafe {
        let node = event.cast::<NodeEvent>();
        if (*node).scope != AUTOGRAD_NODE {
            return torch::begin::<false>(returned, event);
        }
        returned.write(null_mut::<OpenRange>());
        ((*node).forward_thread, (*node).sequence)
    };
    with_state(|state, numbers| {
        if state.passes == 0 || sequence == ACCUMULATES {
            return;
        }
        let calls = state.creators.of(thread, sequence);
        let passes = state.open.entry((numbers.thread)()).or_default();
        passes.resize_with(passes.len().max(1), Vec::new);
        if let Some(open) = passes.last_mut() {
            switch(open, calls);
        }
    });
    returned
}

/// Leaves open the ranges of these calls, which come innermost first. Two calls of one module are two ranges.
fn switch<'c>(open: &mut Open, calls: impl Iterator<Item = &'c Call> + Clone) {
    let is_open = |call: &&Call| open.get(call.depth).is_some_and(|(id, _)| *id == call.id);
    let kept = calls.clone().find(is_open).map_or(0, |call| call.depth + 1);
    open.drain(kept..).rev().for_each(|(_, range)| (markers().stop)(range));
    while let Some(call) =
        calls.clone().find(|call| call.depth <= open.len()).filter(|it| it.depth == open.len())
    {
        // SAFETY: the name is a C string.
        open.push((call.id, unsafe { (markers().start)(call.range_name.as_ptr()) }));
    }
}

fn with_state(work: impl FnOnce(&mut State, &Numbers)) {
    // SAFETY: it is NULL, or came from a box that is never freed.
    if let Some((state, numbers)) = unsafe { STATE.load(Acquire).as_ref() }.zip(NUMBERS.get()) {
        work(&mut state.lock().unwrap_or_else(PoisonError::into_inner), numbers);
    }
}
