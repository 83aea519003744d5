//! Times the work that carries a signal of the program's own, without touching that signal.
//!
//! The program reads times from its signals too, and other streams wait on them, so they cannot be
//! swapped. They are read by the harvester, or else just before the program reuses or destroys them.

use std::collections::hash_map::Entry;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use foldhash::HashMap;
use rtl_journal::Stream;
use rtl_journal::format::Counter;
use rtl_journal::record::Transferred;

use super::flight::{Launched, NO_TIMES};
use super::hsa::types::Times;
use super::hsa::{Agent, LiveSignal, Signal};
use super::lock;
use super::reentry::while_locking;
use super::runtime::Runtime;
use crate::recorder::Stamp;

#[derive(Clone, Copy)]
pub enum Work {
    Kernel { agent: Agent, queue: u32, launched: Launched },
    Copy(Stamp),
}

/// One use of a signal.
#[derive(Clone, Copy)]
pub struct Ticket {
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
            Work::Kernel { agent, .. } => self.signal.dispatch_times(agent).filter(|_| self.has_ended()),
            Work::Copy(_) => self.signal.copy_times(),
        }
    }
}

#[derive(Default)]
struct Watches {
    by_signal: HashMap<Signal, Watch>,
    serials: u64,
    ends: Option<Stream<'static>>,
}

impl Watches {
    /// Times of zero say that the work is over, and that its times cannot be had.
    fn record(&mut self, runtime: &Runtime, work: Option<Work>, times: Option<Times>) {
        let journal = &runtime.session.journal;
        let stream = self.ends.get_or_insert_with(|| journal.stream());
        let Times { start: start_ns, end: end_ns } = times.unwrap_or_default();
        let is_written = match work {
            Some(Work::Kernel { queue, launched, .. }) => launched.complete(stream, queue, times),
            Some(Work::Copy(stamp)) => {
                stream.append(stamp.tid, stamp.time_ns, &Transferred { start_ns, end_ns }, &[])
            }
            None => true,
        };
        if !is_written {
            journal.count(Counter::LostEvents, 0, 1);
        }
    }

    fn take_if(&mut self, signal: Signal, condition: impl FnOnce(&Watch) -> bool) -> Option<Watch> {
        match self.by_signal.entry(signal) {
            Entry::Occupied(entry) if condition(entry.get()) => Some(entry.remove()),
            _ => None,
        }
    }

    fn settle_if(&mut self, runtime: &Runtime, signal: Signal, condition: impl FnOnce(&Watch) -> bool) {
        if let Some(watch) = self.take_if(signal, condition) {
            let times = watch.times();
            if times.is_none() && watch.work.is_some() {
                runtime.warn_once(NO_TIMES);
            }
            self.record(runtime, watch.work, times);
        }
    }
}

#[derive(Default)]
pub struct Borrowed {
    watches: Mutex<Watches>,
    /// Lets the signal hooks skip the lock. It orders nothing: the program orders its reuse of a
    /// signal after the launch that carried it.
    count: AtomicUsize,
}

impl Borrowed {
    fn with<T>(&self, change: impl FnOnce(&mut Watches) -> T) -> T {
        while_locking(|| {
            let mut watches = lock(&self.watches);
            let result = change(&mut watches);
            self.count.store(watches.by_signal.len(), Relaxed);
            result
        })
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.count.load(Relaxed) == 0
    }

    /// Starts to watch a signal that is about to go to the GPU. [`Self::before_destroy`] ends its life.
    pub fn watch(&self, runtime: &Runtime, signal: LiveSignal, work: Work) -> Ticket {
        self.with(|watches| {
            let handle = signal.handle();
            watches.settle_if(runtime, handle, Watch::has_ended);
            let mut work = Some(work);
            if let Some(earlier) = watches.by_signal.remove(&handle) {
                // A signal holds one pair of times, and nothing says whose.
                runtime.warn_once(
                    "kernels or copies that share one completion signal cannot be timed, and count as lost",
                );
                watches.record(runtime, earlier.work, None);
                watches.record(runtime, work.take(), None);
            }
            watches.serials += 1;
            let serial = watches.serials;
            let (value_before, end_ticks_before) = (signal.value(), signal.end_ticks());
            watches.by_signal.insert(handle, Watch { signal, serial, work, value_before, end_ticks_before });
            Ticket { signal: handle, serial }
        })
    }

    /// Records the work's end if it has come. True if there is nothing left to wait for.
    pub fn poll(&self, runtime: &Runtime, ticket: Ticket) -> bool {
        let is_current = |watch: &Watch| watch.serial == ticket.serial && watch.work.is_some();
        self.with(|watches| {
            watches.settle_if(runtime, ticket.signal, |watch| {
                // Above 1 the signal counts several pieces of work, and its fall may be another's.
                is_current(watch) && watch.has_fired() && (watch.has_ended() || watch.value_before <= 1)
            });
            !watches.by_signal.get(&ticket.signal).is_some_and(is_current)
        })
    }

    /// The work will never run.
    pub fn cancel(&self, ticket: Ticket) {
        self.with(|watches| watches.take_if(ticket.signal, |watch| watch.serial == ticket.serial));
    }

    pub fn before_store(&self, runtime: &Runtime, signal: Signal) {
        self.with(|watches| watches.settle_if(runtime, signal, Watch::has_ended));
    }

    pub fn before_destroy(&self, runtime: &Runtime, signal: Signal) {
        self.with(|watches| {
            watches.settle_if(runtime, signal, Watch::has_ended);
            watches.by_signal.remove(&signal);
        });
    }

    pub fn abandon(&self) {
        self.with(|watches| *watches = Watches::default());
    }
}
