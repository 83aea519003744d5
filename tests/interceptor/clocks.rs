//! GPUs whose timestamps cannot be true.

use rtl_testkit::{Scratch, Trace};

use crate::raw;

/// Runs 10 kernels of 2 ms, each in a range that ends once the kernel has. Every other one has a signal.
/// The times are far off, so that no load makes them true. The runtime converts such times only roughly.
fn run(scratch: &Scratch, stamps: &str, off_by_ns: &str) -> Trace {
    let variables =
        [("SIMGPU_STAMPS", stamps), ("SIMGPU_STAMPS_NS", off_by_ns), ("SIMGPU_KERNEL_NS", "2000000")];
    raw(scratch, "waited-for").envs(variables).ok();
    scratch.trace()
}

#[test]
#[ignore = "needs ROCm"]
fn swapped_early_and_future_times_are_repaired_counted_and_mentioned_once() {
    for stamps in ["swapped", "early", "future"] {
        let scratch = Scratch::new();
        let trace = run(&scratch, stamps, "500000000");
        let plausible = "kernels k JOIN ranges r ON r.id = k.range_id WHERE k.start_ns >= k.launch_ns
                         AND k.end_ns <= r.end_ns + 1000 AND abs(k.end_ns - k.start_ns - 2000000) < 500000";
        assert_eq!(trace.count(plausible), 10, "{stamps}");
        let [warning] = &trace.column::<String>("SELECT message FROM warnings")[..] else {
            panic!("{stamps}")
        };
        assert!(warning.contains("10 kernels or copies") && warning.contains("repaired"), "{warning}");
    }
}

#[test]
#[ignore = "needs ROCm"]
fn times_that_are_past_repair_count_as_lost() {
    for stamps in ["future", "zero"] {
        let accounting = run(&Scratch::new(), stamps, "100000000000").accounting();
        assert_eq!((accounting.recorded, accounting.lost, accounting.unfinished), (0, 10, 0), "{stamps}");
    }
}
