//! Full queues, big graphs, shared queues: where runtimes crash and tracers misattribute.

use rtl_testkit::Scratch;

use crate::truth::{assert_attributed_by_tag, selected_trace, tags, whole_trace};
use crate::{hip, raw};

/// Holds the first kernel with the tag, while the program fills a small queue behind it.
fn stall<'a>(tag: &'a str, milliseconds: &'a str) -> [(&'a str, &'a str); 3] {
    [("ROC_AQL_QUEUE_SIZE", "1024"), ("SIMGPU_STALL_GRID", tag), ("SIMGPU_STALL_MS", milliseconds)]
}

#[test]
#[ignore = "needs ROCm"]
fn a_full_queue_loses_nothing() {
    let scratch = Scratch::new();
    hip(&scratch, "stretches 3000").envs(stall("1001", "200")).ok();
    let trace = whole_trace(&scratch);
    assert_eq!(tags(&trace), [(1000, 3000), (1001, 3000), (1002, 3000)]);
    assert_attributed_by_tag(&trace);
}

#[test]
#[ignore = "needs ROCm"]
fn a_queue_that_is_full_for_long_while_nothing_is_selected_survives() {
    let scratch = Scratch::new();
    hip(&scratch, "stretches 3000").envs(stall("1000", "1300")).env("RTL_SELECTED_REGIONS", "on *").ok();
    let trace = selected_trace(&scratch);
    assert_eq!(tags(&trace), [(1001, 3000)]);
    assert_attributed_by_tag(&trace);
}

#[test]
#[ignore = "needs ROCm"]
fn the_replays_of_a_big_graph_belong_to_the_ranges_around_their_launches() {
    let scratch = Scratch::new();
    hip(&scratch, "graph 12000").env("SIMGPU_KERNEL_NS", "20000").env("RTL_SELECTED_REGIONS", "on *").ok();
    let by_range = "SELECT r.name, count(*) FROM kernels k JOIN ranges r ON r.id = k.range_id
                    WHERE grid_x = 1000 GROUP BY 1 ORDER BY 1";
    let trace = selected_trace(&scratch);
    assert_eq!(
        trace.rows::<(String, usize)>(by_range),
        [("on first".into(), 12000), ("on last".into(), 12000)]
    );
    assert_eq!(tags(&trace), [(1000, 24000)]);
}

#[test]
#[ignore = "needs ROCm"]
fn threads_that_share_full_queues_are_told_apart() {
    let scratch = Scratch::new();
    let selection = [("RTL_SELECTED_REGIONS", "on *"), ("RTL_REGION_SCOPE", "thread")];
    hip(&scratch, "threads 3000").envs(stall("1000", "100")).envs(selection).ok();
    let trace = selected_trace(&scratch);
    assert_eq!(tags(&trace), Vec::from_iter((1000..1008).map(|tag| (tag, 1500))));
    assert!(trace.one::<usize>("SELECT count(DISTINCT queue) FROM kernels") < 8);
    assert_attributed_by_tag(&trace);
}

#[test]
#[ignore = "needs ROCm"]
fn the_accounting_adds_up_while_recording_flips() {
    let scratch = Scratch::new();
    hip(&scratch, "flips 1000").ok();
    assert!(selected_trace(&scratch).accounting().total() >= 16_000);
    assert_eq!(scratch.gpu_log().iter().filter(|it| (1000..1016).contains(&it.grid[0])).count(), 16_000);
}

#[test]
#[ignore = "needs ROCm"]
fn priority_masked_and_cooperative_queues_are_traced() {
    let scratch = Scratch::new();
    hip(&scratch, "special-queues 20").ok();
    let trace = whole_trace(&scratch);
    assert_eq!(tags(&trace), [(3, 20), (1000, 20), (1001, 20), (1002, 20)]);
    assert_eq!(trace.one::<usize>("SELECT count(DISTINCT queue) FROM kernels WHERE name = 'touch'"), 4);
    assert_attributed_by_tag(&trace);
}

#[test]
#[ignore = "needs ROCm"]
fn the_cooperative_queue_can_be_asked_for_many_times() {
    let scratch = Scratch::new();
    raw(&scratch, "cooperative").ok();
    assert_eq!(tags(&whole_trace(&scratch)), [(1000, 4)]);
}

#[test]
#[ignore = "needs ROCm"]
fn every_way_of_taking_an_index_decides_the_launch() {
    let scratch = Scratch::new();
    raw(&scratch, "indices").env("RTL_SELECTED_REGIONS", "on").ok();
    let trace = whole_trace(&scratch);
    assert_eq!(tags(&trace), Vec::from_iter((1000..=1010).map(|tag| (tag, 1))));
    assert_eq!(trace.one::<usize>("SELECT count(DISTINCT range_id) FROM kernels"), 11);
}

#[test]
#[ignore = "needs ROCm"]
fn a_queue_holds_as_many_packets_as_it_does_untraced() {
    let scratch = Scratch::new();
    raw(&scratch, "brim").ok();
    assert_eq!(tags(&whole_trace(&scratch)), [(1000, 63), (1001, 64)]);
}

#[test]
#[ignore = "needs ROCm"]
fn a_slow_thread_may_leave_a_backlog_across_the_end_of_the_ring() {
    let scratch = Scratch::new();
    raw(&scratch, "laggard").ok();
    assert_eq!(tags(&whole_trace(&scratch)), [(1000, 3500), (1001, 1), (1002, 3000)]);
}

#[test]
#[ignore = "needs ROCm"]
fn forty_queues_come_and_go_and_every_kernel_is_counted() {
    let scratch = Scratch::new();
    raw(&scratch, "many-queues").ok();
    assert_eq!(tags(&whole_trace(&scratch)), [(1000, 8000)]);

    let scratch = Scratch::new();
    raw(&scratch, "many-queues").env("RTL_START_PAUSED", "1").ok();
    assert_eq!(selected_trace(&scratch).accounting().not_selected, 8000);
}
