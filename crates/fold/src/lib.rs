//! Turns a run's journals into a trace file, streaming, in bounded memory.

#![forbid(unsafe_code)]

mod arguments;
mod attribution;
mod calls;
mod declarations;
mod discarded;
mod events;
mod findings;
mod graphs;
mod profiling;
mod ranges;
mod retention;
mod samples;
mod stacks;

use anyhow::Result;
use rtl_journal::format::{Counter, Word};
use rtl_journal::{Description, Reader};
use rtl_store::{Process, Setting, Warning, Writer};

pub use crate::attribution::{Attribution, Owner};
use crate::declarations::{Declared, Gpus};
use crate::events::EventFold;
use crate::findings::Findings;
use crate::samples::SampleJournal;

/// A trace to which journals are being added.
pub struct Fold<'w> {
    writer: &'w mut Writer,
    gpus: Gpus,
    findings: Findings,
    samples: Option<SampleJournal>,
    outcome: Outcome,
}

/// What a fold wrote.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub kernels: u64,
    pub ranges: u64,
    pub marks: u64,
    /// The trace's warnings that no process has printed already.
    pub warnings: Vec<String>,
}

impl<'w> Fold<'w> {
    pub fn new(writer: &'w mut Writer) -> Self {
        Self {
            writer,
            gpus: Gpus::default(),
            findings: Findings::default(),
            samples: None,
            outcome: Outcome::default(),
        }
    }

    /// Gives the run's journal of samples, before its processes are added. `others` are the heads of all
    /// of them, since a pid may be that of several.
    pub fn with_samples(&mut self, samples: Reader, others: &[&Description]) -> Result<()> {
        let mut samples = SampleJournal::new(samples, others)?;
        for message in std::mem::take(&mut samples.warnings) {
            self.writer.add(|id| Warning { id, process_id: None, message })?;
        }
        self.samples = Some(samples);
        Ok(())
    }

    /// Adds the process whose journal has this `name`. `died_ns` is its death, if someone saw that.
    pub fn add(&mut self, name: &str, journal: &Reader, died_ns: Option<u64>) -> Result<()> {
        let (head, about) = (journal.head(), &journal.head().description);
        let process_id = self.writer.next_id::<Process>();
        for (name, value) in about.settings.iter().cloned() {
            self.writer.add(|id| Setting { id, process_id, name, value })?;
        }
        let declared = Declared::read(journal, process_id, self.writer, &mut self.gpus, &mut self.findings)?;
        discarded::write(journal, process_id, &declared, self.writer)?;
        let samples = self.samples.as_mut().map(|samples| samples.of_process(journal)).transpose()?;
        let counts = EventFold::run(journal, declared, samples, self.writer)?;

        // What was counted and not found was dropped on purpose, or else by damage.
        let missing = head.total(Counter::Launched).saturating_sub(counts.launches_found);
        let (dropped, damaged) = if about.discards() { (missing, 0) } else { (0, missing) };
        let ended_ns = Some(head.word(Word::EndedNs)).filter(|&time| time != 0);
        let last_seen_ns = ended_ns.or(died_ns).or(journal.cut_ns()).unwrap_or(about.started_ns);
        let process = Process {
            id: process_id,
            pid: about.process.pid,
            rank: about.rank,
            host: about.process.host.clone(),
            boot_id: about.process.boot_id.clone(),
            command: about.command.clone(),
            journal: name.into(),
            complete: ended_ns.is_some(),
            was_running: ended_ns.is_none() && journal.cut_ns().is_some(),
            runtime_loaded: head.word(Word::RuntimeLoaded) != 0,
            start_ns: signed(about.started_ns.min(counts.first_sample_ns.unwrap_or(u64::MAX))),
            end_ns: signed(last_seen_ns.max(counts.latest_ns)),
            clock_offset_ns: 0,
            wall_offset_ns: Some(about.wall_offset_ns),
            recorded: signed(counts.recorded),
            unfinished: signed(counts.unfinished),
            not_selected: signed(head.total(Counter::NotSelected)),
            skipped: signed(head.total(Counter::Skipped)),
            discarded: signed(counts.discarded.saturating_add(dropped)),
            lost: signed(head.total(Counter::Lost).saturating_add(counts.untimed).saturating_add(damaged)),
            lost_events: signed(head.total(Counter::LostEvents).saturating_add(counts.untimed_copies)),
        };
        for message in self.findings.about_process(&process, journal) {
            self.warn(Some(process_id), message)?;
        }
        if counts.has_measured && self.outcome.warnings.iter().all(|it| it != profiling::SERIALISED) {
            self.warn(None, profiling::SERIALISED.into())?;
        }
        self.outcome.kernels += counts.recorded + counts.unfinished;
        self.outcome.ranges += counts.ranges;
        self.outcome.marks += counts.marks;
        self.writer.insert(process)
    }

    /// Adds a warning about the whole run.
    pub fn note(&mut self, message: String) -> Result<()> {
        self.warn(None, message)
    }

    /// Completes the trace. Selector items are checked only in a `whole_run`: in a part of one, another
    /// process may have matched them.
    pub fn finish(mut self, whole_run: bool) -> Result<Outcome> {
        std::mem::take(&mut self.gpus).write(self.writer)?;
        for message in std::mem::take(&mut self.findings).about_run().into_iter().filter(|_| whole_run) {
            self.warn(None, message)?;
        }
        Ok(self.outcome)
    }

    fn warn(&mut self, process_id: Option<rtl_store::Id>, message: String) -> Result<()> {
        self.outcome.warnings.push(message.clone());
        self.writer.add(|id| Warning { id, process_id, message }).map(drop)
    }
}

/// SQLite's integers are signed. Only a damaged journal has a time or count that does not fit.
fn signed(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}
