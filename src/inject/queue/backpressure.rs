//! Holds packets back until the hardware's ring has room for them.
//!
//! The program looks for room in the proxy ring, which is nearly always empty, so by itself it would
//! run on. A doorbell makes the runtime forward every written packet, and ROCm 5 aborts if two do not fit.
//!
//! 1. A thread that reserves slots waits until there is room for them. That is all, nearly always.
//! 2. If they cannot fit at once, or the GPU stands still, it goes on, and its doorbells wait instead.
//! 3. If the GPU still stands still, it goes on again, and the harvester rings when there is room.
//!
//! So the program ends up waiting in its own loop, for room in the proxy, as it would untraced.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use rtl_journal::CriticalSection;

use crate::inject::context::Context;
use crate::inject::hsa::{HardwareRing, Ring};

/// How long to wait with nothing moving.
const TIMEOUT: Duration = Duration::from_secs(1);
/// On ROCm 5 with added packets, where a full proxy does not fit the hardware's ring.
const LONG_TIMEOUT: Duration = Duration::from_secs(60);
/// Some GPUs move their read index in steps of this many, so that their ring never looks empty.
const READ_STEP: u64 = 8;

/// The atomics order nothing. A thread that must see a value has set it, or looks again later.
pub struct Backpressure {
    context: &'static Context,
    proxy: Ring,
    pub hardware: HardwareRing,
    packets_per_dispatch: u64,
    /// Packets below this index are known to fit.
    clear_until: AtomicU64,
    /// Packets below this index may have been reserved without room.
    unchecked_until: AtomicU64,
    /// [`Backlog::progress`] at the last timeout, so that the next launch does not wait again.
    timed_out_at: AtomicU64,
    owes_doorbell: AtomicBool,
}

/// The state of the two rings.
#[derive(Clone, Copy)]
struct Backlog {
    size: u64,
    /// The most packets that one in the proxy becomes in the hardware's ring.
    packets_per_dispatch: u64,
    /// The proxy's read index: packets below it have gone to the hardware.
    forwarded: u64,
    in_hardware: u64,
    /// Rises whenever a packet moves.
    progress: u64,
}

impl Backlog {
    /// The index of the first packet that does not fit. The runtime keeps one slot for itself.
    fn limit(self) -> u64 {
        self.forwarded + self.size.saturating_sub(self.in_hardware + 1) / self.packets_per_dispatch
    }

    /// Whether the packets below `end` fit once the GPU has run all that it has.
    fn will_fit(self, end: u64) -> bool {
        end <= Self { in_hardware: READ_STEP - 1, ..self }.limit()
    }
}

impl Backpressure {
    pub fn new(context: &'static Context, proxy: Ring, packets_per_dispatch: u64) -> Self {
        Self {
            context,
            proxy,
            hardware: HardwareRing::default(),
            packets_per_dispatch,
            clear_until: AtomicU64::new(0),
            unchecked_until: AtomicU64::new(0),
            timed_out_at: AtomicU64::new(u64::MAX),
            owes_doorbell: AtomicBool::new(false),
        }
    }

    /// Waits for room for the packets below `end`. If the result is false there is none, and the
    /// queue's doorbells must go through [`Self::before_doorbell`].
    #[inline]
    pub fn wait_for_room(&self, end: u64) -> bool {
        end <= self.clear_until.load(Relaxed) || self.look_and_wait(end)
    }

    #[cold]
    fn look_and_wait(&self, end: u64) -> bool {
        let last = self.wait_until(|backlog| end <= backlog.limit() || !backlog.will_fit(end));
        let Some(free) = last.and_then(|backlog| backlog.limit().checked_sub(end)) else {
            self.unchecked_until.fetch_max(end, Relaxed);
            return false;
        };
        // A quarter of what is free, since another tool may turn one packet into several.
        self.clear_until.store(end + free / 4, Relaxed);
        true
    }

    /// Waits until the doorbell may be rung. If the result is false, [`Self::ring_if_owed`] will ring it.
    pub fn before_doorbell(&self) -> bool {
        let may_ring = self.proxy.read_index() >= self.unchecked_until.load(Relaxed)
            || self.wait_until(|backlog| self.may_ring(backlog)).is_some()
            || !self.context.is_recording();
        if !may_ring {
            self.owes_doorbell.store(true, Relaxed);
        }
        may_ring
    }

