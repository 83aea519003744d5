//! The exact cut of `RTL_SLOWER_THAN` and `RTL_KEEP_LAST`. The process itself dropped only whole chunks.

use std::collections::BTreeMap;

use anyhow::Result;
use foldhash::HashSet;
use rtl_journal::Reader;
use rtl_journal::format::Word;
use rtl_journal::record::Event;
use rtl_store::text_from_bytes;

pub(crate) struct Retention {
    /// Some thread's events up to here are gone, so all go.
    horizon_ns: u64,
    slow: Option<SlowSpans>,
}

impl Retention {
    pub fn of(journal: &Reader) -> Result<Self> {
        let threshold_ns = journal.head().description.slower_than_ns;
        let slow = threshold_ns.map(|threshold_ns| SlowSpans::find(journal, threshold_ns)).transpose()?;
        Ok(Self { horizon_ns: journal.head().word(Word::HorizonNs), slow })
    }

    pub fn keeps(&self, tid: u32, time_ns: u64) -> bool {
        self.is_recent(time_ns) && self.is_slow(tid, time_ns)
    }

    pub fn is_recent(&self, time_ns: u64) -> bool {
        time_ns > self.horizon_ns
    }

    pub fn is_slow(&self, tid: u32, time_ns: u64) -> bool {
        self.slow.as_ref().is_none_or(|slow| slow.covers(tid, time_ns))
    }
}

/// The flight recorder writes threads' names as events. These are the ones in use after its horizon.
pub(crate) fn thread_names(journal: &Reader) -> Result<BTreeMap<u32, String>> {
    let (mut names, horizon_ns) = (BTreeMap::new(), journal.head().word(Word::HorizonNs));
    journal.events().try_for_each(|record, event, text| {
        match event {
            Event::ThreadName(_) => _ = names.insert(record.tid, text_from_bytes(text).into_owned()),
            Event::ThreadNameEnd(_) if record.time_ns <= horizon_ns => _ = names.remove(&record.tid),
            _ => {}
        }
        Ok(())
    })?;
    Ok(names)
}

/// The times when an instance was open that was slow, or launched a kernel that never finished.
struct SlowSpans {
    thread_scope: bool,
    /// From scope and start to end. Those of one scope do not overlap.
    spans: BTreeMap<(u32, u64), u64>,
}

impl SlowSpans {
    fn find(journal: &Reader, threshold_ns: u64) -> Result<Self> {
        let mut slow = Self { thread_scope: journal.head().description.thread_scope, spans: BTreeMap::new() };
        let mut open = HashSet::default();
        // A completion has the time of its launch, so these are unfinished once that time is over.
        let (mut launched, mut launched_ns) = (HashSet::<(u32, u32, u64)>::default(), 0);
        // By scope, the last launch that never finished.
        let mut unfinished_ns = BTreeMap::new();
        journal.events().try_for_each(|record, event, _| {
            let is_over = record.time_ns != launched_ns || matches!(event, Event::InstanceClose(_));
            if is_over && !launched.is_empty() {
                for (tid, ..) in std::mem::take(&mut launched) {
                    slow.add(tid, launched_ns, launched_ns);
                    unfinished_ns.insert(slow.scope(tid), launched_ns);
                }
            }
            match event {
                Event::Launch(launch) => {
                    launched.insert((record.tid, launch.queue, launch.sequence));
                    launched_ns = record.time_ns;
                }
                Event::Completion(end) => _ = launched.remove(&(record.tid, end.queue, end.sequence)),
                Event::InstanceOpen(_) => _ = open.insert((record.tid, record.time_ns)),
                Event::InstanceClose(close) => {
                    open.remove(&(record.tid, close.opened_ns));
                    let hangs =
                        unfinished_ns.get(&slow.scope(record.tid)).is_some_and(|&ns| ns >= close.opened_ns);
                    if hangs || record.time_ns.saturating_sub(close.opened_ns) > threshold_ns {
                        slow.add(record.tid, close.opened_ns, record.time_ns);
                    }
                }
                _ => {}
            }
            Ok(())
        })?;
        launched.into_iter().for_each(|(tid, ..)| slow.add(tid, launched_ns, launched_ns));
        // An instance that never closed may be the very hang that the user is after.
        open.into_iter().for_each(|(tid, opened_ns)| slow.add(tid, opened_ns, u64::MAX));
        Ok(slow)
    }

    /// Spans arrive in the order of their ends.
    fn add(&mut self, tid: u32, mut start_ns: u64, end_ns: u64) {
        let scope = self.scope(tid);
        while let Some((from_ns, _)) = self.last_begun(scope, end_ns).filter(|&(_, to_ns)| to_ns >= start_ns)
        {
            self.spans.remove(&(scope, from_ns));
            start_ns = start_ns.min(from_ns);
        }
        self.spans.insert((scope, start_ns), end_ns);
    }

    fn covers(&self, tid: u32, time_ns: u64) -> bool {
        self.last_begun(self.scope(tid), time_ns).is_some_and(|(_, end_ns)| time_ns <= end_ns)
    }

    fn last_begun(&self, scope: u32, by_ns: u64) -> Option<(u64, u64)> {
        self.spans
            .range((scope, 0)..=(scope, by_ns))
            .next_back()
            .map(|(&(_, start_ns), &end_ns)| (start_ns, end_ns))
    }

    fn scope(&self, tid: u32) -> u32 {
        if self.thread_scope { tid } else { 0 }
    }
}
