//! The recording of one process. It begins at the first marker, or when the runtime loads the tracer.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicU8};

use rtl_journal::format::{Counter, Word};
use rtl_journal::record::{Reselected, Warning};
use rtl_journal::{Control, ControlWatch, Hooks, Journal};
use rtl_run::Run;
use rtl_select::{Rules, Selector};
use rtl_settings::{Settings, environment};
use rtl_sys::{Lock, apart, describe, uninterrupted};

use super::activation::{Activation, activation};
use super::fork::ForkState;
use super::say;
use super::stacks::Stacks;
use super::started::StartedRanges;
use super::upkeep::Upkeep;

pub struct Session {
    pub settings: &'static Settings,
    pub journal: Journal,
    /// A forked child has a session of its own; this tells the two apart.
    pub pid: u32,
    pub(super) run: &'static Run,
    pub(super) output: PathBuf,
    pub(super) rules: Rules,
    pub(super) control: ControlWatch,
    pub(super) started: StartedRanges,
    pub(super) upkeep: Upkeep,
    pub(super) fork_state: ForkState,
    pub(super) stacks: Stacks,
    /// The orders that `rules` reflects.
    obeyed: Lock<Control>,
    /// A bit for each [`Misuse`] that was reported. Orders nothing.
    reported: AtomicU8,
}

/// A call that could not be recorded as it was made.
#[derive(Clone, Copy)]
pub enum Misuse {
    NullName,
    PopOfNothing,
    StopOfNothing,
    TooDeep,
    TooManyStarted,
    TooMuchHeld,
}

/// A forked child gets a new cell, since the parent's may be locked. None is ever freed.
static CELL: AtomicPtr<OnceLock<Option<Session>>> = AtomicPtr::new(ptr::null_mut());

/// Begins the session if need be. None if the library is idle, or has no place for a journal.
pub fn session() -> Option<&'static Session> {
    let activation = activation()?;
    uninterrupted(|| {
        let session = cell().get_or_init(|| begin(activation)).as_ref();
        session.inspect(|session| session.fork_state.inherit_once(session))
    })
}

/// The session, only if it has begun.
pub(super) fn begun() -> Option<&'static Session> {
    cell().get()?.as_ref()
}

/// Whether the session has begun, or has failed to and said so.
pub(super) fn has_tried() -> bool {
    cell().get().is_some()
}

pub(super) fn after_fork() {
    CELL.store(ptr::null_mut(), Relaxed);
}

fn cell() -> &'static OnceLock<Option<Session>> {
    // Acquire and release: the cell is seen initialised.
    let mut cell = CELL.load(Acquire);
    if cell.is_null() {
        let new = Box::into_raw(Box::default());
        cell =
            CELL.compare_exchange(ptr::null_mut(), new, AcqRel, Acquire).map_or_else(|other| other, |_| new);
    }
    // SAFETY: it came from a box that is never freed.
    unsafe { &*cell }
}

#[cold]
fn begin(activation @ Activation { settings, run, .. }: &'static Activation) -> Option<Session> {
    let pid = std::process::id();
    let output = run.output_of(pid, settings, &environment);
    let open = || -> io::Result<_> {
        run.enlist(&output, settings)?;
        let control = ControlWatch::new(&output, &run.id, &run.leader)?;
        activation.open_run_counters(pid);
        if let Some(limit) = settings.keep_last {
            rtl_run::prune_ended(&output, &run.id, limit);
        }
        let hooks = Hooks { disk_failed, wants_preparing };
        Ok((control, Journal::create(&output, run.describe(settings, &environment, command_line()), hooks)?))
    };
    // Another run that ends now may remove the folder, which it finds empty.
    let retry = |error: io::Error| if error.kind() == io::ErrorKind::NotFound { open() } else { Err(error) };
    let complain = |error: &io::Error| {
        say(format_args!(
            "cannot write {}: {}; the program runs untraced",
            output.display(),
            describe(error)
        ));
        activation.count_untraced(error);
    };
    let opened = apart(|| open().or_else(retry)).and_then(|opened| opened);
    let (control, journal) = opened.inspect_err(complain).ok()?;
    let session = Session {
        settings,
        journal,
        pid,
        run,
        output,
        rules: Rules::new(&settings.selector, settings.policy),
        control,
        started: StartedRanges::new(),
        upkeep: Upkeep::default(),
        fork_state: ForkState::new(),
        stacks: Stacks::default(),
        obeyed: Lock::default(),
        reported: AtomicU8::new(0),
    };
    if session.journal.get(Word::PlainWrites) != 0 {
        session.warn(
            "the trace's file system has no shared mappings, so each event costs several system calls, \
             microseconds instead of nanoseconds; an output on a local disk avoids that",
        );
    }
    Some(session)
}

