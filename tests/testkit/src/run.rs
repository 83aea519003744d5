//! One command, before it starts.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::process::Command;
use std::time::Duration;

use crate::paths::{library, profile_dir, rtl, simgpu_library};
use crate::running::{Output, PATIENCE, Running};
use crate::scratch::Scratch;

/// Variables of the test's own environment that would change what a program does.
const FOREIGN_PREFIXES: [&str; 14] = [
    "RTL_",
    "ROCPROFSYS_",
    "SIMGPU_",
    "HSA_",
    "HIP_",
    "ROCR_",
    "LD_",
    "RANK",
    "SLURM_",
    "OMPI_",
    "PMI_",
    "MV2_",
    "MPI_",
    "NO_COLOR",
];

/// How the tracer gets into a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WayIn {
    /// The program is linked with it, and `RTL_OUTPUT` wakes it.
    Linked,
    /// `LD_PRELOAD` brings it, and `RTL_OUTPUT` wakes it.
    Preloaded,
    /// `rtl trace --no-export`.
    Launcher,
}

#[must_use]
pub struct Run<'a> {
    scratch: &'a Scratch,
    words: Vec<OsString>,
    variables: BTreeMap<OsString, OsString>,
    preloads: Vec<OsString>,
    on_simgpu: bool,
    timeout: Duration,
}

impl<'a> Run<'a> {
    pub(crate) fn new(scratch: &'a Scratch, program: &OsStr) -> Self {
        Self {
            scratch,
            words: vec![program.into()],
            variables: BTreeMap::from([
                ("SIMGPU_LOG".into(), scratch.gpu_log_path().into()),
                // `rtl trace` unpacks its libraries there, which would fill the user's own cache.
                ("XDG_CACHE_HOME".into(), profile_dir().join("test-cache").into()),
            ]),
            preloads: Vec::new(),
            on_simgpu: true,
            timeout: PATIENCE,
        }
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.words.extend(args.into_iter().map(|arg| arg.as_ref().into()));
        self
    }

    /// Setting `SIMGPU_LOG` to nothing turns the log off.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.insert(name.into(), value.as_ref().into());
        self
    }

    pub fn envs<'n>(self, variables: impl IntoIterator<Item = (&'n str, impl AsRef<OsStr>)>) -> Self {
        variables.into_iter().fold(self, |run, (name, value)| run.env(name, value))
    }

    /// Adds a library to `LD_PRELOAD`.
    pub fn preload(mut self, library: impl AsRef<OsStr>) -> Self {
        self.preloads.push(library.as_ref().into());
        self
    }

    /// Puts these words in front of the command, as for `sh -c` or `taskset`.
    pub fn under(mut self, launcher: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.words.splice(..0, launcher.into_iter().map(|word| word.as_ref().into()));
        self
    }

    /// Runs the command as `rtl trace FLAGS -- COMMAND`.
    pub fn traced(self, flags: &[&str]) -> Self {
        self.under(["--"]).under(flags).under(["trace"]).under([rtl()])
    }

    /// Traces the command, into `trace.db` unless `RTL_OUTPUT` is given.
    pub fn via(mut self, way: WayIn) -> Self {
        self.variables.entry("RTL_OUTPUT".into()).or_insert("trace.db".into());
        match way {
            WayIn::Linked => self,
            WayIn::Preloaded => self.preload(library()),
            WayIn::Launcher => self.traced(&["--no-export"]),
        }
    }

    pub fn without_simgpu(mut self) -> Self {
        self.variables.remove(OsStr::new("SIMGPU_LOG"));
        Self { on_simgpu: false, ..self }
    }

    /// After this long the test fails and the command's process group is killed. The default is
    /// two minutes: it is there to end a hang, not to measure speed.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Starts the command in a process group of its own, with a pipe for its input.
    pub fn spawn(self) -> Running {
        Running::start(self.command(), self.scratch.outer(), self.timeout)
    }

    /// Runs the command to its end, however that comes.
    pub fn output(self) -> Output {
        self.spawn().wait()
    }

    /// Runs the command, which must succeed.
    #[track_caller]
    pub fn ok(self) -> Output {
        self.output().ok()
    }

    /// The bare command, for a test that has to connect it by itself, as to a terminal.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).current_dir(self.scratch.path());
        for (name, _) in env::vars_os() {
            if FOREIGN_PREFIXES.iter().any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes())) {
                command.env_remove(name);
            }
        }
        let mut preloads = self.preloads.clone();
        preloads.extend(self.on_simgpu.then(|| simgpu_library().into()));
        if !preloads.is_empty() {
            command.env("LD_PRELOAD", preloads.join(OsStr::new(":")));
        }
        command.envs(&self.variables);
        command
    }
}
