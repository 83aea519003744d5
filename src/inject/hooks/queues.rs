//! Gives the program intercepted queues in place of plain ones.

use std::ffi::c_void;
use std::ptr;

use super::packets::on_packets;
use super::{event_ages, must_leak, with_runtime};
use crate::inject::hsa::types::{
    INVALID_ARGUMENT, QUEUE_INFO_DOORBELL, QUEUE_TYPE_COOPERATIVE, QueueErrorHandler, RawQueue, SUCCESS,
    Status,
};
use crate::inject::hsa::{Agent, NEXT, Ring, Slot, Tables, slots};
use crate::inject::queue::Queue;
use crate::inject::runtime::{Runtime, hip_switch};
use crate::recorder::catch_panic;

pub type Handle = *mut RawQueue;
type Create =
    unsafe extern "C" fn(Agent, u32, u32, QueueErrorHandler, *mut c_void, u32, u32, *mut Handle) -> Status;

/// The second is what a tool that was loaded after this one calls, when it intercepts a queue too.
const CREATE: [Slot<Create>; 2] = [slots::hsa_queue_create, slots::hsa_amd_queue_intercept_create];

pub fn install(tables: &Tables) {
    tables.hook_each(CREATE, [create::<0>, create::<1>]);
    tables.hook(slots::hsa_amd_counted_queue_acquire, acquire_counted);
    tables.hook(slots::hsa_amd_profiling_set_profiler_enabled, set_profiling);
    tables.hook(slots::hsa_queue_destroy, destroy);
    if hip_switch("DEBUG_CLR_DIRECT_DOORBELL") == Some(true) {
        tables.hook(slots::hsa_amd_queue_get_info, hide_doorbell);
    }
}

/// The arguments of `hsa_queue_create`, from a caller that vouches for them.
#[derive(Clone, Copy)]
pub struct Request {
    pub agent: Agent,
    pub size: u32,
    pub kind: u32,
    pub on_error: QueueErrorHandler,
    pub error_data: *mut c_void,
    pub private_bytes: u32,
    pub group_bytes: u32,
}

impl Request {
    fn send(self, slot: Slot<Create>) -> Option<Handle> {
        let Self { agent, size, kind, on_error, error_data, private_bytes, group_bytes } = self;
        let mut handle = ptr::null_mut();
        // SAFETY: passed on.
        let status = unsafe {
            NEXT.get(slot)(agent, size, kind, on_error, error_data, private_bytes, group_bytes, &mut handle)
        };
        (status == SUCCESS).then_some(handle)
    }

    /// None if the queue is not for a GPU, or cannot be had; the caller then asks for a plain one.
    pub fn traced(self, runtime: &'static Runtime) -> Option<Handle> {
        let gpu = runtime.gpus.index_of(self.agent)?;
        if runtime.context.follows_the_sdk {
            // The SDK never destroys a queue, and with queue interposition would hang on one of ours.
            let handle = self.send(slots::hsa_queue_create)?;
            if !self.attach(runtime, gpu, handle) {
                warn_of_plain_queue(runtime, "rocprofiler-sdk was loaded first; use `rtl trace`");
            }
            return Some(handle);
        }
        if self.kind == QUEUE_TYPE_COOPERATIVE {
            return runtime.cooperative.acquire(self.agent, || self.intercepted(runtime, gpu));
        }
        if runtime.context.queue_creation_is_hooked {
            // If the earlier tool's queue is an intercepted one, both tools can have it.
            let handle = self.send(slots::hsa_queue_create)?;
            if self.attach(runtime, gpu, handle) {
                return Some(handle);
            }
            // SAFETY: nobody else knows of it.
            unsafe { NEXT.get(slots::hsa_queue_destroy)(handle) };
        }
        self.intercepted(runtime, gpu)
    }

    /// For a later tool, which adds a callback of its own to the queue, and so cannot share one.
    fn traced_for_a_tool(self, runtime: &'static Runtime) -> Option<Handle> {
        if self.kind == QUEUE_TYPE_COOPERATIVE {
            return self.intercepted(runtime, runtime.gpus.index_of(self.agent)?);
        }
        self.traced(runtime)
    }

