//! Cuts a trace down to what a selector would have recorded, by replaying the library's own rules.
//!
//! Every row that stays keeps its id, texts excepted.

mod judge;
mod texts;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rtl_select::{Policy, Rules, Sightings};
use rtl_store::{
    Call, Gpu, Id, Kernel, Mark, MemoryCopy, Metadata, Process, Queue, Range, Setting, Shape, Stream, Symbol,
    Table, Thread, Trace, VisibleGpu, Warning, Writer,
};

use crate::replay::nesting::Nesting;
use crate::replay::{Event, Marks, Replay};
use crate::{Selection, is_inherited};
use judge::Judge;
use texts::Texts;

/// How many of the newest calls are remembered, for the kernels and copies that they cause.
const REMEMBERED_CALLS: usize = 1 << 16;

/// Writes the selected part of `trace`, and returns what the user should be told.
pub fn filter(trace: &Trace, selection: &Selection, writer: Writer) -> Result<Vec<String>> {
    let mut cut = Cut {
        selection,
        writer,
        texts: Texts::new(trace),
        sightings: Sightings::default(),
        kept_calls: BTreeSet::new(),
    };
    let mut processes: BTreeMap<Id, Process> =
        trace.all::<Process>()?.into_iter().map(|it| (it.id, it)).collect();
    let mut events = Replay::new(trace, Marks::Include)?;
    while let Some(id) = events.next_process() {
        let mut unknown = Process { id, ..Process::default() };
        cut.process(&mut events, processes.get_mut(&id).unwrap_or(&mut unknown))?;
    }
    processes.into_values().try_for_each(|process| cut.writer.insert(process))?;
    cut.copy_surroundings(trace)?;
    cut.writer.metadata("selection", &selection.selector.to_string())?;
    let warnings = cut.sightings.warnings(&selection.selector);
    cut.writer.finish()?;
    Ok(warnings)
}

struct Cut<'a> {
    selection: &'a Selection,
    writer: Writer,
    texts: Texts<'a>,
    sightings: Sightings,
    kept_calls: BTreeSet<Id>,
}

impl Cut<'_> {
    fn process(&mut self, events: &mut Replay, process: &mut Process) -> Result<()> {
        let Selection { ref selector, scope } = *self.selection;
        let rules = Rules::new(selector, Policy { scope, ..Policy::default() });
        let (mut judge, mut nesting) = (Judge::new(&rules), Nesting::new(scope));
        while let Some(event) = events.next_of(process.id)? {
            let (thread, time) = event.thread_and_time();
            // A range holds what is launched as it ends, but not the next range.
            let ended_by = if matches!(event, Event::Range(_)) { time } else { time.saturating_sub(1) };
            judge.close_by(ended_by);
            nesting.close_by(ended_by, &mut self.writer)?;
            if let Event::Range(range) = event {
                let is_selected = judge.open(&range, self.texts.read(range.name_id)?, &mut self.sightings);
                if judge.records(thread) {
                    let name_id = self.texts.copy(range.name_id, &mut self.writer)?;
                    nesting.open(Range { name_id, ..range }, is_selected);
                }
            } else if process.journal.is_empty() && is_in_no_range(&event) {
                // Another tool may not have known when it was launched, only that no range was open.
                self.keep_if(!selector.selects_by_name(), event, None, process)?;
            } else {
                self.keep_if(judge.records(thread), event, nesting.owner(thread), process)?;
            }
        }
        nesting.close_by(i64::MAX, &mut self.writer)
    }

    fn keep_if(
        &mut self,
        is_kept: bool,
        event: Event,
        owner: Option<rtl_fold::Owner>,
        process: &mut Process,
    ) -> Result<()> {
        let Self { writer, texts, kept_calls, .. } = self;
        let range_id = owner.map(|owner| owner.range);
        let kept = |call: Option<Id>| call.filter(|id| kept_calls.contains(id));
        match event {
            Event::Kernel(kernel) if is_kept => {
                let cross_thread = owner.is_some_and(|owner| owner.cross_thread);
                writer.insert(Kernel { range_id, cross_thread, call_id: kept(kernel.call_id), ..kernel })
            }
            Event::Kernel(kernel) => {
                let was =
                    if kernel.end_ns.is_some() { &mut process.recorded } else { &mut process.unfinished };
                *was = was.saturating_sub(1).max(0);
                process.not_selected = process.not_selected.saturating_add(1);
                Ok(())
            }
            Event::Copy(copy) if is_kept => {
                let kind_id = texts.copy(copy.kind_id, writer)?;
                writer.insert(MemoryCopy { kind_id, range_id, call_id: kept(copy.call_id), ..copy })
            }
            Event::Mark(mark) if is_kept => {
                let name_id = texts.copy(mark.name_id, writer)?;
                writer.insert(Mark { name_id, ..mark })
            }
            Event::Call(call) if is_kept => {
                kept_calls.insert(call.id);
                if kept_calls.len() > REMEMBERED_CALLS {
                    kept_calls.pop_first();
                }
                let [domain_id, name_id, args_id] =
                    texts.copy_all([call.domain_id, call.name_id, call.args_id], writer)?;
                writer.insert(Call { domain_id, name_id, args_id, range_id, ..call })
            }
            _ => Ok(()),
        }
    }

    /// Copies all that is not an event.
    fn copy_surroundings(&mut self, trace: &Trace) -> Result<()> {
        fn copy<T: Table>(trace: &Trace, writer: &mut Writer) -> Result<()> {
            trace.rows::<T>().try_for_each(|row| writer.insert(row?))
        }
        let writer = &mut self.writer;
        let tables = [
            copy::<Setting>,
            copy::<Warning>,
            copy::<Thread>,
            copy::<Gpu>,
            copy::<VisibleGpu>,
            copy::<Queue>,
        ];
        for copy in tables.into_iter().chain([copy::<Stream>, copy::<Shape>]) {
            copy(trace, writer)?;
        }
        for symbol in trace.rows::<Symbol>() {
            let Symbol { id, name_id, signature_id, mangled_id } = symbol?;
            let [name_id, signature_id, mangled_id] =
                self.texts.copy_all([name_id, signature_id, mangled_id], writer)?;
            writer.insert(Symbol { id, name_id, signature_id, mangled_id })?;
        }
        let facts = trace.all::<Metadata>()?;
        facts
            .iter()
            .filter(|fact| is_inherited(fact))
            .try_for_each(|fact| writer.metadata(&fact.tag, &fact.value))
    }
}

fn is_in_no_range(event: &Event) -> bool {
    matches!(
        event,
        Event::Kernel(Kernel { range_id: None, .. }) | Event::Copy(MemoryCopy { range_id: None, .. })
    )
}
