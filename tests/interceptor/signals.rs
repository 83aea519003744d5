//! Kernels that carry the program's own signal, and its waits.

use rtl_testkit::Scratch;

use crate::truth::{compare, tags, whole_trace};
use crate::{hip, raw};

#[test]
#[ignore = "needs ROCm"]
fn hip_reads_the_same_elapsed_time_traced_and_untraced() {
    let elapsed_ns = |scratch, output| {
        let run = hip(scratch, "own-signals 300").env("SIMGPU_KERNEL_NS", "50000").env("RTL_OUTPUT", output);
        run.ok().stdout.trim().parse::<i64>().unwrap()
    };
    let (traced, untraced) = (Scratch::new(), Scratch::new());
    for elapsed in [elapsed_ns(&traced, "trace.db"), elapsed_ns(&untraced, "")] {
        assert!((elapsed - 50_000).abs() <= 20, "{elapsed}");
    }
    assert_eq!(tags(&whole_trace(&traced)), [(1000, 300), (1001, 300)]);
}

#[test]
#[ignore = "needs ROCm"]
fn a_stream_held_by_a_host_callback_holds_up_no_other() {
    let scratch = Scratch::new();
    hip(&scratch, "host-callback").ok();
    let in_order = "SELECT grid_x FROM kernels WHERE name = 'touch' ORDER BY start_ns";
    assert_eq!(whole_trace(&scratch).column::<i64>(in_order), [1000, 1002, 1001]);
}

#[test]
#[ignore = "needs ROCm"]
fn times_are_read_before_a_signal_is_reused_or_destroyed() {
    let scratch = Scratch::new();
    raw(&scratch, "reused-signals").ok();
    assert_eq!(tags(&whole_trace(&scratch)), [(1000, 100)]);
}

#[test]
#[ignore = "needs ROCm"]
fn kernels_that_share_a_signal_are_counted_as_lost_and_get_no_false_times() {
    let scratch = Scratch::new();
    let output = raw(&scratch, "shared-signal").ok();
    let accounting = compare(&scratch).trace.accounting();
    assert_eq!((accounting.recorded, accounting.lost, accounting.unfinished), (1, 3, 0));
    assert_eq!(output.stderr.matches("share one completion signal").count(), 1, "{}", output.stderr);
}

#[test]
#[ignore = "needs ROCm"]
fn a_spinning_wait_keeps_its_condition_and_its_timeout() {
    let scratch = Scratch::new();
    let stdout = raw(&scratch, "spinning-waits").ok().stdout;
    assert_eq!(stdout, "5 waited 7\n5 waited 4\n5 waited -1\n5 waited 6\n");
    assert_eq!(tags(&whole_trace(&scratch)), [(1000, 1)]);
}
