//! A region's durations over the run, for a chart.

use serde::Serialize;

use super::span;

/// Up to this many instances are points of their own. More are gathered in as many equal spans of time.
const MAX_POINTS: usize = 200;

#[derive(Clone, Copy, Serialize)]
pub struct Point {
    /// Of its first instance.
    pub start_ns: i64,
    pub count: i64,
    pub min_ns: i64,
    pub mean_ns: i64,
    pub max_ns: i64,
    /// Of its longest instance.
    pub range_id: i64,
}

#[derive(Default)]
pub struct Series {
    /// By start.
    points: Vec<Point>,
    /// Starts that differ only in this many low bits share a point.
    shared_bits: u32,
}

impl Series {
    pub fn note(&mut self, range_id: i64, start_ns: i64, end_ns: i64) {
        let ns = span(start_ns, end_ns);
        self.insert(Point { start_ns, count: 1, min_ns: ns, mean_ns: ns, max_ns: ns, range_id });
        while self.points.len() > MAX_POINTS {
            self.shared_bits += 1;
            std::mem::take(&mut self.points).into_iter().for_each(|point| self.insert(point));
        }
    }

    pub fn points(&self) -> &[Point] {
        &self.points
    }

    fn insert(&mut self, new: Point) {
        let bits = self.shared_bits;
        match self.points.binary_search_by_key(&(new.start_ns >> bits), |point| point.start_ns >> bits) {
            Err(at) => self.points.insert(at, new),
            Ok(at) => {
                let point = &mut self.points[at];
                point.count += new.count;
                let share = new.count as f64 / point.count as f64;
                point.mean_ns += ((new.mean_ns - point.mean_ns) as f64 * share).round() as i64;
                (point.start_ns, point.min_ns) =
                    (point.start_ns.min(new.start_ns), point.min_ns.min(new.min_ns));
                if new.max_ns > point.max_ns {
                    (point.max_ns, point.range_id) = (new.max_ns, new.range_id);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_instances_share_few_points_and_the_longest_survives() {
        let mut series = Series::default();
        (0..10_000)
            .for_each(|nth| series.note(nth, nth * 1000, nth * 1000 + if nth == 7777 { 900 } else { 100 }));
        let points = series.points();
        assert!((MAX_POINTS / 2..=MAX_POINTS).contains(&points.len()));
        assert_eq!(points.iter().map(|it| it.count).sum::<i64>(), 10_000);
        let longest = points.iter().max_by_key(|it| it.max_ns).unwrap();
        assert_eq!((longest.range_id, longest.max_ns, longest.min_ns), (7777, 900, 100));
    }
}
