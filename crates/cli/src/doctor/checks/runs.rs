//! What a check's two runs left, and the comparisons that several checks make.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use rtl_store::Trace;
use rusqlite::types::FromSql;
use serde_json::Value;

/// No GPU moves the many megabytes of a large fill or a copy in less.
const SHORTEST_NS: i64 = 1000;
/// Two readings of one clock differ by this much, through rounding and conversion.
const ROUNDING_NS: i64 = 2000;
/// What a pair of events adds to the work between them is less than this, or than a quarter of it.
const EVENTS_NS: i64 = 40_000;
/// The GPU's clock, converted to the host's, has been seen to be off by up to 3 ms.
const CLOCK_SKEW_NS: i64 = 10_000_000;

pub struct Runs {
    /// What `work` returned in each.
    pub untraced: Vec<i64>,
    pub traced: Vec<i64>,
    trace: Trace,
}

impl Runs {
    pub fn new(untraced: &Value, traced: &Value, trace: Trace) -> Result<Self> {
        let numbers = |value: &Value| serde_json::from_value(value.clone());
        Ok(Self { untraced: numbers(untraced)?, traced: numbers(traced)?, trace })
    }

    /// The first column of a query of the public views.
    pub fn column<T: FromSql>(&self, sql: &str) -> Result<Vec<T>> {
        let mut query = self.trace.connection().prepare(sql)?;
        Ok(query.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    pub fn beside_the_trace(&self, name: &str) -> PathBuf {
        self.trace.path().with_file_name(name)
    }

    pub fn number(&self, sql: &str) -> Result<i64> {
        self.column(sql)?.pop().with_context(|| format!("the trace has no answer to {sql}"))
    }

    /// The durations of the kernels that the range `range` launched, of which there must be `count`.
    pub fn kernels(&self, range: &str, count: usize) -> Result<Vec<i64>> {
        self.durations("kernels", range, count)
    }

    /// The same for the rows of `view`. The range must have waited for them.
    pub fn durations(&self, view: &str, range: &str, count: usize) -> Result<Vec<i64>> {
        let rows =
            format!("{view} w JOIN ranges r ON r.id = w.range_id WHERE r.name = '{range}' AND w.end_ns > 0");
        let durations = self.column(&format!("SELECT w.end_ns - w.start_ns FROM {rows} ORDER BY w.id"))?;
        let (found, lost) =
            (durations.len(), self.number("SELECT coalesce(sum(lost + unfinished), 0) FROM processes")?);
        let why = if lost > 0 { format!("; {lost} kernels have no times") } else { String::new() };
        ensure!(found == count, "the trace has {found} {view} in '{range}', where {count} ran{why}");
        let outside = self.number(&format!(
            "SELECT coalesce(max(max(w.launch_ns - w.start_ns, w.end_ns - r.end_ns)), 0) FROM {rows}"
        ))?;
        let outside_us = micros(outside);
        ensure!(
            outside < CLOCK_SKEW_NS,
            "{view} lie {outside_us} before their launch or after the wait for them"
        );
        Ok(durations)
    }

    /// Compares `durations` with the events that the traced run put around each piece of large work.
    pub fn agree_with_events(&self, durations: &[i64]) -> Result<String> {
        fit_between(durations, &self.traced)?;
        compare_medians(durations, &self.traced, &self.untraced)
    }
}

/// Each duration is possible, and no longer than the time between the events around it.
pub fn fit_between(durations: &[i64], events: &[i64]) -> Result<()> {
    for (&ours, &theirs) in durations.iter().zip(events) {
        ensure!(
            (SHORTEST_NS..=theirs + theirs / 100 + ROUNDING_NS).contains(&ours),
            disagreement(ours, theirs)
        );
    }
    Ok(())
}

/// One event may come late for many reasons, so it is the medians that must be close.
pub fn compare_medians(durations: &[i64], events: &[i64], untraced_events: &[i64]) -> Result<String> {
    let (ours, theirs) = (median(durations), median(events));
    ensure!(theirs - ours <= EVENTS_NS.max(theirs / 4), disagreement(ours, theirs));
    let untraced = micros(median(untraced_events));
    Ok(format!("{} each; by HIP's events {}, untraced {untraced}", micros(ours), micros(theirs)))
}

fn disagreement(ours: i64, theirs: i64) -> String {
    format!("wrong times: the trace says {} where HIP's events say {}", micros(ours), micros(theirs))
}

pub fn median(numbers: &[i64]) -> i64 {
    let mut sorted = numbers.to_vec();
    sorted.sort_unstable();
    sorted.get(sorted.len() / 2).copied().unwrap_or_default()
}

pub fn micros(ns: i64) -> String {
    format!("{:.2} us", ns as f64 / 1e3)
}
