//! Samples the stacks of a program's threads from outside it, into a journal of samples.
//!
//! The kernel copies a running thread's registers and stack at each tick of its CPU time. It also
//! reports each switch between threads, by which we know the ones that wait; their stacks stand still,
//! and are read directly. Nothing here knows the selection: the fold applies it.

mod events;
mod notice;
mod processes;
mod remote;
mod ring;
mod sampling;
mod waits;

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::Result;
use rtl_journal::record::Warning;
use rtl_journal::{ControlWatch, Journal};

pub use crate::events::Events;
use crate::sampling::Sampling;

/// Puts a warning into the trace that the journal of samples will be folded into.
pub fn note(journal: &Journal, message: &str) {
    journal.declare(0, &Warning {}, message.as_bytes());
}

/// Samples until it is stopped.
pub struct Sampler {
    /// Dropped to stop the thread.
    running: Sender<()>,
    thread: JoinHandle<()>,
}

impl Sampler {
    /// `warn` hears of problems as they arise. They go into the journal too.
    pub fn start(events: Events, journal: Journal, control: ControlWatch, warn: fn(&str)) -> Result<Self> {
        // More often would only cost time, and less often would miss too many waits.
        let tick = events.interval.clamp(Duration::from_millis(1), Duration::from_millis(100));
        let (running, stopped) = mpsc::channel();
        let thread = thread::Builder::new().name("rtl-sampler".into()).spawn(move || {
            let mut sampling = Sampling::new(events, &journal, warn);
            while stopped.recv_timeout(tick) == Err(RecvTimeoutError::Timeout) {
                sampling.tick(control.get().is_paused());
            }
            sampling.finish();
        })?;
        Ok(Self { running, thread })
    }

    /// Takes the last samples, and completes the journal.
    pub fn stop(self) {
        drop(self.running);
        let _ = self.thread.join();
    }
}
