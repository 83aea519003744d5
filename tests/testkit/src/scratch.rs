//! The folder in which one test runs its programs.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fs, thread};

use tempfile::TempDir;

use crate::gpu_log::{self, LoggedKernel};
use crate::paths::rtl;
use crate::run::Run;
use crate::running::wait_until;
use crate::trace::Trace;

/// An empty working directory. It is removed when dropped, unless the test has failed.
pub struct Scratch {
    /// Holds the working directory and, beside it, what the test itself collects.
    outer: TempDir,
    work: PathBuf,
}

impl Scratch {
    pub fn new() -> Self {
        let outer = TempDir::with_prefix("rtl-test-").expect("the temporary folder is writable");
        let work = outer.path().join("work");
        fs::create_dir(&work).expect("the temporary folder is writable");
        Self { outer, work }
    }

    pub fn path(&self) -> &Path {
        &self.work
    }

    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.work.join(name)
    }

    /// The names in the folder, sorted.
    pub fn files(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.work).expect("the scratch folder exists").flatten();
        let mut names: Vec<_> =
            entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
        names.sort();
        names
    }

    /// Prepares to run `program` here, on simgpu, with no tracing variable inherited.
    pub fn run(&self, program: impl AsRef<OsStr>) -> Run<'_> {
        Run::new(self, program.as_ref())
    }

    /// Prepares to run `rtl` here.
    pub fn rtl(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Run<'_> {
        self.run(rtl()).args(args)
    }

    /// Opens `trace.db`.
    pub fn trace(&self) -> Trace {
        Trace::open(self.join("trace.db"))
    }

    /// Waits until the live run has the times of all its kernels. They can come a moment after the program has
    /// seen a kernel end.
    #[track_caller]
    pub fn wait_for_times(&self) {
        wait_until("the times of all kernels", || {
            let status = self.rtl(["status", "trace.db", "--json"]).ok().json();
            (status["processes"][0]["accounting"]["unfinished"] == 0).then_some(())
        });
    }

    /// Every kernel that has finished in any run here, in simgpu's own words.
    pub fn gpu_log(&self) -> Vec<LoggedKernel> {
        gpu_log::read(&self.gpu_log_path())
    }

    pub(crate) fn gpu_log_path(&self) -> PathBuf {
        self.outer.path().join("simgpu.log")
    }

    pub(crate) fn outer(&self) -> &Path {
        self.outer.path()
    }
}

impl Default for Scratch {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if thread::panicking() {
            self.outer.disable_cleanup(true);
            eprintln!("the test's files are kept in {}", self.work.display());
        }
    }
}
