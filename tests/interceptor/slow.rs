//! Big runs, and real libraries.

use rtl_testkit::{Rocm, Scratch, WayIn};

use crate::truth::{assert_attributed_by_tag, selected_trace, tags, whole_trace};
use crate::{hip, program};

#[test]
#[ignore = "slow; needs Debian's librocrand-dev"]
fn the_kernels_of_rocrand_are_all_there() {
    assert_eq!(Rocm::chosen(), Rocm::V5_2, "Debian's rocRAND runs on the installed ROCm only");
    let scratch = Scratch::new();
    scratch.run(program("library_user.hip").flags(["-lrocrand"]).build()).via(WayIn::Launcher).ok();
    let trace = whole_trace(&scratch);
    assert_eq!(trace.count("kernels WHERE name LIKE 'rocrand%generate_kernel<%'"), 20);
    assert_eq!(trace.count("kernels WHERE name LIKE 'rocrand%init_engines_kernel%'"), 1);
}

#[test]
#[ignore = "slow; needs ROCm"]
fn a_gpu_that_falls_far_behind_loses_nothing() {
    let scratch = Scratch::new();
    hip(&scratch, "stretches 20000").env("SIMGPU_KERNEL_NS", "20000").ok();
    assert_eq!(tags(&whole_trace(&scratch)), [(1000, 20000), (1001, 20000), (1002, 20000)]);

    let scratch = Scratch::new();
    hip(&scratch, "graph 12000").env("SIMGPU_KERNEL_NS", "20000").ok();
    assert_eq!(tags(&whole_trace(&scratch)), [(1000, 36000)]);
}

#[test]
#[ignore = "slow; needs ROCm"]
fn threads_go_round_their_shared_rings_many_times() {
    let scratch = Scratch::new();
    hip(&scratch, "threads 8000")
        .env("ROC_AQL_QUEUE_SIZE", "2048")
        .env("RTL_SELECTED_REGIONS", "on *")
        .env("RTL_REGION_SCOPE", "thread")
        .ok();
    let trace = selected_trace(&scratch);
    assert_eq!(tags(&trace), Vec::from_iter((1000..1008).map(|tag| (tag, 4000))));
    assert_attributed_by_tag(&trace);
}

/// The launches time out, fill the proxy ring, and leave its doorbell to the harvester.
#[test]
#[ignore = "slow; needs ROCm"]
fn threads_outlast_a_kernel_that_holds_their_full_queue_for_seconds() {
    // ROCm 5 runs on no GPU whose read index moves in steps.
    let step = if Rocm::chosen() == Rocm::V5_2 { "1" } else { "8" };
    let scratch = Scratch::new();
    hip(&scratch, "threads 1500")
        .envs([("ROC_AQL_QUEUE_SIZE", "1024"), ("SIMGPU_READ_STEP", step)])
        .envs([("SIMGPU_STALL_GRID", "1000"), ("SIMGPU_STALL_MS", "3000")])
        .envs([("RTL_SELECTED_REGIONS", "on *"), ("RTL_REGION_SCOPE", "thread")])
        .ok();
    let trace = selected_trace(&scratch);
    assert_eq!(tags(&trace), Vec::from_iter((1000..1008).map(|tag| (tag, 750))));
    assert_attributed_by_tag(&trace);
}
