//! One thread's clock. It gives `CLOCK_BOOTTIME`, and never the same time twice.
//!
//! Where the cycle counter is safe, the system's clock is read once in [`WINDOW_NS`], and the counter
//! measures from there. The journal therefore holds plain nanoseconds, and a run that was killed needs
//! no calibration.

use std::sync::OnceLock;

use rtl_journal::clock::now_ns;

/// Even NTP's fastest slew, 500 ppm, moves the clock by only 125 ns in this time.
const WINDOW_NS: u64 = 250_000;
/// The counter's rate is measured over at least this long.
const MIN_BASELINE_NS: u64 = 2_000_000;
/// A reading of the clock that took longer was interrupted, and ties the counter to nothing.
const MAX_READING_TICKS: u64 = 1000;
/// Between 0.2 and 10 GHz, as a 32.32 number. A suspend or a migration gives rates outside.
const NS_PER_TICK: std::ops::Range<u64> = (1 << 32) / 10..5 << 32;

pub struct Clock {
    uses_counter: bool,
    anchor: Reading,
    /// How far from the anchor the counter may be used. 0 while its rate is unknown.
    window_ticks: u64,
    ns_per_tick: u64,
    baseline: Reading,
    last_ns: u64,
}

#[derive(Clone, Copy, Default)]
struct Reading {
    ticks: u64,
    ns: u64,
}

impl Clock {
    pub fn new() -> Self {
        static COUNTER_IS_SAFE: OnceLock<bool> = OnceLock::new();
        Self::with_counter(*COUNTER_IS_SAFE.get_or_init(counter::is_safe))
    }

    fn with_counter(uses_counter: bool) -> Self {
        let (anchor, baseline) = Default::default();
        Self { uses_counter, anchor, window_ticks: 0, ns_per_tick: 0, baseline, last_ns: 0 }
    }

    #[inline(always)]
    pub fn now_ns(&mut self) -> u64 {
        let time_ns = if self.uses_counter {
            match counter::read().wrapping_sub(self.anchor.ticks) {
                ticks if ticks < self.window_ticks => self.anchor.ns + ((ticks * self.ns_per_tick) >> 32),
                _ => self.anchor_anew(),
            }
        } else {
            now_ns()
        };
        self.last_ns = time_ns.max(self.last_ns + 1);
        self.last_ns
    }

    #[inline(never)]
    fn anchor_anew(&mut self) -> u64 {
        let (before, ns, after) = (counter::read(), now_ns(), counter::read());
        self.window_ticks = 0;
        if after.wrapping_sub(before) > MAX_READING_TICKS {
            return ns;
        }
        self.anchor = Reading { ticks: before.midpoint(after), ns };
        if ns - self.baseline.ns >= MIN_BASELINE_NS {
            self.ns_per_tick = self.anchor.rate_since(self.baseline).unwrap_or(0);
            self.baseline = self.anchor;
        }
        self.window_ticks = (WINDOW_NS << 32).checked_div(self.ns_per_tick).unwrap_or(0);
        ns
    }
}

impl Reading {
    /// None over so long a time that the machine may have slept in it.
    fn rate_since(self, earlier: Self) -> Option<u64> {
        let ns = Some(self.ns - earlier.ns).filter(|&ns| ns < 1_000_000_000)?;
        (ns << 32)
            .checked_div(self.ticks.wrapping_sub(earlier.ticks))
            .filter(|rate| NS_PER_TICK.contains(rate))
    }
}

#[cfg(target_arch = "x86_64")]
mod counter {
    use std::arch::x86_64::_rdtsc;

    #[inline(always)]
    pub fn read() -> u64 {
        // SAFETY: every x86-64 processor has the instruction, and `is_safe` found it allowed.
        unsafe { _rdtsc() }
    }

    /// It must tick at one rate in every power state, and the kernel must not have found it unstable.
    pub fn is_safe() -> bool {
        let has_word = |text: &str, word| text.split_whitespace().any(|it| it == word);
        let sources =
            std::fs::read_to_string("/sys/devices/system/clocksource/clocksource0/available_clocksource");
        let mut mode = 0;
        // SAFETY: `mode` is valid to write.
        let is_allowed =
            unsafe { libc::prctl(libc::PR_GET_TSC, &mut mode) } != 0 || mode == libc::PR_TSC_ENABLE;
        is_allowed && is_invariant() && sources.is_ok_and(|sources| has_word(&sources, "tsc"))
    }

    #[allow(unused_unsafe, reason = "older compilers require it")]
    fn is_invariant() -> bool {
        const POWER_MANAGEMENT: u32 = 0x8000_0007;
        // SAFETY: every x86-64 processor has the instruction.
        let cpuid = |leaf| unsafe { std::arch::x86_64::__cpuid(leaf) };
        cpuid(0x8000_0000).eax >= POWER_MANAGEMENT && cpuid(POWER_MANAGEMENT).edx & 1 << 8 != 0
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod counter {
    pub fn read() -> u64 {
        0
    }

    pub fn is_safe() -> bool {
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns whether the counter's rate was ever known.
    fn check_against_the_system(mut clock: Clock) -> bool {
        const TOLERANCE_NS: u64 = 2000;
        let (start_ns, mut last_ns, mut counted) = (now_ns(), 0, false);
        for round in 0.. {
            let (before, time_ns, after) = (now_ns(), clock.now_ns(), now_ns());
            assert!(
                before <= time_ns + TOLERANCE_NS && time_ns <= after + TOLERANCE_NS,
                "{before} {time_ns} {after}"
            );
            assert!(time_ns > last_ns);
            (last_ns, counted) = (time_ns, counted || clock.window_ticks > 0);
            if round % 20_000 == 0 {
                std::thread::sleep(std::time::Duration::from_millis(3));
            }
            if round > 200_000 && after - start_ns > 50 * MIN_BASELINE_NS {
                break;
            }
        }
        counted
    }

    #[test]
    fn the_plain_clock_rises_strictly() {
        assert!(!check_against_the_system(Clock::with_counter(false)));
    }

    #[test]
    fn the_counter_is_used_where_it_is_safe_and_stays_within_two_microseconds() {
        assert_eq!(check_against_the_system(Clock::new()), counter::is_safe());
    }

    #[test]
    fn a_jump_of_either_clock_gives_no_rate() {
        let rate = |ticks, ns| Reading { ticks, ns }.rate_since(Reading { ticks: 1000, ns: 0 });
        assert_eq!(rate(8_001_000, 4_000_000), Some(1 << 31));
        assert_eq!(rate(10, 4_000_000), None);
        assert_eq!(rate(8_001_000, 60_000_000_000), None);
    }
}
