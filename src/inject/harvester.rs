//! The thread that collects times while the program does other things.
//!
//! It exists only while there is work in flight, and a little longer: so an idle process never wakes,
//! and the thread keeps no process alive.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::sleep;
use std::time::Duration;

use super::flight::{Progress, Reach};
use super::runtime::Runtime;
use crate::recorder;

const SHORTEST_NAP: Duration = Duration::from_millis(1);
const LONGEST_NAP: Duration = Duration::from_millis(16);
/// About a quarter of a second, so that a busy program starts the thread once.
const IDLE_ROUNDS: u32 = 20;

#[derive(Default)]
pub struct Harvester {
    /// Orders nothing. A launch may see it set just as it is cleared, so the thread looks once more,
    /// a nap later.
    is_running: AtomicBool,
}

impl Harvester {
    #[inline]
    pub fn wake(&'static self, runtime: &'static Runtime) {
        if !self.is_running.load(Relaxed) {
            self.start(runtime);
        }
    }

    #[cold]
    fn start(&'static self, runtime: &'static Runtime) {
        // If there can be no thread, the flag stays set: waits and the exit still harvest.
        if self.claim() && recorder::spawn("rtl-harvester", move || self.run(runtime)).is_err() {
            runtime.warn_once("cannot start a thread, so a crash may cost the times of the last kernels");
        }
    }

    fn claim(&self) -> bool {
        !self.is_running.swap(true, Relaxed)
    }

    fn run(&self, runtime: &Runtime) {
        loop {
            harvest_until_idle(runtime);
            self.is_running.store(false, Relaxed);
            sleep(SHORTEST_NAP);
            if !runtime.is_recording() || runtime.harvest(Reach::Front) == Progress::Idle || !self.claim() {
                return;
            }
        }
    }
}

fn harvest_until_idle(runtime: &Runtime) {
    let (mut nap, mut idle_rounds) = (SHORTEST_NAP, 0);
    while idle_rounds < IDLE_ROUNDS && runtime.is_recording() {
        sleep(nap);
        let progress = runtime.harvest(Reach::Front);
        idle_rounds = if progress == Progress::Idle { idle_rounds + 1 } else { 0 };
        nap = if progress == Progress::Moving { SHORTEST_NAP } else { LONGEST_NAP.min(2 * nap) };
    }
}
