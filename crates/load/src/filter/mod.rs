//! Cuts a trace down to what a selector would have recorded, by replaying the library's own rules.
//!
//! Every row that stays keeps its id, except in shared tables such as the texts.

mod captured;
mod judge;
mod kernels;

use std::collections::BTreeMap;

use anyhow::Result;
use foldhash::HashMap;
use rtl_select::{Policy, Rules, Sightings};
use rtl_store::replay::{Event, Marks, Replay, Scan};
use rtl_store::{
    Call, Copier, Gpu, Id, Kernel, MemoryCopy, Metadata, Process, Range, Sample, Shape, Stage, Symbol, Trace,
    Writer,
};

use crate::nesting::Nesting;
use crate::{Selection, is_inherited};
use captured::Captured;
use judge::Judge;
use kernels::KernelNames;

/// Writes the selected part of `trace`, and returns what the user should be told.
pub fn filter(trace: &Trace, selection: &Selection, mut writer: Writer) -> Result<Vec<String>> {
    trace.rows::<Gpu>().try_for_each(|gpu| writer.insert(gpu?))?;
    let mut copier = Copier::new(trace, &mut writer, HashMap::default());
    let mut processes = BTreeMap::new();
    for process in trace.all::<Process>()? {
        processes.insert(process.id, copier.keep_process(process, 0)?);
    }
    // The reports name a kernel that was left out, by its shape's id, if it held up the GPU.
    copier.copy_table::<Symbol>(|_| true)?;
    copier.copy_table::<Shape>(|_| true)?;
    copier.copy_stage(Stage::BeforeEvents)?;

    let (mut sightings, mut captured) = (Sightings::default(), Captured::read(trace)?);
    let mut names = KernelNames::new(trace, &selection.kernels);
    let (mut events, mut samples) = (Replay::new(trace, Marks::Include)?, Scan::new(trace)?);
    while let Some(id) = events.next_process().into_iter().chain(samples.next_process()).min() {
        let mut unknown = Process { id, ..Process::default() };
        let rules = Rules::new(&selection.selector, Policy { scope: selection.scope, ..Policy::default() });
        let cut = Cut {
            trace,
            selection,
            copier: &mut copier,
            sightings: &mut sightings,
            captured: &mut captured,
            names: &mut names,
            process: processes.get_mut(&id).unwrap_or(&mut unknown),
            judge: Judge::new(&rules),
            nesting: Nesting::new(selection.scope),
        };
        cut.run(&mut events, &mut samples)?;
    }
    copier.copy_stage(Stage::AfterEvents)?;

    processes.into_values().try_for_each(|process| writer.insert(process))?;
    for fact in trace.all::<Metadata>()?.into_iter().filter(is_inherited) {
        writer.metadata(&fact.tag, &fact.value)?;
    }
    writer.metadata("selection", &selection.selector.to_string())?;
    writer.finish()?;
    Ok([sightings.warnings(&selection.selector), names.warnings()].concat())
}

/// Cuts the events of one process.
struct Cut<'a, 't, 'n> {
    trace: &'a Trace,
    selection: &'a Selection,
    copier: &'a mut Copier<'t>,
    sightings: &'a mut Sightings,
    captured: &'a mut Captured,
    names: &'a mut KernelNames<'n>,
    process: &'a mut Process,
    judge: Judge<'a>,
    nesting: Nesting,
}

impl Cut<'_, '_, '_> {
    fn run(mut self, events: &mut Replay, samples: &mut Scan<Sample>) -> Result<()> {
        while let Some(event) = events.next_of(self.process.id)? {
            let (thread, time) = event.thread_and_time();
            self.samples_by(time.saturating_sub(1), samples)?;
            // A range holds what is launched as it ends, but not the next range, nor a call that outlasts it.
            let lasts = match event {
                Event::Range(_) => true,
                Event::Call(call) => call.end_ns != Some(time),
                _ => false,
            };
            self.close_by(if lasts { time } else { time.saturating_sub(1) })?;
            match event {
                Event::Range(range) => self.range(range)?,
                event => self.event(thread, event)?,
            }
        }
        self.samples_by(i64::MAX, samples)?;
        self.close_by(i64::MAX)
    }

    fn close_by(&mut self, time: i64) -> Result<()> {
        self.judge.close_by(time);
        self.nesting.close_by(time, self.copier.writer)
    }

    fn range(&mut self, range: Range) -> Result<()> {
        let is_selected = self.judge.open(&range, &self.trace.text(range.name_id)?, self.sightings);
        if self.judge.records(range.thread_id)
            && let Some(range) = self.copier.keep(range)?
        {
            self.nesting.open(range, is_selected);
        }
        Ok(())
    }

    fn event(&mut self, thread: Id, event: Event) -> Result<()> {
        let (is_kept, owner) = if self.process.journal.is_empty() && is_in_no_range(&event) {
            // Another tool may not have known when it was launched, only that no range was open.
            (!self.selection.selector.selects_by_name(), None)
        } else {
            (self.judge.records(thread), self.nesting.owner(thread))
        };
        let is_kept = match &event {
            Event::Kernel(kernel) => {
                self.captured.records(kernel, &mut self.judge, self.sightings).unwrap_or(is_kept)
                    && self.names.admit(kernel.shape_id)?
            }
            _ => is_kept,
        };
        let range_id = owner.map(|owner| owner.range);
        match event {
            Event::Kernel(kernel) if is_kept => {
                let cross_thread = owner.is_some_and(|owner| owner.cross_thread);
                self.copier.copy(Kernel { range_id, cross_thread, ..kernel })
            }
            Event::Kernel(kernel) => {
                let Process { recorded, unfinished, not_selected, .. } = self.process;
                let was = if kernel.end_ns.is_some() { recorded } else { unfinished };
                *was = was.saturating_sub(1).max(0);
                *not_selected = not_selected.saturating_add(1);
                Ok(())
            }
            Event::Copy(copy) if is_kept => self.copier.copy(MemoryCopy { range_id, ..copy }),
            Event::Mark(mark) if is_kept => self.copier.copy(mark),
            Event::Call(call) if is_kept => self.copier.copy(Call { range_id, ..call }),
            _ => Ok(()),
        }
    }

    fn samples_by(&mut self, time: i64, samples: &mut Scan<Sample>) -> Result<()> {
        while let Some(sample) = samples.next_by(self.process.id, time)? {
            self.close_by(sample.time_ns.saturating_sub(1))?;
            if self.judge.records(sample.thread_id) {
                let range_id = self.nesting.owner(sample.thread_id).map(|owner| owner.range);
                self.copier.copy(Sample { range_id, ..sample })?;
            }
        }
        Ok(())
    }
}

fn is_in_no_range(event: &Event) -> bool {
    matches!(
        event,
        Event::Kernel(Kernel { range_id: None, .. }) | Event::Copy(MemoryCopy { range_id: None, .. })
    )
}
