//! Joins traces into one. It has one of them open at a time, and keeps only their processes and GPUs.

mod clocks;
mod gpus;
mod repeats;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use rtl_store::{Copier, Gpu, Id, Metadata, Process, Stage, Trace, Warning, Writer};

use crate::is_inherited;
use clocks::Clocks;

/// A file, and the processes that are taken from it.
struct Part<'a> {
    path: &'a Path,
    processes: BTreeMap<Id, Process>,
    gpus: Vec<Gpu>,
}

/// Writes `traces` as one, and returns what the user should be told.
pub fn merge(traces: &[PathBuf], mut writer: Writer) -> Result<Vec<String>> {
    let mut parts = Vec::new();
    for path in traces {
        let trace = Trace::open(path)?;
        let processes = trace.all::<Process>()?.into_iter().map(|it| (it.id, it)).collect();
        parts.push(Part { path, processes, gpus: trace.all()? });
    }
    let mut notes = Vec::from_iter(repeats::drop_repeats(&mut parts)?);
    // The shell puts rank 10 before rank 2.
    parts.sort_by_key(|part| part.processes.values().filter_map(|process| process.rank).min());
    let clocks = Clocks::new(&parts);
    notes.extend(clocks.notes());

    let gpus = gpus::write(&parts, &mut writer)?;
    let (mut facts, mut warnings) = (BTreeSet::new(), BTreeSet::new());
    for (part, gpus) in parts.iter().zip(gpus) {
        let trace = Trace::open(part.path)?;
        facts.extend(
            trace.all::<Metadata>()?.into_iter().filter(is_inherited).map(|fact| (fact.tag, fact.value)),
        );
        let mut copier = Copier::new(&trace, &mut writer, gpus);
        for process in part.processes.values() {
            let process = copier.keep_process(process.clone(), clocks.shift_ns(process))?;
            copier.writer.insert(process)?;
        }
        // A warning about the whole run is in the file of each rank, and is kept once.
        copier.copy_table(|it: &Warning| it.process_id.is_some() || warnings.insert(it.message.clone()))?;
        for stage in [Stage::BeforeEvents, Stage::Events, Stage::AfterEvents] {
            copier.copy_stage(stage)?;
        }
    }
    facts.retain(|(tag, _)| tag != "time_axis");
    facts.extend(clocks.notes().map(|note| ("time_axis".into(), note)));
    facts.iter().try_for_each(|(tag, value)| writer.metadata(tag, value))?;
    writer.finish()?;
    Ok(notes)
}
