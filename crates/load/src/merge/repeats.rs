//! Finds the processes that were given twice, as in a snapshot or a selection beside the whole trace.

use std::cmp::Reverse;

use anyhow::Result;
use foldhash::HashMap;
use rtl_store::replay::{Marks, Replay};
use rtl_store::{Id, Process, Trace};

use super::Part;

/// Leaves each process only in the part where it is fullest, and drops the parts that this empties.
pub fn drop_repeats(parts: &mut Vec<Part>) -> Result<Option<String>> {
    let fullest = fullest(parts)?;
    let (mut repeats, mut index) = (0, 0);
    parts.retain_mut(|part| {
        let given = part.processes.len();
        part.processes.retain(|_, process| fullest[&identity(process)] == index);
        repeats += given - part.processes.len();
        index += 1;
        // A file that never had a process holds the warning that says why.
        given == 0 || !part.processes.is_empty()
    });
    Ok(match repeats {
        0 => None,
        1 => Some("a process is in two of the files; it counts once, from the fuller".into()),
        _ => Some(format!("{repeats} processes were given again; each counts once, from its fullest file")),
    })
}

/// For each identity, the index of a part. The order of the parts does not decide.
fn fullest(parts: &[Part]) -> Result<HashMap<String, usize>> {
    let mut copies = HashMap::<_, usize>::default();
    for process in parts.iter().flat_map(|part| part.processes.values()) {
        *copies.entry(identity(process)).or_default() += 1;
    }
    let mut best = HashMap::default();
    for (index, part) in parts.iter().enumerate() {
        let has_repeat = part.processes.values().any(|process| copies[&identity(process)] > 1);
        let events = if has_repeat { count_events(&Trace::open(part.path)?)? } else { HashMap::default() };
        for process in part.processes.values() {
            let (life, events) = (process.end_ns.wrapping_sub(process.start_ns), events.get(&process.id));
            let fullness = (process.complete, process.recorded, life, events.copied(), Reverse(part.path));
            let known = best.entry(identity(process)).or_insert((fullness, index));
            if fullness > known.0 {
                *known = (fullness, index);
            }
        }
    }
    Ok(best.into_iter().map(|(identity, (_, index))| (identity, index)).collect())
}

/// By process.
fn count_events(trace: &Trace) -> Result<HashMap<Id, u64>> {
    let (mut events, mut counts) = (Replay::new(trace, Marks::Include)?, HashMap::default());
    while let Some(process) = events.next_process() {
        let count = counts.entry(process).or_default();
        while events.next_of(process)?.is_some() {
            *count += 1;
        }
    }
    Ok(counts)
}

/// Equal for the same process in any file. An imported one has no journal, and goes by its whole life.
fn identity(process: &Process) -> String {
    let Process { journal, host, pid, rank, recorded, .. } = process;
    if !journal.is_empty() {
        return journal.clone();
    }
    let life = [process.start_ns, process.end_ns].map(|ns| ns.wrapping_sub(process.clock_offset_ns));
    format!("{host} {pid} {rank:?} {life:?} {recorded}")
}
