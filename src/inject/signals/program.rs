//! Times the work that carries a signal of the program's own, without touching that signal.
//!
//! The program reads times from its signals too, and other streams wait on them, so they cannot be
//! swapped. They are read by the harvester, or else just before the program reuses or destroys them.

use std::collections::hash_map::Entry;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use foldhash::HashMap;
use rtl_journal::clock::now_ns;

use super::ends::{Ends, Work};
use crate::inject::context::Context;
use crate::inject::hsa::types::Times;
use crate::inject::hsa::{LiveSignal, Signal};
use crate::inject::lock::Lock;

const SHARED_SIGNAL: &str =
    "kernels or copies that share one completion signal cannot be timed, and count as lost";

/// Names one use of a signal.
#[derive(Clone, Copy)]
pub struct WatchId {
    signal: Signal,
    serial: u64,
}

struct Watch {
    signal: LiveSignal,
    serial: u64,
    /// None once the signal has been given to a second piece of work before the first had ended.
    work: Option<Work>,
    value_before: i64,
    end_ticks_before: u64,
}

impl Watch {
    fn has_fired(&self) -> bool {
        self.signal.value() < self.value_before
    }

    /// The program may have raised the value again, so for a kernel the new time is the proof.
    fn has_ended(&self) -> bool {
        match self.work {
            Some(Work::Kernel { .. }) => ![0, self.end_ticks_before].contains(&self.signal.end_ticks()),
            Some(Work::Copy(_)) => self.has_fired(),
            None => self.signal.value() <= 0,
        }
    }

    fn times(&self) -> Option<Times> {
        match self.work? {
            Work::Kernel { queue, .. } => {
                self.signal.dispatch_times(queue.agent).filter(|_| self.has_ended())
            }
            Work::Copy(_) => self.signal.copy_times(),
        }
    }
}

struct Watches {
    by_signal: HashMap<Signal, Watch>,
    last_serial: u64,
    ends: Ends,
}

impl Watches {
    fn take_if(&mut self, signal: Signal, condition: impl FnOnce(&Watch) -> bool) -> Option<Watch> {
        match self.by_signal.entry(signal) {
            Entry::Occupied(entry) if condition(entry.get()) => Some(entry.remove()),
            _ => None,
        }
    }

    /// Ends the signal's watch, and records its work.
    fn finish_if(&mut self, signal: Signal, condition: impl FnOnce(&Watch) -> bool) {
        if let Some(watch) = self.take_if(signal, condition)
            && let Some(work) = watch.work
        {
            self.ends.record(work, signal, watch.times(), now_ns());
        }
    }
}

pub struct ProgramSignals {
    watches: Lock<Watches>,
    /// Lets the signal hooks skip the lock. It orders nothing: the program orders its reuse of a
    /// signal after the launch that carried it.
    count: AtomicUsize,
}

impl ProgramSignals {
    pub fn new(context: &'static Context) -> Self {
        let watches = Watches { by_signal: HashMap::default(), last_serial: 0, ends: Ends::new(context) };
        Self { watches: Lock::new(watches), count: AtomicUsize::new(0) }
    }

    fn with<T>(&self, change: impl FnOnce(&mut Watches) -> T) -> T {
        let mut watches = self.watches.lock();
        let result = change(&mut watches);
        self.count.store(watches.by_signal.len(), Relaxed);
        result
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.count.load(Relaxed) == 0
    }

    /// Starts to watch a signal that is about to go to the GPU, at most until [`Self::before_destroy`].
    pub fn watch(&self, signal: LiveSignal, work: Work) -> WatchId {
        self.with(|watches| {
            let handle = signal.handle();
            watches.finish_if(handle, Watch::has_ended);
            let mut work = Some(work);
            if let Some(earlier) = watches.by_signal.remove(&handle) {
                // A signal holds one pair of times, and nothing says whose.
                for work in earlier.work.into_iter().chain(work.take()) {
                    watches.ends.lose(work, SHARED_SIGNAL);
                }
            }
            watches.last_serial += 1;
            let serial = watches.last_serial;
            let (value_before, end_ticks_before) = (signal.value(), signal.end_ticks());
            watches.by_signal.insert(handle, Watch { signal, serial, work, value_before, end_ticks_before });
            WatchId { signal: handle, serial }
        })
    }

    /// Records the work's end if it has come. True if there is nothing left to wait for.
    pub fn poll(&self, id: WatchId) -> bool {
        let is_current = |watch: &Watch| watch.serial == id.serial && watch.work.is_some();
        self.with(|watches| {
            watches.finish_if(id.signal, |watch| {
                // Above 1 the signal counts several pieces of work, and another of them may have lowered it.
                is_current(watch) && watch.has_fired() && (watch.has_ended() || watch.value_before <= 1)
            });
            !watches.by_signal.get(&id.signal).is_some_and(is_current)
        })
    }

    /// The work will never run.
    pub fn cancel(&self, id: WatchId) {
        self.with(|watches| watches.take_if(id.signal, |watch| watch.serial == id.serial));
    }

    pub fn before_store(&self, signal: Signal) {
        self.with(|watches| watches.finish_if(signal, Watch::has_ended));
    }

    pub fn before_destroy(&self, signal: Signal) {
        self.with(|watches| {
            watches.finish_if(signal, Watch::has_ended);
            watches.by_signal.remove(&signal);
        });
    }

    /// The runtime shuts down, and its signals with it.
    pub fn abandon(&self) {
        self.with(|watches| watches.by_signal.clear());
    }
}
