//! The part of amdkfd's ioctl interface, version 1.14, that the runtime uses. Each struct ends at
//! the last field that matters here; callers pass longer ones.

pub const VERSION: [u32; 2] = [1, 14];

pub const GET_VERSION: u8 = 0x01;
pub const CREATE_QUEUE: u8 = 0x02;
pub const DESTROY_QUEUE: u8 = 0x03;
pub const SET_MEMORY_POLICY: u8 = 0x04;
pub const GET_CLOCK_COUNTERS: u8 = 0x05;
pub const UPDATE_QUEUE: u8 = 0x07;
pub const CREATE_EVENT: u8 = 0x08;
pub const DESTROY_EVENT: u8 = 0x09;
pub const SET_EVENT: u8 = 0x0a;
pub const RESET_EVENT: u8 = 0x0b;
pub const WAIT_EVENTS: u8 = 0x0c;
pub const SET_SCRATCH_BACKING_VA: u8 = 0x11;
pub const GET_TILE_CONFIG: u8 = 0x12;
pub const SET_TRAP_HANDLER: u8 = 0x13;
pub const GET_PROCESS_APERTURES: u8 = 0x14;
pub const ACQUIRE_VM: u8 = 0x15;
pub const ALLOC_MEMORY: u8 = 0x16;
pub const FREE_MEMORY: u8 = 0x17;
pub const MAP_MEMORY: u8 = 0x18;
pub const UNMAP_MEMORY: u8 = 0x19;
pub const SET_CU_MASK: u8 = 0x1a;
pub const ALLOC_QUEUE_GWS: u8 = 0x1e;
pub const SET_XNACK_MODE: u8 = 0x21;
pub const AVAILABLE_MEMORY: u8 = 0x23;
pub const EXPORT_DMABUF: u8 = 0x24;
pub const RUNTIME_ENABLE: u8 = 0x25;
pub const PROFILER: u8 = 0x86;

#[repr(C)]
pub struct CreateQueue {
    pub ring: u64,
    pub write_index: u64,
    pub read_index: u64,
    pub out_doorbell_offset: u64,
    pub ring_bytes: u32,
    pub gpu_id: u32,
    pub kind: u32,
    pub percentage: u32,
    pub priority: u32,
    pub out_id: u32,
}

impl CreateQueue {
    pub const PM4: u32 = 0;
    /// The remaining kinds are all SDMA.
    pub const AQL: u32 = 2;
}

#[repr(C)]
pub struct UpdateQueue {
    pub ring: u64,
    pub id: u32,
    pub ring_bytes: u32,
    pub percentage: u32,
}

#[repr(C)]
pub struct ClockCounters {
    pub out_gpu: u64,
    pub out_cpu: u64,
    pub out_system: u64,
    pub out_system_hz: u64,
    pub gpu_id: u32,
}

#[repr(C)]
pub struct CreateEvent {
    pub page_offset: u64,
    pub out_trigger_data: u32,
    pub kind: u32,
    pub auto_reset: u32,
    pub node: u32,
    pub out_id: u32,
    pub out_mailbox_slot: u32,
}

impl CreateEvent {
    /// Signal and debug events: those that a GPU can raise.
    pub const KINDS_WITH_MAILBOX: [u32; 2] = [0, 5];
}

#[repr(C)]
pub struct AwaitedEvent {
    /// For a signal event, the age that the caller saw last, or 0.
    pub age: u64,
    pub fault_details: [u64; 4],
    pub id: u32,
}

#[repr(C)]
pub struct WaitEvents {
    pub events: *mut AwaitedEvent,
    pub count: u32,
    pub wait_for_all: u32,
    pub timeout_ms: u32,
    pub out_result: u32,
}

impl WaitEvents {
    pub const COMPLETE: u32 = 0;
    pub const TIMEOUT: u32 = 1;
    pub const FAILED: u32 = 2;
}

#[repr(C)]
pub struct TileConfig {
    pub tables: [u64; 2],
    pub table_lengths: [u32; 2],
    pub gpu_id: u32,
    pub out_address_config: u32,
}

/// Each pair is a first and a last address.
#[repr(C)]
pub struct Apertures {
    pub lds: [u64; 2],
    pub scratch: [u64; 2],
    pub virtual_memory: [u64; 2],
    pub gpu_id: u32,
}

#[repr(C)]
pub struct GetApertures {
    pub out: *mut Apertures,
    /// The room in `out`, or 0 to ask how much is needed.
    pub count: u32,
}

#[repr(C)]
pub struct AllocMemory {
    pub address: u64,
    pub size: u64,
    pub out_handle: u64,
    /// A result, except for pinned user memory, where it is the host address.
    pub mmap_offset: u64,
    pub gpu_id: u32,
    pub flags: u32,
}

impl AllocMemory {
    pub const VRAM: u32 = 1 << 0;
    pub const PINNED_USER_MEMORY: u32 = 1 << 2;
}

#[repr(C)]
pub struct ExportDmabuf {
    pub handle: u64,
    pub flags: u32,
    pub out_fd: i32,
}

#[repr(C)]
pub struct MapMemory {
    pub handle: u64,
    pub gpu_ids: u64,
    pub count: u32,
    pub out_succeeded: u32,
}

#[repr(C)]
pub struct AvailableMemory {
    pub out_bytes: u64,
    pub gpu_id: u32,
}
