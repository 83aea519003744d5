//! How busy each GPU was.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use rtl_store::{Id, Trace};

use super::busy::Busy;
use super::{add, span};

#[derive(Clone, Copy, Debug, Default)]
pub struct GpuUse {
    pub gpu: Id,
    pub ops: i64,
    pub busy_ns: i64,
    /// From the start of its first op to the end of its last.
    pub span_ns: i64,
}

#[derive(Default)]
pub struct GpuMeter {
    /// The process being read.
    current: BTreeMap<Id, Busy>,
    gpus: BTreeMap<Id, Reading>,
}

struct Reading {
    ops: i64,
    busy_ns: i64,
    first: i64,
    last: i64,
    /// When the processes before the current one were done with it.
    free_from: Option<i64>,
    is_shared: bool,
}

impl GpuMeter {
    pub fn note(&mut self, gpu: Id, launch: i64, start: i64, end: i64) {
        let new = Reading { ops: 0, busy_ns: 0, first: start, last: end, free_from: None, is_shared: false };
        let reading = self.gpus.entry(gpu).or_insert(new);
        reading.ops += 1;
        reading.first = reading.first.min(start);
        reading.last = reading.last.max(end);
        reading.is_shared |= reading.free_from.is_some_and(|free| start < free);
        let busy = self.current.entry(gpu).or_default();
        busy.add(start, end);
        busy.until(launch);
    }

    pub fn end_process(&mut self) {
        for (gpu, mut busy) in std::mem::take(&mut self.current) {
            self.gpus.entry(gpu).and_modify(|reading| {
                add(&mut reading.busy_ns, busy.until(i64::MAX));
                reading.free_from = Some(reading.last);
            });
        }
    }

    pub fn finish(mut self, trace: &Trace) -> Result<Vec<GpuUse>> {
        if self.gpus.values().any(|reading| reading.is_shared) {
            self.measure_in_time_order(trace).with_context(|| trace.damaged())?;
        }
        let used = |(gpu, reading): (Id, Reading)| {
            let span_ns = span(reading.first, reading.last);
            GpuUse { gpu, ops: reading.ops, busy_ns: reading.busy_ns.min(span_ns), span_ns }
        };
        Ok(self.gpus.into_iter().map(used).collect())
    }

    /// The work of processes that share a GPU overlaps, so it has to be sorted, which SQLite does on disk.
    fn measure_in_time_order(&mut self, trace: &Trace) -> rusqlite::Result<()> {
        let mut query = trace.connection().prepare(
            "SELECT q.gpu_id, k.start_ns, k.end_ns FROM rtl_kernel k JOIN rtl_queue q ON q.id = k.queue_id
             WHERE k.start_ns <= k.end_ns
             UNION ALL
             SELECT gpu_id, start_ns, end_ns FROM rtl_copy WHERE start_ns <= end_ns AND gpu_id IS NOT NULL
             ORDER BY 2",
        )?;
        let mut rows = query.query([])?;
        while let Some(row) = rows.next()? {
            let (gpu, start, end) = row.try_into()?;
            let busy = self.current.entry(gpu).or_default();
            busy.add(start, end);
            busy.until(start);
        }
        self.gpus.values_mut().for_each(|reading| reading.busy_ns = 0);
        self.end_process();
        Ok(())
    }
}
