//! Draws each range on each GPU, from the first to the last kernel of it and of the ranges inside it.
//! A range that a graph captured is drawn at each replay.
//!
//! A range's span is known last but must be drawn before those inside it. So the spans are gathered
//! in batches, which wait in a temporary file. Only the few ranges that are open at the end of a batch
//! can grow later, and they stay in memory.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{BufReader, Read, Seek, Write};

use anyhow::{Context, Result};
use rtl_store::{Id, Kernel, Queue, Range};
use tempfile::SpooledTempFile;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use super::replays::Replays;
use super::tracks::{GpuPart, Place, Tracks};
use super::{Slice, Value};
use crate::source::Source;

const BATCH_SPANS: usize = 1 << 16;
const SPOOL_BYTES: usize = 8 << 20;
const NO_SCRATCH: &str = "cannot use the temporary folder; set TMPDIR";

/// By range and GPU.
pub type Spans = BTreeMap<(Id, Id), Span>;

pub struct GpuRanges<'a> {
    source: &'a Source<'a>,
    batch: Spans,
    /// The whole spans of the ranges that outlasted their first batch.
    outlasting: Spans,
    replays: Replays<'a>,
    records: SpooledTempFile,
    record_count: usize,
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Span {
    start_ns: i64,
    end_ns: i64,
    kernels: i64,
}

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Record {
    pub range_id: Id,
    pub gpu_id: Id,
    pub process_id: Id,
    pub name_id: Id,
    pub span: Span,
}

impl<'a> GpuRanges<'a> {
    pub fn new(source: &'a Source<'a>) -> Result<Self> {
        let (replays, records) = (Replays::new(source)?, SpooledTempFile::new(SPOOL_BYTES));
        Ok(Self { source, batch: Spans::new(), outlasting: Spans::new(), replays, records, record_count: 0 })
    }

    /// Kernels come in order of launch.
    pub fn add(&mut self, kernel: &Kernel, queue: &Queue) -> Result<()> {
        if let Some((start_ns, end_ns)) = kernel.start_ns.zip(kernel.end_ns) {
            let span = Span { start_ns, end_ns: end_ns.max(start_ns), kernels: 1 };
            kernel.range_id.into_iter().for_each(|id| widen(&mut self.batch, (id, queue.gpu_id), span));
            self.replays.add(kernel, queue.process_id, queue.gpu_id, span);
        }
        if self.batch.len() + self.replays.records.len() < BATCH_SPANS {
            return Ok(());
        }
        let launcher_id = self.source.thread(kernel.thread_id)?.1.id;
        self.end_batch(|process_id, end_ns| {
            process_id == launcher_id && end_ns.is_none_or(|end_ns| end_ns >= kernel.launch_ns)
        })
    }

    /// Goes from the highest id down, which adds every child to its parent before the parent's turn.
    fn end_batch(&mut self, is_open: impl Fn(Id, Option<i64>) -> bool) -> Result<()> {
        let mut records = std::mem::take(&mut self.replays.records);
        while let Some((key @ (range_id, gpu_id), span)) = self.batch.pop_last() {
            let Range { thread_id, name_id, parent_id, end_ns, .. } = self.source.trace.row(range_id)?;
            if let Some(parent_id) = parent_id.filter(|&parent_id| parent_id < range_id) {
                widen(&mut self.batch, (parent_id, gpu_id), span);
            }
            let process_id = self.source.thread(thread_id)?.1.id;
            let is_recorded = self.outlasting.contains_key(&key);
            if is_recorded || is_open(process_id, end_ns) {
                widen(&mut self.outlasting, key, span);
            }
            if !is_recorded {
                records.push(Record { range_id, gpu_id, process_id, name_id, span });
            }
        }
        records.sort_unstable_by_key(|it| (it.span.start_ns, Reverse(it.span.end_ns), it.range_id));
        self.record_count += records.len();
        self.records.write_all(records.as_bytes()).context(NO_SCRATCH)
    }

    pub fn draw(mut self, tracks: &mut Tracks) -> Result<()> {
        self.replays.end_all();
        self.end_batch(|_, _| false)?;
        self.records.rewind().context(NO_SCRATCH)?;
        let (mut records, mut record) = (BufReader::new(self.records), Record::new_zeroed());
        for _ in 0..self.record_count {
            records.read_exact(record.as_mut_bytes()).context(NO_SCRATCH)?;
            let Record { range_id, gpu_id, process_id, name_id, span } = record;
            let span = self.outlasting.get(&(range_id, gpu_id)).unwrap_or(&span);
            let slice = Slice {
                category: "gpu_range",
                name: &self.source.text(name_id)?,
                start_ns: span.start_ns,
                end_ns: Some(span.end_ns),
                arrow: None,
                look: None,
                args: &[("kernels", Some(Value::Number(span.kernels)))],
            };
            tracks.draw(Place::Gpu { process_id, gpu_id: Some(gpu_id), part: GpuPart::Ranges }, &slice)?;
        }
        Ok(())
    }
}

pub fn widen(spans: &mut Spans, key: (Id, Id), more: Span) {
    let span = match spans.last_entry().filter(|last| *last.key() == key) {
        Some(last) => last.into_mut(),
        None => spans.entry(key).or_insert(Span { kernels: 0, ..more }),
    };
    span.start_ns = span.start_ns.min(more.start_ns);
    span.end_ns = span.end_ns.max(more.end_ns);
    span.kernels += more.kernels;
}
