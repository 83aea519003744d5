//! A command that has started, and what it leaves when it ends.

use std::fmt;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use tempfile::TempDir;

/// Long enough for a loaded machine.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

/// Polls until `ready` gives a value. `what` completes "timed out waiting for".
#[track_caller]
pub fn wait_until<T>(what: &str, ready: impl FnMut() -> Option<T>) -> T {
    let found = poll(Instant::now() + PATIENCE, ready);
    found.unwrap_or_else(|| panic!("timed out waiting for {what}"))
}

fn poll<T>(deadline: Instant, mut ready: impl FnMut() -> Option<T>) -> Option<T> {
    let mut nap = Duration::from_millis(1);
    loop {
        match ready() {
            None if Instant::now() < deadline => thread::sleep(nap),
            outcome => return outcome,
        }
        nap = (nap * 5 / 4).min(Duration::from_millis(20));
    }
}

/// Whoever started the tests may have ignored or blocked signals, as `nohup` and a shell's `&` do, and both
/// outlast `exec`.
fn reset_signals() -> std::io::Result<()> {
    let mut none = std::mem::MaybeUninit::uninit();
    // SAFETY: the set is filled before it is read, and the default action is valid for any signal.
    unsafe {
        (1..=libc::SIGRTMAX()).for_each(|signal| _ = libc::signal(signal, libc::SIG_DFL));
        libc::sigemptyset(none.as_mut_ptr());
        libc::sigprocmask(libc::SIG_SETMASK, none.as_ptr(), std::ptr::null_mut());
    }
    Ok(())
}

/// Dropping it before it has been waited for kills its process group.
pub struct Running {
    child: Child,
    description: String,
    /// Output goes to files here. With pipes, a descendant that lives on would hold up the test.
    streams: PathBuf,
    stdout_read: usize,
    deadline: Instant,
}

impl Running {
    pub(crate) fn start(mut command: Command, folder: &Path, timeout: Duration) -> Self {
        let streams = TempDir::with_prefix_in("output-", folder).expect("a writable folder").keep();
        let file = |name| File::create(streams.join(name)).expect("a writable folder");
        command.stdin(Stdio::piped()).stdout(file("stdout")).stderr(file("stderr")).process_group(0);
        // SAFETY: the function makes only system calls.
        unsafe { command.pre_exec(reset_signals) };
        let description = format!("{command:?}");
        let child = command.spawn().unwrap_or_else(|error| panic!("{description}: {error}"));
        Self { child, description, streams, stdout_read: 0, deadline: Instant::now() + timeout }
    }

    /// Under `rtl trace` this is the launcher's.
    pub fn pid(&self) -> i32 {
        self.child.id() as i32
    }

    /// Everything that it has printed so far.
    pub fn stdout(&self) -> String {
        self.stream("stdout")
    }

    pub fn stderr(&self) -> String {
        self.stream("stderr")
    }

    /// Waits for the next line of its output.
    #[track_caller]
    pub fn read_line(&mut self) -> String {
        let line = poll(self.deadline, || {
            let has_ended = self.has_ended();
            let line = self.stdout()[self.stdout_read..].split_once('\n').map(|(line, _)| line.to_owned());
            (line.is_some() || has_ended).then_some(line)
        });
        let line = line.flatten().unwrap_or_else(|| panic!("no further line from {self:?}"));
        self.stdout_read += line.len() + 1;
        line
    }

    /// Skips to the next line that starts with `prefix`, and returns the rest of it.
    #[track_caller]
    pub fn expect(&mut self, prefix: &str) -> String {
        loop {
            if let Some(rest) = self.read_line().strip_prefix(prefix) {
                return rest.trim().into();
            }
        }
    }

    #[track_caller]
    pub fn send_line(&mut self, line: &str) {
        let stdin = self.child.stdin.as_mut().expect("the input is open");
        if let Err(error) = stdin.write_all(format!("{line}\n").as_bytes()) {
            panic!("cannot write ({error}) to {self:?}");
        }
    }

    pub fn signal(&mut self, signal: i32) {
        self.kill(self.pid(), signal);
    }

    /// Signals its whole process group, as a terminal does for Ctrl-C.
    pub fn signal_group(&mut self, signal: i32) {
        self.kill(-self.pid(), signal);
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().expect("it is our child").is_some()
    }

    /// Closes its input and waits for its end.
    #[track_caller]
    pub fn wait(mut self) -> Output {
        drop(self.child.stdin.take());
        let status = poll(self.deadline, || self.child.try_wait().expect("it is our child"));
        let status = status.unwrap_or_else(|| panic!("timed out: {self:?}"));
        Output { status, stdout: self.stdout(), stderr: self.stderr(), description: self.description.clone() }
    }

    fn kill(&mut self, target: i32, signal: i32) {
        // Once it has been reaped, its number may be somebody else's.
        if !self.has_ended() {
            // SAFETY: `kill` touches no memory.
            unsafe { libc::kill(target, signal) };
        }
    }

    fn stream(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.streams.join(name)).unwrap_or_default()).into_owned()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.signal_group(libc::SIGKILL);
        let _ = self.child.wait();
    }
}

impl fmt::Debug for Running {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        describe(out, &self.description, &self.stdout(), &self.stderr())
    }
}

pub struct Output {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    description: String,
}

impl Output {
    /// Asserts that the command succeeded.
    #[track_caller]
    pub fn ok(self) -> Self {
        assert!(self.status.success(), "{self:?}");
        self
    }

    /// The status as a shell reports it: 128 plus the signal for a killed command.
    pub fn code(&self) -> i32 {
        self.status.code().or(self.status.signal().map(|signal| 128 + signal)).expect("it has ended")
    }

    /// The lines of stderr that start with `rtl:`.
    pub fn messages(&self) -> Vec<&str> {
        self.stderr.lines().filter(|line| line.starts_with("rtl:")).collect()
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("not JSON ({error}): {self:?}"))
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        describe(out, &format!("{} from {}", self.status, self.description), &self.stdout, &self.stderr)
    }
}

fn describe(out: &mut fmt::Formatter, heading: &str, stdout: &str, stderr: &str) -> fmt::Result {
    const LAST_LINES: usize = 40;
    writeln!(out, "{heading}")?;
    for (name, text) in [("stdout", stdout), ("stderr", stderr)] {
        let skipped = text.lines().count().saturating_sub(LAST_LINES);
        text.lines().skip(skipped).try_for_each(|line| writeln!(out, "{name}| {line}"))?;
    }
    Ok(())
}
