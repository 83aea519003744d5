//! Keeps the flight recorder bounded when a run has a process for each request.
//!
//! Each process bounds its own journal, and leaves it behind. So a process that begins one now and then removes
//! those of the processes that ended longest ago.

use std::cmp::Reverse;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use rtl_journal::format::{Counter, Word};
use rtl_journal::{RunCounter, RunCounters, clock};

use crate::survey::{Found, Survey};

/// These stay whatever their size: the workers of one host, which often die together, are what the user is after.
const ALWAYS_KEPT: usize = 8;

/// Leaves the journals of the ended processes of `run` that fit into `limit`, newest first.
pub fn prune_ended(output: &Path, run: &str, limit: u64) {
    // Looking costs time for each journal. Without shared counters, every process has to.
    let counters = RunCounters::open(output, run).ok();
    let reset_if_due = |grown| (grown >= limit / 2).then_some(0);
    let is_due = |it: &RunCounters| {
        it.get(RunCounter::GrownBytes).fetch_update(Relaxed, Relaxed, reset_if_due).is_ok()
    };
    if !counters.as_ref().is_none_or(is_due) {
        return;
    }
    let Ok(Some(survey)) = Survey::of(output) else { return };
    let now_ns = clock::now_ns();
    let mut ended: Vec<_> = survey.journals_of(run).iter().filter(|found| found.is_dead()).collect();
    ended.sort_by_cached_key(|found| Reverse((end_ns(&survey, found, now_ns), found.about().started_ns)));
    let mut bytes = 0;
    for (newer, found) in ended.into_iter().enumerate() {
        bytes += survey.folder.read_only(&found.name).and_then(|it| it.metadata()).map_or(0, |it| it.len());
        // Of two processes that prune at once, the one that removes it counts it.
        let is_removed = newer >= ALWAYS_KEPT
            && bytes > limit
            && std::fs::remove_file(survey.folder.path().join(&found.name)).is_ok();
        if let Some(counters) = counters.as_ref().filter(|_| is_removed) {
            counters.get(RunCounter::PrunedProcesses).fetch_add(1, Relaxed);
            counters.get(RunCounter::PrunedKernels).fetch_add(found.head.total(Counter::Launched), Relaxed);
        }
    }
}

/// A process that was killed has not said when. The first to find it dead notes the time.
fn end_ns(survey: &Survey, found: &Found, now_ns: u64) -> u64 {
    let known = [Word::EndedNs, Word::FoundDeadNs].map(|word| found.head.word(word));
    known.into_iter().find(|&time_ns| time_ns != 0).unwrap_or_else(|| {
        let file = survey.folder.read_write(&found.name);
        let _ =
            file.and_then(|file| file.write_all_at(&now_ns.to_le_bytes(), Word::FoundDeadNs.offset() as u64));
        now_ns
    })
}
