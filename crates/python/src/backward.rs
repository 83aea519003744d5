//! Runs each autograd node in the ranges of the modules whose forward call created it.
//!
//! PyTorch numbers the nodes of each thread as it makes them, and tells an observer both numbers when it
//! runs one. So the forward pass only notes the number at which each module is entered and left. No hook
//! is put on a tensor or a node, and the autograd graph stays as it is.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use crate::torch::{self, Event, OpenRange, Returned};
use crate::{function, markers};

/// How many entries and exits of modules are remembered.
const MAX_TURNS: usize = 1 << 17;

/// Of `at::RecordScope`.
const AUTOGRAD_NODES: std::ffi::c_int = 1 << 1;
/// The sequence number of a node that adds to a parameter's gradient. It runs right after the node that
/// computed the gradient, and stays in that one's ranges.
const ACCUMULATES: u64 = u64::MAX;

/// An `at::RecordFunction`, as far as it is read.
#[repr(C)]
struct NodeEvent {
    before_sequence: [u64; 25],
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

/// The names of the ranges for the modules that are running, outermost first.
type Path = Arc<[Arc<CStr>]>;

/// The ranges that a thread has started, with their ids.
type Open = Vec<(Arc<CStr>, u64)>;

#[derive(Default)]
struct State {
    /// By thread. One that is in no module has no entry.
    running: BTreeMap<u64, Vec<Arc<CStr>>>,
    /// By thread and node number, who creates the nodes from there on.
    turns: BTreeMap<(u64, u64), Path>,
    oldest_first: VecDeque<(u64, u64)>,
    /// How many backward passes are running.
    passes: usize,
    /// By thread, the open ranges for each pass that it works on. A checkpoint runs one inside another.
    open: BTreeMap<u64, Vec<Open>>,
}

/// Returns whether `torch` has all that is needed.
///
/// # Safety
/// `torch` is a `dlopen` handle of a `libtorch_cpu.so` whose types are those of this crate.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtl_python_observe_backward(torch: *mut c_void) -> bool {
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
        torch::observe(torch, AUTOGRAD_NODES, node_begins)
    }
}

/// # Safety
/// `name` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtl_python_enter_module(name: *const c_char) {
    // SAFETY: the caller's promise.
    let name = [unsafe { CStr::from_ptr(name) }.to_bytes(), b".backward"].concat();
    let name = CString::new(name).unwrap_or_default().into();
    with_state(|state, numbers| state.turn(numbers, |running| running.push(name)));
}

#[unsafe(no_mangle)]
pub extern "C" fn rtl_python_leave_module() {
    with_state(|state, numbers| state.turn(numbers, |running| _ = running.pop()));
}

#[unsafe(no_mangle)]
pub extern "C" fn rtl_python_enter_backward() {
    with_state(|state, numbers| {
        state.passes += 1;
        state.open.entry((numbers.thread)()).or_default().push(Vec::new());
    });
}

/// The last pass to end also closes what the engine's own threads have open.
#[unsafe(no_mangle)]
pub extern "C" fn rtl_python_leave_backward() {
    with_state(|state, numbers| {
        state.passes = state.passes.saturating_sub(1);
        let own = state.open.get_mut(&(numbers.thread)()).and_then(Vec::pop);
        let others = if state.passes == 0 { std::mem::take(&mut state.open) } else { BTreeMap::new() };
        own.into_iter().chain(others.into_values().flatten()).for_each(|mut open| switch(&mut open, &[]));
    });
}

/// The ranges stay open after the node, for the sums of its gradients and for the next node.
unsafe extern "C" fn node_begins(returned: Returned, event: Event) -> Returned {
    // SAFETY: PyTorch passes a live event, and room for the result.
    let (thread, sequence) = unsafe {
        returned.write(null_mut::<OpenRange>());
        let event = event.cast::<NodeEvent>();
        ((*event).forward_thread, (*event).sequence)
    };
    with_state(|state, numbers| {
        if state.passes == 0 || sequence == ACCUMULATES {
            return;
        }
        let path = state.turns.range((thread, 0)..=(thread, sequence)).next_back().map_or(&[][..], |it| it.1);
        let passes = state.open.entry((numbers.thread)()).or_default();
        passes.resize_with(passes.len().max(1), Vec::new);
        passes.last_mut().into_iter().for_each(|open| switch(open, path));
    });
    returned
}

/// Two calls of one module are two ranges, so names are compared by identity.
fn switch(open: &mut Open, wanted: &[Arc<CStr>]) {
    let kept = open.iter().zip(wanted).take_while(|((name, _), wanted)| Arc::ptr_eq(name, wanted)).count();
    open.drain(kept..).rev().for_each(|(_, id)| (markers().stop)(id));
    // SAFETY: the name is a C string.
    open.extend(
        wanted[kept..].iter().map(|name| (Arc::clone(name), unsafe { (markers().start)(name.as_ptr()) })),
    );
}

impl State {
    fn turn(&mut self, numbers: &Numbers, change: impl FnOnce(&mut Vec<Arc<CStr>>)) {
        let key @ (thread, _) = ((numbers.thread)(), (numbers.next_node)());
        let running = self.running.entry(thread).or_default();
        change(running);
        if self.turns.insert(key, running.as_slice().into()).is_none() {
            self.oldest_first.push_back(key);
        }
        if running.is_empty() {
            self.running.remove(&thread);
        }
        if self.oldest_first.len() > MAX_TURNS {
            self.oldest_first.pop_front().and_then(|key| self.turns.remove(&key));
        }
    }
}

fn with_state(work: impl FnOnce(&mut State, &Numbers)) {
    // SAFETY: it is NULL, or came from a box that is never freed.
    if let Some((state, numbers)) = unsafe { STATE.load(Acquire).as_ref() }.zip(NUMBERS.get()) {
        work(&mut state.lock().unwrap_or_else(PoisonError::into_inner), numbers);
    }
}
