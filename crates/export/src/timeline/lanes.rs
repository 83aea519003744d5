//! Finds each slice the first lane in which it overlaps nothing in part.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Lanes past these hold one slice at a time, so that finding one stays cheap among thousands.
const SEARCHED_LANES: usize = 32;
/// Perfetto drops slices that are nested very deeply.
const MAX_DEPTH: usize = 200;

/// Slices may come in any order, but take the fewest lanes in order of their start.
pub struct Lanes {
    max_depth: usize,
    searched: Vec<Lane>,
    /// The further lanes, by when each is free.
    further: BinaryHeap<Reverse<(i64, usize)>>,
}

struct Lane {
    /// Nothing is known of the lane before this time.
    known_from_ns: i64,
    /// The ends of the slices that are open at that time, outermost first.
    ends: Vec<i64>,
}

impl Lanes {
    /// A slice may lie inside another.
    pub fn nested() -> Self {
        Self { max_depth: MAX_DEPTH, searched: Vec::new(), further: BinaryHeap::new() }
    }

    pub fn flat() -> Self {
        Self { max_depth: 1, ..Self::nested() }
    }

    pub fn place(&mut self, start_ns: i64, end_ns: i64) -> usize {
        let max_depth = self.max_depth;
        if let Some(lane) = self.searched.iter_mut().position(|lane| lane.take(start_ns, end_ns, max_depth)) {
            return lane;
        }
        if self.searched.len() < SEARCHED_LANES {
            self.searched.push(Lane { known_from_ns: start_ns, ends: vec![end_ns] });
            return self.searched.len() - 1;
        }
        let lane = match self.further.peek() {
            Some(&Reverse((free_ns, lane))) if free_ns <= start_ns => {
                self.further.pop();
                lane
            }
            _ => SEARCHED_LANES + self.further.len(),
        };
        self.further.push(Reverse((end_ns, lane)));
        lane
    }
}

impl Lane {
    fn take(&mut self, start_ns: i64, end_ns: i64, max_depth: usize) -> bool {
        let depth = self.ends.partition_point(|&open_until| open_until > start_ns);
        let is_inside = self.ends[..depth].last().is_none_or(|&open_until| end_ns <= open_until);
        let fits = start_ns >= self.known_from_ns && depth < max_depth && is_inside;
        if fits {
            self.known_from_ns = start_ns;
            self.ends.truncate(depth);
            self.ends.push(end_ns);
        }
        fits
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn place_all(mut lanes: Lanes, slices: &[(i64, i64)]) -> Vec<usize> {
        slices.iter().map(|&(start, end)| lanes.place(start, end)).collect()
    }

    #[test]
    fn only_an_overlap_opens_a_lane() {
        let slices = [(0, 10), (0, 4), (4, 4), (4, 12), (10, 20)];
        assert_eq!(place_all(Lanes::nested(), &slices), [0, 0, 0, 1, 0]);
        assert_eq!(place_all(Lanes::flat(), &slices), [0, 1, 1, 1, 0]);
    }

    proptest! {
        #[test]
        fn in_a_lane_a_slice_lies_inside_or_after_each_earlier_one(
            starts_and_lengths in prop::collection::vec((0..100i64, 0..60i64), 0..200),
        ) {
            let slices: Vec<_> = starts_and_lengths.iter().map(|&(at, length)| (at, at + length)).collect();
            let lanes = place_all(Lanes::nested(), &slices);
            for (later, &(start, end)) in slices.iter().enumerate() {
                for earlier in (0..later).filter(|&earlier| lanes[earlier] == lanes[later]) {
                    let (from, to) = slices[earlier];
                    prop_assert!(start >= to || (from <= start && end <= to));
                }
            }
        }
    }
}
