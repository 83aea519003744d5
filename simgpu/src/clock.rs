//! The host's clocks and the GPUs' counters.

/// The GPU clock runs at 100 MHz.
pub const NS_PER_TICK: u64 = 10;

/// The length, and so the end, of a kernel that never finishes.
pub const FOREVER: u64 = u64::MAX;

/// `CLOCK_BOOTTIME` in nanoseconds: the time base of the whole simulation.
pub fn now() -> u64 {
    read(libc::CLOCK_BOOTTIME)
}

pub fn read(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for the write.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// A GPU's counter at an instant. Each GPU has its own epoch, so a tool that skips the translation
/// to host time, or uses another GPU's, gets visibly wrong times.
pub fn gpu_ticks(gpu: u32, boottime_ns: u64) -> u64 {
    boottime_ns / NS_PER_TICK + ((u64::from(gpu) + 1) << 40)
}
