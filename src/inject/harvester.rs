//! The thread that collects times while the program does other things.
//!
//! It exists only while there is work in flight, and a little longer: so an idle process never wakes,
//! and the thread keeps no process alive.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::sleep;
use std::time::Duration;

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use super::context::Context;
use super::signals::Progress;
use crate::recorder;

/// A kernel that ended longer ago than this keeps its times in a crash.
const INTERVAL: Duration = Duration::from_millis(1);
/// About a quarter of a second, so that a busy program starts the thread once.
const IDLE_ROUNDS: u32 = 250;

pub struct Harvester {
    context: &'static Context,
    /// Orders nothing. A launch may see it set just as it is cleared, so the thread sleeps and
    /// harvests once more after clearing it.
    is_running: AtomicBool,
    /// Those of the thread that started the runtime. A launching thread is often bound to one core, and a harvester
    /// that inherited that would interrupt it every round.
    cores: Option<CpuSet>,
}

impl Harvester {
    pub fn new(context: &'static Context) -> Self {
        Self { context, is_running: AtomicBool::new(false), cores: sched_getaffinity(None).ok() }
    }

    /// Makes sure that a thread calls `harvest` until no work is left.
    #[inline]
    pub fn wake(&'static self, harvest: impl Fn() -> Progress + Send + 'static) {
        if !self.is_running.load(Relaxed) {
            self.start(harvest);
        }
    }

    #[cold]
    fn start(&'static self, harvest: impl Fn() -> Progress + Send + 'static) {
        // If there can be no thread, the flag stays set: waits and the exit still harvest.
        if self.claim() && recorder::spawn("rtl-harvester", move || self.run(harvest)).is_err() {
            self.context
                .warn_once("cannot start a thread, so a crash may cost the times of the last kernels");
        }
    }

    fn claim(&self) -> bool {
        !self.is_running.swap(true, Relaxed)
    }

    fn run(&self, harvest: impl Fn() -> Progress) {
        if let Some(cores) = &self.cores {
            // If the process may no longer use any of them, the inherited ones will do.
            let _ = sched_setaffinity(None, cores);
        }
        self.context.session.journal.expect_growth();
        loop {
            self.harvest_until_idle(&harvest);
            self.is_running.store(false, Relaxed);
            sleep(INTERVAL);
            if !self.context.is_recording() || harvest() == Progress::Idle || !self.claim() {
                return;
            }
        }
    }

    fn harvest_until_idle(&self, harvest: impl Fn() -> Progress) {
        let mut idle_rounds = 0;
        while idle_rounds < IDLE_ROUNDS && self.context.is_recording() {
            sleep(INTERVAL);
            idle_rounds = if harvest() == Progress::Idle { idle_rounds + 1 } else { 0 };
        }
    }
}
