//! The `memory_copy` domain: transfers that the runtime hands to a copy engine.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::hsa::{LiveSignal, NEXT, slots};
use super::lock::Lock;
use super::signals::{ProgramSignals, Progress, Scan, WatchId, Work, remove_finished};
use crate::recorder::Stamp;

pub struct Copies {
    signals: &'static ProgramSignals,
    waiting: Lock<VecDeque<WatchId>>,
    /// Whether the runtime was told to time copies. Until then a harvest skips the lock. Orders nothing.
    is_used: AtomicBool,
}

impl Copies {
    pub fn new(signals: &'static ProgramSignals) -> Self {
        Self { signals, waiting: Lock::default(), is_used: AtomicBool::new(false) }
    }

    /// Before the copy is submitted, since it may end, and its signal be reused, at any time after.
    pub fn prepare(&self, signal: LiveSignal, stamp: Stamp) -> WatchId {
        if !self.is_used.load(Relaxed) {
            self.enable_timing();
        }
        self.signals.watch(signal, Work::Copy(stamp))
    }

    #[cold]
    fn enable_timing(&self) {
        let _one_thread = self.waiting.lock();
        // SAFETY: the call has no preconditions.
        NEXT.find(slots::hsa_amd_profiling_async_copy_enable).map(|enable| unsafe { enable(true) });
        self.is_used.store(true, Relaxed);
    }

    /// The runtime has accepted the copy.
    pub fn submitted(&self, watch: WatchId) {
        self.waiting.lock().push_back(watch);
    }

    pub fn harvest(&self, scan: Scan) -> Progress {
        if !self.is_used.load(Relaxed) {
            return Progress::Idle;
        }
        remove_finished(&mut self.waiting.lock(), scan, |&watch| self.signals.poll(watch), drop)
    }
}