fn command_line() -> String {
    const MAX_BYTES: usize = 16 << 10;
    let line = std::fs::read("/proc/self/cmdline").unwrap_or_default();
    let line = line.strip_suffix(b"\0").unwrap_or(&line);
    rtl_store::text_from_bytes(&line[..line.len().min(MAX_BYTES)]).replace('\0', " ")
}

fn disk_failed(error: &io::Error) {
    // Threads that outlast the fold at exit find the journal gone, which is no news.
    if begun().is_none_or(|session| session.journal.get(Word::EndedNs) == 0) {
        say(format_args!(
            "cannot write the journal: {}; the program goes on, and lost events are counted",
            describe(error)
        ));
    }
}

fn wants_preparing() {
    if let Some(session) = begun() {
        session.upkeep.prepare_soon(session);
    }
}

impl Session {
    /// The folder that the trace is in, and the way from there to this process's thread traces.
    pub fn thread_trace_folder(&self) -> (&Path, PathBuf) {
        let mut name = self.output.file_stem().unwrap_or_default().to_owned();
        let rank = rtl_settings::rank(&environment).map(|rank| format!("rank{rank}_")).unwrap_or_default();
        name.push(format!("_thread_trace/{rank}pid{}", self.pid));
        (self.output.parent().unwrap_or(Path::new("")), name.into())
    }

    /// Tells the user now, and again in the trace.
    pub fn warn(&self, message: impl Display) {
        uninterrupted(|| {
            let message = message.to_string();
            say(&message);
            self.journal.declare(0, &Warning {}, message.as_bytes());
        });
    }

    /// Counts an event that was selected and is not in the journal.
    #[cold]
    pub fn lose_event(&self, tid: u32) {
        self.journal.count(Counter::LostEvents, tid as usize, 1);
    }

    /// Warns of each kind of misuse once.
    #[cold]
    pub fn report(&self, misuse: Misuse) {
        if self.reported.fetch_or(1 << misuse as u8, Relaxed) & 1 << misuse as u8 != 0 {
            return;
        }
        self.warn(match misuse {
            Misuse::NullName => {
                "a roctx function was given NULL for a name, which is recorded as empty".into()
            }
            Misuse::PopOfNothing => "roctxRangePop was called with no range pushed".into(),
            Misuse::StopOfNothing => "roctxRangeStop was given an id that is not open".into(),
            Misuse::TooDeep => {
                format!("ranges nest more than {} deep; the deeper ones are lost", super::thread::MAX_DEPTH)
            }
            Misuse::TooManyStarted => format!(
                "more than {} started ranges are open; further ones are lost",
                super::started::MAX_OPEN
            ),
            Misuse::TooMuchHeld => {
                "a paused thread has too many ranges open; further ones are lost".to_owned()
            }
        });
    }

    /// Brings the rules up to date with `rtl ctl`, and returns the orders in force. It takes locks, so it
    /// must run `uninterrupted`.
    #[cold]
    pub(super) fn obey(&self) -> Control {
        let mut obeyed = self.obeyed.lock();
        let orders = self.control.get();
        if orders.selector_edition() != obeyed.selector_edition() {
            let text = self.control.selector().map_err(|error| describe(&error).into_owned());
            match text.and_then(|text| text.parse::<Selector>().map_err(|error| error.to_string())) {
                Ok(selector) if self.settings.slower_than.is_some() && !selector.selects_by_name() => self
                    .warn(
                        "the selector from rtl ctl is ignored: RTL_SLOWER_THAN needs one that names a region",
                    ),
                Ok(selector) => {
                    self.rules.reselect(&selector);
                    self.journal.declare(0, &Reselected {}, selector.to_string().as_bytes());
                }
                Err(problem) => self.warn(format_args!("cannot take the selector from rtl ctl: {problem}")),
            }
        }
        if orders.was_resumed() && !obeyed.was_resumed() {
            self.rules.lift_start_pause();
        }
        *obeyed = orders;
        orders
    }
}
