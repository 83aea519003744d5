//! The GPUs: one thread that plays the packet processor of every AQL queue and the copy engine of
//! every SDMA queue.

mod aql;
mod log;
mod packet;
mod pm4;
mod ring;
mod sdma;
mod timing;

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;
use std::{ptr, thread};

use self::aql::{PacketProcessor, Workload};
pub use self::ring::Ring;
use crate::clock::{self, FOREVER};
use crate::kfd::{Driver, Errno, INVALID, MAX_QUEUES};
use crate::{die, lock};

/// Then the next queue has its turn.
const STEPS_PER_TURN: usize = 64;
/// The thread polls without pause for this long after the last work, and before the next.
const SPIN_NS: u64 = 50_000;
/// The most that an idle GPU adds to a launch.
const LONGEST_NAP_NS: u64 = 500_000;
/// The value of a doorbell that nobody has rung.
const SILENT: u64 = u64::MAX;

pub enum Format {
    Aql,
    Sdma,
}

#[derive(Default)]
pub struct Engines {
    state: Mutex<State>,
    /// Threads that want `state`, which the GPU thread would otherwise never let go of for long.
    /// A hint that orders nothing.
    contenders: AtomicU32,
}

#[derive(Default)]
struct State {
    /// Indexed by queue id, which is also the place of the queue's doorbell.
    queues: Vec<Option<Queue>>,
    queues_created: u32,
    workload: Workload,
}

/// Which queue this is, for the log and for messages.
#[derive(Clone, Copy)]
struct Place {
    gpu: u32,
    /// Unlike the queue's id, never reused.
    serial: u32,
}

struct Queue {
    place: Place,
    ring: Ring,
    doorbell: &'static AtomicU64,
    enabled: bool,
    engine: Engine,
}

enum Engine {
    Aql(PacketProcessor),
    Sdma,
}

impl Engines {
    /// Returns the new queue's id.
    pub fn create(
        &self,
        driver: &'static Driver,
        gpu: u32,
        format: Format,
        ring: Ring,
        doorbells: &'static [AtomicU64; MAX_QUEUES],
    ) -> Result<u32, Errno> {
        let state = &mut *self.enter();
        let id = state.queues.iter().position(Option::is_none).unwrap_or(state.queues.len());
        let doorbell = doorbells.get(id).ok_or(Errno(libc::ENOMEM))?;
        // The lock orders this for the GPU thread.
        doorbell.store(SILENT, Ordering::Relaxed);
        if state.queues_created == 0 {
            state.workload.log.open();
            start_thread(driver);
        }
        let place = Place { gpu, serial: state.queues_created };
        state.queues_created += 1;
        let engine = match format {
            Format::Aql => Engine::Aql(PacketProcessor::default()),
            Format::Sdma => Engine::Sdma,
        };
        state.queues.resize_with(state.queues.len().max(id + 1), || None);
        state.queues[id] = Some(Queue { place, ring, doorbell, enabled: true, engine });
        Ok(id as u32)
    }

    pub fn enable(&self, id: u32, enabled: bool) -> Result<(), Errno> {
        let mut state = self.enter();
        state.queues.get_mut(id as usize).and_then(Option::as_mut).ok_or(INVALID)?.enabled = enabled;
        Ok(())
    }

    /// Packets that have not finished are dropped, and their signals never change.
    pub fn destroy(&self, id: u32) -> Result<(), Errno> {
        self.enter().queues.get_mut(id as usize).and_then(Option::take).map(drop).ok_or(INVALID)
    }

    pub fn await_end_of_turn(&self) {
        drop(self.enter());
    }

    fn enter(&self) -> MutexGuard<'_, State> {
        self.contenders.fetch_add(1, Ordering::Relaxed);
        let state = lock(&self.state);
        self.contenders.fetch_sub(1, Ordering::Relaxed);
        state
    }

    /// A doorbell is a plain store, so it has to be polled: without pause while there is work, then
    /// with naps that grow with the time spent idle.
    fn run(&self, driver: &Driver) -> ! {
        let mut last_work = 0;
        loop {
            while self.contenders.load(Ordering::Relaxed) > 0 {
                thread::yield_now();
            }
            let mut state = lock(&self.state);
            let (worked, next_end) = state.serve_queues(driver);
            let now = clock::now();
            if worked {
                last_work = now;
            }
            let (idle, until_next_end) = (now - last_work, next_end.saturating_sub(now));
            if idle.min(until_next_end) >= SPIN_NS {
                state.workload.log.flush();
                drop(state);
                thread::sleep(Duration::from_nanos((idle / 2).min(until_next_end).min(LONGEST_NAP_NS)));
            }
        }
    }
}

impl State {
    /// Gives each queue a turn. Returns whether any moved, and when the next running packet ends.
    fn serve_queues(&mut self, driver: &Driver) -> (bool, u64) {
        let (mut worked, mut next_end) = (false, FOREVER);
        for queue in self.queues.iter_mut().flatten().filter(|queue| queue.enabled) {
            queue.answer_doorbell();
            let turn = (0..STEPS_PER_TURN).take_while(|_| queue.step(driver, &mut self.workload));
            worked |= turn.count() > 0;
            if let Engine::Aql(processor) = &mut queue.engine {
                next_end = next_end.min(processor.look_ahead(&queue.ring));
            }
        }
        (worked, next_end)
    }
}

impl Queue {
    fn answer_doorbell(&mut self) {
        // The swap comes before the write index is read, so that no later ring goes unheard.
        if self.doorbell.load(Ordering::Relaxed) != SILENT {
            self.doorbell.swap(SILENT, Ordering::SeqCst);
            self.ring.accept_submissions();
        }
    }

    fn step(&mut self, driver: &Driver, workload: &mut Workload) -> bool {
        match &mut self.engine {
            Engine::Aql(processor) => processor.step(&mut self.ring, self.place, driver, workload),
            Engine::Sdma => sdma::step(&mut self.ring, self.place, driver),
        }
    }
}

fn start_thread(driver: &'static Driver) {
    let gpu = thread::Builder::new().name("simgpu".into());
    let started = with_signals_blocked(|| {
        gpu.spawn(|| {
            const SLACK_NS: libc::c_ulong = 1000;
            // SAFETY: this only makes the naps of this thread more exact.
            unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, SLACK_NS) };
            driver.engines.run(driver)
        })
    });
    if let Err(error) = started {
        die(format_args!("cannot start the GPU thread: {error}"));
    }
}

/// A thread inherits the mask, and the program's handlers must never run on the GPU.
fn with_signals_blocked<T>(action: impl FnOnce() -> T) -> T {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        let result = action();
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut());
        result
    }
}

#[used]
#[unsafe(link_section = ".fini_array")]
static FLUSH_AT_EXIT: extern "C" fn() = {
    extern "C" fn flush() {
        if let Some(driver) = Driver::current() {
            driver.engines.enter().workload.log.flush();
        }
    }
    flush
};
