//! Decides, once, whether the library traces. That happens in its constructor, or at the first call
//! if another library's constructor is earlier.

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use rtl_journal::{RunCounter, RunCounters};
use rtl_run::{RUN_VARIABLE, Run};
use rtl_settings::{Settings, environment};
use rtl_sys::{CriticalSection, apart, is_only_thread, uninterrupted};

use super::environment::{self as variables, Library, OtherCopy};
use super::{isolation, local, memory, messages, say, wrappers};

pub enum Role {
    /// No file, thread, hook or message: only the return values of AMD's library.
    Idle,
    Active(Box<Activation>),
    /// The process holds two copies of the library, and the other one traces.
    Forwarding(OtherCopy),
}

pub struct Activation {
    pub settings: Settings,
    pub run: Run,
    /// Mapped as early as there is a control file, while the process can still open it.
    run_counters: OnceLock<RunCounters>,
}

impl Activation {
    /// For the leader of a linked run, which has just made the control file. Its children inherit the mapping.
    pub(super) fn open_run_counters(&self, pid: u32) {
        if pid == self.run.leader.pid
            && let Ok(counters) = RunCounters::open(&self.run.output, &self.run.id)
        {
            let _ = self.run_counters.set(counters);
        }
    }

    /// Lets the trace say that this process could not make a journal, as one that has dropped its privileges cannot.
    pub(super) fn count_untraced(&self, error: &io::Error) {
        if let Some(counters) = self.run_counters.get() {
            counters
                .get(RunCounter::UntracedErrno)
                .store(error.raw_os_error().unwrap_or(libc::EIO) as u64, Relaxed);
            counters.get(RunCounter::UntracedProcesses).fetch_add(1, Relaxed);
        }
    }
}

static ROLE: OnceLock<Role> = OnceLock::new();

#[inline]
pub fn role() -> &'static Role {
    ROLE.get().unwrap_or_else(first_role)
}

#[cold]
fn first_role() -> &'static Role {
    // A call that deciding has caused must not wait for the decision.
    if CriticalSection::is_entered() { &Role::Idle } else { ROLE.get_or_init(decide) }
}

/// Whether [`role`] will never change.
pub fn is_decided() -> bool {
    ROLE.get().is_some()
}

pub fn is_active() -> bool {
    activation().is_some()
}

pub(super) fn activation() -> Option<&'static Activation> {
    if let Role::Active(activation) = role() { Some(activation) } else { None }
}

#[cold]
fn decide() -> Role {
    let _critical = CriticalSection::new();
    // A setuid program must not write where its caller's variables say.
    // SAFETY: `getauxval` has no preconditions.
    let is_privileged = unsafe { libc::getauxval(libc::AT_SECURE) } != 0;
    let is_wanted = !is_privileged && (Settings::are_requested(&environment) || Library::is_a_tool());
    let Some(library) = is_wanted.then(Library::this).flatten() else { return Role::Idle };
    if let Some(other) = library.other_copy() {
        return Role::Forwarding(other);
    }
    uninterrupted(|| activate(&library))
}

fn activate(library: &Library) -> Role {
    rtl_sys::bypass_sanitizer();
    memory::share_with_sqlite();
    messages::remember_stderr();
    isolation::report_panics();
    let settings = match Settings::read(&environment) {
        Ok(settings) => settings,
        Err(bad) => {
            say(format_args!("{bad}; the program runs untraced"));
            return Role::Idle;
        }
    };
    let find_run = || {
        local::prepare();
        let inherited = Run::inherited(&settings, &environment);
        let counters = inherited.as_ref().and_then(|run| RunCounters::open(&run.output, &run.id).ok());
        let is_new = inherited.is_none();
        let run = inherited.unwrap_or_else(|| Run::begin(&settings, &environment));
        if is_new {
            rtl_run::set_aside(&run.output, &run.id).iter().for_each(say);
        }
        (run, is_new, counters.map_or_else(OnceLock::new, OnceLock::from))
    };
    // That opens files. Only a library that is loaded late has other threads to fear.
    let (run, is_new, run_counters) =
        if is_only_thread() { find_run() } else { apart(find_run).unwrap_or_else(|_| find_run()) };
    if is_new {
        settings.warnings.iter().for_each(say);
        if settings.sample.is_some() {
            say("RTL_SAMPLE works only under `rtl trace`, which samples from outside the program");
        }
        variables::set(RUN_VARIABLE, run.encode().as_ref());
    }
    library.announce();
    if settings.stacks {
        rtl_unwind::prepare();
    }
    wrappers::attach(&settings);
    Role::Active(Box::new(Activation { settings, run, run_counters }))
}
