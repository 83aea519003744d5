//! Folds journals into a file.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rtl_fold::{Fold, Outcome};
use rtl_journal::{RunCounter, clock};
use rtl_store::{Trace, Writer};

use crate::place::{Existing, RUN_TAG, WRITTEN_TAG, check_output, place, shown, unused_name};
use crate::survey::{Found, Survey};

/// A trace that was written.
#[derive(Debug)]
pub struct Written {
    pub path: PathBuf,
    /// The name that was asked for, if something else had taken it.
    pub instead_of: Option<PathBuf>,
    pub outcome: Outcome,
}

impl fmt::Display for Written {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let counted = |count: u64, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        let Outcome { kernels, ranges, marks, .. } = self.outcome;
        let counts = [counted(kernels, "kernel"), counted(ranges, "range"), counted(marks, "mark")];
        write!(out, "wrote {}: {}", shown(&self.path), counts.join(", "))?;
        match &self.instead_of {
            Some(taken) => write!(out, " ({} is another run's, or no trace)", shown(taken)),
            None => Ok(()),
        }
    }
}

/// One trace to be written.
pub(crate) struct Job<'a> {
    pub run: &'a str,
    pub run_wall_ns: u64,
    /// Names the trace if its own name is taken.
    pub pid: u32,
    pub journals: Vec<&'a Found>,
    pub extent: Extent,
    /// A process whose death was seen, and when.
    pub death: Option<(u32, u64)>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Extent {
    WholeRun,
    /// The run's trace, while processes that matter are still at work.
    Part,
    /// A process that the run's own trace did not wait for.
    Straggler,
}

impl<'a> Job<'a> {
    pub fn of(journals: Vec<&'a Found>, extent: Extent) -> Self {
        let about = journals[0].about();
        let (run, run_wall_ns, pid) = (&about.run, about.run_wall_ns, about.process.pid);
        Self { run, run_wall_ns, pid, journals, extent, death: None, warnings: Vec::new() }
    }

    /// Writes the trace, and only then removes the journals.
    pub fn fold(&self, survey: &Survey) -> Result<Written> {
        let output = &survey.output;
        let mut writer = Writer::create_in(output, survey.folder.path())?;
        let outcome = self.fill(survey, &mut writer)?;
        let choose = || {
            let existing = Existing::at(output);
            let is_taken = existing.is_of(self.run) || existing.is_newer_than(self.run_wall_ns);
            if existing.is_of(self.run) && self.journals.iter().all(|found| existing.holds(&found.name)) {
                None // Another reader was quicker.
            } else if is_taken || self.extent == Extent::Straggler || check_output(output).is_err() {
                Some(unused_name(output, &self.pid.to_string()))
            } else {
                Some(output.clone())
            }
        };
        let path = place(writer.finish_unnamed()?, &survey.folder, choose)?.unwrap_or_else(|| output.clone());
        survey.remove(&self.journals);
        let instead_of = (path != *output && self.extent != Extent::Straggler).then(|| output.clone());
        Ok(Written { path, instead_of, outcome })
    }

    fn fill(&self, survey: &Survey, writer: &mut Writer) -> Result<Outcome> {
        writer.metadata(RUN_TAG, self.run)?;
        let mut fold = Fold::new(writer);
        match self.journals.first().and_then(|found| survey.read_samples(found)) {
            Some(Ok(samples)) => {
                fold.with_samples(samples, &Vec::from_iter(self.journals.iter().map(|it| it.about())))?
            }
            Some(Err(error)) => fold.note(format!("{error:#}"))?,
            None => {}
        }
        for found in &self.journals {
            let is_last_image = |pid| {
                self.journals
                    .iter()
                    .rfind(|it| it.about().process.pid == pid)
                    .is_some_and(|it| it.name == found.name)
            };
            let died_ns = self.death.filter(|&(pid, _)| is_last_image(pid)).map(|(_, time_ns)| time_ns);
            let journal = match survey.read(found) {
                Err(_) if found.about().keep_last_bytes.is_some() && survey.is_gone(found) => continue,
                journal => journal?,
            };
            fold.add(&found.name, &journal, died_ns).with_context(|| {
                format!("cannot fold {}", survey.folder.path().join(&found.name).display())
            })?;
        }
        let is_worth_a_word = |name: &str| {
            survey.folder.read_only(name).and_then(|it| it.metadata()).is_ok_and(|it| it.len() > 0)
        };
        for (name, error) in
            survey.unreadable.iter().filter(|(name, _)| name.starts_with(self.run) && is_worth_a_word(name))
        {
            fold.note(format!("{}: {error}", survey.cannot_read(name)))?;
        }
        if self.extent != Extent::Straggler {
            missing_processes(survey, self.run).try_for_each(|warning| fold.note(warning))?;
        }
        self.warnings.iter().try_for_each(|warning| fold.note(warning.clone()))?;
        let outcome = fold.finish(self.extent == Extent::WholeRun)?;
        writer.metadata(WRITTEN_TAG, &clock::wall_ns().to_string())?;
        Ok(outcome)
    }
}

/// What is known of the processes of `run` that have no journal.
fn missing_processes(survey: &Survey, run: &str) -> impl Iterator<Item = String> {
    let read = |counter: RunCounter| counter.read(&survey.folder, run);
    let processes = |count| format!("{count} process{}", if count == 1 { "" } else { "es" });
    let untraced = Some(read(RunCounter::UntracedProcesses)).filter(|&count| count > 0).map(|count| {
        let error = std::io::Error::from_raw_os_error(read(RunCounter::UntracedErrno) as i32);
        format!("{} could not make a journal, and lost every event: {error}", processes(count))
    });
    let pruned = Some(read(RunCounter::PrunedProcesses)).filter(|&count| count > 0).map(|count| {
        let kernels = read(RunCounter::PrunedKernels);
        format!(
            "the flight recorder discarded the {} that ended first, with {kernels} kernels",
            processes(count)
        )
    });
    untraced.into_iter().chain(pruned)
}

/// Writes what the `journals` of one run hold so far to `path`, and leaves them as they are.
pub fn snapshot(survey: &Survey, journals: &[Found], path: &Path) -> Result<Outcome> {
    let mut writer = Writer::create(path)?;
    let outcome = Job::of(journals.iter().collect(), Extent::WholeRun).fill(survey, &mut writer);
    // The run may have ended meanwhile, and its fold have taken the journals away.
    let trace = Existing::at(&survey.output);
    if journals.iter().any(|found| survey.is_gone(found) && trace.holds(&found.name)) {
        return copy_trace(&survey.output, path);
    }
    outcome.and_then(|outcome| writer.finish().map(|_| outcome))
}

fn copy_trace(from: &Path, to: &Path) -> Result<Outcome> {
    let failed = || format!("cannot write {}", shown(to));
    let copy =
        tempfile::NamedTempFile::new_in(Path::new(".").join(to).with_file_name("")).with_context(failed)?;
    std::fs::copy(from, &copy).with_context(failed)?;
    copy.persist(to).with_context(failed)?;
    let trace = Trace::connect(to)?;
    let count = |view| trace.query_row(&format!("SELECT count(*) FROM {view}"), [], |row| row.get(0));
    Ok(Outcome {
        kernels: count("kernels")?,
        ranges: count("ranges")?,
        marks: count("marks")?,
        ..Outcome::default()
    })
}
