//! Waits for the program, and passes on the signals that were meant for it, each exactly once.

use std::ffi::{CStr, c_int};
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use libc::{SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ};

use crate::interrupt;
use crate::sigset::{mask, set_of};

const PASSED_ON: [c_int; 7] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM];

/// Rust ignores `SIGPIPE` before `main`, and gives children the default. The program must get what `rtl`
/// got, so that is noted earlier still. Orders nothing.
static INHERITED_ON_PIPE: AtomicUsize = AtomicUsize::new(libc::SIG_DFL);

#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_ON_PIPE: extern "C" fn() = {
    extern "C" fn note() {
        // SAFETY: ignoring needs no handler, and is what Rust is about to ask for.
        INHERITED_ON_PIPE.store(unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) }, Relaxed);
    }
    note
};

/// The signals are blocked while this lives, and taken by waiting for them.
pub struct Signals {
    original_mask: libc::sigset_t,
}

pub struct Ended {
    pub pid: u32,
    pub status: ExitStatus,
    /// It died of a `SIGINT` that the whole group got, as by Ctrl-C.
    pub was_interrupted: bool,
    was_signalled: bool,
}

impl Signals {
    pub fn hold() -> Self {
        let original_mask = mask(libc::SIG_BLOCK, &set_of(&[&PASSED_ON[..], &[SIGCHLD, SIGXFSZ]].concat()));
        Self { original_mask }
    }

    /// Runs the commands one after another, until one fails or is sent a signal. Afterwards Ctrl-C stops `rtl` itself, which loses nothing;
    /// the rest stay blocked, so that a job that is being cancelled still gets its trace.
    pub fn run(self, commands: impl Iterator<Item = Command>) -> io::Result<Ended> {
        // SAFETY: the default action needs no handler. If children were ignored, none could be waited for.
        let on_child = unsafe { libc::signal(SIGCHLD, libc::SIG_DFL) };
        let mut last = Err(io::ErrorKind::InvalidInput.into());
        for command in commands {
            last = self.run_one(command, on_child);
            if !last.as_ref().is_ok_and(|it| it.status.success() && !it.was_signalled) {
                break;
            }
        }
        interrupt::clean_up_on(&[SIGINT]);
        last
    }

    fn run_one(&self, mut command: Command, on_child: libc::sighandler_t) -> io::Result<Ended> {
        let original_mask = self.original_mask;
        let restore = move || {
            mask(libc::SIG_SETMASK, &original_mask);
            // SAFETY: these are the actions that `rtl` was started with, so they are no handlers.
            unsafe {
                libc::signal(SIGCHLD, on_child);
                libc::signal(libc::SIGPIPE, INHERITED_ON_PIPE.load(Relaxed));
            }
            Ok(())
        };
        let mut witness = Witness::new();
        // SAFETY: `restore` makes only calls that are safe between `fork` and `exec`.
        let mut program = unsafe { command.pre_exec(restore) }.spawn()?;
        let pid = program.id() as libc::pid_t;

        let awaited = set_of(&[&PASSED_ON[..], &[SIGCHLD]].concat());
        let (mut group_got_sigint, mut was_signalled) = (false, false);
        let status = loop {
            if let Some(status) = program.try_wait()? {
                break status;
            }
            // SAFETY: the set is valid, and the details may be left out.
            let signal = unsafe { libc::sigwaitinfo(&awaited, std::ptr::null_mut()) };
            if !PASSED_ON.contains(&signal) {
                continue;
            }
            was_signalled = true;
            let group_got_it = witness.also_got(signal);
            group_got_sigint |= group_got_it && signal == SIGINT;
            // SAFETY: these calls have no preconditions, and the program has not been reaped.
            unsafe {
                if !(group_got_it && libc::getpgid(pid) == libc::getpgrp()) {
                    libc::kill(pid, signal);
                }
            }
        };
        let no_wait = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the set and the time are valid. This takes a Ctrl-C that was the program's.
        group_got_sigint |=
            unsafe { libc::sigtimedwait(&set_of(&[SIGINT]), std::ptr::null_mut(), &no_wait) } > 0;
        let was_interrupted = group_got_sigint && status.signal() == Some(SIGINT);
        Ok(Ended {
            pid: program.id(),
            status,
            was_interrupted,
            was_signalled: was_signalled || group_got_sigint,
        })
    }
}

/// A signal does not say whether it was sent to `rtl` alone or to its whole group, as by Ctrl-C or a
/// scheduler. In the second case the program has it already, and a second one often means "quit at
/// once". So an idle member of the group keeps them blocked, and its pending signals tell.
struct Witness(Option<Child>);

impl Witness {
    fn new() -> Self {
        let mut cat = Command::new("/bin/cat");
        cat.env_clear().stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let block = || {
            mask(libc::SIG_BLOCK, &set_of(&PASSED_ON));
            Ok(())
        };
        // SAFETY: `block` makes only calls that are safe between `fork` and `exec`.
        Self(unsafe { cat.pre_exec(block) }.spawn().ok())
    }

    fn also_got(&mut self, signal: c_int) -> bool {
        /// For a sender that goes through a job's processes one by one.
        const PATIENCE: Duration = Duration::from_millis(20);
        let is_pending = || {
            let status = std::fs::read_to_string(format!("/proc/{}/status", self.0.as_ref()?.id())).ok()?;
            let pending = status.lines().find_map(|line| line.strip_prefix("ShdPnd:"))?;
            (u64::from_str_radix(pending.trim(), 16).ok()? & 1 << (signal - 1) != 0).then_some(())
        };
        let got_it = is_pending().or_else(|| (std::thread::sleep(PATIENCE), is_pending()).1).is_some();
        if got_it {
            *self = Self::new(); // A pending signal cannot be cleared from outside.
        }
        got_it
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        if let Some(cat) = &mut self.0 {
            let _ = cat.kill().and_then(|()| cat.wait());
        }
    }
}

pub fn name(signal: c_int) -> String {
    // SAFETY: `strsignal` gives a C string for any number, and it is copied at once.
    unsafe { CStr::from_ptr(libc::strsignal(signal)) }.to_string_lossy().into_owned()
}
