//! Draws each range on each GPU, from the first to the last kernel of it and of the ranges inside it.
//!
//! A range's span is known last but must be drawn first, so the spans wait in a temporary database.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use rtl_store::{Id, Kernel, Range};
use rusqlite::{Connection, params};

use super::tracks::{GpuPart, Place, Tracks};
use super::{Slice, Value};
use crate::source::Source;

const SPANS_IN_MEMORY: usize = 1 << 16;
const NO_SCRATCH: &str = "cannot use the temporary folder; set TMPDIR";

pub struct GpuRanges<'a> {
    source: &'a Source<'a>,
    /// By range and GPU.
    recent: BTreeMap<(Id, Id), Span>,
    scratch: Connection,
}

#[derive(Clone, Copy)]
struct Span {
    start_ns: i64,
    end_ns: i64,
    kernels: i64,
}

impl<'a> GpuRanges<'a> {
    pub fn new(source: &'a Source<'a>) -> Result<Self> {
        // Without a name, the database gets a file only when it outgrows its cache.
        let scratch = Connection::open("")?;
        scratch.execute_batch(
            "PRAGMA journal_mode = OFF; BEGIN;
             CREATE TABLE span (range_id, gpu_id, thread_id, name_id, start_ns, end_ns, kernels,
                                PRIMARY KEY (range_id, gpu_id)) WITHOUT ROWID",
        )?;
        Ok(Self { source, recent: BTreeMap::new(), scratch })
    }

    pub fn add(&mut self, kernel: &Kernel, gpu_id: Id) -> Result<()> {
        if let (Some(range_id), Some(start_ns), Some(end_ns)) =
            (kernel.range_id, kernel.start_ns, kernel.end_ns)
        {
            widen(
                &mut self.recent,
                (range_id, gpu_id),
                Span { start_ns, end_ns: end_ns.max(start_ns), kernels: 1 },
            );
        }
        if self.recent.len() < SPANS_IN_MEMORY { Ok(()) } else { self.set_aside() }
    }

    /// Goes from the highest id down, which adds every child to its parent before the parent's turn.
    fn set_aside(&mut self) -> Result<()> {
        let mut insert = self.scratch.prepare_cached(
            "INSERT INTO span VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
             SET start_ns = min(start_ns, excluded.start_ns), end_ns = max(end_ns, excluded.end_ns),
                 kernels = kernels + excluded.kernels",
        )?;
        while let Some(((range_id, gpu_id), span)) = self.recent.pop_last() {
            let Range { thread_id, name_id, parent_id, .. } = self.source.row(range_id)?;
            let row = params![range_id, gpu_id, thread_id, name_id, span.start_ns, span.end_ns, span.kernels];
            insert.execute(row).context(NO_SCRATCH)?;
            if let Some(parent_id) = parent_id.filter(|&parent_id| parent_id < range_id) {
                widen(&mut self.recent, (parent_id, gpu_id), span);
            }
        }
        Ok(())
    }

    pub fn draw(mut self, tracks: &mut Tracks) -> Result<()> {
        self.set_aside()?;
        let mut query = self.scratch.prepare(
            "SELECT gpu_id, thread_id, name_id, start_ns, end_ns, kernels FROM span
             ORDER BY start_ns, end_ns DESC, range_id",
        )?;
        for row in query.query_map([], |row| row.try_into())? {
            let (gpu_id, thread_id, name_id, start_ns, end_ns, kernels) = row.context(NO_SCRATCH)?;
            let process_id = self.source.thread(thread_id)?.1.id;
            let name = &self.source.text(name_id)?;
            let args = &[("kernels", Some(Value::Number(kernels)))];
            let slice = Slice { category: "gpu_range", name, start_ns, end_ns, arrow: None, args };
            tracks.draw(Place::Gpu { process_id, gpu_id, part: GpuPart::Ranges }, &slice)?;
        }
        Ok(())
    }
}

fn widen(spans: &mut BTreeMap<(Id, Id), Span>, key: (Id, Id), more: Span) {
    let span = spans.entry(key).or_insert(Span { kernels: 0, ..more });
    span.start_ns = span.start_ns.min(more.start_ns);
    span.end_ns = span.end_ns.max(more.end_ns);
    span.kernels += more.kernels;
}
