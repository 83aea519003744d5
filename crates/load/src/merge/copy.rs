//! Appends one file's rows to the merged trace.
//!
//! A row's id grows by the number of ids that its table has used so far. That keeps rows in their
//! order, and lets a link be rewritten without a map of all events.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use foldhash::HashMap;
use rtl_store::{
    Call, Id, Kernel, KernelName, Mark, MemoryCopy, Process, Queue, Range, Setting, Shape, Stream, Symbol,
    Table, Thread, Trace, VisibleGpu, Warning, Writer,
};

use super::clocks::Clocks;

/// Past this, the map of texts or of shapes starts afresh.
const REMEMBERED_IDS: usize = 1 << 17;

pub fn append(
    trace: &Trace,
    processes: &BTreeMap<Id, Process>,
    clocks: &Clocks,
    gpus: HashMap<Id, Id>,
    writer: &mut Writer,
) -> Result<()> {
    let mut copier = Copier {
        trace,
        gpus,
        queue_base: writer.last_id::<Queue>(),
        stream_base: writer.last_id::<Stream>(),
        range_base: writer.last_id::<Range>(),
        call_base: writer.last_id::<Call>(),
        writer,
        processes: HashMap::default(),
        threads: HashMap::default(),
        texts: HashMap::default(),
        shapes: HashMap::default(),
    };
    processes.values().try_for_each(|process| copier.process(process, clocks.shift_ns(process)))?;
    copier.what_processes_own()?;
    copier.host_events()?;
    copier.gpu_events()
}

struct Copier<'a> {
    trace: &'a Trace,
    writer: &'a mut Writer,
    gpus: HashMap<Id, Id>,
    processes: HashMap<Id, Moved>,
    /// None for a thread whose process is taken from another file.
    threads: HashMap<Id, Option<Moved>>,
    texts: HashMap<Id, Id>,
    shapes: HashMap<Id, Id>,
    queue_base: Id,
    stream_base: Id,
    range_base: Id,
    call_base: Id,
}

/// A process or a thread in the merged trace.
#[derive(Clone, Copy)]
struct Moved {
    id: Id,
    shift_ns: i64,
}

impl Moved {
    fn time(self, ns: i64) -> i64 {
        ns.saturating_add(self.shift_ns)
    }

    fn time_if(self, ns: Option<i64>) -> Option<i64> {
        ns.map(|ns| self.time(ns))
    }
}

fn link(base: Id, id: Option<Id>) -> Option<Id> {
    id.map(|id| base.wrapping_add(id))
}

