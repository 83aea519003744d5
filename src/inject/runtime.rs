//! One life of the HSA runtime, from `hsa_init` to `hsa_shut_down`.

use std::fmt::Display;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32};
use std::time::{Duration, Instant};
use std::{env, process, ptr, thread};

use rtl_journal::Discreet;
use rtl_journal::format::{Counter, Word};

use super::borrowed::Borrowed;
use super::cooperative::Cooperative;
use super::copies::Copies;
use super::flight::{Progress, Reach};
use super::gpus::Gpus;
use super::harvester::Harvester;
use super::hsa::{NEXT, Tables, slots};
use super::queue::Queues;
use super::symbols::Symbols;
use super::{hooks, lock, reentry};
use crate::recorder::{self, Session};

/// How long the end of the process waits for GPU work that is still running.
const LAST_WAIT: Duration = Duration::from_secs(2);

/// Publishes a finished `Runtime`. None is ever freed, so a hook that runs late finds it intact.
static LATEST: AtomicPtr<Runtime> = AtomicPtr::new(ptr::null_mut());

/// Hands out ids that go on counting when the runtime is started again. Orders nothing.
pub struct Ids(AtomicU32);

pub static QUEUE_IDS: Ids = Ids(AtomicU32::new(0));
pub static SYMBOL_IDS: Ids = Ids(AtomicU32::new(0));

impl Ids {
    pub fn next(&self) -> u32 {
        self.0.fetch_add(1, Relaxed)
    }

    pub fn peek(&self) -> u32 {
        self.0.load(Relaxed)
    }
}

pub struct Runtime {
    pub session: &'static Session,
    pub is_rocm_5: bool,
    /// An earlier tool wants to see each queue being made.
    pub queue_creation_is_hooked: bool,
    pub gpus: Gpus,
    pub queues: Queues,
    pub cooperative: Cooperative,
    pub symbols: Symbols,
    pub borrowed: Borrowed,
    pub copies: Copies,
    harvester: Harvester,
    tables_address: usize,
    /// Orders nothing: a launch that misses the change is recorded for nobody.
    is_recording: AtomicBool,
    /// Orders nothing: the runtime orders its own starts and shutdowns.
    is_loaded: AtomicBool,
    warnings_given: Mutex<Vec<String>>,
}

impl Runtime {
    #[inline]
    pub fn current() -> Option<&'static Self> {
        Self::latest().filter(|latest| latest.is_loaded.load(Relaxed) && !reentry::has_interrupted())
    }

    #[inline]
    fn latest() -> Option<&'static Self> {
        // SAFETY: it is null or leaked.
        unsafe { LATEST.load(Acquire).as_ref() }
    }

    pub fn load(session: &'static Session, tables: &Tables) -> Result<(), String> {
        match Self::current() {
            Some(live) if live.tables_address == tables.address() => return Ok(()),
            Some(_) => return Err("the process has started another copy of the runtime before it".into()),
            None => NEXT.capture(tables),
        }
        hooks::check_required()?;
        let runtime = Box::leak(Box::new(Self {
            session,
            is_rocm_5: tables.is_rocm_5(),
            queue_creation_is_hooked: tables.is_hooked(slots::hsa_queue_create),
            gpus: Gpus::declare(&session.journal),
            queues: Queues::default(),
            cooperative: Cooperative::default(),
            symbols: Symbols::default(),
            borrowed: Borrowed::default(),
            copies: Copies::default(),
            harvester: Harvester::default(),
            tables_address: tables.address(),
            is_recording: AtomicBool::new(true),
            is_loaded: AtomicBool::new(true),
            warnings_given: Mutex::default(),
        }));
        LATEST.store(runtime, Release);
        hooks::install(tables, session.settings.domains);
        session.journal.set(Word::RuntimeLoaded, 1);
        runtime.warn_of_settings();
        Ok(())
    }

    fn warn_of_settings(&self) {
        // HIP takes "true" and any number but 0 for on.
        let switch = |name| {
            let value = env::var(name).ok().filter(|value| !value.is_empty())?;
            Some(value == "true" || value.trim().parse::<i64>().is_ok_and(|number| number != 0))
        };
        if switch("AMD_DIRECT_DISPATCH") == Some(false) {
            self.warn_once(
                "with AMD_DIRECT_DISPATCH=0 HIP launches kernels later, from a thread of its own, so they \
                 may be wrongly selected and attributed; unset it",
            );
        }
        if switch("DEBUG_CLR_DIRECT_DOORBELL") == Some(true) {
            self.warn_once(
                "with DEBUG_CLR_DIRECT_DOORBELL=1 HIP's kernels bypass every tracer, and are missing from \
                 the trace; unset it",
            );
        }
    }

    #[cold]
    pub fn warn_once(&self, message: impl Display) {
        let message = message.to_string();
        let mut given = lock(&self.warnings_given);
        if !given.contains(&message) {
            self.session.warn(&message);
            given.push(message);
        }
    }

    #[inline]
    pub fn is_recording(&self) -> bool {
        self.is_recording.load(Relaxed)
    }

    /// Writes the times of what has finished into the journal.
    pub fn harvest(&self, reach: Reach) -> Progress {
        reentry::while_locking(|| self.queues.harvest(reach).max(self.copies.harvest(self, reach)))
    }

    /// Something was just put in flight.
    #[inline]
    pub fn harvest_soon(&'static self) {
        self.harvester.wake(self);
    }

    /// After this, nothing of ours calls the runtime or reads its memory.
    pub fn unload(&self) {
        self.is_recording.store(false, Relaxed);
        self.queues.abandon();
        self.borrowed.abandon();
        self.is_loaded.store(false, Relaxed);
    }

    pub fn at_exit() {
        // A child made by a raw `clone` ran no fork handler, and has none of the runtime's memory.
        if let Some(last) = Self::latest().filter(|last| last.session.pid == process::id()) {
            last.wait_for_the_gpu();
            last.print_counters();
        }
    }

    fn wait_for_the_gpu(&self) {
        let (_discreet, start) = (Discreet::new(), Instant::now());
        self.is_recording.store(false, Relaxed);
        if reentry::has_interrupted() {
            return;
        }
        while self.harvest(Reach::Front) != Progress::Idle && start.elapsed() < LAST_WAIT {
            thread::sleep(Duration::from_micros(200));
        }
        self.harvest(Reach::All);
    }

    /// Leaves the hooks passing everything through.
    pub fn disown() {
        if let Some(parents) = Self::latest() {
            parents.is_recording.store(false, Relaxed);
            LATEST.store(ptr::null_mut(), Release);
            Queues::disown();
        }
        QUEUE_IDS.0.store(0, Relaxed);
        SYMBOL_IDS.0.store(0, Relaxed);
    }

    fn print_counters(&self) {
        if self.session.settings.debug > 0 {
            let [launched, not_selected, skipped, lost] =
                [Counter::Launched, Counter::NotSelected, Counter::Skipped, Counter::Lost]
                    .map(|counter| self.session.journal.total(counter));
            let queues = QUEUE_IDS.peek();
            recorder::say(format_args!(
                "debug: at exit: queues={queues} launched={launched} not_selected={not_selected} \
                 skipped={skipped} lost={lost}"
            ));
        }
    }
}
