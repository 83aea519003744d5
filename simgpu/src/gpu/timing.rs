//! How long kernels take, and which times the GPU reports for them.

use super::packet::Kernel;
use crate::clock::{self, NS_PER_TICK};
use crate::knobs::{KNOBS, StampFault};

/// Counts the kernels of a process, for the knobs that pick some of them.
#[derive(Default)]
pub struct Timing {
    stall_candidates: u64,
    stamp_candidates: u64,
}

impl Timing {
    /// `nth` is the kernel's place in its queue. Jitter follows from it and not from the order across
    /// queues, so a seed gives the same durations however the host schedules its threads.
    pub fn duration(&mut self, kernel: &Kernel, gpu: u32, nth: u64) -> u64 {
        if let Some(stall) = KNOBS.stall.as_ref().filter(|stall| has_grid(kernel, stall.grid_x)) {
            self.stall_candidates += 1;
            if self.stall_candidates == stall.nth {
                return stall.ns;
            }
        }
        let listed = KNOBS.durations.iter().find(|&&(grid_x, _)| grid_x == kernel.grid[0]);
        let usual = listed.map_or(KNOBS.kernel_ns, |&(_, ns)| ns);
        // In whole ticks, so that the timestamps can say exactly what the log says.
        let reach = usual * KNOBS.jitter_percent / 100 / NS_PER_TICK;
        let draw = mix(mix(mix(KNOBS.seed) ^ u64::from(gpu)) ^ nth) % (2 * reach + 1);
        usual + draw * NS_PER_TICK - reach * NS_PER_TICK
    }

    pub fn fault(&mut self, kernel: &Kernel) -> Option<StampFault> {
        let bad = KNOBS.bad_stamps.as_ref().filter(|bad| has_grid(kernel, bad.grid_x))?;
        self.stamp_candidates += 1;
        self.stamp_candidates.is_multiple_of(bad.every).then_some(bad.fault)
    }
}

/// The start and the end that go into a packet's signal, in ticks.
pub fn stamps(gpu: u32, start_ns: u64, end_ns: u64, fault: Option<StampFault>) -> [u64; 2] {
    let [start, end] = [start_ns, end_ns].map(|ns| clock::gpu_ticks(gpu, ns));
    match fault {
        None => [start, end],
        Some(StampFault::Swapped) => [end, start],
        Some(StampFault::Early(ns)) => [start, end].map(|ticks| ticks.saturating_sub(ns / NS_PER_TICK)),
        Some(StampFault::Future(ns)) => [start, end].map(|ticks| ticks + ns / NS_PER_TICK),
        Some(StampFault::Wrong) => [end - 1, end],
        Some(StampFault::Zero) => [0, 0],
    }
}

fn has_grid(kernel: &Kernel, grid_x: Option<u32>) -> bool {
    grid_x.is_none_or(|x| x == kernel.grid[0])
}

/// One step of SplitMix64.
fn mix(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ value >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ value >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ value >> 31
}
