//! Finds the journals of a trace, and whether their processes live.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rtl_journal::format::Word;
use rtl_journal::{ControlFile, Description, Folder, Head, Liveness, ProcessIdentity, Reader};

use crate::place::Existing;

/// The folder `OUT.journal/` at one moment.
pub struct Survey {
    pub folder: Folder,
    pub output: PathBuf,
    /// Oldest run first; within a run, oldest process first.
    pub journals: Vec<Found>,
    /// Files that should be journals and cannot be read as such, with the reason.
    pub(crate) unreadable: Vec<(String, anyhow::Error)>,
    pub(crate) me: ProcessIdentity,
}

pub struct Found {
    pub name: String,
    pub head: Head,
    pub liveness: Liveness,
}

impl Found {
    pub fn about(&self) -> &Description {
        &self.head.description
    }

    pub fn is_dead(&self) -> bool {
        self.liveness == Liveness::Dead
    }

    /// Nothing more will be written to it, and its process will not fold it.
    pub(crate) fn is_handed_over(&self) -> bool {
        self.is_dead() || (self.head.word(Word::EndedNs) != 0 && self.head.word(Word::FoldsItself) == 0)
    }
}

impl Survey {
    /// None if there is no such folder.
    pub fn of(output: &Path) -> Result<Option<Self>> {
        let failed = || format!("cannot read {}", Folder::path_for(output).display());
        let folder = match Folder::open(output) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied && !output.exists() => {
                return Err(error).with_context(failed);
            }
            Err(_) => return Ok(None),
            Ok(folder) => folder,
        };
        // Whoever folded last may have removed it since.
        let Ok(names) = folder.list() else { return Ok(None) };
        let me = ProcessIdentity::current();
        let (mut journals, mut unreadable) = (Vec::new(), Vec::new());
        for name in names.into_iter().filter(|name| name.ends_with(".journal")) {
            let Ok(file) = folder.read_only(&name) else { continue };
            // Liveness first: a head that is read after a death is final.
            let found = Head::read(&file).and_then(|first| {
                let liveness = first.description.process.liveness(&me);
                Ok(Found { name: name.clone(), head: Head::read(&file)?, liveness })
            });
            match found {
                Ok(found) => journals.push(found),
                Err(error) => unreadable.push((name, error)),
            }
        }
        journals.sort_by_cached_key(|found| (found.about().run.clone(), found.about().started_ns));
        mark_replaced_images(&mut journals);
        Ok(Some(Self { folder, output: output.into(), journals, unreadable, me }))
    }

    /// The journals of each run, oldest run first.
    pub fn runs(&self) -> impl DoubleEndedIterator<Item = &[Found]> {
        self.journals.chunk_by(|a, b| a.about().run == b.about().run)
    }

    pub fn journals_of(&self, run: &str) -> &[Found] {
        self.runs().find(|journals| journals[0].about().run == run).unwrap_or_default()
    }

    /// The newest run that has a living leader or process on this host.
    pub fn live_run(&self) -> Option<String> {
        let is_alive = |run: &String| {
            self.leader_liveness(run) == Liveness::Alive
                || self.journals_of(run).iter().any(|found| found.liveness == Liveness::Alive)
        };
        self.controlled_runs().into_iter().rfind(is_alive)
    }

    /// Whether `run` has its trace by now, which may have come since this survey was made.
    pub fn is_folded(&self, run: &str) -> bool {
        Existing::at(&self.output).is_of(run)
    }

    /// Whether a journal has been folded or pruned since this survey was made.
    pub fn is_gone(&self, found: &Found) -> bool {
        self.folder.read_only(&found.name).is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
    }

    /// The living processes that have outlived their run, and so are missing from its trace.
    pub fn live_stragglers(&self) -> impl Iterator<Item = &Found> {
        let trace = Existing::at(&self.output);
        let alive = self.journals.iter().filter(|found| found.liveness == Liveness::Alive);
        alive.filter(move |found| trace.is_of(&found.about().run) && !trace.holds(&found.name))
    }

    /// The runs that have a control file, oldest first. They may have no journal yet.
    pub(crate) fn controlled_runs(&self) -> Vec<String> {
        let names = self.folder.list().unwrap_or_default();
        names.iter().filter_map(|name| name.strip_suffix(".control")).map(String::from).collect()
    }

    pub(crate) fn leader_liveness(&self, run: &str) -> Liveness {
        let leader = match self.journals_of(run).first() {
            Some(found) => Some(found.about().leader.clone()),
            None => ControlFile::open(&self.folder, run).ok().and_then(|control| control.leader()),
        };
        leader.map_or(Liveness::Unknown, |leader| leader.liveness(&self.me))
    }

    /// Whether the leader and every process of the run are proven dead.
    pub(crate) fn is_over(&self, run: &str) -> bool {
        self.leader_liveness(run) == Liveness::Dead && self.journals_of(run).iter().all(Found::is_dead)
    }

    pub(crate) fn read(&self, found: &Found) -> Result<Reader> {
        let read = || match found.liveness {
            Liveness::Alive => Reader::of_live(self.folder.read_write(&found.name)?, tempfile::tempfile),
            _ => Reader::new(self.folder.read_only(&found.name)?),
        };
        read().with_context(|| self.cannot_read(&found.name))
    }

    /// The journal of samples of the run that `found` belongs to, if it has one.
    pub(crate) fn read_samples(&self, found: &Found) -> Option<Result<Reader>> {
        let (output, name) = (found.about().samples_output.as_ref()?, samples_name(&found.about().run));
        // If each process has a trace of its own, it lies in the leader's folder.
        let leaders = Folder::open(output.as_ref()).ok().filter(Folder::is_ours);
        let (folder, file) = [&self.folder]
            .into_iter()
            .chain(&leaders)
            .find_map(|it| Some((it, it.read_only(&name).ok()?)))?;
        let read = || match Head::read(&file)? {
            head if head.word(Word::EndedNs) == 0
                && head.description.process.liveness(&self.me) == Liveness::Alive =>
            {
                Reader::of_live(folder.read_write(&name)?, tempfile::tempfile)
            }
            _ => Reader::new(file),
        };
        Some(read().with_context(|| self.cannot_read(&name)))
    }

    pub(crate) fn cannot_read(&self, name: &str) -> String {
        format!("cannot read {}", self.folder.path().join(name).display())
    }

    /// Removes journals that are in a trace now, and then what has served its purpose.
    pub(crate) fn remove(&self, folded: &[&Found]) {
        folded.iter().for_each(|found| self.folder.remove(&found.name));
        if let Some(found) = folded.first() {
            self.tidy(&found.about().run);
        }
    }

    /// Removes the files of `run` that no journal needs, and the folder if that empties it.
    pub(crate) fn tidy(&self, run: &str) {
        let names = self.folder.list().unwrap_or_default();
        // A process that was killed as it made its journal leaves an empty file.
        let is_empty = |name: &str| {
            self.folder.read_only(name).and_then(|it| it.metadata()).is_ok_and(|it| it.len() == 0)
        };
        let is_journal = |name: &String| name.ends_with(".journal") && !is_empty(name);
        let (of_run, others): (Vec<_>, Vec<_>) = names.iter().partition(|name| name.starts_with(run));
        // A process that outlives the run can still be steered, and needs its samples.
        let has_journal = of_run.iter().any(|name| is_journal(name));
        let is_needed = |name: &str| {
            has_journal && [".control", ".selector", ".samples"].iter().any(|it| name.ends_with(it))
        };
        of_run
            .iter()
            .filter(|name| !is_journal(name) && !is_needed(name))
            .for_each(|name| self.folder.remove(name));
        // With no journal left, no fold is at work: these are what killed ones began.
        if !names.iter().any(is_journal) {
            others.iter().filter(|name| name.starts_with(".rtl-")).for_each(|name| self.folder.remove(name));
        }
        self.folder.remove_if_empty();
    }
}

/// The name of a run's journal of samples, which `rtl trace` writes.
pub fn samples_name(run: &str) -> String {
    format!("{run}.samples")
}

/// After `exec` a process lives on with a new journal, and the old one is as good as dead.
fn mark_replaced_images(journals: &mut [Found]) {
    let mut seen = std::collections::BTreeSet::new();
    for found in journals.iter_mut().rev() {
        if !seen.insert(found.about().process.encode()) {
            found.liveness = Liveness::Dead;
        }
    }
}
