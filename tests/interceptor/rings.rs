//! Ways of filling a queue in which the tracer might wait for itself, or for ever.

use rtl_testkit::{Run, Scratch};

use crate::truth::{selected_trace, tags, whole_trace};
use crate::{hip, linked, program};

fn rings<'s>(scratch: &'s Scratch, case: &str) -> Run<'s> {
    linked(scratch, program("rings.c").linked().hsa().build(), case)
}

/// A stall at each end of the ring would outlast the run's time limit, and ROCm 7.2 would crash.
#[test]
#[ignore = "needs ROCm"]
fn many_reservations_may_share_one_doorbell() {
    let scratch = Scratch::new();
    rings(&scratch, "one-doorbell").ok();
    let trace = whole_trace(&scratch);
    assert_eq!((tags(&trace), trace.count("warnings")), (vec![(1000, 260)], 0));
}

#[test]
#[ignore = "needs ROCm"]
fn a_graph_larger_than_the_ring_is_decided_where_it_was_reserved() {
    for step in ["1", "8"] {
        let scratch = Scratch::new();
        rings(&scratch, "huge-graph").envs([("SIMGPU_READ_STEP", step), ("RTL_SELECTED_REGIONS", "on")]).ok();
        let trace = selected_trace(&scratch);
        assert_eq!(tags(&trace), [(1000, 2 * 5 * 1024)]);
        assert_eq!(trace.column::<usize>("SELECT count(*) FROM kernels GROUP BY range_id"), [5 * 1024; 2]);
    }
}

#[test]
#[ignore = "needs ROCm"]
fn hip_fills_a_queue_whose_read_index_moves_in_eights() {
    let scratch = Scratch::new();
    let variables =
        [("SIMGPU_READ_STEP", "8"), ("ROC_AQL_QUEUE_SIZE", "1024"), ("SIMGPU_KERNEL_NS", "50000")];
    hip(&scratch, "graph 1500").envs(variables).ok();
    assert_eq!(tags(&whole_trace(&scratch)), [(1000, 4500)]);
}

#[test]
#[ignore = "needs ROCm"]
fn a_program_that_does_not_wait_for_a_full_queue_is_not_made_to() {
    let scratch = Scratch::new();
    let launched = rings(&scratch, "until-full").ok().stdout.trim().parse().unwrap();
    assert_eq!(tags(&whole_trace(&scratch)), [(1000, launched)]);
}

#[test]
#[ignore = "needs ROCm"]
fn a_client_that_would_ring_the_hardware_itself_is_traced() {
    let scratch = Scratch::new();
    rings(&scratch, "direct-doorbell").env("DEBUG_CLR_DIRECT_DOORBELL", "1").ok();
    let trace = whole_trace(&scratch);
    assert_eq!((tags(&trace), trace.count("warnings")), (vec![(1000, 1)], 0));
}
