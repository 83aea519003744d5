//! Opens a graph's captured ranges again at each of its replays, as the library does.

use std::rc::Rc;

use anyhow::Result;
use foldhash::HashMap;
use rtl_select::{CapturedMatches, ReplaySelection, Sightings};
use rtl_store::{CapturedRange, GraphNode, Id, Kernel, Trace};

use super::judge::Judge;

#[derive(Default)]
pub struct Captured {
    editions: Vec<Edition>,
    /// For each node in a captured range: its edition, and the range's index in that.
    nodes: HashMap<Id, (usize, u32)>,
    /// By thread, its latest replay.
    latest: HashMap<Id, Replay>,
}

/// The ranges that a graph had from its instantiation, or from one update, to the next.
#[derive(Default)]
struct Edition {
    /// Each name, with the index of its parent.
    ranges: Vec<(Rc<str>, Option<u32>)>,
    matches: CapturedMatches,
}

struct Replay {
    /// The edition, and the number of the replay.
    which: (usize, Option<u32>),
    selection: Option<ReplaySelection>,
}

impl Captured {
    pub fn read(trace: &Trace) -> Result<Self> {
        let mut this = Self::default();
        let (mut editions, mut places) = (HashMap::default(), HashMap::<Id, (usize, u32)>::default());
        for range in trace.rows::<CapturedRange>() {
            let CapturedRange { id, graph_id, name_id, parent_id, edition } = range?;
            let edition = *editions.entry((graph_id, edition)).or_insert_with(|| {
                this.editions.push(Edition::default());
                this.editions.len() - 1
            });
            let ranges = &mut this.editions[edition].ranges;
            let parent = parent_id.and_then(|parent| places.get(&parent)).map(|&(_, index)| index);
            places.insert(id, (edition, ranges.len() as u32));
            ranges.push((trace.text(name_id)?, parent));
        }
        for node in trace.rows::<GraphNode>() {
            let GraphNode { id, captured_range_id, .. } = node?;
            this.nodes.extend(captured_range_id.and_then(|range| Some((id, *places.get(&range)?))));
        }
        Ok(this)
    }

    /// Whether the kernel would have been recorded. None if it is in no captured range.
    pub fn records(&mut self, kernel: &Kernel, judge: &mut Judge, sightings: &mut Sightings) -> Option<bool> {
        let &(edition, range) = self.nodes.get(&kernel.node_id?)?;
        let which = (edition, kernel.replay);
        if self.latest.get(&kernel.thread_id).is_none_or(|replay| replay.which != which) {
            let Edition { ranges, matches } = &mut self.editions[edition];
            let ranges = ranges.iter().map(|(name, parent)| (name.as_bytes(), *parent));
            let rules = judge.thread(kernel.thread_id);
            let selection = rules.select_replay(ranges, matches, &mut |seen| sightings.note(seen));
            self.latest.insert(kernel.thread_id, Replay { which, selection });
        }
        Some(self.latest[&kernel.thread_id].selection.as_ref().is_some_and(|it| it.records(Some(range))))
    }
}
