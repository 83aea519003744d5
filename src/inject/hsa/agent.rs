//! Agents: the CPUs, GPUs and other devices that the runtime sees.

use std::ffi::c_void;

use super::types::{SUCCESS, Status};
use super::{NEXT, slots};

/// `hsa_agent_t`.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Agent(pub u64);

pub const INFO_NAME: u32 = 0;
pub const INFO_DEVICE: u32 = 17;
pub const INFO_BDF: u32 = 0xA006;
pub const INFO_PRODUCT_NAME: u32 = 0xA009;
pub const INFO_DOMAIN: u32 = 0xA00F;
pub const INFO_UUID: u32 = 0xA011;
pub const DEVICE_CPU: u32 = 0;
pub const DEVICE_GPU: u32 = 1;

/// What a GPU says of itself. An empty text is unknown.
pub struct AgentFacts {
    pub agent: Agent,
    pub model: String,
    pub architecture: String,
    pub pci_address: String,
    pub uuid: String,
}

impl Agent {
    /// The GPUs that `ROCR_VISIBLE_DEVICES` leaves, in the runtime's order.
    pub fn gpus() -> Vec<AgentFacts> {
        Self::of_kind(DEVICE_GPU).map(Self::facts).collect()
    }

    pub fn cpus() -> impl Iterator<Item = Self> {
        Self::of_kind(DEVICE_CPU)
    }

    pub fn architecture(self) -> String {
        self.text(INFO_NAME)
    }

    fn of_kind(device: u32) -> impl Iterator<Item = Self> {
        unsafe extern "C" fn keep(agent: Agent, all: *mut c_void) -> Status {
            // SAFETY: `all` is the vector below.
            unsafe { (*all.cast::<Vec<Agent>>()).push(agent) };
            SUCCESS
        }
        let mut all = Vec::<Self>::new();
        // SAFETY: `keep` is called before this returns.
        unsafe { NEXT.get(slots::hsa_iterate_agents)(keep, (&raw mut all).cast()) };
        all.into_iter().filter(move |agent| agent.number(INFO_DEVICE) == Some(device))
    }

    fn facts(self) -> AgentFacts {
        let domain = self.number(INFO_DOMAIN).unwrap_or(0);
        let address =
            |bdf: u32| format!("{domain:04x}:{:02x}:{:02x}.{:x}", bdf >> 8 & 0xFF, bdf >> 3 & 0x1F, bdf & 7);
        AgentFacts {
            agent: self,
            model: self.text(INFO_PRODUCT_NAME),
            architecture: self.architecture(),
            pci_address: self.number(INFO_BDF).map(address).unwrap_or_default(),
            // "GPU-XX" is what every GPU without a UUID answers.
            uuid: Some(self.text(INFO_UUID)).filter(|uuid| uuid != "GPU-XX").unwrap_or_default(),
        }
    }

    /// None of the attributes that we ask for is longer than 64 bytes.
    fn attribute(self, attribute: u32) -> Option<[u8; 64]> {
        #[repr(align(8))]
        struct Buffer([u8; 64]);
        let mut value = Buffer([0; 64]);
        // SAFETY: the buffer is large enough, and the agent came from the runtime.
        let status = unsafe { NEXT.get(slots::hsa_agent_get_info)(self, attribute, (&raw mut value).cast()) };
        (status == SUCCESS).then_some(value.0)
    }

    pub fn number(self, attribute: u32) -> Option<u32> {
        self.attribute(attribute)?.first_chunk().copied().map(u32::from_ne_bytes)
    }

    fn text(self, attribute: u32) -> String {
        let value = self.attribute(attribute).unwrap_or([0; 64]);
        String::from_utf8_lossy(value.split(|&byte| byte == 0).next().unwrap_or_default()).trim().to_owned()
    }
}
