//! Which GPUs there are, and what HIP calls them.

use std::env;

use rtl_journal::Journal;
use rtl_journal::record::{self, NONE};

use super::hsa::Agent;
use super::hsa::capacity::Capacity;

pub struct Gpus(Vec<Agent>);

impl Gpus {
    pub fn declare(journal: &Journal) -> Self {
        let gpus = Agent::gpus();
        let set = |name| env::var(name).ok().filter(|list| !list.is_empty());
        let visible = set("HIP_VISIBLE_DEVICES").or_else(|| set("CUDA_VISIBLE_DEVICES"));
        let uuids: Vec<_> = gpus.iter().map(|gpu| gpu.uuid.as_str()).collect();
        let hip_devices = hip_devices(visible.as_deref(), &uuids);
        for (index, gpu) in gpus.iter().enumerate() {
            let hip_device = hip_devices.iter().position(|&it| it == index).map_or(NONE, |it| it as u32);
            let text = [&*gpu.model, &gpu.architecture, &gpu.pci_address, &gpu.uuid].join("\0");
            journal.declare(
                0,
                &record::Gpu { agent: gpu.agent.0, index: index as u32, hip_device },
                text.as_bytes(),
            );
            let Capacity { compute_units, xccs, clock_mhz, memory_mb_per_s, .. } = gpu.agent.capacity();
            let index = index as u32;
            let capacity =
                record::GpuCapacity { index, compute_units, xccs, clock_mhz, memory_mb_per_s, reserved: 0 };
            journal.declare(0, &capacity, &[]);
        }
        Self(gpus.iter().map(|gpu| gpu.agent).collect())
    }

    pub fn agents(&self) -> &[Agent] {
        &self.0
    }

    /// None for a CPU or another device.
    pub fn index_of(&self, agent: Agent) -> Option<u32> {
        self.0.iter().position(|&gpu| gpu == agent).map(|index| index as u32)
    }
}

/// The GPUs that HIP shows, in its order. Like HIP, it stops at the first item that names none.
fn hip_devices(visible: Option<&str>, uuids: &[&str]) -> Vec<usize> {
    let Some(visible) = visible else { return (0..uuids.len()).collect() };
    let find = |item: &str| {
        (0..uuids.len()).find(|&index| {
            item == index.to_string() || item.starts_with("GPU-") && uuids[index].starts_with(item)
        })
    };
    let mut devices = Vec::new();
    for index in visible.split(',').map_while(find) {
        if !devices.contains(&index) {
            devices.push(index);
        }
    }
    devices
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_list_is_read_as_hip_reads_it() {
        let devices = |visible| hip_devices(visible, &["GPU-aa01", "GPU-bb02", ""]);
        assert_eq!(devices(None), [0, 1, 2]);
        assert_eq!(devices(Some("2,0,2")), [2, 0]);
        assert_eq!(devices(Some("GPU-bb,0")), [1, 0]);
        for bad in ["1,3,0", "1,-1,0", "1,00", "1, 0", "1,GPU-cc,0"] {
            assert_eq!(devices(Some(bad)), [1], "{bad}");
        }
    }
}