    fn intercepted(self, runtime: &'static Runtime, gpu: u32) -> Option<Handle> {
        let handle = self.send(slots::hsa_amd_queue_intercept_create)?;
        if !self.attach(runtime, gpu, handle) {
            warn_of_plain_queue(runtime, "the runtime would not intercept it");
        }
        Some(handle)
    }

    fn attach(self, runtime: &'static Runtime, gpu: u32, handle: Handle) -> bool {
        // SAFETY: the queue is new, and `destroy` detaches it.
        unsafe {
            let Some(ring) = Ring::new(handle) else { return false };
            event_ages::add_queue(ring);
            runtime.queues.attach(self.agent, gpu, ring, on_packets)
        }
    }
}

fn warn_of_plain_queue(runtime: &Runtime, reason: &str) {
    runtime.context.warn_once(format_args!("the kernels of a queue are missing from the trace: {reason}"));
}

unsafe extern "C" fn create<const VARIANT: usize>(
    agent: Agent,
    size: u32,
    kind: u32,
    on_error: QueueErrorHandler,
    error_data: *mut c_void,
    private_bytes: u32,
    group_bytes: u32,
    result: *mut Handle,
) -> Status {
    let request = Request { agent, size, kind, on_error, error_data, private_bytes, group_bytes };
    let traced = [Request::traced, Request::traced_for_a_tool][VARIANT];
    if !result.is_null()
        && let Some(handle) = with_runtime(|runtime| traced(request, runtime)).flatten()
    {
        // SAFETY: the caller passed a place for it.
        unsafe { result.write(handle) };
        return SUCCESS;
    }
    let create = NEXT.get(CREATE[VARIANT]);
    // SAFETY: passed on.
    let status =
        unsafe { create(agent, size, kind, on_error, error_data, private_bytes, group_bytes, result) };
    warn_if_made_on_gpu(agent, status, "the runtime would not intercept it");
    status
}

pub fn warn_if_made_on_gpu(agent: Agent, status: Status, reason: &str) {
    with_runtime(|runtime| {
        if status == SUCCESS && runtime.gpus.index_of(agent).is_some() {
            warn_of_plain_queue(runtime, reason);
        }
    });
}

/// These come from a pool inside the runtime, which no tool can intercept.
unsafe extern "C" fn acquire_counted(
    agent: Agent,
    kind: u32,
    priority: u32,
    on_error: QueueErrorHandler,
    error_data: *mut c_void,
    flags: u64,
    result: *mut Handle,
) -> Status {
    let acquire = NEXT.get(slots::hsa_amd_counted_queue_acquire);
    // SAFETY: passed on.
    let status = unsafe { acquire(agent, kind, priority, on_error, error_data, flags, result) };
    warn_if_made_on_gpu(agent, status, "it came from hsa_amd_counted_queue_acquire");
    status
}

/// HIP would write to the hardware's doorbell, and leave its packets in the proxy for ever. Without the
/// address it rings through the runtime.
unsafe extern "C" fn hide_doorbell(handle: Handle, attribute: u32, value: *mut c_void) -> Status {
    // SAFETY: the caller keeps the queue alive, and the rest is passed on.
    unsafe {
        if attribute == QUEUE_INFO_DOORBELL && Queue::find(handle).is_some() {
            return INVALID_ARGUMENT;
        }
        NEXT.get(slots::hsa_amd_queue_get_info)(handle, attribute, value)
    }
}

/// The GPU writes no times on a queue whose profiling is off.
unsafe extern "C" fn set_profiling(handle: Handle, enable: i32) -> Status {
    // SAFETY: the caller keeps the queue alive, and the rest is passed on.
    unsafe {
        let enable = if Queue::find(handle).is_some() { 1 } else { enable };
        NEXT.get(slots::hsa_amd_profiling_set_profiler_enabled)(handle, enable)
    }
}

pub unsafe extern "C" fn destroy(handle: Handle) -> Status {
    if must_leak() || with_runtime(|runtime| runtime.cooperative.release(handle)) == Some(true) {
        return SUCCESS;
    }
    let traced = with_runtime(|runtime| runtime.queues.detach(handle)).flatten();
    // SAFETY: passed on.
    let status = unsafe { NEXT.get(slots::hsa_queue_destroy)(handle) };
    if let Some(queue) = traced {
        // SAFETY: it fails only for a queue that does not exist.
        catch_panic((), || unsafe { queue.was_destroyed() });
    }
    status
}
