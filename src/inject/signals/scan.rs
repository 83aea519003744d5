//! Looks through work in flight for what has ended.

use std::collections::VecDeque;

/// How far a harvest looks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scan {
    /// Work ends nearly in order, so this stops after a run of unfinished items.
    Oldest,
    All,
}

/// What a harvest found. The result of two harvests is the greater.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    Idle,
    /// There is work in flight, or some has just ended.
    Busy {
        ended: usize,
    },
}

/// Offers the items to `finish`, which gives back those that have not ended. These keep their order.
pub fn remove_finished<T>(
    waiting: &mut VecDeque<T>,
    scan: Scan,
    mut finish: impl FnMut(T) -> Option<T>,
) -> Progress {
    const LOOK_AHEAD: usize = 16;
    let before = waiting.len();
    let (mut kept, mut misses) = (0, 0);
    while kept < waiting.len() && (misses < LOOK_AHEAD || scan == Scan::All) {
        match waiting.pop_front().and_then(&mut finish) {
            Some(unfinished) => {
                waiting.push_back(unfinished);
                kept += 1;
                misses += 1;
            }
            None => misses = 0,
        }
    }
    waiting.rotate_right(kept);
    if before == 0 { Progress::Idle } else { Progress::Busy { ended: before - waiting.len() } }
}

#[cfg(test)]
mod tests {
    use std::iter;

    use super::*;

    #[test]
    fn a_scan_passes_stuck_work_and_keeps_the_order() {
        let finish = |item: u32| (item == 3 || (50..90).contains(&item)).then_some(item);
        let mut waiting = (0..100).collect();
        assert!(remove_finished(&mut waiting, Scan::Oldest, finish) == Progress::Busy { ended: 49 });
        assert!(waiting.iter().copied().eq(iter::once(3).chain(50..100)));
        remove_finished(&mut waiting, Scan::All, finish);
        assert!(waiting.iter().copied().eq(iter::once(3).chain(50..90)));
    }
}
