//! Memory that a GPU can reach.

use std::ffi::c_void;
use std::ptr::{self, NonNull};

use super::types::{SUCCESS, Status};
use super::{Agent, NEXT, slots};

pub const INFO_SEGMENT: u32 = 0;
pub const INFO_GLOBAL_FLAGS: u32 = 1;
pub const SEGMENT_GLOBAL: u32 = 0;
/// Uncached, so that the host sees what the GPU writes.
pub const FOR_KERNEL_ARGUMENTS: u32 = 1;
pub const COARSE_GRAINED: u32 = 4;
pub const EXECUTABLE: u32 = 4;

/// `hsa_amd_memory_pool_t`, with the agent that owns it.
#[derive(Clone, Copy)]
pub struct Pool {
    handle: u64,
    pub owner: Agent,
}

impl Pool {
    /// The agent's first pool of global memory that has this flag.
    pub fn find(owner: Agent, flag: u32) -> Option<Self> {
        unsafe extern "C" fn keep(pool: u64, all: *mut c_void) -> Status {
            // SAFETY: `all` is the vector below.
            unsafe { (*all.cast::<Vec<u64>>()).push(pool) };
            SUCCESS
        }
        let mut all = Vec::<u64>::new();
        // SAFETY: `keep` is called before this returns.
        unsafe { NEXT.find(slots::hsa_amd_agent_iterate_memory_pools)?(owner, keep, (&raw mut all).cast()) };
        let info = NEXT.find(slots::hsa_amd_memory_pool_get_info)?;
        let number = |pool, attribute| {
            let mut value = 0_u32;
            // SAFETY: both attributes have 32 bits.
            (unsafe { info(pool, attribute, (&raw mut value).cast()) } == SUCCESS).then_some(value)
        };
        let suits = |&pool: &u64| {
            number(pool, INFO_SEGMENT) == Some(SEGMENT_GLOBAL)
                && number(pool, INFO_GLOBAL_FLAGS).is_some_and(|flags| flags & flag != 0)
        };
        all.into_iter().find(suits).map(|handle| Self { handle, owner })
    }

    /// Memory that `gpu` may read, write, and run commands from.
    pub fn allocate(self, bytes: usize, gpu: Agent) -> Option<NonNull<c_void>> {
        let (allocate, mut start) = (NEXT.find(slots::hsa_amd_memory_pool_allocate)?, ptr::null_mut());
        let allow = NEXT.find(slots::hsa_amd_agents_allow_access)?;
        // SAFETY: the pool and the agent came from the runtime. One that refuses the flag needs none.
        unsafe {
            [EXECUTABLE, 0]
                .into_iter()
                .find(|&flags| allocate(self.handle, bytes, flags, &mut start) == SUCCESS)?;
            NonNull::new(start).filter(|_| allow(1, &gpu, ptr::null(), start) == SUCCESS)
        }
    }

    /// # Safety
    /// It came from [`Self::allocate`], and nothing uses it any more.
    pub unsafe fn free(start: NonNull<c_void>) {
        // SAFETY: promised by the caller.
        NEXT.find(slots::hsa_amd_memory_pool_free).map(|free| unsafe { free(start.as_ptr()) });
    }
}