    /// True if there was a doorbell to ring, whether or not there was room yet.
    pub fn ring_if_owed(&self) -> bool {
        let was_owed = self.owes_doorbell.load(Relaxed) && self.owes_doorbell.swap(false, Relaxed);
        if was_owed && self.may_ring(self.backlog()) {
            self.proxy.flush_proxy();
        } else if was_owed {
            self.owes_doorbell.store(true, Relaxed);
        }
        was_owed
    }

    /// The runtime shuts down, and the rings go with it.
    pub fn forget_doorbell(&self) {
        self.owes_doorbell.store(false, Relaxed);
    }

    fn may_ring(&self, backlog: Backlog) -> bool {
        let (reserved, limit) = (self.proxy.write_index(), backlog.limit());
        if reserved <= limit || backlog.will_fit(reserved) {
            return reserved <= limit;
        }
        // The runtime stops at the first packet that is not written.
        if !self.proxy.is_written(limit) {
            return true;
        }
        // More is written than will ever fit. The runtime keeps the rest, which ROCm 5 can for one packet.
        let is_drained = backlog.in_hardware < if self.context.is_rocm_5 { 1 } else { READ_STEP };
        let must_ring = is_drained && self.proxy.is_written(backlog.forwarded);
        if must_ring && self.aborts_when_full() {
            self.context.warn_once(
                "ROCm 5 is about to abort: with the tracer's own packets, more are waiting than its queue \
                 holds; use ROCm 6 or later, or a larger ROC_AQL_QUEUE_SIZE",
            );
        }
        must_ring
    }

    fn aborts_when_full(&self) -> bool {
        self.context.is_rocm_5 && self.packets_per_dispatch > 1
    }

    /// None after a timeout.
    fn wait_until(&self, is_ready: impl Fn(Backlog) -> bool) -> Option<Backlog> {
        let _critical = CriticalSection::new();
        let timeout = if self.aborts_when_full() { LONG_TIMEOUT } else { TIMEOUT };
        let (mut progress, mut stuck_for) = (0, Duration::ZERO);
        for round in 0_u64.. {
            let backlog = self.backlog();
            if is_ready(backlog) {
                return Some(backlog);
            }
            if backlog.progress != progress {
                (progress, stuck_for) = (backlog.progress, Duration::ZERO);
            }
            if stuck_for > timeout || self.timed_out_at.load(Relaxed) == progress {
                break;
            }
            stuck_for += pause(round);
        }
        self.timed_out_at.store(progress, Relaxed);
        None
    }

    /// Read in this order, a packet that moves meanwhile counts twice, and is never missed.
    fn backlog(&self) -> Backlog {
        let forwarded = self.proxy.read_index();
        let (read, written) = self.hardware.get().map_or((0, 0), |it| (it.read_index(), it.write_index()));
        Backlog {
            size: self.proxy.size(),
            packets_per_dispatch: self.packets_per_dispatch,
            forwarded,
            in_hardware: written.saturating_sub(read),
            progress: forwarded + read,
        }
    }
}

/// Returns how long it took, but for any time in which the process may have been stopped.
fn pause(round: u64) -> Duration {
    let start = Instant::now();
    if round < 64 {
        thread::yield_now();
    } else {
        thread::sleep(Duration::from_micros(20));
    }
    start.elapsed().min(Duration::from_millis(5))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn backlog(in_hardware: u64, packets_per_dispatch: u64) -> Backlog {
        Backlog { size: 1024, packets_per_dispatch, forwarded: 5000, in_hardware, progress: 0 }
    }

    #[test]
    fn every_slot_but_the_last_is_free_to_use() {
        assert_eq!([0, 1022, 1023, 1024].map(|used| backlog(used, 1).limit()), [6023, 5001, 5000, 5000]);
    }

    #[test]
    fn added_packets_count() {
        assert_eq!([1011, 1012].map(|used| backlog(used, 6).limit()), [5002, 5001]);
    }

    #[test]
    fn no_wait_needs_a_ring_that_looks_empty() {
        assert!(backlog(900, 1).will_fit(6016) && !backlog(900, 1).will_fit(6017));
    }
}
