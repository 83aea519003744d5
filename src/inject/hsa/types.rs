//! HSA's plain data.

use std::ffi::c_void;

use super::packet::Packet;
use super::signal::Signal;

pub type Status = u32;
pub const SUCCESS: Status = 0;
pub const INVALID_ARGUMENT: Status = 0x1001;
/// A success: the mask named compute units that the process may not use.
pub const CU_MASK_REDUCED: Status = 44;

pub const QUEUE_TYPE_COOPERATIVE: u32 = 2;
pub const QUEUE_INFO_DOORBELL: u32 = 1;
pub const QUEUE_PRIORITY_NORMAL: u32 = 1;

pub type QueueErrorHandler = Option<unsafe extern "C" fn(Status, *mut RawQueue, *mut c_void)>;
pub type PacketWriter = unsafe extern "C" fn(packets: *const Packet, count: u64);
pub type InterceptHandler =
    unsafe extern "C" fn(packets: *const Packet, count: u64, index: u64, data: *mut c_void, PacketWriter);

/// `hsa_queue_t`.
#[repr(C)]
pub struct RawQueue {
    pub kind: u32,
    pub features: u32,
    pub base_address: *mut Packet,
    pub doorbell: Signal,
    pub size: u32,
    pub reserved: u32,
    pub id: u64,
}

/// Version 1 of `hsa_amd_queue_create_desc_t`, with the compute arm of its union.
#[repr(C)]
pub struct QueueDescriptor {
    pub version: u16,
    pub flags: u16,
    pub engine: u8,
    pub reserved_header: [u8; 3],
    pub ring_bytes: u32,
    pub priority: u32,
    pub on_error: QueueErrorHandler,
    pub error_data: *mut c_void,
    pub queue: *mut RawQueue,
    pub cu_mask: *const u32,
    pub kind: u32,
    pub private_bytes: u32,
    pub cu_mask_bits: u32,
    pub reserved: [u32; 9],
}

impl QueueDescriptor {
    pub const VERSION: u16 = 1;
    pub const COMPUTE_ENGINE: u8 = 0;
}

/// When a dispatch or a copy ran, in `CLOCK_BOOTTIME` nanoseconds.
#[repr(C)]
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Times {
    pub start: u64,
    pub end: u64,
}

/// `hsa_pitched_ptr_t`.
#[repr(C)]
pub struct PitchedPointer {
    pub base: *mut c_void,
    pub pitch: usize,
    pub slice: usize,
}

/// `hsa_dim3_t`.
pub type Dim3 = [u32; 3];

/// `hsa_amd_event_scratch_alloc_end_t`. The other scratch events are prefixes of it that reach at
/// least to `flags`.
#[repr(C)]
pub struct ScratchEvent {
    pub kind: u32,
    pub queue: *const RawQueue,
    pub flags: u32,
    pub dispatch_id: u64,
    pub bytes: usize,
}