impl Copier<'_> {
    fn process(&mut self, old: &Process, shift_ns: i64) -> Result<()> {
        let moved = Moved { id: self.writer.next_id::<Process>(), shift_ns };
        self.processes.insert(old.id, moved);
        self.writer.insert(Process {
            id: moved.id,
            start_ns: moved.time(old.start_ns),
            end_ns: moved.time(old.end_ns),
            clock_offset_ns: moved.time(old.clock_offset_ns),
            wall_offset_ns: old.wall_offset_ns.map(|ns| ns.saturating_sub(shift_ns)),
            ..old.clone()
        })
    }

    fn what_processes_own(&mut self) -> Result<()> {
        for old in self.trace.all::<Thread>()? {
            let (old_id, mut moved) = (old.id, None);
            if let Some(process) = self.processes.get(&old.process_id) {
                let id = self.writer.add(|id| Thread { id, process_id: process.id, ..old })?;
                moved = Some(Moved { id, ..*process });
            }
            self.threads.insert(old_id, moved);
        }
        for (process_id, old) in self.owned(|row: &Setting| Some(row.process_id))? {
            self.writer.add(|id| Setting { id, process_id, ..old })?;
        }
        for (process_id, old) in self.owned(|row: &Warning| row.process_id)? {
            self.writer.add(|id| Warning { id, process_id: Some(process_id), ..old })?;
        }
        for (process_id, old) in self.owned(|row: &VisibleGpu| Some(row.process_id))? {
            let gpu_id = self.gpu(old.gpu_id)?;
            self.writer.add(|id| VisibleGpu { id, process_id, gpu_id })?;
        }
        for (process_id, old) in self.owned(|row: &Queue| Some(row.process_id))? {
            let (id, gpu_id) = (self.queue_base.wrapping_add(old.id), self.gpu(old.gpu_id)?);
            self.writer.insert(Queue { id, process_id, gpu_id, ..old })?;
        }
        for (process_id, old) in self.owned(|row: &Stream| Some(row.process_id))? {
            self.writer.insert(Stream { id: self.stream_base.wrapping_add(old.id), process_id, ..old })?;
        }
        Ok(())
    }

    /// The rows of a small table whose process is taken, each with that process's new id.
    fn owned<T: Table>(&self, owner: impl Fn(&T) -> Option<Id>) -> Result<Vec<(Id, T)>> {
        let rows = self.trace.all::<T>()?.into_iter();
        Ok(rows.filter_map(|row| Some((self.processes.get(&owner(&row)?)?.id, row))).collect())
    }

    /// Copies an event table. `rewrite` is given each row's new id and its thread.
    fn events<T: Table>(
        &mut self,
        thread_id: impl Fn(&T) -> Id,
        rewrite: impl Fn(&mut Self, T, Id, Moved) -> Result<T>,
    ) -> Result<()> {
        let base = self.writer.last_id::<T>();
        for old in self.trace.rows::<T>() {
            let old = old?;
            if let Some(thread) = *self.threads.get(&thread_id(&old)).with_context(|| self.trace.damaged())? {
                let id = base
                    .checked_add(old.id())
                    .filter(|&id| id > base)
                    .with_context(|| self.trace.damaged())?;
                let new = rewrite(self, old, id, thread)?;
                self.writer.insert(new)?;
            }
        }
        Ok(())
    }

    fn host_events(&mut self) -> Result<()> {
        let range = |this: &mut Self, old: Range, id, thread: Moved| {
            Ok(Range {
                id,
                thread_id: thread.id,
                name_id: this.text(old.name_id)?,
                parent_id: link(this.range_base, old.parent_id),
                start_ns: thread.time(old.start_ns),
                end_ns: thread.time_if(old.end_ns),
                ..old
            })
        };
        let mark = |this: &mut Self, old: Mark, id, thread: Moved| {
            Ok(Mark {
                id,
                thread_id: thread.id,
                name_id: this.text(old.name_id)?,
                time_ns: thread.time(old.time_ns),
            })
        };
        let call = |this: &mut Self, old: Call, id, thread: Moved| {
            Ok(Call {
                id,
                thread_id: thread.id,
                domain_id: this.text(old.domain_id)?,
                name_id: this.text(old.name_id)?,
                args_id: this.text(old.args_id)?,
                stream_id: link(this.stream_base, old.stream_id),
                start_ns: thread.time(old.start_ns),
                end_ns: thread.time_if(old.end_ns),
                range_id: link(this.range_base, old.range_id),
            })
        };
        self.events(|row: &Range| row.thread_id, range)?;
        self.events(|row: &Mark| row.thread_id, mark)?;
        self.events(|row: &Call| row.thread_id, call)
    }

    fn gpu_events(&mut self) -> Result<()> {
        let kernel = |this: &mut Self, old: Kernel, id, thread: Moved| {
            Ok(Kernel {
                id,
                thread_id: thread.id,
                queue_id: this.queue_base.wrapping_add(old.queue_id),
                shape_id: this.shape(old.shape_id)?,
                launch_ns: thread.time(old.launch_ns),
                start_ns: thread.time_if(old.start_ns),
                end_ns: thread.time_if(old.end_ns),
                range_id: link(this.range_base, old.range_id),
                call_id: link(this.call_base, old.call_id),
                ..old
            })
        };
        let copy = |this: &mut Self, old: MemoryCopy, id, thread: Moved| {
            Ok(MemoryCopy {
                id,
                thread_id: thread.id,
                kind_id: this.text(old.kind_id)?,
                gpu_id: old.gpu_id.map(|id| this.gpu(id)).transpose()?,
                launch_ns: thread.time(old.launch_ns),
                start_ns: thread.time_if(old.start_ns),
                end_ns: thread.time_if(old.end_ns),
                range_id: link(this.range_base, old.range_id),
                call_id: link(this.call_base, old.call_id),
                ..old
            })
        };
        self.events(|row: &Kernel| row.thread_id, kernel)?;
        self.events(|row: &MemoryCopy| row.thread_id, copy)
    }

    fn gpu(&self, old_id: Id) -> Result<Id> {
        self.gpus.get(&old_id).copied().with_context(|| self.trace.damaged())
    }

    fn text(&mut self, old_id: Id) -> Result<Id> {
        remembered(&mut self.texts, old_id, || self.writer.text(&self.trace.text(old_id)?))
    }

    fn shape(&mut self, old_id: Id) -> Result<Id> {
        let trace = self.trace;
        remembered(&mut self.shapes, old_id, || {
            let shape: Shape = trace.get(old_id)?.with_context(|| trace.damaged())?;
            let symbol: Symbol = trace.get(shape.symbol_id)?.with_context(|| trace.damaged())?;
            let symbol_id = self.writer.symbol(&KernelName {
                name: trace.text(symbol.name_id)?,
                signature: trace.text(symbol.signature_id)?,
                mangled: trace.text(symbol.mangled_id)?,
            })?;
            self.writer.shape(Shape { symbol_id, ..shape })
        })
    }
}

fn remembered(new_ids: &mut HashMap<Id, Id>, old_id: Id, copy: impl FnOnce() -> Result<Id>) -> Result<Id> {
    if let Some(&id) = new_ids.get(&old_id) {
        return Ok(id);
    }
    if new_ids.len() == REMEMBERED_IDS {
        new_ids.clear();
    }
    let id = copy()?;
    new_ids.insert(old_id, id);
    Ok(id)
}
