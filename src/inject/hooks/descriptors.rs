//! `hsa_amd_queue_create`, which is how HIP makes its queues from ROCm 10 on.

use std::slice;

use super::queues::{Handle, Request, destroy, warn_if_made_on_gpu};
use super::with_runtime;
use crate::inject::hsa::types::{CU_MASK_REDUCED, QUEUE_PRIORITY_NORMAL, QueueDescriptor, SUCCESS, Status};
use crate::inject::hsa::{Agent, NEXT, Packet, Tables, slots};
use crate::inject::runtime::Runtime;

pub fn install(tables: &Tables) {
    tables.hook(slots::hsa_amd_queue_create, create_described);
}

/// Every descriptor is tried, and the first error is the result.
unsafe extern "C" fn create_described(agent: Agent, descriptors: *mut QueueDescriptor, count: u32) -> Status {
    let create = NEXT.get(slots::hsa_amd_queue_create);
    // SAFETY: every version starts with its number, which says how long a descriptor is.
    let version = (count > 0 && !descriptors.is_null()).then(|| unsafe { descriptors.cast::<u16>().read() });
    if version != Some(QueueDescriptor::VERSION) {
        // SAFETY: passed on.
        let status = unsafe { create(agent, descriptors, count) };
        warn_if_made_on_gpu(agent, status, "its descriptor is of an unknown version");
        return status;
    }
    let mut first_error = None;
    // SAFETY: the caller passed that many, of this version.
    for descriptor in unsafe { slice::from_raw_parts_mut(descriptors, count as usize) } {
        if let Some(handle) =
            with_runtime(|runtime| traced_as_described(runtime, agent, descriptor)).flatten()
        {
            descriptor.queue = handle;
            continue;
        }
        // SAFETY: passed on.
        let status = unsafe { create(agent, descriptor, 1) };
        if descriptor.engine == QueueDescriptor::COMPUTE_ENGINE {
            warn_if_made_on_gpu(agent, status, "it cannot be intercepted as it was described");
        }
        first_error = first_error.or((status != SUCCESS).then_some(status));
    }
    first_error.unwrap_or(SUCCESS)
}

/// The flags only say in which memory the ring lies, and cannot be given to an intercepted queue.
fn traced_as_described(runtime: &'static Runtime, agent: Agent, wanted: &QueueDescriptor) -> Option<Handle> {
    let is_understood = wanted.version == QueueDescriptor::VERSION
        && wanted.engine == QueueDescriptor::COMPUTE_ENGINE
        && wanted.ring_bytes.is_power_of_two()
        && wanted.reserved_header == [0; 3]
        && wanted.reserved == [0; 9];
    let request = is_understood.then_some(Request {
        agent,
        size: wanted.ring_bytes / size_of::<Packet>() as u32,
        kind: wanted.kind,
        on_error: wanted.on_error,
        error_data: wanted.error_data,
        private_bytes: wanted.private_bytes,
        group_bytes: u32::MAX,
    })?;
    let set_priority = NEXT.find(slots::hsa_amd_queue_set_priority)?;
    let set_mask = NEXT.find(slots::hsa_amd_queue_cu_set_mask)?;
    let handle = request.traced(runtime)?;
    // SAFETY: the queue exists, and the mask is the caller's.
    unsafe {
        let has_priority =
            wanted.priority == QUEUE_PRIORITY_NORMAL || set_priority(handle, wanted.priority) == SUCCESS;
        let has_mask = wanted.cu_mask_bits == 0
            || matches!(set_mask(handle, wanted.cu_mask_bits, wanted.cu_mask), SUCCESS | CU_MASK_REDUCED);
        if !(has_priority && has_mask) {
            destroy(handle);
            return None;
        }
    }
    Some(handle)
}
