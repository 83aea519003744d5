//! Runs variants in turn, and takes medians.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Instant, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::Options;

pub const LIBRARY: &str = "libroctx_rtl.so";
pub const EARLIER: &str = "the earlier build";

pub struct Bench {
    pub rounds: u16,
    pub peer_roctx: Option<PathBuf>,
    pub peer_tool: Option<PathBuf>,
    pub peer_command: Option<PathBuf>,
    pub peer_python: Option<PathBuf>,
    pub peer_rocprofv3: Option<PathBuf>,
    earlier: Option<PathBuf>,
    /// `target/release`.
    built: PathBuf,
}

/// One run of a program, or the medians of several.
#[derive(Clone, Default)]
pub struct Sample {
    /// The numbers that it printed.
    pub printed: Vec<f64>,
    pub seconds: f64,
    pub peak_mb: f64,
}

impl Bench {
    pub fn new(options: &Options) -> Result<Self> {
        let found = |path: &Option<PathBuf>| {
            path.as_ref()
                .map(|it| it.canonicalize().with_context(|| format!("cannot find {}", it.display())))
                .transpose()
        };
        let built = std::env::current_exe()?.with_file_name("");
        ensure!(built.join(LIBRARY).exists(), "build first; `make bench` does");
        Ok(Self {
            rounds: options.rounds,
            peer_roctx: found(&options.peer_roctx)?,
            peer_tool: found(&options.peer_tool)?,
            peer_command: found(&options.peer_command)?,
            peer_rocprofv3: found(&options.peer_rocprofv3)?,
            earlier: found(&options.earlier)?,
            // A virtual environment is found by the link's own place.
            peer_python: options.peer_python.as_ref().map(std::path::absolute).transpose()?,
            built,
        })
    }

    pub fn built(&self, name: &str) -> PathBuf {
        self.built.join(name)
    }

    /// The same file of the earlier build, if one was given.
    pub fn earlier(&self, name: &str) -> Option<PathBuf> {
        self.earlier.as_ref().map(|folder| folder.join(name))
    }

    /// On a disk, as a user's trace would be; `/tmp` may be memory.
    pub fn scratch(&self) -> Result<TempDir> {
        Ok(TempDir::with_prefix_in("bench-", &self.built)?)
    }

    /// The medians of each variant. They take turns, so that a change in the machine's load hits all.
    pub fn compare<const N: usize>(
        &self,
        rounds: u16,
        variants: [Option<Variant>; N],
    ) -> Result<[Option<Sample>; N]> {
        let mut samples = [const { Vec::new() }; N];
        for _ in 0..rounds {
            for (variant, samples) in variants.iter().zip(&mut samples) {
                if let Some(variant) = variant.as_ref().filter(|it| it.is_warmed_up) {
                    variant.run_in(self.scratch()?.path())?;
                }
                samples.extend(variant.as_ref().map(|it| it.run_in(self.scratch()?.path())).transpose()?);
            }
        }
        Ok(samples.map(|samples| medians(&samples)))
    }
}

fn medians(samples: &[Sample]) -> Option<Sample> {
    let median = |of: &dyn Fn(&Sample) -> f64| {
        let mut values: Vec<_> = samples.iter().map(of).collect();
        values.sort_by(f64::total_cmp);
        values[values.len() / 2]
    };
    let numbers = samples.iter().map(|it| it.printed.len()).min()?;
    Some(Sample {
        printed: (0..numbers).map(|index| median(&|it| it.printed[index])).collect(),
        seconds: median(&|it| it.seconds),
        peak_mb: median(&|it| it.peak_mb),
    })
}

/// A command line and its variables.
#[derive(Clone)]
pub struct Variant {
    words: Vec<PathBuf>,
    variables: Vec<(&'static str, PathBuf)>,
    is_warmed_up: bool,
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
        let (stdout, stderr) = (folder.join("stdout"), folder.join("stderr"));
        let mut command = Command::new(&self.words[0]);
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"RTL_"))
        {
            command.env_remove(name);
        }
        command.args(&self.words[1..]).envs(self.variables.iter().cloned()).current_dir(folder);
        command.stdout(File::create(&stdout)?).stderr(File::create(&stderr)?);

        let start = Instant::now();
        let pid = command.spawn().with_context(|| format!("cannot run {command:?}"))?.id() as libc::pid_t;
        let mut status = 0;
        // SAFETY: zeros are a valid `rusage`, and both pointers are valid to write.
        let usage = unsafe {
            let mut usage = std::mem::zeroed();
            ensure!(libc::wait4(pid, &mut status, 0, &mut usage) == pid, "cannot wait for {command:?}");
            usage
        };
        let (mut seconds, time_of_day) = (start.elapsed().as_secs_f64(), UNIX_EPOCH.elapsed()?.as_secs_f64());
        ensure!(status == 0, "{command:?} failed:\n{}", fs::read_to_string(stderr)?);
        let printed: Vec<f64> =
            fs::read_to_string(stdout)?.split_whitespace().map_while(|word| word.parse().ok()).collect();
        if self.is_timed_from_exit {
            seconds = time_of_day - printed.last().context("the program printed no time")?;
        }
        Ok(Sample { printed, seconds, peak_mb: usage.ru_maxrss as f64 / 1024.0 })
    }
}
