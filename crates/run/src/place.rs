//! Gives a finished trace its name, without destroying anything but an earlier run's trace.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rtl_journal::Folder;
use rtl_store::{Content, Metadata, Process, Trace, identify};
use tempfile::TempPath;

pub(crate) const RUN_TAG: &str = "run";
pub(crate) const WRITTEN_TAG: &str = "written_wall_ns";

/// `trace.db` becomes `trace.SUFFIX.db`.
pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!(".{suffix}"));
    if let Some(extension) = path.extension() {
        name.push(".");
        name.push(extension);
    }
    path.with_file_name(name)
}

/// The trace that `given` stands for. After a crash, its journals' folder is all that a shell can complete.
pub fn trace_name(given: &Path) -> PathBuf {
    let is_folder = given.extension().is_some_and(|it| it == "journal") && given.is_dir();
    if is_folder { given.with_extension("") } else { given.into() }
}

/// A path for a message.
pub fn shown(path: &Path) -> std::path::Display<'_> {
    relative(path).display()
}

/// The path from the current folder, if it lies below that.
pub fn relative(path: &Path) -> &Path {
    std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path)
}

/// Like [`with_suffix`], and numbered if need be so that neither a trace nor journals have the name.
pub(crate) fn unused_name(path: &Path, suffix: &str) -> PathBuf {
    let numbered = (2..).map(|number| with_suffix(path, &format!("{suffix}-{number}")));
    let is_unused =
        |path: &PathBuf| [path, &Folder::path_for(path)].iter().all(|it| it.symlink_metadata().is_err());
    std::iter::once(with_suffix(path, suffix)).chain(numbered).find(is_unused).expect("the numbers never end")
}

/// Fails if `output` is a file that a trace must not replace.
pub fn check_output(output: &Path) -> Result<()> {
    let is_rocpd = || {
        let query = "SELECT 1 FROM sqlite_schema WHERE name = 'rocpd_op'";
        Trace::connect(output).is_ok_and(|connection| connection.query_row(query, [], |_| Ok(())).is_ok())
    };
    match identify(output) {
        Ok(Content::Empty | Content::Trace(_)) => Ok(()),
        // rocm-trace-lite's default name is ours, and its users expect last run's trace to be replaced.
        Ok(Content::OtherSqlite) if is_rocpd() => Ok(()),
        Ok(_) => bail!("{} exists and is not a trace; remove it, or choose another output", shown(output)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error).with_context(|| format!("cannot write {}", output.display())),
    }
}

/// Where the trace under some name came from.
#[derive(Default)]
pub(crate) struct Existing {
    run: String,
    written_wall_ns: u64,
    journals: Vec<String>,
}

impl Existing {
    pub fn at(path: &Path) -> Self {
        let read = || -> Result<Self> {
            let trace = Trace::open(path)?;
            let metadata = trace.all::<Metadata>()?;
            let value =
                |tag| metadata.iter().find(|it| it.tag == tag).map(|it| it.value.clone()).unwrap_or_default();
            Ok(Self {
                run: value(RUN_TAG),
                written_wall_ns: value(WRITTEN_TAG).parse().unwrap_or(0),
                journals: trace.all::<Process>()?.into_iter().map(|process| process.journal).collect(),
            })
        };
        read().unwrap_or_default()
    }

    pub fn holds(&self, journal: &str) -> bool {
        self.journals.iter().any(|held| held == journal)
    }

    pub fn is_of(&self, run: &str) -> bool {
        self.run == run
    }

    /// Whether it was written after `wall_ns`. One from the future has only a wrong clock.
    pub fn is_newer_than(&self, wall_ns: u64) -> bool {
        (wall_ns..=rtl_journal::clock::wall_ns()).contains(&self.written_wall_ns)
    }
}

/// Names `file` what `choose` says, if it says any. Two runs that end at once take turns at choosing.
pub(crate) fn place(
    file: TempPath,
    folder: &Folder,
    choose: impl FnOnce() -> Option<PathBuf>,
) -> Result<Option<PathBuf>> {
    /// Whoever has the turn for longer was killed.
    const LONGEST_TURN: Duration = Duration::from_secs(1);
    const TURN: &str = ".rtl-turn";

    let asked = Instant::now();
    let is_taken =
        || folder.create_file(TURN).is_err_and(|error| error.kind() == io::ErrorKind::AlreadyExists);
    while is_taken() && asked.elapsed() < LONGEST_TURN {
        std::thread::sleep(Duration::from_millis(2));
    }
    let persist = |path: PathBuf| match file.persist(&path) {
        Ok(()) => Ok(path),
        Err(failure) => Err(failure.error).with_context(|| format!("cannot write {}", path.display())),
    };
    let placed = choose().map(persist).transpose();
    folder.remove(TURN);
    placed
}
