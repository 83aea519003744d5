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

/// Gives `finish` the items that have ended. The others keep their order.
#[inline(always)]
pub fn remove_finished<T>(
    waiting: &mut VecDeque<T>,
    scan: Scan,
    has_ended: impl Fn(&T) -> bool,
    mut finish: impl FnMut(T),
) -> Progress {
    const LOOK_AHEAD: usize = 16;
    let before = waiting.len();
    let (mut kept, mut misses) = (0, 0);
    while kept < waiting.len() && (misses < LOOK_AHEAD || scan == Scan::All) {
        if has_ended(&waiting[0]) {
            waiting.pop_front().map(&mut finish);
            misses = 0;
        } else {
            waiting.rotate_left(1);
            (kept, misses) = (kept + 1, misses + 1);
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
        let has_ended = |item: &u32| *item != 3 && !(50..90).contains(item);
        let mut waiting = (0..100).collect();
        assert!(remove_finished(&mut waiting, Scan::Oldest, has_ended, drop) == Progress::Busy { ended: 49 });
        assert!(waiting.iter().copied().eq(iter::once(3).chain(50..100)));
        remove_finished(&mut waiting, Scan::All, has_ended, drop);
        assert!(waiting.iter().copied().eq(iter::once(3).chain(50..90)));
    }
}
