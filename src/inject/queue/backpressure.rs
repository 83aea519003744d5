//! Makes a launch wait for room in the hardware's queue, as it would untraced.
//!
//! The program looks for room in the proxy ring, which is nearly always empty, so by itself it would
//! run on and pile up a backlog there. ROCm 5 aborts on any backlog. ROCm 7.2 overruns a buffer when
//! more than 256 waiting packets span the end of the ring, which also happens with no queue full, if
//! one thread is slow to write its packet while others go on.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use rtl_journal::CriticalSection;

use crate::inject::hsa::{HardwareRing, Ring};

/// The size of ROCm 7.2's buffer for packets that span the end of the ring.
const STAGING_PACKETS: u64 = 256;

/// How long to wait with nothing moving, where an untraced launch would not have waited at all.
const TIMEOUT: Duration = Duration::from_secs(1);

/// The atomics order nothing: a stale value only leads to a closer look.
pub struct Backpressure {
    proxy: Ring,
    packets_per_dispatch: u64,
    pub hardware: HardwareRing,
    /// Packets below this index are known to fit.
    clear_until: AtomicU64,
    /// The proxy's read index at the last timeout, so that the next launch does not wait again.
    timed_out_at: AtomicU64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Backlog {
    size: u64,
    /// The most packets that one in the proxy becomes in the hardware's ring.
    packets_per_dispatch: u64,
    /// The proxy's read index: packets below it have gone to the hardware.
    forwarded: u64,
    in_hardware: u64,
}

#[derive(Debug, PartialEq, Eq)]
enum Admission {
    Go {
        clear_until: u64,
    },
    WaitForGpu,
    /// The runtime keeps one slot for itself, but can hold a few packets back safely.
    WaitForLastSlot,
    WaitForEarlierPackets,
}

impl Backlog {
    fn admit(self, reserved: &Range<u64>) -> Admission {
        let unforwarded =
            reserved.end.saturating_sub(self.forwarded).saturating_mul(self.packets_per_dispatch);
        let needed = self.in_hardware.saturating_add(unforwarded);
        let fits = needed < self.size;
        let end_of_ring = (self.forwarded + 1).next_multiple_of(self.size);
        let stageable = end_of_ring.max(self.forwarded + STAGING_PACKETS);
        if !fits && self.in_hardware > 0 {
            let is_few = reserved.end.saturating_sub(reserved.start) <= STAGING_PACKETS / 2;
            if needed == self.size && is_few { Admission::WaitForLastSlot } else { Admission::WaitForGpu }
        } else if self.forwarded < reserved.start && (!fits || reserved.end > stageable) {
            Admission::WaitForEarlierPackets
        } else {
            // A quarter of what is free, since another tool may turn one packet into several.
            let ahead = self.size.saturating_sub(needed).saturating_sub(1) / (4 * self.packets_per_dispatch);
            Admission::Go { clear_until: stageable.min(reserved.end + ahead) }
        }
    }
}

impl Backpressure {
    pub fn new(proxy: Ring, packets_per_dispatch: u64) -> Self {
        let (clear_until, timed_out_at) = (AtomicU64::new(0), AtomicU64::new(u64::MAX));
        Self { proxy, packets_per_dispatch, hardware: HardwareRing::default(), clear_until, timed_out_at }
    }

    /// Returns when the packets `reserved` may be written. Earlier ones never wait for later ones.
    #[inline]
    pub fn wait_for(&self, reserved: &Range<u64>) {
        if reserved.end > self.clear_until.load(Relaxed) {
            self.look_and_wait(reserved);
        }
    }

    #[cold]
    fn look_and_wait(&self, reserved: &Range<u64>) {
        let _critical = CriticalSection::new();
        let (mut before, mut stuck_for) = (None, Duration::ZERO);
        for round in 0_u64.. {
            let backlog = self.backlog();
            let admission = backlog.admit(reserved);
            match admission {
                Admission::Go { clear_until } => return self.clear_until.store(clear_until, Relaxed),
                // They may be this thread's, with the doorbell yet to be rung.
                Admission::WaitForEarlierPackets => self.proxy.flush_proxy(),
                Admission::WaitForGpu | Admission::WaitForLastSlot => {}
            }
            if before.replace(backlog) != Some(backlog) {
                stuck_for = Duration::ZERO;
            }
            let has_timed_out = stuck_for > TIMEOUT || self.timed_out_at.load(Relaxed) == backlog.forwarded;
            if admission != Admission::WaitForGpu && has_timed_out {
                return self.timed_out_at.store(backlog.forwarded, Relaxed);
            }
            stuck_for += pause(round);
        }
    }

    /// Read in this order, a packet that moves meanwhile counts twice, and is never missed.
    fn backlog(&self) -> Backlog {
        let forwarded = self.proxy.read_index();
        let in_hardware = self.hardware.get().map_or(0, |ring| {
            let read = ring.read_index();
            ring.write_index().saturating_sub(read)
        });
        Backlog {
            size: self.proxy.size(),
            packets_per_dispatch: self.packets_per_dispatch,
            forwarded,
            in_hardware,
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

    fn admit(forwarded: u64, in_hardware: u64, reserved: Range<u64>) -> Admission {
        Backlog { size: 1024, packets_per_dispatch: 1, forwarded, in_hardware }.admit(&reserved)
    }

    #[test]
    fn a_launch_waits_only_for_the_last_slot_and_beyond() {
        assert_eq!(admit(5000, 1022, 5000..5001), Admission::Go { clear_until: 5001 });
        assert_eq!(admit(5000, 1023, 5000..5001), Admission::WaitForLastSlot);
        assert_eq!(admit(5000, 1023, 5001..5002), Admission::WaitForGpu);
        assert_eq!(admit(5000, 768, 5000..5256), Admission::WaitForGpu);
    }

    #[test]
    fn added_packets_count() {
        let admit = |in_hardware| {
            Backlog { size: 1024, packets_per_dispatch: 6, forwarded: 5000, in_hardware }.admit(&(5000..5002))
        };
        assert_eq!(admit(1011), Admission::Go { clear_until: 5002 });
        assert_eq!(admit(1013), Admission::WaitForGpu);
    }

    #[test]
    fn a_long_backlog_never_spans_the_end_of_the_ring() {
        assert_eq!(admit(600, 0, 1023..1024), Admission::Go { clear_until: 1024 });
        assert_eq!(admit(600, 0, 1024..1025), Admission::WaitForEarlierPackets);
        assert_eq!(admit(1000, 0, 1255..1256), Admission::Go { clear_until: 1256 });
        assert_eq!(admit(1000, 0, 1256..1257), Admission::WaitForEarlierPackets);
    }

    #[test]
    fn nothing_is_waited_for_when_nothing_can_move() {
        assert_eq!(admit(0, 0, 0..1024), Admission::Go { clear_until: 1024 });
    }
}
