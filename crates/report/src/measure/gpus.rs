//! What each GPU did, over all the processes that used it.

use std::collections::BTreeMap;

use anyhow::Result;
use foldhash::HashMap;
use rtl_store::{Id, Trace};

use super::op::{Class, Op};
use super::timeline::{Breakdown, Timeline};
use super::{Catalog, NodeId, add, span};

#[derive(Clone, Copy, Debug, Default)]
pub struct GpuUse {
    pub gpu: Id,
    pub ops: i64,
    pub breakdown: Breakdown,
}

#[derive(Default)]
pub struct GpuMeter {
    gpus: BTreeMap<Id, Meter>,
    exposed: HashMap<NodeId, i64>,
    /// Two processes used a GPU at the same time.
    is_shared: bool,
}

#[derive(Default)]
struct Meter {
    /// Of the process being read, with the start of its first selected op and the end of its last.
    timeline: Timeline,
    extent: Option<(i64, i64)>,
    ops: i64,
    /// Of the processes before it, and when they were done.
    breakdown: Breakdown,
    free_from: Option<i64>,
}

impl GpuMeter {
    #[inline(always)]
    pub fn note(&mut self, gpu: Id, op: Op) {
        let meter = match self.gpus.get_mut(&gpu) {
            Some(meter) => meter,
            None => self.gpus.entry(gpu).or_default(),
        };
        if op.is_selected {
            let (first, last) = meter.extent.unwrap_or((op.start, op.end));
            meter.extent = Some((first.min(op.start), last.max(op.end)));
            meter.ops += 1;
        }
        meter.timeline.add(op);
    }

    pub fn end_process(&mut self) {
        for meter in self.gpus.values_mut() {
            let (breakdown, exposed) = std::mem::take(&mut meter.timeline).finish();
            let Some((first, last)) = meter.extent.take() else { continue };
            exposed.into_iter().for_each(|(node, ns)| add(self.exposed.entry(node).or_default(), ns));
            let free_from = meter.free_from.replace(last).unwrap_or(first);
            self.is_shared |= first < free_from;
            let between_ns = span(free_from, first);
            meter.breakdown.absorb(&breakdown);
            meter.breakdown.absorb(&Breakdown {
                span_ns: between_ns,
                idle_ns: between_ns,
                ..Breakdown::default()
            });
        }
    }

    /// Also returns the exposed communication that each region launched itself.
    pub fn finish(mut self, trace: &Trace) -> Result<(Vec<GpuUse>, HashMap<NodeId, i64>)> {
        if self.is_shared {
            self.measure_in_time_order(trace)?;
        }
        let used = self.gpus.into_iter().filter(|(_, meter)| meter.ops > 0);
        let gpus = used.map(|(gpu, Meter { ops, breakdown, .. })| GpuUse { gpu, ops, breakdown }).collect();
        Ok((gpus, self.exposed))
    }

    /// The work of processes that share a GPU overlaps, so it has to be sorted, which SQLite does on disk.
    fn measure_in_time_order(&mut self, trace: &Trace) -> Result<()> {
        let (mut catalog, mut failure) = (Catalog::default(), Ok(()));
        trace.for_each_gpu_span(|gpu, shape_id, start, end| {
            let class = shape_id.map_or(Ok(Class::Copy), |id| catalog.launch(trace, id).map(|it| it.class));
            match (class, self.gpus.get_mut(&gpu)) {
                (Ok(class), Some(meter)) => {
                    meter.timeline.add(Op {
                        start,
                        end,
                        launch: start,
                        class,
                        is_selected: true,
                        ..Op::default()
                    });
                }
                (Ok(_), None) => {}
                (Err(error), _) => failure = Err(error),
            }
        })?;
        for meter in self.gpus.values_mut() {
            meter.breakdown = std::mem::take(&mut meter.timeline).finish().0;
        }
        failure
    }
}
