//! Where the memory behind an address lies.

use std::ffi::c_void;
use std::ptr;

use super::types::SUCCESS;
use super::{Agent, NEXT, slots};

pub const KIND_ALLOCATED: u32 = 1;
pub const KIND_LOCKED: u32 = 2;

/// The start of `hsa_amd_pointer_info_t`. The runtime fills in no more than `bytes`.
#[repr(C)]
pub struct PointerInfo {
    pub bytes: u32,
    pub kind: u32,
    addresses_and_size: [u64; 4],
    pub owner: Agent,
}

/// Whether the runtime has locked `address` in the host's memory, or allocated it there. Of other
/// memory, such as managed memory, it does not know.
pub fn is_on_host(address: *const c_void, is_gpu: impl FnOnce(Agent) -> bool) -> bool {
    let bytes = size_of::<PointerInfo>() as u32;
    let mut info = PointerInfo { bytes, kind: 0, addresses_and_size: [0; 4], owner: Agent(0) };
    let Some(ask) = NEXT.find(slots::hsa_amd_pointer_info) else { return false };
    // SAFETY: the runtime takes any address, and the list of agents is optional.
    let status =
        unsafe { ask(address, (&raw mut info).cast(), ptr::null(), ptr::null_mut(), ptr::null_mut()) };
    status == SUCCESS && (info.kind == KIND_LOCKED || (info.kind == KIND_ALLOCATED && !is_gpu(info.owner)))
}
