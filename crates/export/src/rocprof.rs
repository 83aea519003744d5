//! The conventions that rocprofv3's CSV, JSON and database share.

use std::collections::BTreeMap;

use anyhow::Result;
use rtl_store::{Call, Gpu, Id, Kernel, Mark, MemoryCopy, Range, Shape};
use serde_json::{Value, json};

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

pub fn vendor(gpu: &Gpu) -> &'static str {
    if gpu.architecture.as_ref().is_some_and(|name| name.starts_with("sm_")) { "NVIDIA" } else { "AMD" }
}

/// A GPU as the JSON and the database describe an agent.
pub fn gpu_agent(gpu: &Gpu) -> Value {
    const GPU: u32 = 2;
    json!({
        "id": { "handle": gpu.id }, "type": GPU, "node_id": gpu.id, "logical_node_id": gpu.id,
        "name": gpu.architecture.as_deref().unwrap_or_default(), "vendor_name": vendor(gpu),
        "product_name": gpu.model.as_deref().unwrap_or_default(), "cu_count": gpu.compute_units,
        "num_xcc": gpu.xccs, "max_engine_clk_fcompute": gpu.clock_mhz,
    })
}

/// The VGPRs, AGPRs and SGPRs of each symbol. The JSON and the database have no place for them by launch.
pub fn registers_of_symbols(source: &Source) -> Result<BTreeMap<Id, [Option<u32>; 3]>> {
    let mut registers = BTreeMap::new();
    for shape in source.trace.rows::<Shape>() {
        let Shape { symbol_id, vgprs, agprs, sgprs, .. } = shape?;
        registers.extend(vgprs.map(|_| (symbol_id, [vgprs, agprs, sgprs])));
    }
    Ok(registers)
}

/// A copy's source and destination. Between two GPUs, only one of them is known.
pub fn copy_agents(source: &Source, copy: &MemoryCopy, kind: &str) -> (Id, Id) {
    let agent = |is_host: bool| copy.gpu_id.filter(|_| !is_host).unwrap_or(host_agent(source));
    (agent(kind.starts_with("Host")), agent(kind.ends_with("Host")))
}

/// One series of correlation ids for all events. A call keeps its id, and every other event adds its id to
/// the base of its kind.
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

    pub fn of_kernel(&self, kernel: &Kernel) -> Id {
        self.of_launcher(kernel.call_id, kernel.range_id).unwrap_or(self.kernels.wrapping_add(kernel.id))
    }

    pub fn of_copy(&self, copy: &MemoryCopy) -> Id {
        self.of_launcher(copy.call_id, copy.range_id).unwrap_or(self.copies.wrapping_add(copy.id))
    }

    /// As in rocprofv3, work shares the id of its call or, if calls were not traced, of its range.
    fn of_launcher(&self, call_id: Option<Id>, range_id: Option<Id>) -> Option<Id> {
        call_id.or(range_id.map(|id| self.ranges.wrapping_add(id)))
    }
}
