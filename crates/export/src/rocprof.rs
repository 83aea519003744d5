//! The conventions that rocprofv3's CSV, JSON and database share.

use anyhow::Result;
use rtl_store::{Call, Id, Kernel, Mark, MemoryCopy, Range};

use crate::source::Source;

pub const MARKER_DOMAIN: &str = "MARKER_CORE_RANGE_API";

/// The groups in which calls are written, each to a file or list of its own.
pub const CALL_FAMILIES: [&str; 4] = ["hip_api", "hsa_api", "rccl_api", "other_api"];

/// The index in [`CALL_FAMILIES`] for a domain such as `hip_runtime_api`.
pub fn call_family(domain: &str) -> usize {
    let library = domain.split('_').next();
    let known = CALL_FAMILIES.iter().position(|family| family.split('_').next() == library);
    known.unwrap_or(CALL_FAMILIES.len() - 1)
}

/// `HostToDevice` becomes `MEMORY_COPY_HOST_TO_DEVICE`.
pub fn copy_direction(kind: &str) -> String {
    let mut direction = String::from("MEMORY_COPY");
    for (index, letter) in kind.chars().enumerate() {
        if index == 0 || letter.is_ascii_uppercase() {
            direction.push('_');
        }
        direction.push(letter.to_ascii_uppercase());
    }
    direction
}

/// Agents are GPUs under their own numbers, and then the host.
pub fn host_agent(source: &Source) -> Id {
    source.gpus.keys().next_back().map_or(0, |last| last.saturating_add(1))
}

/// A copy's source and destination. Between two GPUs, only one of them is known.
pub fn copy_agents(source: &Source, copy: &MemoryCopy, kind: &str) -> (Id, Id) {
    let agent = |is_host: bool| copy.gpu_id.filter(|_| !is_host).unwrap_or(host_agent(source));
    (agent(kind.starts_with("Host")), agent(kind.ends_with("Host")))
}

/// One series of correlation ids for all events. A call keeps its id and shares it with the work that
/// it launched; every other event adds its id to the base of its kind.
#[derive(Clone, Copy)]
pub struct Correlation {
    pub ranges: i64,
    pub marks: i64,
    pub kernels: i64,
    pub copies: i64,
}

impl Correlation {
    pub fn new(source: &Source) -> Result<Self> {
        let ranges = source.trace.last_id::<Call>()?;
        let marks = ranges.wrapping_add(source.trace.last_id::<Range>()?);
        let kernels = marks.wrapping_add(source.trace.last_id::<Mark>()?);
        Ok(Self { ranges, marks, kernels, copies: kernels.wrapping_add(source.trace.last_id::<Kernel>()?) })
    }
}
