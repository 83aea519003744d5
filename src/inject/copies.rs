//! The `memory_copy` domain: transfers that the runtime hands to a copy engine.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, Once};

use super::borrowed::{Ticket, Work};
use super::flight::{Progress, Reach, sweep};
use super::hsa::{LiveSignal, NEXT, slots};
use super::lock;
use super::runtime::Runtime;
use crate::recorder::Stamp;

pub struct Copies {
    waiting: Mutex<VecDeque<Ticket>>,
    profiling: Once,
    /// Lets a harvest skip the lock in a program that records no copies. Orders nothing.
    is_used: AtomicBool,
}

impl Default for Copies {
    fn default() -> Self {
        Self { waiting: Mutex::default(), profiling: Once::new(), is_used: AtomicBool::new(false) }
    }
}

impl Copies {
    /// Before the copy is submitted, since it may end, and its signal be reused, at any time after.
    pub fn prepare(&self, runtime: &Runtime, signal: LiveSignal, stamp: Stamp) -> Ticket {
        self.profiling.call_once(|| {
            // SAFETY: the call has no preconditions.
            NEXT.find(slots::hsa_amd_profiling_async_copy_enable).map(|enable| unsafe { enable(true) });
            self.is_used.store(true, Relaxed);
        });
        runtime.borrowed.watch(runtime, signal, Work::Copy(stamp))
    }

    /// The runtime has accepted the copy.
    pub fn submitted(&self, ticket: Ticket) {
        lock(&self.waiting).push_back(ticket);
    }

    pub fn harvest(&self, runtime: &Runtime, reach: Reach) -> Progress {
        if !self.is_used.load(Relaxed) {
            return Progress::Idle;
        }
        let finish = |ticket| (!runtime.borrowed.poll(runtime, ticket)).then_some(ticket);
        sweep(&mut lock(&self.waiting), reach, finish)
    }
}
