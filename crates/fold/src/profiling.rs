//! Folds what is known of a kernel beyond its times: its registers, its counters and its thread trace.

use anyhow::Result;
use foldhash::HashMap;
use rtl_counters::{Descriptor, Formula, Occupancy};
use rtl_journal::record::{self, Event};
use rtl_store::{CounterValue, Gpu, Id, Metric, Shape, ThreadTrace, Writer, text_from_bytes};

use crate::signed;

pub(crate) const SERIALISED: &str = "times were taken while kernels were serialised: each one that was counted or \
                                     thread-traced ran alone on its GPU, with a gap before it";

/// For one process.
#[derive(Default)]
pub(crate) struct Profiling {
    /// By the GPU's index.
    architectures: HashMap<u32, String>,
    metrics: HashMap<u32, Vec<(String, Formula)>>,
    gpus_of_queues: HashMap<u32, u32>,
    descriptors: HashMap<u32, Descriptor>,
    /// Each has its GPU, and the names of its values.
    passes: HashMap<u32, (u32, Vec<String>)>,
    /// For the launches that are not yet written, by sequence and queue.
    results: HashMap<(u64, u32), Measured>,
    pub has_measured: bool,
}

enum Measured {
    Counted { pass: u32, values: Vec<f64> },
    ThreadTraced(ThreadTrace),
}

pub(crate) fn set_capacity(gpu: &mut Gpu, capacity: record::GpuCapacity) {
    let known = [capacity.compute_units, capacity.xccs, capacity.clock_mhz, capacity.memory_mb_per_s];
    [gpu.compute_units, gpu.xccs, gpu.clock_mhz, gpu.memory_mb_per_s] =
        known.map(|it| (it > 0).then_some(it));
}

impl Profiling {
    /// `gpu_id` gives the trace's id for a GPU's index.
    pub fn declare(
        &mut self,
        event: Event,
        text: &str,
        process_id: Id,
        gpu_id: impl Fn(u32) -> Option<Id>,
        writer: &mut Writer,
    ) -> Result<()> {
        match event {
            Event::Gpu(gpu) => {
                self.architectures.insert(gpu.index, text.split('\0').nth(1).unwrap_or_default().into());
            }
            Event::Queue(queue) => _ = self.gpus_of_queues.insert(queue.id, queue.gpu),
            Event::Registers(record::Registers { symbol, resources_1, resources_3, properties }) => {
                self.descriptors.insert(symbol, Descriptor { resources_1, resources_3, properties });
            }
            Event::CounterPass(pass) => {
                self.passes.insert(pass.id, (pass.gpu, text.split('\0').map(String::from).collect()));
            }
            Event::Metric(record::Metric { gpu, passes }) => {
                let (name, formula) = text.split_once('\0').unwrap_or_default();
                let known = self.metrics.entry(gpu).or_default();
                // A runtime that starts again declares them again.
                let is_new = known.iter().all(|(it, _)| it != name);
                if let (Ok(parsed), Some(gpu_id), true) = (formula.parse(), gpu_id(gpu), is_new) {
                    known.push((name.into(), parsed));
                    let (name, formula) = (name.into(), formula.into());
                    writer.add(|id| Metric { id, process_id, gpu_id, name, formula, passes })?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// The launch's shape, with its registers and occupancy where they are known.
    pub fn with_resources(&self, shape: Shape, launch: &record::Launch) -> Shape {
        let architecture = self.gpus_of_queues.get(&launch.queue).and_then(|gpu| self.architectures.get(gpu));
        let known =
            architecture.and_then(|it| Some((it, self.descriptors.get(&launch.symbol)?.registers(it)?)));
        let Some((architecture, registers)) = known else { return shape };
        let occupancy = Occupancy::of(architecture, registers, launch.workgroup, launch.group_bytes);
        Shape {
            vgprs: Some(registers.vgprs),
            agprs: Some(registers.agprs),
            sgprs: Some(registers.sgprs),
            waves_per_simd: occupancy.map(|it| it.waves_per_simd),
            ..shape
        }
    }

    pub fn counted(&mut self, record::Counted { sequence, queue, pass }: record::Counted, bytes: &[u8]) {
        let values = bytes.as_chunks().0.iter().copied().map(f64::from_le_bytes).collect();
        self.results.insert((sequence, queue), Measured::Counted { pass, values });
    }

    pub fn thread_traced(&mut self, capture: record::ThreadTraced, bytes: &[u8]) {
        let text = text_from_bytes(bytes);
        let (folder, files) = text.split_once('\0').unwrap_or_default();
        let row = ThreadTrace {
            folder: folder.into(),
            files: files.into(),
            bytes: signed(capture.bytes),
            truncated: capture.is_truncated != 0,
            ..ThreadTrace::default()
        };
        self.results.insert((capture.sequence, capture.queue), Measured::ThreadTraced(row));
    }

    /// The launch with this sequence and queue has become the kernel `kernel_id`.
    #[inline]
    pub fn write(&mut self, launch: (u64, u32), kernel_id: Id, writer: &mut Writer) -> Result<()> {
        if self.results.is_empty() {
            return Ok(());
        }
        let Some(measured) = self.results.remove(&launch) else { return Ok(()) };
        self.has_measured = true;
        match measured {
            Measured::ThreadTraced(row) => writer.add(|id| ThreadTrace { id, kernel_id, ..row }).map(drop),
            Measured::Counted { pass, values } => self.write_counters(pass, &values, kernel_id, writer),
        }
    }

    /// Drops the results of launches that were not kept.
    #[inline]
    pub fn forget_results(&mut self) {
        if !self.results.is_empty() {
            self.results.clear();
        }
    }

    fn write_counters(&self, pass: u32, values: &[f64], kernel_id: Id, writer: &mut Writer) -> Result<()> {
        let Some((gpu, names)) = self.passes.get(&pass) else { return Ok(()) };
        let raw = || names.iter().zip(values.iter().copied()).filter(|(_, value)| value.is_finite());
        let value_of = |name: &str| raw().find(|(it, _)| *it == name).map(|(_, value)| value);
        let metrics = self.metrics.get(gpu).into_iter().flatten().filter(|(name, _)| !names.contains(name));
        let derived = metrics.filter_map(|(name, formula)| Some((name, formula.evaluate(&value_of)?, true)));
        for (name, value, is_derived) in raw().map(|(name, value)| (name, value, false)).chain(derived) {
            let name_id = writer.text(name)?;
            writer.add(|id| CounterValue { id, kernel_id, name_id, value, is_derived })?;
        }
        Ok(())
    }
}
