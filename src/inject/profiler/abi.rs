//! The plain data of aqlprofile's `aql_profile_v2.h`.

use std::ffi::c_char;

use crate::inject::hsa::{Agent, Packet};

pub const INFO_BLOCK_ID: u32 = 5;
/// In the flags of an allocation.
pub const HOST_ACCESS: u32 = 2;
/// The status of a thread trace whose buffer filled up.
pub const OUT_OF_RESOURCES: u32 = 0x1008;

// The parameters of a thread trace.
pub const TARGET_COMPUTE_UNIT: u32 = 0;
pub const ENGINE_MASK: u32 = 5;
pub const SIMD_MASK: u32 = 8;
pub const BUFFER_BYTES: u32 = 10;

/// `aqlprofile_agent_info_t`.
#[repr(C)]
pub struct AgentInfo {
    pub architecture: *const c_char,
    pub xccs: u32,
    pub shader_engines: u32,
    pub compute_units: u32,
    pub arrays_per_engine: u32,
}

/// `hsa_ven_amd_aqlprofile_id_query_t`.
#[repr(C)]
pub struct BlockQuery {
    pub name: *const c_char,
    pub id: u32,
    pub instances: u32,
}

/// `aqlprofile_pmc_event_t`.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Event {
    pub instance: u32,
    pub id: u32,
    pub accumulation: u32,
    pub block: u32,
}

/// `aqlprofile_pmc_profile_t`.
#[repr(C)]
pub struct Profile {
    pub agent: u64,
    pub events: *const Event,
    pub count: u32,
}

/// `aqlprofile_pmc_aql_packets_t`.
#[repr(C)]
#[derive(Default)]
pub struct CounterPackets {
    pub start: Packet,
    pub stop: Packet,
    pub read: Packet,
}

/// `aqlprofile_att_profile_t`.
#[repr(C)]
pub struct TraceProfile {
    pub agent: Agent,
    /// Each is a parameter's number and its value.
    pub parameters: *const [u32; 2],
    pub count: u32,
}

/// `aqlprofile_att_codeobj_data_t`.
#[repr(C)]
pub struct Marker {
    pub id: u64,
    pub address: u64,
    pub bytes: u64,
    pub agent: Agent,
    pub flags: u32,
}

impl Marker {
    pub const LOADED_BEFORE_THE_TRACE: u32 = 2;
}
