//! What the processes of a run do when they end.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::Read;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use rtl_journal::{ControlFile, Folder};

use crate::place::{Existing, shown, with_suffix};
use crate::recover::{fold_stragglers, set_aside};
use crate::run::Run;
use crate::survey::{Found, Survey};
use crate::write::{Extent, Job, Written};

/// How long the leader waits for the other processes.
const GRACE: Duration = Duration::from_secs(2);

/// What the leader of a run is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Leader {
    /// `rtl trace`, which saw its program die. Its run gets a trace even if nothing was recorded.
    Launcher { pid: u32, died_ns: u64 },
    /// A process with a journal.
    Recorded,
    /// A process without one, whose descendants may have theirs.
    Bystander,
}

/// What became of a run's journals.
#[derive(Default)]
pub struct Finished {
    pub traces: Vec<Written>,
    /// A line for each trace that could not be written.
    pub failures: Vec<String>,
    pub notes: Vec<String>,
}

impl Finished {
    fn note_removal(&mut self, output: &Path) {
        self.failures.push(format!(
            "there is no trace, because {} was removed during the run; choose an output that the program leaves alone",
            shown(&Folder::path_for(output))
        ));
    }

    fn add(&mut self, output: &Path, folded: Result<Option<Written>>) {
        let stays =
            |error| format!("{error:#}; the journal stays, and `rtl summary {}` reads it", shown(output));
        match folded {
            Ok(written) => self.traces.extend(written),
            Err(error) => self.failures.push(stays(error)),
        }
    }
}

impl Run {
    /// The leader's part: folds every trace of the run.
    pub fn finish(&self, leader: Leader) -> Finished {
        let asked = Instant::now();
        let is_awaited =
            |survey: &Survey, found: &Found| found.about().process != survey.me && !found.is_handed_over();
        let is_busy =
            |survey: Survey| survey.journals_of(&self.id).iter().any(|found| is_awaited(&survey, found));
        while self.outputs().iter().filter_map(|it| Survey::of(it).ok()?).any(is_busy)
            && asked.elapsed() < GRACE
        {
            std::thread::sleep(Duration::from_millis(10));
        }

        let mut finished = Finished::default();
        let outputs = self.outputs();
        // The leader's own folder goes last, since it lists the others.
        for output in outputs.iter().filter(|it| **it != self.output).chain([&self.output]) {
            finished.notes.extend(set_aside(output, &self.id));
            let must_exist = leader != Leader::Bystander || *output != self.output;
            if must_exist && Folder::path_for(output).symlink_metadata().is_err() {
                finished.note_removal(output);
            }
            let death =
                if let Leader::Launcher { pid, died_ns } = leader { Some((pid, died_ns)) } else { None };
            finished.add(output, self.fold_output(output, death, death.is_some() && outputs.len() == 1));
        }
        finished
    }

    /// The part of a process that ends after the leader has closed the run, or has died.
    pub fn leave(&self, output: &Path, journal: &str, run_is_closed: bool) -> Finished {
        let mut finished = Finished::default();
        if !Folder::path_for(output).join(journal).exists() {
            finished.note_removal(output);
        }
        finished.add(output, self.fold_without_leader(output, journal, run_is_closed));
        finished
    }

    fn fold_without_leader(
        &self,
        output: &Path,
        journal: &str,
        run_is_closed: bool,
    ) -> Result<Option<Written>> {
        let Some(survey) = Survey::of(output)? else { return Ok(None) };
        let all: Vec<_> = survey.journals_of(&self.id).iter().collect();
        let Some(&own) = all.iter().find(|found| found.name == journal) else { return Ok(None) };
        if run_is_closed || Existing::at(output).is_of(&self.id) {
            // A trace that is this process's alone is not waiting for anyone.
            let extent =
                if output == self.output || output.exists() { Extent::Straggler } else { Extent::WholeRun };
            return Job::of(vec![own], extent).fold(&survey).map(Some);
        }
        // The leader was killed, so the last one out folds for all.
        let is_last = all.iter().all(|found| found.name == journal || found.is_dead());
        is_last.then(|| Job::of(all, Extent::WholeRun).fold(&survey)).transpose()
    }

    /// For a leader that lived on after [`Run::finish`]: folds for the processes that came and went
    /// meanwhile, and took it to be waiting for them. Returns what the user should be told.
    pub fn fold_latecomers(&self) -> Vec<String> {
        let trace = Existing::at(&self.output);
        let survey =
            Survey::of(&self.output).ok().flatten().filter(|it| trace.is_of(&self.id) && it.folder.is_ours());
        survey.map_or(Vec::new(), |survey| fold_stragglers(&survey, survey.journals_of(&self.id), &trace))
    }

    /// Undoes [`Run::enlist`], for a run whose program never started.
    pub fn abandon(&self) {
        if let Ok(Some(survey)) = Survey::of(&self.output) {
            survey.tidy(&self.id);
        }
    }

    fn outputs(&self) -> BTreeSet<PathBuf> {
        let mut outputs = BTreeSet::from([self.output.clone()]);
        let Some(folder) = Folder::open(&self.output).ok().filter(Folder::is_ours) else { return outputs };
        let names = folder.list().unwrap_or_default();
        for name in names.iter().filter(|name| name.starts_with(&self.id) && name.ends_with(".output")) {
            let mut path = Vec::new();
            if folder.read_only(name).and_then(|mut note| note.read_to_end(&mut path)).is_ok() {
                outputs.insert(OsString::from_vec(path).into());
            }
        }
        outputs
    }

    fn fold_output(
        &self,
        output: &Path,
        death: Option<(u32, u64)>,
        even_if_empty: bool,
    ) -> Result<Option<Written>> {
        // From here on, a process that ends folds its own journal. So look again after closing.
        if let Ok(folder) = Folder::open(output) {
            let _ = ControlFile::open(&folder, &self.id).and_then(|control| control.close());
        }
        let Some(survey) = Survey::of(output)?.filter(|survey| survey.folder.is_ours()) else {
            return Ok(None);
        };
        let (journals, stragglers): (Vec<_>, Vec<_>) =
            survey.journals_of(&self.id).iter().partition(|it| it.is_handed_over());
        if journals.is_empty() && !even_if_empty {
            survey.tidy(&self.id);
            return Ok(None);
        }
        let explain = |found: &&Found| {
            let pid = found.about().process.pid;
            let own = with_suffix(output, &pid.to_string());
            format!("process {pid} outlived the run; when it ends, its events will be in {}", shown(&own))
        };
        let warnings = stragglers.iter().map(explain).collect();
        let extent = if stragglers.is_empty() { Extent::WholeRun } else { Extent::Part };
        let pid = self.leader.pid;
        let job = Job { run: &self.id, run_wall_ns: self.wall_ns, pid, journals, extent, death, warnings };
        let written = job.fold(&survey)?;
        survey.tidy(&self.id);
        Ok(Some(written))
    }
}
