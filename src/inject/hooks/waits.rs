//! Harvests when the program waits for a signal.
//!
//! A program that checks its results and aborts has then lost no time of a kernel that it waited for. But the
//! GPU may be idle by then, so a thread that spins anyway harvests meanwhile, and leaves little for the end.

use super::with_runtime;
use crate::inject::hsa::{NEXT, Signal, Slot, Tables, slots};
use crate::inject::signals::{Progress, Scan};

type Wait = unsafe extern "C" fn(Signal, u32, i64, u64, u32) -> i64;
const WAIT: [Slot<Wait>; 2] = [slots::hsa_signal_wait_relaxed, slots::hsa_signal_wait_scacquire];

/// `HSA_WAIT_STATE_ACTIVE`, which HIP uses unless it is told to block.
const SPIN: u32 = 1;
/// A spinning wait is cut into turns, with a harvest after each.
const FIRST_TURN_NS: u64 = 4_000;
/// Past this, the harvester comes as often.
const LONGEST_TURN_NS: u64 = 1_000_000;
/// The turns double until this many kernels end in one, since a harvest takes locks that launches may want.
const BATCH: usize = 16;

pub fn install(tables: &Tables) {
    tables.hook_each(WAIT, [wait::<0>, wait::<1>]);
}

unsafe extern "C" fn wait<const VARIANT: usize>(
    signal: Signal,
    condition: u32,
    value: i64,
    timeout_ns: u64,
    how: u32,
) -> i64 {
    let (mut left_ns, mut turn_ns) = (timeout_ns, if how == SPIN { FIRST_TURN_NS } else { u64::MAX });
    let harvest = || with_runtime(|runtime| runtime.harvest(Scan::Oldest));
    // The program mostly waits for a barrier behind its kernels, so these can be harvested before the wait is over.
    if how == SPIN && timeout_ns > 0 {
        harvest();
    }
    loop {
        // SAFETY: passed on, with a part of the timeout.
        let seen = unsafe { NEXT.get(WAIT[VARIANT])(signal, condition, value, turn_ns.min(left_ns), how) };
        let progress = harvest();
        if turn_ns >= left_ns || is_met(seen, condition, value) {
            return seen;
        }
        // The runtime takes the greatest timeout for none.
        left_ns -= if left_ns == u64::MAX { 0 } else { turn_ns };
        turn_ns = match progress {
            Some(Progress::Busy { ended: BATCH.. }) => turn_ns,
            Some(Progress::Busy { .. }) if turn_ns < LONGEST_TURN_NS => 2 * turn_ns,
            _ => u64::MAX,
        };
    }
}

/// `condition` is an `hsa_signal_condition_t`.
fn is_met(seen: i64, condition: u32, value: i64) -> bool {
    match condition {
        0 => seen == value,
        1 => seen != value,
        2 => seen < value,
        3 => seen >= value,
        _ => true,
    }
}
