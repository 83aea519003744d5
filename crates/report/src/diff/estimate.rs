//! How much a figure changed, and how sure that is, given how much runs of one side differ.

use distrs::StudentsT;
use serde::Serialize;

/// The chance that any of a diff's intervals misses the true change.
const RISK: f64 = 0.05;
/// With fewer runs on a side, the intervals are too wide to decide by.
pub const ENOUGH_RUNS: usize = 3;

/// A figure's value in each run, before and after.
#[derive(Clone, Default)]
pub struct Samples {
    pub sides: [Vec<f64>; 2],
    /// The standard deviation between runs is taken to be at least this, since a few may agree by chance.
    pub least_deviation: f64,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Change {
    /// The means over the runs.
    pub before: f64,
    pub after: f64,
    /// None if it was 0 before.
    pub percent: Option<f64>,
    /// The interval; None with one run a side.
    pub low_percent: Option<f64>,
    pub high_percent: Option<f64>,
    /// The runs bear out that it grew.
    #[serde(skip)]
    pub is_sure: bool,
    /// From the greatest value before to the least after.
    #[serde(skip)]
    pub gap: f64,
}

impl Samples {
    pub fn means(&self) -> [f64; 2] {
        self.sides.each_ref().map(|side| side.iter().sum::<f64>() / side.len().max(1) as f64)
    }

    /// A figure that is the same in all runs of a side cannot mislead by chance.
    pub fn varies(&self) -> bool {
        self.least_deviation > 0.0 || self.sides.iter().any(|side| side.iter().any(|&value| value != side[0]))
    }

    /// Student's interval with pooled variance, widened by Bonferroni's rule to hold for all `comparisons`.
    pub fn change(&self, comparisons: usize) -> Change {
        let (means @ [before, after], runs) = (self.means(), self.sides.each_ref().map(Vec::len));
        let freedom = (runs[0] + runs[1]).saturating_sub(2) as f64;
        let margin = (freedom > 0.0 && !runs.contains(&0)).then(|| {
            let squares = self
                .sides
                .iter()
                .zip(means)
                .flat_map(|(side, mean)| side.iter().map(move |it| (it - mean).powi(2)));
            let deviation = (squares.sum::<f64>() / freedom).sqrt().max(self.least_deviation);
            let t = StudentsT::ppf(1.0 - RISK / 2.0 / comparisons.max(1) as f64, freedom);
            t * deviation * (1.0 / runs[0] as f64 + 1.0 / runs[1] as f64).sqrt()
        });
        let gap = self.sides[1].iter().copied().fold(f64::MAX, f64::min)
            - self.sides[0].iter().copied().fold(0.0, f64::max);
        let percent = |difference: f64| (before > 0.0).then(|| 100.0 * difference / before);
        let has_enough = runs.iter().all(|&runs| runs >= ENOUGH_RUNS);
        Change {
            before,
            after,
            percent: percent(after - before),
            low_percent: margin.and_then(|margin| percent((after - before - margin).max(-before))),
            high_percent: margin.and_then(|margin| percent(after - before + margin)),
            is_sure: margin.filter(|_| has_enough).map_or(gap > 0.0, |margin| after - before > margin),
            gap,
        }
    }
}

impl Change {
    pub fn growth(&self) -> f64 {
        self.after - self.before
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_is_students_and_widens_with_the_comparisons() {
        let samples =
            Samples { sides: [vec![99.0, 100.0, 101.0], vec![104.0, 105.0, 106.0]], least_deviation: 0.0 };
        // Tables give 2.776 and 8.610 for four degrees of freedom, at 5% and at 0.1%.
        for (comparisons, t, is_sure) in [(1, 2.776, true), (50, 8.610, false)] {
            let change = samples.change(comparisons);
            assert!((change.high_percent.unwrap() - 5.0 - t * (2.0_f64 / 3.0).sqrt()).abs() < 0.01);
            assert_eq!(change.is_sure, is_sure);
        }
    }
}
