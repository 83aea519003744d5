//! The system's clocks, in nanoseconds.

/// `CLOCK_BOOTTIME`: the GPU runtime's clock, and so that of every time in a journal.
#[inline]
pub fn now_ns() -> u64 {
    read(libc::CLOCK_BOOTTIME)
}

pub fn wall_ns() -> u64 {
    read(libc::CLOCK_REALTIME)
}

/// What to add to [`now_ns`] to get [`wall_ns`], from the tightest of a few readings.
pub fn wall_offset_ns() -> i64 {
    let reading = |_| {
        let (before, wall, after) = (now_ns(), wall_ns(), now_ns());
        (after - before, wall.wrapping_sub(before.midpoint(after)).cast_signed())
    };
    (0..3).map(reading).min().map_or(0, |(_, offset)| offset)
}

#[inline]
fn read(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid to write.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
