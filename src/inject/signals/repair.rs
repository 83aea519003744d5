//! Repairs timestamps that cannot be true, which real GPUs now and then report.

use crate::inject::hsa::types::Times;

/// The runtime converts a GPU's clock to the host's no more exactly than this.
const CLOCK_ERROR_NS: u64 = 1000;
/// Times that are further off than this are not a clock's error, and may be those of other work.
const MOST_SKEW_NS: u64 = 1_000_000_000;

/// Puts the times in order, and then shifts them to lie between the work's launch and the moment at
/// which it was seen to have ended. The duration is kept if it fits. None if they are past repair.
#[inline]
pub fn repaired(times: Times, launch_ns: u64, seen_ns: u64) -> Option<Times> {
    let (start, end) = (times.start.min(times.end), times.start.max(times.end));
    if start >= launch_ns && end <= seen_ns + CLOCK_ERROR_NS {
        return Some(Times { start, end });
    }
    let seen_ns = seen_ns.max(launch_ns);
    let skew = launch_ns.saturating_sub(start).max(end.saturating_sub(seen_ns));
    let duration = (end - start).min(seen_ns - launch_ns);
    let start = start.clamp(launch_ns, seen_ns - duration);
    (skew <= MOST_SKEW_NS).then_some(Times { start, end: start + duration })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_end_up_between_the_launch_and_the_harvest() {
        const LAUNCH: u64 = 5_000_000_000;
        let repair = |start_us: i64, end_us: i64| {
            let [start, end] = [start_us, end_us].map(|us| LAUNCH.saturating_add_signed(us * 1000));
            let times = repaired(Times { start, end }, LAUNCH, LAUNCH + 100_000)?;
            Some([times.start, times.end].map(|ns| (ns - LAUNCH) / 1000))
        };
        assert_eq!(repair(10, 30), Some([10, 30]));
        assert_eq!(repair(30, 10), Some([10, 30]));
        assert_eq!(repair(-200, -180), Some([0, 20]));
        assert_eq!(repair(2530, 2510), Some([80, 100]));
        assert_eq!(repair(-200, 200), Some([0, 100]));
        assert_eq!(repair(-2_000_000, 30), None);
        assert_eq!(repair(10, 2_000_000), None);
    }
}
