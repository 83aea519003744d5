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

use rtl_journal::Discreet;

use super::hsa::{HardwareRing, Ring};

/// The size of ROCm 7.2's buffer for packets that span the end of the ring.
const STAGING_PACKETS: u64 = 256;

/// How long to wait with nothing moving, where an untraced launch would not have waited at all.
const PATIENCE: Duration = Duration::from_secs(1);

/// The atomics order nothing: a stale value only leads to a closer look.
pub struct Room {
    proxy: Ring,
    pub hardware: HardwareRing,
    /// Packets below this index are known to fit.
    clear_until: AtomicU64,
    /// The proxy's read index when patience last ran out, so that it need not run out again.
    gave_up_at: AtomicU64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Fill {
    size: u64,
    /// The proxy's read index: packets below it have gone to the hardware.
    forwarded: u64,
    in_hardware: u64,
}

#[derive(Debug, PartialEq, Eq)]
enum Verdict {
    Go {
        clear_until: u64,
    },
    WaitForGpu,
    /// The runtime keeps one slot for itself, but can hold a few packets back safely.
    WaitForLastSlot,
    WaitForEarlierPackets,
}

impl Fill {
    fn judge(self, reserved: &Range<u64>) -> Verdict {
        let needed = self.in_hardware + reserved.end.saturating_sub(self.forwarded);
        let fits = needed < self.size;
        let end_of_ring = (self.forwarded + 1).next_multiple_of(self.size);
        let stageable = end_of_ring.max(self.forwarded + STAGING_PACKETS);
        if !fits && self.in_hardware > 0 {
            let is_few = reserved.end.saturating_sub(reserved.start) <= STAGING_PACKETS / 2;
            if needed == self.size && is_few { Verdict::WaitForLastSlot } else { Verdict::WaitForGpu }
        } else if self.forwarded < reserved.start && (!fits || reserved.end > stageable) {
            Verdict::WaitForEarlierPackets
        } else {
            // A quarter of what is free, since another tool may turn one packet into several.
            let ahead = self.size.saturating_sub(needed + 1) / 4;
            Verdict::Go { clear_until: stageable.min(reserved.end + ahead) }
        }
    }
}

impl Room {
    pub fn new(proxy: Ring) -> Self {
        let (clear_until, gave_up_at) = (AtomicU64::new(0), AtomicU64::new(u64::MAX));
        Self { proxy, hardware: HardwareRing::default(), clear_until, gave_up_at }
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
        let _discreet = Discreet::new();
        let (mut before, mut stuck_for) = (None, Duration::ZERO);
        for round in 0_u64.. {
            let fill = self.fill();
            let verdict = fill.judge(reserved);
            match verdict {
                Verdict::Go { clear_until } => return self.clear_until.store(clear_until, Relaxed),
                // They may be this thread's, with the doorbell yet to be rung.
                Verdict::WaitForEarlierPackets => self.proxy.flush_proxy(),
                Verdict::WaitForGpu | Verdict::WaitForLastSlot => {}
            }
            if before.replace(fill) != Some(fill) {
                stuck_for = Duration::ZERO;
            }
            let is_out_of_patience = stuck_for > PATIENCE || self.gave_up_at.load(Relaxed) == fill.forwarded;
            if verdict != Verdict::WaitForGpu && is_out_of_patience {
                return self.gave_up_at.store(fill.forwarded, Relaxed);
            }
            stuck_for += pause(round);
        }
    }

    /// Read in this order, a packet that moves meanwhile counts twice, and is never missed.
    fn fill(&self) -> Fill {
        let forwarded = self.proxy.read_index();
        let in_hardware = self.hardware.get().map_or(0, |ring| {
            let read = ring.read_index();
            ring.write_index().saturating_sub(read)
        });
        Fill { size: self.proxy.size(), forwarded, in_hardware }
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

    fn judge(forwarded: u64, in_hardware: u64, reserved: Range<u64>) -> Verdict {
        Fill { size: 1024, forwarded, in_hardware }.judge(&reserved)
    }

    #[test]
    fn a_launch_waits_only_for_the_last_slot_and_beyond() {
        assert_eq!(judge(5000, 1022, 5000..5001), Verdict::Go { clear_until: 5001 });
        assert_eq!(judge(5000, 1023, 5000..5001), Verdict::WaitForLastSlot);
        assert_eq!(judge(5000, 1023, 5001..5002), Verdict::WaitForGpu);
        assert_eq!(judge(5000, 768, 5000..5256), Verdict::WaitForGpu);
    }

    #[test]
    fn a_long_backlog_never_spans_the_end_of_the_ring() {
        assert_eq!(judge(600, 0, 1023..1024), Verdict::Go { clear_until: 1024 });
        assert_eq!(judge(600, 0, 1024..1025), Verdict::WaitForEarlierPackets);
        assert_eq!(judge(1000, 0, 1255..1256), Verdict::Go { clear_until: 1256 });
        assert_eq!(judge(1000, 0, 1256..1257), Verdict::WaitForEarlierPackets);
    }

    #[test]
    fn nothing_is_waited_for_when_nothing_can_move() {
        assert_eq!(judge(0, 0, 0..1024), Verdict::Go { clear_until: 1024 });
    }
}
