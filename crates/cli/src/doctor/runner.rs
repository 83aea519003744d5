//! Starts the workers, each in a folder and a process group of its own, and ends those that hang.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, bail};
use rtl_store::Trace;
use serde_json::Value;

use super::Args;
use super::worker::{RESULT_PREFIX, end_with_parent};

/// These would select, or redirect the trace. What configures ROCm is part of the machine, and stays.
const OUR_VARIABLES: [&str; 2] = ["RTL_", "ROCPROFSYS_"];

pub struct Runner<'a> {
    rtl: PathBuf,
    /// The worker's command, without the name of its work.
    worker: Vec<OsString>,
    folder: &'a Path,
    timeout: Duration,
}

impl<'a> Runner<'a> {
    pub fn new(args: &Args, folder: &'a Path, timeout: Duration) -> Result<Self> {
        let rtl = env::current_exe().context("cannot find rtl's own file")?;
        let mut worker = args.launcher.clone();
        worker.extend([rtl.clone().into(), "doctor".into(), format!("--gpu={}", args.gpu).into()]);
        worker.extend(args.hip.iter().flat_map(|path| ["--hip".into(), path.into()]));
        worker.push("--work".into());
        Ok(Self { rtl, worker, folder, timeout })
    }

    /// Returns what the worker measured.
    pub fn untraced(&self, work: &str) -> Result<Value> {
        let mut command = Command::new(&self.worker[0]);
        command.args(&self.worker[1..]).arg(work);
        self.run(command, &self.folder.join(format!("{work}-untraced")))
    }

    pub fn traced(&self, work: &str, flags: &[&str]) -> Result<(Value, Trace)> {
        let folder = self.folder.join(format!("{work}-traced"));
        let mut command = Command::new(&self.rtl);
        command.args(["trace", "--no-export", "-o"]).arg(folder.join("trace.db"));
        command.args(flags).arg("--").args(&self.worker).arg(work);
        let measured = self.run(command, &folder)?;
        // In a parallel job the name has a rank in it.
        let mut files = fs::read_dir(&folder)?.flatten().map(|entry| entry.path());
        let trace = files.find(|path| path.extension().is_some_and(|it| it == "db"));
        Ok((measured, Trace::open(&trace.context("the run left no trace")?)?))
    }

    fn run(&self, mut command: Command, folder: &Path) -> Result<Value> {
        fs::create_dir(folder)?;
        let [out, err] = ["stdout.txt", "stderr.txt"].map(|name| folder.join(name));
        command.stdin(Stdio::null()).stdout(File::create(&out)?).stderr(File::create(&err)?).process_group(0);
        for (name, _) in env::vars_os() {
            if OUR_VARIABLES.iter().any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes())) {
                command.env_remove(name);
            }
        }
        // SAFETY: the closure makes one system call.
        unsafe { command.pre_exec(end_with_parent) };
        let spawned = command.spawn();
        let mut child = spawned.with_context(|| format!("cannot run {}", command.get_program().display()))?;
        let Some(status) = wait_for(&mut child, self.timeout)? else {
            // SAFETY: the group is the child's, whose number stays taken until it has been waited for.
            unsafe { libc::kill(-child.id().cast_signed(), libc::SIGKILL) };
            // A process that is stuck in the driver may outlive this.
            wait_for(&mut child, Duration::from_secs(5))?;
            bail!("it hung, and was ended after {} s (see --timeout)", self.timeout.as_secs());
        };
        let read = |path| fs::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let (stdout, stderr) = (read(&out)?, read(&err)?);
        let result = stdout.lines().rev().find_map(|line| line.strip_prefix(RESULT_PREFIX));
        let mut result: Value = result.map_or(Ok(Value::Null), serde_json::from_str)?;
        match (result["error"].as_str(), status.success()) {
            (Some(error), _) => bail!("{error}"),
            (None, true) if result.is_object() => Ok(result["measured"].take()),
            _ => bail!("{}", ending(status, &stderr)),
        }
    }
}

fn wait_for(child: &mut Child, patience: Duration) -> Result<Option<ExitStatus>> {
    let deadline = Instant::now() + patience;
    loop {
        match child.try_wait()? {
            None if Instant::now() < deadline => thread::sleep(Duration::from_millis(10)),
            status => return Ok(status),
        }
    }
}

/// How a run ended that gave no result. `rtl trace` reports a signal as a shell does.
fn ending(status: ExitStatus, stderr: &str) -> String {
    let code = status.code().unwrap_or_default();
    let how = match status.signal().or((code > 128).then_some(code - 128)) {
        Some(signal) => format!("it crashed with signal {signal} ({})", crate::trace::signal_name(signal)),
        None => format!("it ended with status {code}"),
    };
    // A program's last words come before the launcher's.
    let own = stderr.lines().take_while(|line| !line.starts_with("rtl: the program was killed"));
    match own.filter(|line| !line.trim().is_empty()).last() {
        Some(line) => format!("{how}: {}", line.trim()),
        None => how,
    }
}
