//! From a GPU's ticks to the host's nanoseconds.

use std::ops::Range;

use super::types::{SUCCESS, Times};
use super::{Agent, NEXT, slots};

/// When a packet ran, on its GPU's clock. Some GPUs now and then swap the two.
#[derive(Clone, Copy)]
pub struct Ticks {
    pub start: u64,
    pub end: u64,
}

/// How far a line is followed past the tick that it was drawn through: a third of a millisecond at the usual
/// 100 MHz. The runtime follows its own for up to 60 ms.
const REACH: u64 = 1 << 15;

/// The runtime converts ticks along a straight line, under a lock. So it is asked for two points now and then,
/// and the line is followed here.
pub struct GpuClock {
    agent: Agent,
    line: Line,
}

#[derive(Default)]
struct Line {
    ticks: Range<u64>,
    first_ns: u64,
    /// With 48 bits after the point, so that a kernel of hours is still right to the nanosecond.
    ns_per_tick: u64,
}

impl GpuClock {
    pub fn new(agent: Agent) -> Self {
        Self { agent, line: Line::default() }
    }

    /// None if the runtime refuses.
    #[inline(always)]
    pub fn times(&mut self, Ticks { start, end }: Ticks) -> Option<Times> {
        if !(self.line.ticks.contains(&start) && self.line.ticks.contains(&end)) {
            self.line = self.draw_line(start.min(end), start.max(end))?;
        }
        Some(Times { start: self.line.ns(start), end: self.line.ns(end) })
    }

    #[cold]
    fn draw_line(&self, earlier: u64, later: u64) -> Option<Line> {
        let convert = |tick| {
            let (convert, mut ns) = (NEXT.get(slots::hsa_amd_profiling_convert_tick_to_system_domain), 0);
            // SAFETY: the runtime checks the agent, and `ns` is writable.
            (unsafe { convert(self.agent, tick, &mut ns) } == SUCCESS).then_some(ns)
        };
        let first = earlier.min(later.saturating_sub(REACH));
        // The later first: it may make the runtime adjust its line, which then serves both.
        let (last_ns, first_ns) = (convert(later)?, convert(first)?);
        let ns_per_tick =
            (u128::from(last_ns.saturating_sub(first_ns)) << 48) / u128::from((later - first).max(1));
        Some(Line {
            ticks: first..later.saturating_add(REACH),
            first_ns,
            ns_per_tick: ns_per_tick.try_into().ok()?,
        })
    }
}

impl Line {
    #[inline(always)]
    fn ns(&self, tick: u64) -> u64 {
        let since_first =
            (u128::from(tick - self.ticks.start) * u128::from(self.ns_per_tick) + (1 << 47)) >> 48;
        self.first_ns.saturating_add(since_first as u64)
    }
}
