//! Why the gate may have no verdict.

use super::Run;
use super::estimate::ENOUGH_RUNS;
use super::gate::{Failure, Gate, has_host_time};
use super::matched::{Matched, each_run};
use crate::accounting::Accounting;
use crate::text::units::counted;

/// Sides this far apart beyond the limit do not pass, even if the runs are too few to prove it.
const WIDE_GAP: f64 = 0.1;

impl Gate {
    /// Why work may be missing from the figures, where it would pass for a gain.
    ///
    /// A process that did not reach `exit` is no reason: workers end by `_exit`, and snapshots are compared too.
    pub(super) fn missing_work(&self, sides: [&[Run]; 2]) -> Vec<String> {
        let mut doubts = Vec::new();
        let had_ops = sides[0].iter().any(|run| run.profile.all.ops() > 0);
        for (side, nth, run) in each_run(sides) {
            let which = if sides[side].len() == 1 { "the trace".into() } else { format!("run {}", nth + 1) };
            let (which, Accounting { unfinished, lost, .. }) =
                (format!("{which} {}", ["before", "after"][side]), run.accounting);
            for (number, noun) in [(unfinished, "unfinished kernel"), (lost, "lost kernel")] {
                doubts.extend((number > 0).then(|| format!("{which} has {}", counted(number, noun))));
            }
            let place = if run.is_selection { " in the selection" } else { "" };
            if side == 1 && run.profile.all.ops() == 0 && had_ops {
                doubts.push(format!("{which} has no GPU ops{place}"));
            } else if side == 1
                && nth == 0
                && run.profile.all.ops() == 0
                && (self.on.gpu_time || self.on.launches)
            {
                doubts.push(format!("neither trace has GPU ops{place}"));
            }
        }
        doubts
    }

    /// Why a pass would say too much. `unproven` is what is over the limit, but within the runs' noise.
    pub(super) fn too_few_runs(&self, matched: &Matched, unproven: &[Failure]) -> Option<String> {
        let [before, after] = matched.regions[0].runs.each_ref().map(Vec::len);
        if self.on.host_time && before.min(after) < ENOUGH_RUNS {
            return Some(format!(
                "too few runs to judge host time: it takes {ENOUGH_RUNS} a side, and there are {before} before and \
                 {after} after (rtl diff BEFORE... --to AFTER...)"
            ));
        }
        if self.on.host_time && !(0..matched.regions.len()).any(|at| has_host_time(matched, at)) {
            return Some("host time is judged by region, and the sides have no large one in common".into());
        }
        let is_wide = |it: &&Failure| it.change.gap > it.change.before * (self.percent / 100.0 + WIDE_GAP);
        let name = unproven
            .iter()
            .find(is_wide)
            .map(|it| if it.name.is_empty() { "the whole trace" } else { &it.name })?;
        Some(format!("too few runs to tell: {name} is far over the limit in each, but they differ too much"))
    }
}
