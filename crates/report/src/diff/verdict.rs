//! What `--fail-over` makes of a diff.

use anyhow::Result;
use rtl_load::Loaded;
use serde::Serialize;

use super::{KernelChange, Pair, RegionChange, Total};
use crate::accounting::Accounting;
use crate::text::units::counted;

/// Growth in GPU time below this share of the whole is jitter, however large for a tiny kernel.
const LEAST_SHARE: f64 = 0.005;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Passed,
    Failed,
    Inconclusive,
}

#[derive(Serialize)]
pub struct Failure {
    pub subject: Subject,
    pub name: String,
    pub measure: Measure,
    pub before: i64,
    pub after: i64,
    /// For a kernel, the region in which it changed the most.
    pub path: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Subject {
    Kernel,
    Region,
    Total,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    /// A kernel's launches.
    Count,
    Ops,
    GpuNs,
}

impl Verdict {
    pub(super) fn of(failures: &[Failure], doubts: &[String]) -> Self {
        match (failures, doubts) {
            ([], []) => Self::Passed,
            (_, []) => Self::Failed,
            _ => Self::Inconclusive,
        }
    }
}

/// Why work may be missing from the figures, where it would pass for a gain.
///
/// A process that did not reach `exit` is no reason: workers end by `_exit`, and snapshots are compared too.
pub fn doubts(before: &Loaded, after: &Loaded, total: &Pair<Total>) -> Result<Vec<String>> {
    let mut doubts = Vec::new();
    for (trace, which) in [(before, "earlier"), (after, "later")] {
        // A hang outside the selection cuts the selection short too.
        let Accounting { unfinished, lost, .. } = Accounting::of(&trace.unfiltered().unwrap_or(trace).all()?);
        let missing = [(unfinished, "unfinished kernel"), (lost, "lost kernel")];
        for (number, noun) in missing.into_iter().filter(|&(number, _)| number > 0) {
            doubts.push(format!("the {which} trace has {}", counted(number, noun)));
        }
    }
    let place = if after.unfiltered().is_some() { " in the selection" } else { "" };
    match total.figures(|it| it.ops) {
        (0, 0) => doubts.push(format!("neither trace has GPU ops{place}")),
        (_, 0) => doubts.push(format!("the later trace has no GPU ops{place}")),
        _ => {}
    }
    Ok(doubts)
}

/// What grew by more than `percent`. Host time is left out: it varies too much between equal runs.
pub fn failures(
    percent: f64,
    total: &Pair<Total>,
    regions: &[RegionChange],
    kernels: &[KernelChange],
) -> Vec<Failure> {
    let (total_before, total_after) = total.figures(|it| it.gpu_ns);
    let jitter_ns = total_before.max(total_after) as f64 * LEAST_SHARE.min(percent / 100.0);
    let mut failures = Vec::new();
    let mut check = |subject, name: &str, path: &[String], counts, times| {
        let counting = if subject == Subject::Kernel { Measure::Count } else { Measure::Ops };
        let growths = [(counting, counts, 0.0), (Measure::GpuNs, times, jitter_ns)];
        let is_over = |&(_, (before, after), slack): &(Measure, (i64, i64), f64)| {
            (after - before) as f64 > (before as f64 * percent / 100.0).max(slack)
        };
        if let Some((measure, (before, after), _)) = growths.into_iter().find(is_over) {
            failures.push(Failure { subject, name: name.into(), measure, before, after, path: path.into() });
        }
    };
    for KernelChange { name, sides, path } in kernels {
        check(Subject::Kernel, name, path, sides.figures(|it| it.count), sides.figures(|it| it.gpu_ns));
    }
    for RegionChange { path, sides } in regions {
        let (ops, times) = (sides.figures(|it| it.totals.ops()), sides.figures(|it| it.totals.gpu_ns));
        check(Subject::Region, &path.join("/"), path, ops, times);
    }
    check(Subject::Total, "", &[], total.figures(|it| it.ops), (total_before, total_after));
    failures
}
