//! The checks. Each is a file with a `CHECK`, which is listed here and in docs/doctor.md.

mod captured;
mod copy;
mod cost;
mod counters;
mod graph;
mod launches;
mod pause;
mod runs;
mod thread_trace;
mod threads;

use anyhow::Result;

pub use self::runs::Runs;
use super::gpu::Gpu;

pub const CHECKS: &[&Check] = &[
    &launches::CHECK,
    &graph::CHECK,
    &captured::CHECK,
    &copy::CHECK,
    &pause::CHECK,
    &threads::CHECK,
    &cost::CHECK,
    &counters::CHECK,
    &thread_trace::CHECK,
];

pub struct Check {
    pub name: &'static str,
    /// For `rtl trace`.
    pub flags: &'static [&'static str],
    /// Runs in two workers, untraced and traced. Returns what it has measured by itself.
    pub work: fn(&Gpu) -> Result<Vec<i64>>,
    /// Says in a few words what holds. An error is the cause of a failure.
    pub judge: fn(&Runs) -> Result<String>,
    /// For a failure that only the traced run has.
    pub remedy: &'static str,
}
