//! A selector also counts the openings of captured ranges, at each replay of their graph.

use anyhow::Result;
use foldhash::HashMap;
use rtl_store::replay::for_each;
use rtl_store::{CapturedRange, GraphNode, Id, Kernel, Range, Trace};

use super::Occurrence;
use crate::measure::{bare, text};

/// Adds those to what was `found` for each of `ranges`: its id, process and bare name.
pub fn add_replayed(trace: &Trace, ranges: &[(Id, Id, &str)], found: &mut [Occurrence]) -> Result<()> {
    // By graph and edition, how often a replay opens the name of each of `ranges`.
    let mut openings: HashMap<(Id, u32), Vec<u64>> = HashMap::default();
    let mut editions = HashMap::default();
    for captured in trace.rows::<CapturedRange>() {
        let CapturedRange { id, graph_id, name_id, edition, .. } = captured?;
        editions.insert(id, (graph_id, edition));
        let name = text(trace, name_id)?;
        for at in (0..ranges.len()).filter(|&at| ranges[at].2 == bare(&name)) {
            openings.entry((graph_id, edition)).or_insert_with(|| vec![0; ranges.len()])[at] += 1;
        }
    }
    if openings.is_empty() {
        return Ok(());
    }
    let edition_of = |node: GraphNode| Some((node.id, *editions.get(&node.captured_range_id?)?));
    let nodes: HashMap<_, _> = trace.all()?.into_iter().filter_map(edition_of).collect();
    let start = |&(id, ..): &(Id, Id, &str)| Ok(trace.get::<Range>(id)?.map_or(0, |range| range.start_ns));
    let starts: Vec<i64> = ranges.iter().map(start).collect::<Result<_>>()?;
    let mut latest = HashMap::default();
    for_each(trace, |process, kernel: Kernel| {
        let Some(edition) = kernel.node_id.and_then(|id| nodes.get(&id)) else { return Ok(()) };
        let is_new =
            latest.insert(kernel.thread_id, (edition, kernel.replay)) != Some((edition, kernel.replay));
        let counts = openings.get(edition).filter(|_| is_new).into_iter().flatten();
        for (at, count) in counts.enumerate().filter(|(at, _)| ranges[*at].1 == process) {
            found[at].of += count;
            found[at].number += if kernel.launch_ns < starts[at] { *count } else { 0 };
        }
        Ok(())
    })
}
