//! Signals. A handle is the address of an `amd_signal_t`, which the GPU writes and anyone may read.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI64, AtomicU64};

use zerocopy::IntoBytes;

use super::clock::Ticks;
use super::types::{SUCCESS, Times};
use super::{Agent, NEXT, slots};

/// `hsa_signal_t`.
#[repr(transparent)]
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, IntoBytes)]
pub struct Signal(pub u64);

impl Signal {
    pub const NONE: Self = Self(0);
}

/// The start of `amd_signal_t`.
#[repr(C)]
pub struct RawSignal {
    kind: i64,
    /// The GPU lowers it after it has written the times, so an acquiring load orders those.
    pub value: AtomicI64,
    mailbox: u64,
    event_id: u32,
    pub start_ticks: AtomicU64,
    pub end_ticks: AtomicU64,
}

/// Such a signal raises no interrupt, so it takes none of the process's 4,095 events.
pub const GPU_ONLY: u64 = 1;

/// A signal that exists.
pub struct LiveSignal(Signal);

impl LiveSignal {
    /// # Safety
    /// The signal is not destroyed, nor the runtime shut down, while the result is used.
    pub unsafe fn new(signal: Signal) -> Self {
        Self(signal)
    }

    pub fn handle(&self) -> Signal {
        self.0
    }

    fn raw(&self) -> &RawSignal {
        // SAFETY: the handle of a live signal is its address.
        unsafe { &*ptr::with_exposed_provenance(self.0.0 as usize) }
    }

    pub fn value(&self) -> i64 {
        self.raw().value.load(Acquire)
    }

    /// The driver's number for the interrupt that it raises, or 0.
    pub fn event_id(&self) -> u32 {
        self.raw().event_id
    }

    /// When the last packet that carried this signal ended, on the GPU's clock.
    pub fn end_ticks(&self) -> u64 {
        self.raw().end_ticks.load(Acquire)
    }

    fn ticks(&self) -> Option<Ticks> {
        let (end, start) = (self.end_ticks(), self.raw().start_ticks.load(Relaxed));
        (start != 0 && end != 0).then_some(Ticks { start, end })
    }

    pub fn dispatch_times(&self, agent: Agent) -> Option<Times> {
        let mut times = Times::default();
        // SAFETY: the signal is live, and the runtime checks the agent.
        let status =
            unsafe { NEXT.get(slots::hsa_amd_profiling_get_dispatch_time)(agent, self.0, &mut times) };
        (status == SUCCESS && self.ticks().is_some()).then_some(times)
    }

    pub fn copy_times(&self) -> Option<Times> {
        let mut times = Times::default();
        // SAFETY: the signal is live.
        let status = unsafe { NEXT.find(slots::hsa_amd_profiling_get_async_copy_time)?(self.0, &mut times) };
        (status == SUCCESS && times.start != 0 && times.end != 0).then_some(times)
    }
}

/// A signal of the tracer's. Dropping it leaks it, which is right while the GPU may still write it.
pub struct OwnSignal(LiveSignal);

impl OwnSignal {
    /// Makes one that is ready for a packet.
    pub fn create() -> Option<Self> {
        let mut signal = Signal::NONE;
        // SAFETY: there are no consumers to read, and `signal` is writable.
        let status =
            unsafe { NEXT.get(slots::hsa_amd_signal_create)(1, 0, ptr::null(), GPU_ONLY, &mut signal) };
        (status == SUCCESS).then_some(Self(LiveSignal(signal)))
    }

    pub fn handle(&self) -> Signal {
        self.0.handle()
    }

    pub fn value(&self) -> i64 {
        self.0.value()
    }

    /// A packet that waits for the signal sees this without an interrupt.
    pub fn add(&self, amount: i64) {
        // Releases our reading of the last results, which the next packets overwrite.
        self.0.raw().value.fetch_add(amount, Release);
    }

    pub fn has_fired(&self) -> bool {
        self.0.value() < 1
    }

    /// Reads the times of the packet that fired it, and makes it ready for the next.
    pub fn take_ticks(&mut self) -> Option<Ticks> {
        let ticks = self.0.ticks();
        // Relaxed: whoever passes the signal on to the next packet orders these.
        self.0.raw().end_ticks.store(0, Relaxed);
        self.0.raw().value.store(1, Relaxed);
        ticks
    }

    /// # Safety
    /// No packet that the GPU may still run carries it.
    pub unsafe fn destroy(self) {
        // SAFETY: it is ours, and this consumes the only handle.
        unsafe { NEXT.get(slots::hsa_signal_destroy)(self.handle()) };
    }
}
