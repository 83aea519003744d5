//! Percentiles in bounded memory: exact for a few durations, and within 0.4% for more.

use std::collections::VecDeque;

const EXACT_SAMPLES: usize = 512;
/// A bucket holds the durations that agree in this many bits after their highest.
const PRECISION_BITS: u32 = 7;

#[derive(Clone, Default)]
pub struct Histogram {
    count: u64,
    min: i64,
    max: i64,
    /// Every duration, until there are too many.
    samples: Vec<i64>,
    buckets: VecDeque<u64>,
    first_bucket: usize,
}

impl Histogram {
    pub fn note(&mut self, ns: i64) {
        self.min = if self.count == 0 { ns } else { self.min.min(ns) };
        self.max = self.max.max(ns);
        self.count += 1;
        if self.count <= EXACT_SAMPLES as u64 {
            return self.samples.push(ns);
        }
        if self.buckets.is_empty() {
            self.first_bucket = bucket(ns);
            std::mem::take(&mut self.samples).into_iter().for_each(|ns| self.file(ns));
        }
        self.file(ns);
    }

    fn file(&mut self, ns: i64) {
        let bucket = bucket(ns);
        while bucket < self.first_bucket {
            self.buckets.push_front(0);
            self.first_bucket -= 1;
        }
        let at = bucket - self.first_bucket;
        if at >= self.buckets.len() {
            self.buckets.resize(at + 1, 0);
        }
        self.buckets[at] += 1;
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn max(&self) -> i64 {
        self.max
    }

    /// The least duration that `percent` of all do not exceed; 0 if there are none.
    pub fn percentile(&self, percent: u64) -> i64 {
        let rank = (self.count * percent).div_ceil(100).max(1);
        if !self.samples.is_empty() {
            return *self.samples.clone().select_nth_unstable(rank as usize - 1).1;
        }
        let mut seen = 0;
        let found = self.buckets.iter().position(|count| {
            seen += count;
            seen >= rank
        });
        found.map_or(0, |at| middle(self.first_bucket + at).clamp(self.min, self.max))
    }
}

fn bucket(ns: i64) -> usize {
    let shift = ns.max(1).ilog2().saturating_sub(PRECISION_BITS);
    ((shift as usize) << PRECISION_BITS) + (ns.max(0) >> shift) as usize
}

fn middle(bucket: usize) -> i64 {
    let shift = (bucket >> PRECISION_BITS).saturating_sub(1);
    let leading = (bucket - (shift << PRECISION_BITS)) as i64;
    (leading << shift) + ((1 << shift) >> 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn histogram(durations: impl IntoIterator<Item = i64>) -> Histogram {
        let mut histogram = Histogram::default();
        durations.into_iter().for_each(|ns| histogram.note(ns));
        histogram
    }

    #[test]
    fn a_few_are_exact() {
        let histogram = histogram([900_001, 100_003, 500_007]);
        assert_eq!([10, 50, 90].map(|percent| histogram.percentile(percent)), [100_003, 500_007, 900_001]);
    }

    #[test]
    fn many_are_within_the_stated_error() {
        let histogram = histogram((1..=100_000).rev().map(|n| n * n));
        for percent in 1..=100 {
            let exact = (percent as f64 * 1000.0).powi(2);
            assert!((histogram.percentile(percent) as f64 / exact - 1.0).abs() <= 0.004, "p{percent}");
        }
    }

    #[test]
    fn the_extremes_have_buckets() {
        let histogram = histogram([0, i64::MAX].into_iter().cycle().take(2000));
        assert_eq!(histogram.percentile(50), 0);
        assert!(histogram.percentile(100) > i64::MAX / 100 * 99);
    }
}
