//! One life of the HSA runtime, from `hsa_init` to `hsa_shut_down`.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::time::{Duration, Instant};
use std::{process, ptr, thread};

use rtl_journal::CriticalSection;
use rtl_journal::format::Counter;

use super::context::Context;
use super::copies::Copies;
use super::gpus::Gpus;
use super::harvester::Harvester;
use super::hsa::Tables;
use super::ids::{self, QUEUE_IDS};
use super::lock;
use super::profiler::Profiler;
use super::queue::{Cooperative, Queues};
use super::signals::{ProgramSignals, Progress, Scan};
use super::symbols::Symbols;
use crate::recorder::{self, Session};

/// How long the end of the process waits for GPU work that is still running.
const LAST_WAIT: Duration = Duration::from_secs(2);

/// Publishes a finished `Runtime`. None is ever freed, so a hook that runs late finds it intact.
static LATEST: AtomicPtr<Runtime> = AtomicPtr::new(ptr::null_mut());

pub struct Runtime {
    pub context: &'static Context,
    pub tables_address: usize,
    pub gpus: Gpus,
    pub queues: Queues,
    pub cooperative: Cooperative,
    pub symbols: &'static Symbols,
    pub program_signals: &'static ProgramSignals,
    pub copies: Copies,
    pub profiler: Option<&'static Profiler>,
    harvester: Harvester,
    /// Orders nothing: the runtime orders its own starts and shutdowns.
    is_loaded: AtomicBool,
}

fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

impl Runtime {
    /// None before `hsa_init` and after the shutdown, in a forked child, and on re-entry.
    #[inline]
    pub fn current() -> Option<&'static Self> {
        Self::latest().filter(|latest| latest.is_loaded.load(Relaxed) && !lock::is_held())
    }

    /// For a first look at whether there is anything to do. It may have shut down.
    #[inline]
    pub fn latest() -> Option<&'static Self> {
        // SAFETY: it is null or leaked.
        unsafe { LATEST.load(Acquire).as_ref() }
    }

    /// Makes the current one.
    pub fn start(session: &'static Session, tables: &Tables) {
        let context = leak(Context::new(session, tables));
        let (symbols, program_signals) = (leak(Symbols::new(session)), leak(ProgramSignals::new(context)));
        let gpus = Gpus::declare(&session.journal);
        let profiler = Profiler::start(context, symbols, gpus.agents(), tables.address());
        let runtime = leak(Self {
            context,
            tables_address: tables.address(),
            gpus,
            profiler,
            queues: Queues::new(context, symbols, program_signals, profiler),
            cooperative: Cooperative::default(),
            symbols,
            program_signals,
            copies: Copies::new(program_signals),
            harvester: Harvester::new(context),
            is_loaded: AtomicBool::new(true),
        });
        LATEST.store(ptr::from_ref(runtime).cast_mut(), Release);
        if hip_switch("AMD_DIRECT_DISPATCH") == Some(false) {
            context.warn_once(
                "with AMD_DIRECT_DISPATCH=0 HIP launches kernels later, from a thread of its own, so they \
                 may be wrongly selected and attributed; unset it",
            );
        }
    }

    /// Writes the times of what has finished into the journal.
    pub fn harvest(&self, scan: Scan) -> Progress {
        self.queues.harvest(scan).max(self.copies.harvest(scan))
    }

    /// Something was just put in flight.
    #[inline]
    pub fn harvest_soon(&'static self) {
        self.harvester.wake(|| self.advance());
    }

    /// Harvests, and rings the doorbells that had to wait for room.
    fn advance(&self) -> Progress {
        self.queues.ring_owed_doorbells().max(self.harvest(Scan::Oldest))
    }

    /// After this, nothing of ours calls the runtime or reads its memory.
    pub fn unload(&self) {
        self.context.stop_recording();
        self.queues.abandon();
        self.program_signals.abandon();
        self.profiler.inspect(|profiler| profiler.abandon());
        self.is_loaded.store(false, Relaxed);
    }

    pub fn at_exit() {
        // A child made by a raw `clone` ran no fork handler, and has none of the runtime's memory.
        if let Some(last) = Self::latest().filter(|last| last.context.session.pid == process::id()) {
            last.wait_for_the_gpu();
            print_counters(last.context.session);
        }
    }

    fn wait_for_the_gpu(&self) {
        let (_critical, start) = (CriticalSection::new(), Instant::now());
        self.context.stop_recording();
        if lock::is_held() {
            return;
        }
        while self.advance() != Progress::Idle && start.elapsed() < LAST_WAIT {
            thread::sleep(Duration::from_micros(200));
        }
        self.harvest(Scan::All);
    }

    /// Leaves the hooks passing everything through.
    pub fn after_fork() {
        if let Some(parents) = Self::latest() {
            parents.context.stop_recording();
            LATEST.store(ptr::null_mut(), Release);
            Queues::after_fork();
        }
        ids::after_fork();
    }
}

/// One of HIP's variables. It takes "true" and any number but 0 for on.
pub fn hip_switch(name: &str) -> Option<bool> {
    let value = std::env::var(name).ok().filter(|value| !value.is_empty())?;
    Some(value == "true" || value.trim().parse::<i64>().is_ok_and(|number| number != 0))
}

fn print_counters(session: &Session) {
    if session.settings.debug > 0 {
        let [launched, not_selected, skipped, lost] =
            [Counter::Launched, Counter::NotSelected, Counter::Skipped, Counter::Lost]
                .map(|counter| session.journal.total(counter));
        let queues = QUEUE_IDS.peek();
        recorder::say(format_args!(
            "debug: at exit: queues={queues} launched={launched} not_selected={not_selected} \
             skipped={skipped} lost={lost}"
        ));
    }
}
