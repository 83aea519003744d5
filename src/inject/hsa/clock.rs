//! From a GPU's ticks to the host's nanoseconds.

use super::types::{SUCCESS, Times};
use super::{Agent, NEXT, slots};

/// When a packet ran, on its GPU's clock. Some GPUs now and then swap the two.
#[derive(Clone, Copy)]
pub struct Ticks {
    pub start: u64,
    pub end: u64,
}

/// The runtime converts ticks along a straight line, under a lock. So for many kernels it is asked for
/// the two ends of their span only, and the line is followed here.
pub struct GpuClock {
    first_tick: u64,
    first_ns: u64,
    ns_per_tick: f64,
}

impl GpuClock {
    /// A clock that is good for all of `ticks`. None if there are none, or the runtime refuses.
    pub fn spanning(agent: Agent, ticks: impl Iterator<Item = Ticks>) -> Option<Self> {
        let span = ticks
            .map(|Ticks { start, end }| Ticks { start: start.min(end), end: start.max(end) })
            .reduce(|a, b| Ticks { start: a.start.min(b.start), end: a.end.max(b.end) })?;
        let convert = |tick| {
            let (convert, mut ns) = (NEXT.get(slots::hsa_amd_profiling_convert_tick_to_system_domain), 0);
            // SAFETY: the runtime checks the agent, and `ns` is writable.
            (unsafe { convert(agent, tick, &mut ns) } == SUCCESS).then_some(ns)
        };
        // The later first: it may make the runtime adjust its line, which then serves both.
        let (last_ns, first_ns) = (convert(span.end)?, convert(span.start)?);
        let ns_per_tick = last_ns.saturating_sub(first_ns) as f64 / (span.end - span.start).max(1) as f64;
        Some(Self { first_tick: span.start, first_ns, ns_per_tick })
    }

    #[inline]
    pub fn times(&self, ticks: Ticks) -> Times {
        let ns = |tick: u64| {
            self.first_ns.saturating_add(((tick - self.first_tick) as f64 * self.ns_per_tick + 0.5) as u64)
        };
        Times { start: ns(ticks.start), end: ns(ticks.end) }
    }
}
