//! Applies the selection to the samples that `rtl` took of a process, as its events go by.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use anyhow::Result;
use foldhash::HashSet;
use rtl_journal::format::Word;
use rtl_journal::record::{Event, Record};
use rtl_journal::{Description, Reader};
use rtl_settings::Settings;
use rtl_store::{Id, Sample, Writer, text_from_bytes};

use crate::signed;
use crate::stacks::Stacks;

/// The journal of samples, which all processes of a run share.
pub(crate) struct SampleJournal {
    reader: Reader,
    settings: Settings,
    stacks: Stacks,
    /// The pid of each journal, and when it began.
    journals: Vec<(u32, u64)>,
    pub warnings: Vec<String>,
}

impl SampleJournal {
    pub fn new(reader: Reader, journals: &[&Description]) -> Result<Self> {
        let (mut stacks, mut warnings) = (Stacks::default(), Vec::new());
        reader.declarations().try_for_each(|_, event, text| {
            warnings.extend(matches!(event, Event::Warning(_)).then(|| text_from_bytes(text).into()));
            stacks.declare(event, text);
            Ok(())
        })?;
        if reader.head().word(Word::Errno) != 0 {
            warnings.push("samples are missing, because the disk refused them".into());
        }
        let settings = settings_of(&reader);
        let journals = journals.iter().map(|about| (about.process.pid, about.started_ns)).collect();
        Ok(Self { reader, settings, stacks, journals, warnings })
    }

    /// The samples of the process that wrote `journal`.
    pub fn of_process(&mut self, journal: &Reader) -> Result<Samples<'_>> {
        let (pid, lifetime) = (journal.head().description.process.pid, self.lifetime(journal));
        let (mut due, mut pauses) = (BinaryHeap::new(), Vec::new());
        self.reader.events().try_for_each(|&Record { tid, time_ns, .. }, event, _| {
            match event {
                Event::Samples(it) if it.pid == pid && time_ns < lifetime.end => {
                    let is_waiting = it.is_waiting != 0;
                    due.push(Reverse(Due { time_ns, tid, stack: it.stack, is_waiting, count: it.count }));
                }
                Event::SamplingPaused(it) => pauses.push((time_ns, it.is_paused != 0)),
                _ => {}
            }
            Ok(())
        })?;
        let settings = settings_of(journal);
        let is_on = !settings.selector.selects_by_name() && !settings.policy.start_paused;
        let (exceptions, busy_threads) = (HashSet::default(), HashSet::from_iter([pid]));
        let is_known = journal.head().word(Word::HorizonNs) == 0;
        Ok(Samples { journal: self, lifetime, due, pauses, is_on, exceptions, is_known, busy_threads })
    }

    /// When the pid was this journal's: after `exec`, or once it is reused, it is another's.
    fn lifetime(&self, journal: &Reader) -> Range<u64> {
        const NS_PER_TICK: u64 = 10_000_000;
        let Description { process, started_ns, .. } = &journal.head().description;
        let starts = || self.journals.iter().filter(|it| it.0 == process.pid).map(|it| it.1);
        let is_first = starts().all(|start_ns| start_ns >= *started_ns);
        let ended_ns =
            Some(journal.head().word(Word::EndedNs)).filter(|&time| time != 0).or(journal.cut_ns());
        let end_ns = starts().filter(|start_ns| start_ns > started_ns).chain(ended_ns).min();
        (if is_first { process.start_ticks.saturating_mul(NS_PER_TICK) } else { *started_ns })
            ..end_ns.unwrap_or(u64::MAX)
    }
}

fn settings_of(journal: &Reader) -> Settings {
    Settings::read(&|name| journal.head().description.setting(name).map(Into::into)).unwrap_or_default()
}

/// The next of one or more samples with the same stack.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Due {
    pub time_ns: u64,
    pub tid: u32,
    is_waiting: bool,
    stack: u32,
    count: u32,
}

pub(crate) struct Samples<'j> {
    journal: &'j mut SampleJournal,
    lifetime: Range<u64>,
    due: BinaryHeap<Reverse<Due>>,
    /// When `rtl ctl` paused (true) and resumed.
    pauses: Vec<(u64, bool)>,
    /// Whether threads record now, and those for which the opposite holds.
    is_on: bool,
    exceptions: HashSet<u32>,
    /// False while the flight recorder may have dropped the record that said so.
    is_known: bool,
    /// The main thread, and those that have recorded an event. Any other that waits is just idle.
    busy_threads: HashSet<u32>,
}

impl Samples<'_> {
    /// Takes each event of the process, after the samples before it.
    pub fn observe(&mut self, record: &Record, event: Event, text: &[u8]) {
        self.busy_threads.insert(record.tid);
        if let Event::Recording(recording) = event {
            (self.is_on, self.is_known) = (recording.is_on != 0, true);
            self.exceptions = text.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
        }
    }

    /// The next sample before `time_ns` that is selected. `is_in_range` tells whether a thread has an owner.
    pub fn next_before(&mut self, time_ns: u64, is_in_range: impl Fn(u32) -> bool) -> Option<Due> {
        let interval_ns = self.journal.settings.sample?.as_nanos() as u64;
        while self.due.peek()?.0.time_ns < time_ns.min(self.lifetime.end) {
            let Reverse(due) = self.due.pop()?;
            if due.is_waiting && !self.busy_threads.contains(&due.tid) {
                continue;
            }
            let next = Due {
                time_ns: due.time_ns.saturating_add(interval_ns),
                count: due.count.saturating_sub(1),
                ..due
            };
            self.due.extend((next.count > 0).then_some(Reverse(next)));
            let records =
                self.is_on != self.exceptions.contains(&due.tid) || (!self.is_known && is_in_range(due.tid));
            if records && self.is_allowed_at(due.time_ns) {
                return Some(due);
            }
        }
        None
    }

    pub fn write(
        &mut self,
        due: &Due,
        thread_id: Id,
        range_id: Option<Id>,
        writer: &mut Writer,
    ) -> Result<()> {
        let (time_ns, is_waiting) = (signed(due.time_ns), due.is_waiting);
        let interval_ns = self.journal.settings.sample.unwrap_or_default().as_nanos() as i64;
        let stack_id = self.journal.stacks.frame(due.stack, writer)?;
        writer
            .add(|id| Sample { id, thread_id, time_ns, range_id, stack_id, is_waiting, interval_ns })
            .map(drop)
    }

    fn is_allowed_at(&self, time_ns: u64) -> bool {
        let last_order = self.pauses[..self.pauses.partition_point(|order| order.0 <= time_ns)].last();
        // The journal of samples begins with the run.
        let elapsed_ns = time_ns.saturating_sub(self.journal.reader.head().description.started_ns);
        self.lifetime.contains(&time_ns)
            && last_order.is_none_or(|&(_, is_paused)| !is_paused)
            && self.journal.settings.period.is_none_or(|period| period.allows(elapsed_ns))
    }
}
