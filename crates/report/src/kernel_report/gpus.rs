//! The GPUs of a trace: their peaks, and what was to be counted on each.

use std::collections::BTreeMap;

use anyhow::Result;
use rtl_counters::{Architecture, Capacity, Formula, Meter};
use rtl_store::{Gpu, Id, Metric, Trace};
use serde::Serialize;

pub struct Gpus {
    known: BTreeMap<Id, (Gpu, Option<Meter>)>,
    metrics: BTreeMap<Id, Vec<(String, Formula)>>,
    /// The most that any GPU needed.
    pub passes: Option<u32>,
}

#[derive(Serialize)]
pub struct Peaks {
    pub gpu: Id,
    pub model: Option<String>,
    pub architecture: Option<String>,
    pub compute_units: Option<u32>,
    pub clock_mhz: Option<u32>,
    pub peak_bytes_per_s: Option<f64>,
    /// By the type of arithmetic.
    pub peak_flops_per_s: BTreeMap<String, f64>,
}

impl Gpus {
    pub fn of(trace: &Trace) -> Result<Self> {
        let with_meter = |gpu: Gpu| {
            let Gpu { compute_units, clock_mhz, .. } = gpu;
            let capacity = Capacity { compute_units, clock_mhz, memory_bytes_per_s: bytes_per_s(&gpu) };
            let meter = architecture(&gpu).map(|architecture| Meter::new(architecture, capacity));
            (gpu.id, (gpu, meter))
        };
        let known = trace.all()?.into_iter().map(with_meter).collect();
        let mut this = Self { known, metrics: BTreeMap::new(), passes: None };
        for metric in trace.rows() {
            let Metric { gpu_id, name, formula, passes, .. } = metric?;
            let listed = this.metrics.entry(gpu_id).or_default();
            if listed.iter().all(|(it, _)| *it != name) {
                listed.extend(formula.parse().ok().map(|formula| (name, formula)));
            }
            this.passes = this.passes.max(Some(passes));
        }
        Ok(this)
    }

    pub fn compute_units(&self, id: Id) -> Option<u32> {
        self.known.get(&id)?.0.compute_units
    }

    pub fn architecture(&self, id: Id) -> Option<&str> {
        self.known.get(&id)?.0.architecture.as_deref()
    }

    pub fn meter(&self, id: Id) -> Option<&Meter> {
        self.known.get(&id)?.1.as_ref()
    }

    /// Empty in an imported trace.
    pub fn metrics(&self, id: Id) -> &[(String, Formula)] {
        self.metrics.get(&id).map_or(&[], Vec::as_slice)
    }

    pub fn peaks(&self, id: Id) -> Option<Peaks> {
        let (gpu, meter) = self.known.get(&id)?;
        let kinds = architecture(gpu).into_iter().flat_map(Architecture::arithmetic);
        let peaks = kinds.filter_map(|kind| Some((kind.name(), meter.as_ref()?.peak_flops_per_s(kind)?)));
        Some(Peaks {
            gpu: id,
            model: gpu.model.clone(),
            architecture: gpu.architecture.clone(),
            compute_units: gpu.compute_units,
            clock_mhz: gpu.clock_mhz,
            peak_bytes_per_s: bytes_per_s(gpu),
            peak_flops_per_s: peaks.collect(),
        })
    }
}

fn architecture(gpu: &Gpu) -> Option<Architecture> {
    gpu.architecture.as_ref()?.parse().ok()
}

fn bytes_per_s(gpu: &Gpu) -> Option<f64> {
    let own = gpu.memory_mb_per_s.map(|megabytes| f64::from(megabytes) * 1e6);
    own.or(architecture(gpu).map(Architecture::usual_bytes_per_s))
}
