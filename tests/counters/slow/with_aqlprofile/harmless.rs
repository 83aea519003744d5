//! Counting never hurts the program.

use rtl_testkit::Scratch;

use super::{exact_values, traced, warnings};

const PAIRED: (&str, &str) = ("SIMGPU_PAIRED_GRID", "1792");

fn counted_names(scratch: &Scratch) -> Vec<String> {
    exact_values(&scratch.trace(), "SQ_WAVES", 1);
    scratch.trace().column("SELECT k.name FROM counters JOIN kernels k ON k.id = kernel_id")
}

#[test]
#[ignore = "needs ROCm 7.2.4"]
fn kernels_that_wait_for_each_other_are_let_through_and_named() {
    let scratch = Scratch::new();
    // If each of the pairs cost a wait, this would take longer than a test may.
    traced(&scratch, "gfx90a", "--counters SQ_WAVES", "pairs 600").envs([PAIRED]).ok();
    assert_eq!((counted_names(&scratch), scratch.trace().accounting().recorded), (vec!["gemm".into()], 1201));
    let mut said = warnings(&scratch.trace());
    said.sort();
    assert!(
        matches!(&said[..], [ping, pong] if ping.contains("of ping:") && pong.contains("of pong:")),
        "{said:?}"
    );
}

#[test]
#[ignore = "needs ROCm 7.2.4"]
fn a_collective_is_known_by_its_name() {
    let scratch = Scratch::new();
    traced(&scratch, "gfx90a", "--counters SQ_WAVES", "collectives 5").envs([PAIRED]).ok();
    assert_eq!(counted_names(&scratch), ["gemm"]);
    let said = warnings(&scratch.trace());
    assert!(
        matches!(&said[..], [one] if one.starts_with("no counters for ncclDevKernel_Generic: a collective")),
        "{said:?}"
    );
}

#[test]
#[ignore = "needs ROCm 7.2.4"]
fn outside_the_selection_kernels_still_overlap() {
    let scratch = Scratch::new();
    traced(&scratch, "gfx90a", "--counters SQ_WAVES -r step*", "pairs-around-a-region").envs([PAIRED]).ok();
    assert_eq!((counted_names(&scratch), warnings(&scratch.trace())), (vec!["flash".into()], vec![]));
}

#[test]
#[ignore = "needs ROCm 7.2.4"]
fn every_kernel_that_has_times_after_a_kill_or_an_early_exit_has_its_counters() {
    for case in ["killed 20", "unsynchronised 20"] {
        let scratch = Scratch::new();
        traced(&scratch, "gfx942", "--counters SQ_WAVES", case).output();
        let trace = scratch.trace();
        assert!(
            exact_values(&trace, "SQ_WAVES", 1) >= if case.starts_with("killed") { 100 } else { 1 },
            "{case}"
        );
        let bare = "kernels WHERE end_ns IS NOT NULL AND id NOT IN (SELECT kernel_id FROM counters)";
        assert!(trace.count(bare) == 0 || !warnings(&trace).is_empty(), "{case}");
    }
}

#[test]
#[ignore = "needs ROCm 7.2.4"]
fn more_launches_than_the_ring_holds_are_all_counted() {
    // Each becomes seven packets, and the ring has 16,384 slots.
    for case in ["singles 600", "long-graph 750"] {
        let scratch = Scratch::new();
        traced(&scratch, "gfx90a", "--counters SQ_WAVES", case).ok();
        assert_eq!(exact_values(&scratch.trace(), "SQ_WAVES", 1), 3000, "{case}");
    }
}

#[test]
#[ignore = "needs ROCm 7.2.4"]
fn a_gpu_that_cannot_count_gets_one_message_and_the_trace_goes_on() {
    for (knob, value, words) in [
        ("SIMGPU_PROFILER_ERRNO", "1", "CAP_PERFMON"),
        ("SIMGPU_PROFILER_ERRNO", "16", "another process"),
        ("SIMGPU_FIRMWARE", "185", "CP firmware 185"),
    ] {
        let scratch = Scratch::new();
        traced(&scratch, "gfx942", "--counters roofline", "singles 2").env(knob, value).ok();
        let trace = scratch.trace();
        assert!(trace.one::<String>("SELECT message FROM warnings").contains(words), "{words}");
        assert_eq!((trace.accounting().recorded, trace.count("counters")), (10, 0));
    }
}

#[test]
#[ignore = "needs ROCm 7.2.4"]
fn a_driver_without_the_lock_still_counts() {
    let scratch = Scratch::new();
    traced(&scratch, "gfx90a", "--counters SQ_WAVES", "singles").env("SIMGPU_PROFILER_ERRNO", "25").ok();
    assert_eq!(exact_values(&scratch.trace(), "SQ_WAVES", 1), 5);
}
