//! One way of running a program, and what a run of it gives.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::{Instant, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};

/// One run of a program, or the medians of several.
#[derive(Clone, Default)]
pub struct Sample {
    /// The numbers that it printed.
    pub printed: Vec<f64>,
    /// The same for each of several runs.
    pub printed_by_round: Vec<Vec<f64>>,
    pub seconds: f64,
    pub peak_mb: f64,
}

/// A command line and its variables.
#[derive(Clone)]
pub struct Variant {
    words: Vec<PathBuf>,
    variables: Vec<(&'static str, PathBuf)>,
    pub is_warmed_up: bool,
    is_timed_from_exit: bool,
}

impl Variant {
    pub fn new(program: impl Into<PathBuf>) -> Self {
        Self {
            words: vec![program.into()],
            variables: Vec::new(),
            is_warmed_up: false,
            is_timed_from_exit: false,
        }
    }

    pub fn args(mut self, words: impl IntoIterator<Item: Into<PathBuf>>) -> Self {
        self.words.extend(words.into_iter().map(Into::into));
        self
    }

    pub fn env(mut self, variable: &'static str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((variable, value.as_ref().into()));
        self
    }

    /// Asks a tracer, ours or a peer, for a trace.
    pub fn recording(self) -> Self {
        self.env("RTL_OUTPUT", "trace.db")
    }

    /// Runs it once more, unmeasured, just before. A hypervisor may take idle memory back, and the first
    /// touch of each page then costs many times what it does otherwise.
    pub fn warmed_up(self) -> Self {
        Self { is_warmed_up: true, ..self }
    }

    /// Has it stop every few milliseconds, until the other variants have had a turn.
    pub fn taking_turns(self) -> Self {
        self.env("BENCH_TAKES_TURNS", "1")
    }

    pub fn exiting_normally(self) -> Self {
        self.env("BENCH_EXIT_NORMALLY", "1")
    }

    /// Counts its seconds from the last number that it prints, which is a time of day.
    pub fn timed_from_exit(self) -> Self {
        Self { is_timed_from_exit: true, ..self.exiting_normally() }
    }

    /// Lets another command run it.
    pub fn through(mut self, launcher: &Path, flags: &[&str]) -> Self {
        self.words
            .splice(..0, [launcher.into()].into_iter().chain(flags.iter().chain(&["--"]).map(Into::into)));
        self
    }

    pub fn run_in(&self, folder: &Path) -> Result<Sample> {
        self.start_in(folder)?.finish_turn()?.context("the program stopped")
    }

    pub fn start_in(&self, folder: &Path) -> Result<Process> {
        let mut command = Command::new(&self.words[0]);
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"RTL_"))
        {
            command.env_remove(name);
        }
        command.args(&self.words[1..]).envs(self.variables.iter().cloned()).current_dir(folder);
        command.stdout(File::create(folder.join("stdout"))?).stderr(File::create(folder.join("stderr"))?);
        let start = Instant::now();
        let pid = command.spawn().with_context(|| format!("cannot run {command:?}"))?.id() as libc::pid_t;
        let (folder, is_timed_from_exit) = (folder.into(), self.is_timed_from_exit);
        Ok(Process { command, folder, start, pid, has_ended: false, is_timed_from_exit })
    }
}

/// A variant that was started. Dropping it kills it.
pub struct Process {
    command: Command,
    folder: PathBuf,
    start: Instant,
    pid: libc::pid_t,
    has_ended: bool,
    is_timed_from_exit: bool,
}

impl Process {
    /// Lets a process that has stopped go on.
    pub fn resumed(self) -> Self {
        self.send(libc::SIGCONT);
        self
    }

    /// Waits until it ends, or else stops.
    pub fn finish_turn(&mut self) -> Result<Option<Sample>> {
        let (Self { command, pid, .. }, mut status) = (&*self, 0);
        // SAFETY: zeros are a valid `rusage`, and both pointers are valid to write.
        let usage = unsafe {
            let mut usage = std::mem::zeroed();
            let found = libc::wait4(*pid, &mut status, libc::WUNTRACED, &mut usage);
            ensure!(found == *pid, "cannot wait for {command:?}");
            usage
        };
        if libc::WIFSTOPPED(status) {
            return Ok(None);
        }
        self.has_ended = true;
        let (mut seconds, time_of_day) =
            (self.start.elapsed().as_secs_f64(), UNIX_EPOCH.elapsed()?.as_secs_f64());
        let read = |name| fs::read_to_string(self.folder.join(name));
        let status = ExitStatus::from_raw(status);
        ensure!(status.success(), "{:?} failed ({status}):\n{}", self.command, read("stderr")?);
        let printed: Vec<f64> =
            read("stdout")?.split_whitespace().map_while(|word| word.parse().ok()).collect();
        if self.is_timed_from_exit {
            seconds = time_of_day - printed.last().context("the program printed no time")?;
        }
        Ok(Some(Sample {
            printed,
            printed_by_round: Vec::new(),
            seconds,
            peak_mb: usage.ru_maxrss as f64 / 1024.0,
        }))
    }

    fn send(&self, signal: libc::c_int) {
        if !self.has_ended {
            // SAFETY: the call has no preconditions, and the pid is still our child's.
            unsafe { libc::kill(self.pid, signal) };
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.send(libc::SIGKILL);
    }
}
