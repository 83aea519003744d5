//! Finds the launch of each kernel and copy: by correlation, never by overlap in time.

use anyhow::Result;
use rtl_store::Id;
use serde::{Deserialize, Serialize};

use super::Roster;
use super::order::{Hosted, Launched};
use super::sorter::{Item, Sorted, Sorter};
use crate::import::events::{Correlation, HostEvent, Launcher, Operation, Work};

#[derive(Default)]
pub struct Join {
    calls: Sorter<Found>,
    ranges: Sorter<Found>,
    work: Sorter<Seeking>,
}

/// A launcher, with its place in the trace.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Found {
    thread_id: Id,
    time_ns: i64,
    /// That of its [`Hosted`].
    number: u64,
    launcher: Launcher,
}

/// Work, and the correlation of the launcher that it seeks now.
#[derive(Serialize, Deserialize)]
struct Seeking(Option<Correlation>, Work);

impl Item for Found {
    type Key = Correlation;

    fn key(&self) -> Correlation {
        self.launcher.correlation
    }
}

impl Item for Seeking {
    type Key = Option<Correlation>;

    fn key(&self) -> Self::Key {
        self.0
    }
}

impl Join {
    pub fn add_launcher(&mut self, launcher: Launcher, hosted: &Hosted) -> Result<()> {
        let is_range = matches!(hosted.event, HostEvent::Range { .. } | HostEvent::Mark { .. });
        let Hosted { span, number, .. } = *hosted;
        let found = Found { thread_id: span.thread_id, time_ns: span.start_ns, number, launcher };
        if is_range { self.ranges.push(found) } else { self.calls.push(found) }
    }

    pub fn add_work(&mut self, work: Work) -> Result<()> {
        self.work.push(Seeking(work.call, work))
    }

    pub fn has_work(&self) -> bool {
        !self.work.is_empty()
    }

    pub fn has_launchers(&self) -> bool {
        !self.calls.is_empty() || !self.ranges.is_empty()
    }

    /// The work in the order of its launches.
    pub fn finish(self, roster: &mut Roster) -> Result<Sorted<Launched>> {
        let (mut launched, mut without_call) = (Sorter::default(), Sorter::default());
        pair(self.work, self.calls, |work, call| match call {
            Some(_) => launched.push(place(work, call, roster)),
            None => without_call.push(Seeking(work.range, work)),
        })?;
        pair(without_call, self.ranges, |work, range| launched.push(place(work, range, roster)))?;
        launched.sorted()
    }
}

fn pair(
    work: Sorter<Seeking>,
    launchers: Sorter<Found>,
    mut take: impl FnMut(Work, Option<&Found>) -> Result<()>,
) -> Result<()> {
    let (mut work, mut launchers) = (work.sorted()?, launchers.sorted()?);
    while let Some(Seeking(wanted, work)) = work.next()? {
        while launchers.next_if(|found| Some(found.key()) < wanted)?.is_some() {}
        take(work, launchers.peek().filter(|found| Some(found.key()) == wanted))?;
    }
    Ok(())
}

/// Work without a launcher goes to the main thread, at the time when it ran.
fn place(mut work: Work, found: Option<&Found>, roster: &mut Roster) -> Launched {
    let launching = found.map(|found| &roster.threads[found.thread_id as usize - 1]);
    let launching = launching.map(|thread| (thread.process_id, thread.tid));
    let process_id = (launching.map(|it| it.0).or(work.process_id))
        .or_else(|| roster.process_of_tid.get(&work.tid?).copied())
        .or(roster.processes.first().map(|process| process.id))
        .unwrap_or_else(|| roster.process(work.tid.unwrap_or(0).into()));
    let tid = work.tid.or(launching.map(|it| it.1)).unwrap_or(roster.processes[process_id as usize - 1].pid);
    if let Some(Found { launcher, .. }) = found {
        work.details = work.details.or(launcher.details);
        if let Operation::Kernel(dispatch) = &mut work.operation {
            dispatch.grid_counts_groups &= !launcher.takes_work_items;
        }
    }
    let (launch_ns, launcher) = (found.map_or(work.start_ns, |it| it.time_ns), found.map(|it| it.number));
    Launched { process_id, thread_id: roster.thread(process_id, tid), launch_ns, launcher, work }
}
