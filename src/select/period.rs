//! The windows of time in which recording is allowed.

/// The value of `RTL_TRACE_PERIOD`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period {
    pub delay_ns: u64,
    pub length_ns: u64,
    /// With a gap, the window repeats.
    pub gap_ns: Option<u64>,
}

impl Period {
    #[inline]
    pub fn allows(&self, elapsed_ns: u64) -> bool {
        let Some(since_first) = elapsed_ns.checked_sub(self.delay_ns) else { return false };
        let in_cycle =
            self.gap_ns.and_then(|gap| since_first.checked_rem(self.length_ns.saturating_add(gap)));
        in_cycle.unwrap_or(since_first) < self.length_ns
    }
}
