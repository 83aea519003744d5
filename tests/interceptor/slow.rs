//! Big runs, and real libraries.

use std::time::Duration;
use std::{fs, thread};

use rtl_testkit::{Rocm, Scratch, WayIn, wait_until};

use crate::truth::{assert_attributed_by_tag, selected_trace, tags, whole_trace};
use crate::{hip, program, raw};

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

#[test]
#[ignore = "slow; needs ROCm"]
fn a_launch_goes_on_waiting_for_a_slow_thread_after_the_process_was_stopped() {
    let scratch = Scratch::new();
    let mut running = raw(&scratch, "laggard").env("STOP_MIDWAY", "1").spawn();
    let status = format!("/proc/{}/status", running.pid());
    wait_until("the stop", || fs::read_to_string(&status).unwrap().contains("(stopped)").then_some(()));
    let longer_than_its_patience = Duration::from_millis(1200);
    thread::sleep(longer_than_its_patience);
    running.signal(libc::SIGCONT);
    running.wait().ok();
    assert_eq!(tags(&whole_trace(&scratch)), [(1000, 3500), (1001, 1), (1002, 3000)]);
}
